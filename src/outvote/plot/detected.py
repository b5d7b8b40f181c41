"""What the Hough transforms found, and how."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm

from outvote import hough
from outvote.models.curved.circle import Circle
from outvote.models.flats.line import Line
from outvote.plot import canvas
from outvote.plot.outlines import UNIT_CIRCLE

BRIGHT = "#ff5a1f"  # stands out on light and dark photos alike


def detections(
    image: np.ndarray, found: Sequence["hough.Detection[Any]"], *, template: Any = None, ax: Any = None
) -> Any:
    """Draw detections on their image. Placements show their support, or the whole outline of their `template`."""
    ax = canvas.axes(ax)
    canvas.show_image(ax, image)
    ax.autoscale(False)
    curves = [_curve(one.model, sum(image.shape)) for one in found if not isinstance(one.model, hough.Placement)]
    ax.add_collection(LineCollection(curves, colors=BRIGHT, linewidths=1.8 if len(curves) < 30 else 1.0))
    for one in found:
        if isinstance(one.model, hough.Placement):
            ax.plot(*(template.outline(one.model) if template else one.support).T, ".", color=BRIGHT, markersize=3)
            ax.plot(*one.model.position, "+", color=BRIGHT, markersize=10)
    return ax


def _curve(model: Any, reach: float) -> np.ndarray:
    if isinstance(model, Line):
        return model.point + np.outer((-reach, reach), model.direction)
    if isinstance(model, hough.Segment):
        return np.array([model.start, model.end])
    if isinstance(model, hough.Box):
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
        return corners * (model.width, model.height) + (model.x - 0.5, model.y - 0.5)
    return model.center + UNIT_CIRCLE @ (model.radius * np.eye(2) if isinstance(model, Circle) else model.axes)


def accumulator(space: "hough.Accumulator", found: Sequence["hough.Detection[Line]"] = (), *, ax: Any = None) -> Any:
    """Draw the votes over angle and distance, with a ring about the peak of each line `found`."""
    ax = canvas.axes(ax)
    used = np.flatnonzero(space.votes.any(axis=0))
    columns = slice(max(used[0] - 20, 0), used[-1] + 21) if len(used) else slice(None)
    # Several cells share a pixel of the picture, and a peak must not be averaged away.
    votes, distances = space.votes[:, columns], space.distances[columns]
    pooled = np.maximum.reduceat(votes, np.arange(0, len(distances), max(len(distances) // 250, 1)), axis=1)
    half_step = np.diff(space.angles[:2]).sum() / 2 or 0.5
    extent = space.angles[0] - half_step, space.angles[-1] + half_step, distances[0], distances[-1]
    ax.imshow(pooled.T, "magma", PowerNorm(0.5), aspect="auto", origin="lower", extent=extent)
    angles, offsets = np.reshape([hough.polar(one.model) for one in found], (-1, 2)).T
    half_turns = np.floor((angles - extent[0]) / 180)
    ax.plot(
        angles - 180 * half_turns,
        offsets * (-1) ** half_turns,
        "o",
        color="cyan",
        fillstyle="none",
        scalex=False,
        scaley=False,
    )
    ax.set(xlabel="θ (degrees)", ylabel="ρ")
    return ax


def hough_lines(
    image: np.ndarray,
    edges: "hough.Edges",
    space: "hough.Accumulator",
    found: Sequence["hough.Detection[Line]"],
    *,
    axes: Sequence[Any],
) -> None:
    """On three `axes`: the edges, the accumulator with its peaks, and the lines on the image."""
    axes[0].plot(*edges.points.T, ",", color="black", rasterized=True)
    axes[0].set(
        xlim=(-0.5, image.shape[1] - 0.5), ylim=(image.shape[0] - 0.5, -0.5), aspect="equal", xticks=[], yticks=[]
    )
    axes[0].set_title(f"Edge points: {len(edges):,}")
    accumulator(space, found, ax=axes[1]).set_title("Votes and their peaks")
    detections(image, found, ax=axes[2]).set_title(f"Lines: {len(found):,}")


def codebook(model: "hough.ImplicitShapeModel", *, ax: Any = None) -> Any:
    """Draw the edges that a model votes for: in each cell of its box, a stroke for each direction."""
    from outvote.hough.learned.codebook import CELL, CELLS, DIRECTIONS

    ax = canvas.axes(ax)
    favoured = np.einsum("wrc,wijd->rcijd", model.votes, model.words.reshape(-1, CELLS, CELLS, DIRECTIONS))
    rows, columns = favoured.shape[:2]
    cells = np.zeros((rows + CELLS - 1, columns + CELLS - 1, DIRECTIONS))
    for down, across in np.ndindex(CELLS, CELLS):
        cells[down : down + rows, across : across + columns] += favoured[:, :, down, across]
    row, column, direction = np.nonzero(cells > 0)
    middles, along = (column + 0.5 + 1j * (row + 0.5)) * CELL, 0.5j * CELL * np.exp(1j * np.pi * direction / DIRECTIONS)
    strokes = np.column_stack([middles - along, middles + along]).view(float).reshape(-1, 2, 2)
    opacity = cells[cells > 0] / cells.max()
    ax.add_collection(LineCollection(list(strokes), colors=[(0, 0, 0, share) for share in opacity], linewidths=2))
    ax.set(xlim=(0, model.window[0]), ylim=(model.window[1], 0), aspect="equal", title="The edges that get votes")
    return ax
