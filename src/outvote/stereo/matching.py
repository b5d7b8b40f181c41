"""`disparity`: for each pixel of a rectified pair's left image, how far left it is in the right one."""

import math
import numbers
from itertools import pairwise
from typing import Any

import numpy as np
from PIL import Image

from outvote.features.pixels import as_gray
from outvote.fitting.parallel import map_in_order
from outvote.stereo.cleaning import cleaned
from outvote.stereo.semi_global import RUN_IN, semi_global

METHODS = {"semi-global": semi_global}

BAND = 600  # rows matched at a time at most, so that memory stays bounded and each core has some
PREVIEW_WIDTH = 320  # of the shrunken pair that shows the range of disparities


def disparity(
    left: Any,
    right: Any,
    *,
    max_disparity: int | None = None,
    min_disparity: int = 0,
    method: str = "semi-global",
    workers: int | None = None,
) -> np.ndarray:
    """The float32 map `d` for which `left[y, x]` shows the same as `right[y, x - d]`; NaN where that is unknown.

    Args:
        left, right: Gray or RGB images of one size, in which matching pixels are in the same row.
        max_disparity: The largest disparity to try. By default it is found on a shrunken pair.
        min_disparity: The smallest. It may be negative.
        method: `"semi-global"`, or `"scanline"`, which treats each row alone and gives whole pixels.
        workers: Threads for a tall image; by default one for each core. The result does not depend on it.
    """
    left, right = as_gray(left, "left"), as_gray(right, "right")
    if left.shape != right.shape:
        raise ValueError(f"left and right must have the same height and width, not {left.shape} and {right.shape}.")
    if method not in METHODS:
        raise ValueError(f"method must be {' or '.join(map(repr, METHODS))}, not {method!r}.")
    least, most = _as_range(min_disparity, max_disparity, left.shape[1])
    if max_disparity is None:
        least, most = occupied_range(left, right, least, most)
    if least >= most:
        return np.full(left.shape, np.nan, np.float32)

    def match(rows: tuple[int, int]) -> np.ndarray:
        top, bottom = max(rows[0] - RUN_IN, 0), rows[1] + RUN_IN
        return METHODS[method](left[top:bottom], right[top:bottom], least, most)[rows[0] - top : rows[1] - top]

    cuts = np.linspace(0, len(left), math.ceil(len(left) / BAND) + 1, dtype=int).tolist()
    bands = map_in_order(match, pairwise(cuts), workers if len(cuts) > 2 else 1, chunk_size=1)
    return cleaned(np.concatenate(list(bands)))


def occupied_range(left: np.ndarray, right: np.ndarray, least: int, most: int) -> tuple[int, int]:
    """The part of a range of disparities in which a shrunken pair shows any surface. It is empty if there is none."""
    factor = math.ceil(left.shape[1] / PREVIEW_WIDTH)
    if factor == 1:
        return least, most
    small = [np.asarray(Image.fromarray(image).reduce(factor)) for image in (left, right)]
    found = disparity(*small, min_disparity=least // factor, max_disparity=most // factor + 1) * factor
    if np.isnan(found).all():
        return least, least
    return max(least, int(np.nanmin(found)) - 2 * factor), min(most, int(np.nanmax(found)) + 2 * factor)


def _as_range(least: Any, most: Any, width: int) -> tuple[int, int]:
    for name, value in ("min_disparity", least), ("max_disparity", 0 if most is None else most):
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if most is not None and most <= least:
        raise ValueError(f"max_disparity must be above min_disparity ({least}), not {most}.")
    return max(int(least), -width), width if most is None else min(int(most), width)
