"""Two sets of points are drawn before and after their registration."""

import textwrap
from typing import Any

import numpy as np

from outvote.fitting.arguments import as_rows
from outvote.fitting.result import Fit
from outvote.plot.canvas import INLIER, MODEL, wide_figure
from outvote.plot.drawing import thin_ticks, thinned

# The axes leave out this share of the points at each end, since a few far ones would shrink the others to a dot.
TAIL = 0.005


def registration(result: Fit[Any], source: Any, target: Any, /, *, figure: Any = None) -> Any:
    """Draw both sets as they were given and, if there is a model, with the source moved."""
    figure = wide_figure(figure)
    arrays = as_rows("source", source), as_rows("target", target)
    source, target = (np.asarray(array[thinned(len(array))], float) for array in arrays)
    source, target = (points[np.isfinite(points).all(axis=1)] for points in (source, target))
    panels = {"As given": source} | ({} if result.model is None else {"Registered": result.model(source)})
    for place, (title, moved) in enumerate(panels.items(), 1):
        ax = figure.add_subplot(1, len(panels), place, projection="3d" if target.shape[1] == 3 else None)
        _draw_both(ax, moved, target)
        ax.set_title(title, fontsize=10)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(textwrap.fill(result.reason, 110), fontsize=11)
    return figure


def _draw_both(ax: Any, source: np.ndarray, target: np.ndarray) -> None:
    both, is_target = np.vstack([source, target]), np.arange(len(source) + len(target)) >= len(source)
    size = np.clip(130 / np.sqrt(len(both) + 1), 0.9, 5)
    if ax.name == "3d" and len(both):
        low, high = np.quantile(both, [TAIL, 1 - TAIL], axis=0, method="nearest")
        shown = ((both >= low) & (both <= high)).all(axis=1)
        # One collection is sorted by depth, so that neither cloud hides the other where it lies behind.
        ax.scatter(*both[shown].T, c=np.where(is_target[shown], INLIER, MODEL), s=size**2, lw=0, depthshade=False)
        thin_ticks(ax)
    else:
        ax.plot(*target.T, "o", color=INLIER, markersize=1.8 * size, markerfacecolor="none", markeredgewidth=0.7)
        ax.plot(*source.T, "o", color=MODEL, markersize=size, markeredgewidth=0)
    for color, label in (MODEL, "source"), (INLIER, "target"):
        ax.plot([], [], "o", color=color, label=label)
    ax.set_aspect("equal")
