"""Two images side by side, with their matches or their geometry."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle
from scipy.spatial import KDTree

from outvote.features.pairs import ImagePair
from outvote.io.files import PathLike
from outvote.models.poses.pose import Pose
from outvote.models.poses.rotation import Rotation
from outvote.plot.canvas import OUTLIER, axes, figure, viewable

GAP = 0.015  # between the images, of their joint width
# More lines than these would hide the images.
JOINED_MATCHES = 40
EPIPOLAR_LINES = 16
GRID_LINES = 9
WIDTH = 13.0  # inches, which fills a laptop's screen


def matches(image1: Any, image2: Any, x1: Any, x2: Any, inliers: Any = None, *, ax: Any = None) -> Any:
    """Draw each match as two dots of one colour, and join a few. Those that are not `inliers` are grey crosses."""
    ax = axes(ax)
    x1, x2 = np.asarray(x1, float), np.asarray(x2, float) + side_by_side(ax, image1, image2)[1].get_xy() + 0.5
    inliers = np.ones(len(x1), bool) if inliers is None else np.asarray(inliers, bool)
    ax.scatter(*np.vstack([x1[~inliers], x2[~inliers]]).T, s=9, c=OUTLIER, marker="x", linewidths=0.7)
    x1, x2 = x1[inliers], x2[inliers]
    if len(x1):
        colors, few = _rainbow(x1.sum(axis=1)), _spread_out(x1, x2, JOINED_MATCHES)
        ax.add_collection(LineCollection([(x1[i], x2[i]) for i in few], colors=colors[few], linewidths=0.7))
        for points in x1, x2:
            ax.scatter(*points.T, s=7, c=colors, edgecolors="black", linewidths=0.2)
    return ax


def epipolar_lines(image1: Any, image2: Any, model: Any, x1: Any, x2: Any, *, ax: Any = None) -> Any:
    """Draw a few of the matches, each with the line on which `model` expects it, in both images."""
    ax = axes(ax)
    x1, x2 = np.asarray(x1, float), np.asarray(x2, float)
    few = _spread_out(x1, x2, EPIPOLAR_LINES)
    x1, x2, colors = x1[few], x2[few], _rainbow(np.argsort(np.argsort(x1[few, 1])))
    views = (x1, model.inverse().epipolar_lines(x2)), (x2, model.epipolar_lines(x1))
    for frame, (points, lines) in zip(side_by_side(ax, image1, image2), views, strict=True):
        feet = points - lines[:, :2] * (np.sum(points * lines[:, :2], axis=1) + lines[:, 2])[:, None]
        along = lines[:, 1::-1] * (-1, 1) * (frame.get_width() + frame.get_height())
        _draw_within(ax, frame, np.stack([feet - along, feet + along], axis=1), colors)
        ax.scatter(*(points + frame.get_xy() + 0.5).T, s=42, c=colors, edgecolors="white", linewidths=1.2, zorder=3)
    return ax


def mapped_grid(image1: Any, image2: Any, model: Any, x1: Any, *, ax: Any = None) -> Any:
    """Draw a grid over the points `x1` of image 1, and where the map `model` puts it in image 2."""
    ax = axes(ax)
    low, high = np.min(x1, axis=0), np.max(x1, axis=0)
    rows = np.stack(np.meshgrid(np.linspace(0, 1, 50), np.linspace(0, 1, GRID_LINES)), axis=-1)
    grid = low + np.concatenate([rows, rows[..., ::-1]]) * (high - low)
    mapped = model(grid.reshape(-1, 2)).reshape(grid.shape)
    for frame, curves in zip(side_by_side(ax, image1, image2), (grid, mapped), strict=True):
        _draw_within(ax, frame, curves, np.tile(_rainbow(np.arange(GRID_LINES)), (2, 1)))
    return ax


def image_pair(path: PathLike, image1: Any, image2: Any, pair: ImagePair) -> None:
    """Write a picture of the result of `match_images`: the matches, and below them the geometry, if there is any."""
    fit, putative = pair.fit.simpler or pair.fit, pair.putative
    kept, rejected = pair.matches[fit.inliers], putative[~(pair.first_fit.simpler or pair.first_fit).inliers]
    in_pixels = not isinstance(fit.model, (Pose, Rotation))  # those relate rays, and do not hold their cameras
    has_geometry = bool(fit) and in_pixels and (callable(fit.model) or hasattr(fit.model, "epipolar_lines"))
    heights, widths = zip(np.shape(image1)[:2], np.shape(image2)[:2], strict=True)
    rows, row_height = 1 + has_geometry, WIDTH * min(max(heights) / sum(widths), 0.8) + 0.35
    with figure(path, (WIDTH, rows * row_height)) as canvas:
        top, *below = canvas.subplots(rows, squeeze=False)[:, 0]
        shown = kept + rejected
        matches(image1, image2, *shown.points, np.arange(len(shown)) < len(kept), ax=top)
        counts = "{putative:,} putative matches, {inliers:,} inliers, {final:,} after guided matching"
        top.set_title(counts.format(**pair.counts) if pair else textwrap.fill(pair.fit.reason, 150), loc="left")
        if has_geometry and callable(fit.model):
            mapped_grid(image1, image2, fit.model, kept.x1, ax=below[0]).set_title("A grid and its map", loc="left")
        elif has_geometry:
            epipolar_lines(image1, image2, fit.model, *kept.points, ax=below[0]).set_title("Epipolar lines", loc="left")


def side_by_side(ax: Any, image1: Any, image2: Any) -> list[Rectangle]:
    """Draw both images, the first in its own pixel coordinates, and return their outlines."""
    frames, left = [], -0.5
    for image in image1, image2:
        height, width = np.shape(image)[:2]
        ax.imshow(viewable(image), cmap="gray", extent=(left, left + width, height - 0.5, -0.5))
        frames.append(Rectangle((left, -0.5), width, height, transform=ax.transData))
        left += width + GAP * (np.shape(image1)[1] + np.shape(image2)[1])
    ax.set(xlim=(-0.5, frames[1].get_x() + width), ylim=(max(frame.get_height() for frame in frames) - 0.5, -0.5))
    ax.set_axis_off()
    return frames


def _draw_within(ax: Any, frame: Rectangle, curves: np.ndarray, colors: np.ndarray) -> None:
    collection = LineCollection(list(curves + frame.get_xy() + 0.5), colors=colors, linewidths=1.3)
    ax.add_collection(collection, autolim=False).set_clip_path(frame)


def _spread_out(x1: np.ndarray, x2: np.ndarray, count: int) -> list[int]:
    """Choose matches by farthest-point sampling. The most isolated ones are not typical, and are left out."""
    both = np.hstack([x1, x2])
    isolation = KDTree(both).query(both, [min(3, len(both))])[0][:, 0]
    chosen: list[int] = []
    distances = np.where(isolation <= np.quantile(isolation, 0.95, method="higher"), np.inf, 0)
    while len(chosen) < count and distances.any():
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(x1 - x1[chosen[-1]], axis=1))
    return chosen


def _rainbow(values: np.ndarray) -> np.ndarray:
    """Use bright colours only: the ends of the map would vanish in shadows."""
    return colormaps["turbo"](0.12 + 0.76 * (values - values.min()) / (np.ptp(values) or 1))
