"""Structures and motions, each in a colour of its own."""

import textwrap
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from mpl_toolkits.mplot3d.art3d import Line3DCollection

from outvote.export.clips import backdrop, color_of
from outvote.fitting.result import Fit
from outvote.fitting.segmentation import Segmentation
from outvote.plot import outlines
from outvote.plot.canvas import axes, show_image
from outvote.plot.drawing import MOST_STROKES, Drawing

MOST_NAMED = 12  # structures in a legend, one for each colour


def segmentation(
    result: Segmentation, /, *data: Any, names: Sequence[str] | None = None, pixels: Any = None, ax: Any = None
) -> Any:
    """Draw the arrays that were segmented, coloured by label, with the models that are curves in the plane.

    `ax` may also be a figure, which gets flat or 3D axes as the data need. Given `pixels`, the column and row of
    each point of a depth image, it draws the labels as that image.
    """
    add_axes = ax.add_subplot if hasattr(ax, "add_subplot") else partial(axes, ax)
    if pixels is not None:
        return _titled(_draw_image(add_axes(), result, np.asarray(pixels).astype(int)), result)
    members = np.where(result.labels >= 0, 0.0, np.inf)
    drawing = Drawing(Fit("ok", "", result.fits[0].model if result else None, members, 0, 0, 0, 0), data, names)
    ax = add_axes(projection=drawing.projection)
    shown, count = drawing.shown(ax), 3 if ax.name == "3d" else 2
    marks, labels = drawing.marks[shown, :, :count], result.labels[drawing.rows][shown]
    _draw_marks(ax, result, marks, labels)
    for label, fit in enumerate(result.fits if drawing.shape is not None and drawing.projection is None else ()):
        outlines.model((fit.simpler or fit).model, marks[labels == label, 0], ax=ax, color=color_of(label))
    drawing.frame(ax)
    return _titled(ax, result)


def motions(result: Segmentation, tracks: Any, /, *, image: Any = None, ax: Any = None) -> Any:
    """Draw tracks of shape (tracks, frames, 2) in the colours of their motions, over an `image` if there is one."""
    ax, tracks = axes(ax), np.asarray(tracks, float)
    if tracks.ndim != 3 or len(tracks) != len(result.labels):
        raise ValueError(f"Give the {len(result.labels):,} tracks that were segmented, not shape {tracks.shape}.")
    ax.set_aspect("equal")
    if image is not None:
        show_image(ax, np.asarray(backdrop(image)))
        ax.set_autoscale_on(False)
    _draw_marks(ax, result, tracks, result.labels)
    ax.autoscale_view()
    ax.yaxis.set_inverted(True)
    return _titled(ax, result)


def _draw_image(ax: Any, result: Segmentation, pixels: np.ndarray) -> Any:
    if pixels.shape != (len(result.labels), 2) or (pixels < 0).any():
        raise ValueError(f"pixels must hold a column and a row for each of the {len(result.labels):,} points.")
    colors = to_rgba_array([color_of(label) for label in range(-1, len(result.fits))])
    image = np.zeros((*(pixels.max(axis=0, initial=0)[::-1] + 1), 4))
    image[pixels[:, 1], pixels[:, 0]] = colors[result.labels + 1]
    ax.imshow(image, interpolation="nearest")
    _draw_marks(ax, result, np.empty((0, 1, 2)), result.labels[:0])  # for the legend
    ax.get_legend().set(loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _draw_marks(ax: Any, result: Segmentation, marks: np.ndarray, labels: np.ndarray) -> None:
    """Draw a dot where each mark begins, and a stroke along it if it has several stops."""
    size = np.clip(130 / np.sqrt(len(marks) + 1), 1.2, 5)
    starts = marks[np.arange(len(marks)), np.isfinite(marks[..., 0]).argmax(axis=1)]
    for label, total in enumerate(np.bincount(result.labels + 1, minlength=1), -1):
        rows, color = np.flatnonzero(labels == label), color_of(label)
        name = "outliers" if label < 0 else f"{label}: {type(result.fits[label].model).__name__}"
        named = f"{name} ({total:,})" if label < MOST_NAMED else None
        ax.plot(*starts[rows].T, "o", color=color, markersize=size, markeredgewidth=0, label=named)
        if marks.shape[1] > 1 and len(rows):
            strokes, few = Line3DCollection if ax.name == "3d" else LineCollection, len(marks) // (2 * MOST_STROKES) + 1
            ax.add_collection(
                strokes(list(marks[rows[::few]]), colors=color, linewidths=0.7, alpha=0.4 if label < 0 else 0.9)
            )
    place = {"loc": "center left", "bbox_to_anchor": (1.15, 0.5)} if ax.name == "3d" else {"loc": "upper right"}
    title = f"The largest {MOST_NAMED}" if len(result.fits) > MOST_NAMED else None
    ax.legend(**place, title=title, title_fontsize=9, markerscale=6 / size, fontsize=9, framealpha=0.85)


def _titled(ax: Any, result: Segmentation) -> Any:
    ax.set_title(textwrap.fill(result.reason, 90), fontsize=11)
    return ax
