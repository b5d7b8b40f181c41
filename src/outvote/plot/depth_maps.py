"""A depth or disparity map in colour."""

from typing import Any

import numpy as np
from matplotlib import colormaps

from outvote.io.files import PathLike
from outvote.plot.canvas import axes, figure, show_image
from outvote.stereo.result import DepthMap

LABELS = {"depth": "depth, in baselines", "parallax": "parallax, in pixels", "disparity": "disparity, in pixels"}
CLIPPED = 1.0  # per cent at each end, so that a few strays do not use up the colours
WIDTH = 13.0  # inches


def depth_map(result: DepthMap, *, ax: Any = None) -> Any:
    """Draw the map with its scale: near is red, far is blue, and unknown is white."""
    ax, values, is_depth = axes(ax), result.values, result.quantity == "depth"
    low, high = np.nanpercentile(values, [CLIPPED, 100 - CLIPPED]) if result else (1, 2)
    colours = colormaps["turbo_r" if is_depth else "turbo"].with_extremes(bad="white")
    scale = "log" if is_depth and high > 4 * low > 0 else "linear"
    drawn = ax.imshow(values, cmap=colours, norm=scale, vmin=low, vmax=high, interpolation="nearest")
    ax.figure.colorbar(drawn, ax=ax, label=LABELS[result.quantity], shrink=0.8, format="%g")
    ax.set(xticks=[], yticks=[])
    return ax


def depth_overview(path: PathLike, image: np.ndarray, result: DepthMap) -> None:
    """Write a picture of the first image beside its map."""
    height, width = result.values.shape
    with figure(path, (WIDTH, 0.45 * WIDTH * min(height / width, 1.5) + 0.6)) as canvas:
        first, second = canvas.subplots(1, 2)
        show_image(first, image)
        depth_map(result, ax=second)
        canvas.suptitle(result.reason, wrap=True)
