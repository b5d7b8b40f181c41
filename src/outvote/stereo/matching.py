"""Matching a rectified pair: how far left each pixel, or each edge, of the left image is in the right one."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from outvote.fitting.parallel import map_in_order
from outvote.imaging.gray import as_gray
from outvote.imaging.pyramids import reduce
from outvote.numerics.checks import whole
from outvote.stereo.cleaning import clean, smooth
from outvote.stereo.edge_matching import matched_edges
from outvote.stereo.pyramid import fall_back, narrowed, occupied_range
from outvote.stereo.scanline import scanline
from outvote.stereo.semi_global import RUN_IN, semi_global

METHODS = {"semi-global": semi_global, "scanline": scanline}

BAND = 600  # rows matched at a time at most, so that each core has some
NARROW_BAND = 284  # rows, which with both run-ins fill five registers
MANY_DISPARITIES = 150  # from so many on, only a narrow band's costs stay in the second-level cache
MANY_PIXELS = 2_500_000  # a larger photo seldom holds detail down to its pixels, so it is also matched shrunken
SHARP_PIXELS = 800_000  # at most, of that shrunken pair; at this size almost any photo is sharp


def disparity(
    left: Any,
    right: Any,
    *,
    max_disparity: int | None = None,
    min_disparity: int = 0,
    method: str = "semi-global",
    workers: int | None = None,
) -> np.ndarray:
    """Return the float32 map `d` for which `left[y, x]` shows the same as `right[y, x - d]`; NaN if unknown.

    Args:
        left, right: Gray or RGB images of one size, in which matching pixels are in the same row.
        max_disparity: The largest disparity to try. By default it is found on a shrunken pair.
        min_disparity: The smallest. It may be negative.
        method: `"semi-global"`, or `"scanline"`, which treats each row alone and gives whole pixels.
        workers: Threads for a tall image; by default one for each core. The result does not depend on it.
    """
    if method not in METHODS:
        raise ValueError(f"method must be {' or '.join(map(repr, METHODS))}, not {method!r}.")
    left, right, least, most = _as_problem(left, right, min_disparity, max_disparity)
    factor = math.ceil(math.sqrt(left.size / SHARP_PIXELS)) if left.size > MANY_PIXELS else 1
    coarse = None
    if factor > 1 and least < most:
        small = reduce(left, factor), reduce(right, factor)
        coarse = disparity(*small, min_disparity=least // factor, max_disparity=most // factor + 1, workers=workers)

    def match(rows: tuple[int, int]) -> None:
        top, bottom = max(rows[0] - RUN_IN, 0), rows[1] + RUN_IN
        low, high = (
            (least, most) if coarse is None else narrowed(coarse[top // factor : bottom // factor], factor, least, most)
        )
        if low < high:
            band = METHODS[method](left[top:bottom], right[top:bottom], low, high)
            found[rows[0] : rows[1]] = band[rows[0] - top : rows[1] - top]

    found = np.full(left.shape, np.nan, np.float32)
    height = BAND if most - least < MANY_DISPARITIES else NARROW_BAND
    cuts = np.linspace(0, len(left), math.ceil(len(left) / height) + 1, dtype=int).tolist()
    list(map_in_order(match, list(pairwise(cuts)), workers, chunk_size=1))
    clean(found)
    if coarse is not None:
        fall_back(found, coarse, factor)
    if method == "scanline":
        return np.rint(found, out=found)
    smooth(found, left)
    return found


def match_edges(
    left: Any, right: Any, *, max_disparity: int | None = None, min_disparity: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return sub-pixel edge points (N, 2) of a rectified pair's left image, and where they are in the right one.

    Only edges that cross the rows, and that have one clear match, are returned. The arguments are as for `disparity`.
    """
    return matched_edges(*_as_problem(left, right, min_disparity, max_disparity))


def _as_problem(left: Any, right: Any, least: Any, most: Any) -> tuple[np.ndarray, np.ndarray, int, int]:
    left, right = as_gray(left, "left"), as_gray(right, "right")
    if left.shape != right.shape:
        raise ValueError(f"left and right must have the same height and width, not {left.shape} and {right.shape}.")
    for name, value in ("min_disparity", least), ("max_disparity", 0 if most is None else most):
        whole(name, value)
    if most is not None and most <= least:
        raise ValueError(f"max_disparity must be above min_disparity ({least}), not {most}.")
    least, width = min(max(int(least), -left.shape[1]), left.shape[1]), left.shape[1]
    return (
        left,
        right,
        *(occupied_range(left, right, least, width) if most is None else (least, min(max(int(most), least), width))),
    )
