"""The arrays of a fit as dots or strokes, whatever its model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from mpl_toolkits.mplot3d.art3d import Line3DCollection

from outvote.fitting.arguments import as_numbers
from outvote.fitting.result import Fit
from outvote.models.curved.cylinder import Cylinder
from outvote.models.views.vanishing_point import VanishingPoint
from outvote.plot import outlines
from outvote.plot.canvas import INLIER, OUTLIER

# More dots or strokes than these would only hide one another.
MOST_POINTS = 20_000
MOST_STROKES = 1_000
# Far rows would shrink all others to a dot, and a scan has many. Each pair is the share of rows to each side of the
# bulk, and the multiple of its spread up to which they are drawn.
PLANE_BULK = 0.1, 100
SPACE_BULK = 0.01, 0.15


def thinned(count: int) -> np.ndarray:
    """Choose the rows to draw. They are random, since a fixed stride would drop whole beams of a lidar."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, MOST_POINTS), replace=False))


def thin_ticks(ax: Any, to_scale: bool = True) -> None:
    """Give each of three axes as many ticks as it has room for. Drawn to scale, a street has hardly any height."""
    lengths = np.ptp([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()], axis=1)
    for axis, share in zip("xyz", lengths / lengths.max() if to_scale else np.ones(3), strict=True):
        ax.locator_params(axis, nbins=int(np.clip(10 * share, 1, 4)), min_n_ticks=1)


class Drawing:
    """This holds each row as `marks` of shape (rows, stops, axes): a dot has one stop, and a stroke has several."""

    def __init__(self, result: Fit[Any], data: Sequence[Any], names: Sequence[str] | None) -> None:
        arrays = [as_numbers("data", values) for values in data]
        if not arrays or any(len(array) != len(result.residuals) for array in arrays):
            raise ValueError(f"Give the arrays that were fitted, with {len(result.residuals):,} rows each.")
        self.rows = rows = thinned(len(arrays[0]))
        arrays = [np.asarray(array[rows], float).reshape(-1, np.prod(array.shape[1:], dtype=int)) for array in arrays]
        first, last, widths = arrays[0], arrays[-1], [array.shape[1] for array in arrays]
        self.result, self.inliers = result, result.inliers[rows]
        shape: Any = result.model if result.simpler is None else result.simpler.model
        self.shape = shape
        self.names, self.to_scale, self.in_image = list(names or "xyz"), True, False
        if widths == [1]:
            self.marks = np.c_[rows + 1, first][:, None]
            self.names, self.to_scale = ["row", self.names[0]], False
        elif len(widths) == 2 and widths[1] == 1:  # a regression
            one = widths[0] == 1 or not hasattr(self.shape, "coefficients")
            self.marks = np.c_[first[:, 0] if one else shape(first), last][:, None]
            self.names = [self.names[0] if one else "predicted", names[-1] if names else "y"]
            self.shape, self.to_scale = self.shape if one else None, False
        elif len(widths) > 1 and len(set(widths)) == 1 and not isinstance(result.model, Cylinder):  # matches
            self.marks, self.shape, self.in_image = np.stack(arrays, axis=1)[..., :3], None, widths[0] == 2
        elif widths == [4] and isinstance(result.model, VanishingPoint):
            self.marks, self.in_image = first.reshape(-1, 2, 2), True
        else:
            self.marks, self.in_image = first[:, None], widths == [2, 3]
            self.shape = None if self.in_image else self.shape
        self.projection = "3d" if self.marks.shape[2] > 2 else None

    def draw(self, ax: Any) -> Any:
        count = 3 if ax.name == "3d" else 2
        marks, shown = self.marks[..., :count], self.shown(ax)
        if marks.shape[2] < count:
            raise ValueError("These data are flat, and need axes that are not 3D.")
        if marks.shape[1] > 1:
            shown &= np.arange(len(marks)) % (len(marks) // MOST_STROKES + 1) == 0
        size = np.clip(60 / np.sqrt(shown.sum() + 1), 1, 5)
        total = int(self.result.inliers.sum())
        for rows, color, label in (
            (shown & ~self.inliers, OUTLIER, f"{len(self.result.inliers) - total:,} outliers"),
            (shown & self.inliers, INLIER, f"{total:,} inliers"),
        ):
            ax.plot(*marks[rows, 0].T, "o", color=color, markersize=size, markeredgewidth=0, label=label)
            if marks.shape[1] > 1 and rows.any():
                strokes = Line3DCollection if count == 3 else LineCollection
                alpha = 0.5 if color == OUTLIER else 0.9
                ax.add_collection(strokes(list(marks[rows]), colors=color, linewidths=0.6, alpha=alpha))
        if self.shape is not None:
            outlines.model(self.shape, self.marks[shown & self.inliers, 0], ax=ax)
        self.frame(ax)
        ax.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, markerscale=6 / size, reverse=True
        )
        return ax

    def frame(self, ax: Any) -> None:
        """Name and scale the axes."""
        for axis, name in zip("xyz" if ax.name == "3d" else "xy", self.names, strict=False):
            getattr(ax, f"set_{axis}label")(name, parse_math=False)
        ax.autoscale_view()
        if ax.name == "3d":
            thin_ticks(ax, self.to_scale)
        if self.to_scale:
            ax.set_aspect("equal", adjustable="box" if ax.name == "3d" else "datalim")
        if self.in_image:
            ax.yaxis.set_inverted(True)

    def shown(self, ax: Any) -> np.ndarray:
        """Select the rows that are finite, and near the others. In the plane, inliers are shown wherever they lie."""
        finite = np.isfinite(self.marks).all(axis=(1, 2))
        if not finite.any():
            return finite
        in_space = ax.name == "3d"
        tail, spreads = SPACE_BULK if in_space else PLANE_BULK
        low, high = np.quantile(self.marks[finite], [tail, 1 - tail], axis=(0, 1), method="nearest")
        margin = spreads * (np.max(high - low) if self.to_scale else high - low)
        near = ((self.marks >= low - margin) & (self.marks <= high + margin)).all(axis=(1, 2))
        return near if in_space else finite & (near | self.inliers)
