"""A reconstruction from above."""

from typing import Any

import numpy as np

from outvote.plot.canvas import MODEL, axes
from outvote.reconstruction.result import Reconstruction

MARGIN = 0.1  # of the extent
PYRAMID = [0, 1, 2, 0, 3, 4, 0, 1, 4, 3, 2]  # one line along all edges: a triangle if level, a box if looking down


def reconstruction(model: Reconstruction, ax: Any = None) -> Any:
    """Draw the sparse cloud in its colours and each camera's field of view, as a plan. Returns the axes."""
    if not model:
        raise ValueError(f"There is no model to draw. {model.reason}")
    ax, points, outlines = axes(ax), model.sparse.points[:, ::2], model.outlines()[..., ::2]
    ax.scatter(*points.T, s=1.5, c=model.sparse.colors / 255 * 0.8, linewidths=0, rasterized=True)
    ax.plot(*outlines[:, PYRAMID].transpose(2, 1, 0), color=MODEL, linewidth=0.8)
    shown = np.vstack([*outlines, np.quantile(points, [0.01, 0.99], axis=0)])  # a few far points would set the scale
    margin = MARGIN * np.ptp(shown, axis=0).max()
    low, high = shown.min(axis=0) - margin, shown.max(axis=0) + margin
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal", xlabel="x", ylabel="z")
    ax.set_title(f"{len(outlines):,} cameras and {len(points):,} points, from above")
    return ax
