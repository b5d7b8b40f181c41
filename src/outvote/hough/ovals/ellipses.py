"""`ellipses`: five dimensions are too many for an accumulator, so arcs propose ellipses and the edge points vote."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.hough.arithmetic import clear
from outvote.hough.detection import Detection, best_first
from outvote.hough.edgels.gradients import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.edgels.grid import WEIGHT, Grid, points_between, rows_between
from outvote.hough.edgels.points import edges
from outvote.hough.edgels.tangents import grid_with_normals
from outvote.hough.options import STROKE_WIDTH, as_pixels, as_radii
from outvote.hough.ovals.outlines import outlines
from outvote.hough.ovals.rings import (
    COLUMNS,
    COVERAGE,
    ELLIPSE,
    Rules,
    add_point,
    examine,
    measure,
    rules_for,
    semi_axes,
    solve_oval,
)
from outvote.models.ellipse import Ellipse

LINK_DISTANCE = 2.3  # pixels: an arc survives one missing point
LINK_AGREEMENT = math.cos(math.radians(20))  # neighbours that turn more are at a corner
LEAST_POINTS = 8
LEAST_TURN = math.radians(20)  # of an arc that proposes
MOST_ARCS = 3000  # the longest; every pair is looked at
FARTHEST = 2.5  # times their lengths together, that two arcs of one ellipse lie apart
SAMPLES = 12  # points that stand for an arc
LARGEST_MISFIT = 1.1  # pixels, as a root mean square
MEAN_AGREEMENT = math.cos(math.radians(12))
BEYOND_DOUBT = 0.7  # coverage of an ellipse whose arcs need not propose again


def ellipses(
    image: Any, *, radii: tuple[float, float] | None = None, stroke_width: float = STROKE_WIDTH
) -> list[Detection[Ellipse]]:
    """Find the ellipses of an image, circles included, best first. A score is minus the log of the false alarms.

    Args:
        image: A grey or colour image, a boolean edge map, (n, 2) points along curves, or `Edges`.
        radii: The range of both semi-axes. By default, from 5 pixels to half the image's longer side.
        stroke_width: Two opposite edges up to this far apart give one ellipse between them; 0 keeps them apart.
    """
    found = edges(image)
    rules, width = rules_for(found, *as_radii(radii, found)), as_pixels("stroke_width", stroke_width, found)
    grid = grid_with_normals(found, found.has_gradients)
    # Whole curves come first. Their quarters help where a curve runs on smoothly into something else.
    arcs = np.concatenate([_arcs(grid, quarters) for quarters in (False, True)])
    ovals = np.empty((4 * len(arcs) + 1, COLUMNS))
    proposals = ovals[: _propose(grid, rules, arcs, np.zeros(len(found), bool), ovals)]
    return best_first(
        Detection(Ellipse(np.array(one.center), np.array([one.longer, one.shorter]), one.angle), one.score, one.support)
        for one in outlines(found, grid, rules, proposals, width)
    )


def _arcs(grid: Grid, quarters: bool) -> np.ndarray:
    """For each smooth, bent chain of points, longest first: the indices of its samples, and then its length."""
    labels = np.arange(len(grid.points))
    _link(grid, quarters, labels)
    sizes, normals = np.bincount(labels), grid.points[:, NORMAL_X] + 1j * grid.points[:, NORMAL_Y]
    # Normals spread evenly over a turn t have doubled angles whose mean has the length sin(t) / t.
    straightness = np.hypot(np.bincount(labels, (normals**2).real), np.bincount(labels, (normals**2).imag))
    kept = np.flatnonzero((sizes >= LEAST_POINTS) & (straightness < sizes * np.sinc(LEAST_TURN / np.pi)))
    kept = kept[np.argsort(-sizes[kept], kind="stable")[:MOST_ARCS]]
    ranks = ((np.arange(SAMPLES) + 0.5) / SAMPLES * sizes[kept, None]).astype(int)
    samples = np.argsort(labels, kind="stable")[(np.cumsum(sizes) - sizes)[kept, None] + ranks]
    return np.column_stack([samples, sizes[kept]])


@subkernel
def _root(labels: Any, index: int) -> int:
    while labels[index] != index:
        labels[index] = labels[labels[index]]
        index = labels[index]
    return index


@kernel
def _link(grid: Grid, quarters: bool, labels: Any) -> None:
    """Give one label to neighbours with like normals; with `quarters`, only within a quarter of a turn."""
    points = grid.points
    for index in range(len(points)):
        x, y, normal_x, normal_y = (
            np.float64(points[index, X]),
            np.float64(points[index, Y]),
            points[index, NORMAL_X],
            points[index, NORMAL_Y],
        )
        for row in range(*rows_between(grid, y - LINK_DISTANCE, y + LINK_DISTANCE)):
            first, stop = points_between(grid, row, x - LINK_DISTANCE, x + LINK_DISTANCE)
            for other in range(max(int(np.int64(first)), index + 1), np.int64(stop)):
                if (points[other, X] - x) ** 2 + (points[other, Y] - y) ** 2 < LINK_DISTANCE**2:
                    other_x, other_y = points[other, NORMAL_X], points[other, NORMAL_Y]
                    facing = normal_x * other_x + normal_y * other_y
                    parted = quarters and (normal_x * normal_y > 0) != (other_x * other_y > 0)
                    if (facing if grid.oriented else abs(facing)) > LINK_AGREEMENT and not parted:
                        labels[_root(labels, other)] = _root(labels, index)
    for index in range(len(points)):
        labels[index] = _root(labels, index)


@kernel
def _propose(grid: Grid, rules: Rules, arcs: Any, explained: Any, ovals: Any) -> int:
    """Try each arc alone, and then each pair, unless an ellipse has explained them already."""
    points, found = grid.points, 0
    for paired in (False, True):
        for first in range(len(arcs)):
            for second in range(first + 1 if paired else first, len(arcs) if paired else first + 1):
                here, there = arcs[first, SAMPLES // 2], arcs[second, SAMPLES // 2]
                x, y, size = (
                    np.float64(points[here, X]),
                    np.float64(points[here, Y]),
                    float(arcs[first, -1] + arcs[second, -1]),
                )
                apart = (points[there, X] - x) ** 2 + (points[there, Y] - y) ** 2 > (FARTHEST * size) ** 2
                if apart or explained[here] or explained[there] or found == len(ovals):
                    continue
                clear(rules.system)
                for arc in (first, second):
                    for index in arcs[arc, :SAMPLES]:
                        add_point(
                            rules.system, (points[index, X] - x) / size, (points[index, Y] - y) / size, 1.0, ELLIPSE
                        )
                oval = solve_oval(rules.system, ELLIPSE, x, y, size)
                if (
                    semi_axes(oval)[0] < size
                    and _follows(points, arcs[first], oval)
                    and _follows(points, arcs[second], oval)
                ):
                    count = examine(grid, rules, oval, ELLIPSE, 0, 1.0, ovals[found])
                    for place in range(count):
                        explained[grid.near[place]] |= (
                            grid.measures[WEIGHT, place] > 0 and ovals[found, COVERAGE] > BEYOND_DOUBT
                        )
                    found += count > 0
    return found


@subkernel
def _follows(points: Any, arc: Any, oval: Any) -> bool:
    """Whether an arc's samples lie on the oval and run along it."""
    squares = agreement = 0.0
    for index in arc[:SAMPLES]:
        across, facing = measure(points, index, oval)
        squares, agreement = squares + across * across, agreement + abs(facing)
    return squares < SAMPLES * LARGEST_MISFIT**2 and agreement > SAMPLES * MEAN_AGREEMENT
