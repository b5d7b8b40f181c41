"""What a shrunken pair adds to a match: the range of disparities, and surfaces that are too blurred at full size."""

import math

import numpy as np

from outvote.imaging.pyramids import reduce
from outvote.imaging.sampling import in_strips, sample
from outvote.stereo.cleaning import clean
from outvote.stereo.semi_global import MEAN_RELIEF, semi_global

PREVIEW_WIDTH = 320  # pixels of the pair that shows the range of disparities; it takes about 5 ms
PREVIEW_RELIEF = 4 * MEAN_RELIEF  # jumps cost little there wherever there is texture, so small objects stand out
SPECKLE_SIDE = 8  # pixels of that pair: a smaller object looks like chance there, and is checked at full size
LEAST_SPECKLE = 5  # pixels of one disparity in a square of that side
MOST_CHECKS = 48  # of the largest speckles, which bounds the time
CHECK_RADIUS = 1  # pixels of the preview, around a speckle's middle, that are compared at full size
LEAST_CORRELATION = 0.9  # there; chance seldom reaches it, and noise of a third of the contrast still allows it
LEAST_SIDE = 16  # pixels of that window, since fewer often correlate by chance
MARGIN = 2  # pixels of a shrunken pair by which its disparities may be off


def occupied_range(left: np.ndarray, right: np.ndarray, least: int, most: int) -> tuple[int, int]:
    """Return the part of a range of disparities in which a shrunken pair shows any surface. It may be empty."""
    factor = math.ceil(left.shape[1] / PREVIEW_WIDTH)
    if factor == 1 or least >= most:
        return least, most
    small = reduce(left, factor), reduce(right, factor)
    found = semi_global(*small, least // factor, most // factor + 1, PREVIEW_RELIEF)
    clean(surfaces := found.copy())
    low, high = np.fmin.reduce(surfaces, None), np.fmax.reduce(surfaces, None)
    for y, x in _speckles_outside(found, low, high):
        if not low <= found[y, x] <= high and _correlates(left, right, x, y, found[y, x], factor):
            low, high = np.fmin(low, found[y, x]), np.fmax(high, found[y, x])
    return narrowed(np.array([low, high]), factor, least, most)


def _speckles_outside(found: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return a pixel (y, x) from the middle of each of the largest speckles whose disparity is outside a range."""
    outside = np.isfinite(found) & ~((found >= low - 1) & (found <= high + 1))
    places = np.argwhere(outside)
    squares = places // SPECKLE_SIDE @ (found.shape[1], 1)
    speckles = np.rint(found[outside] / 2).astype(int) * found.size + squares
    order = np.argsort(speckles, kind="stable")
    _, starts, sizes = np.unique(speckles[order], return_index=True, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[: min(MOST_CHECKS, np.count_nonzero(sizes >= LEAST_SPECKLE))]
    return places[order[(starts + sizes // 2)[largest]]]


def _correlates(left: np.ndarray, right: np.ndarray, x: int, y: int, disparity: float, factor: int) -> bool:
    """Tell whether the full-size pair bears out a pixel of the preview, by normalized cross-correlation."""
    side = max((2 * CHECK_RADIUS + 1) * factor, LEAST_SIDE)
    top, first = (max(value - CHECK_RADIUS, 0) * factor for value in (y, x))
    start = max(first - round((disparity + 1) * factor), 0)
    ours, strip = left[top : top + side, first : first + side], right[top : top + side, start:][:, : side + 2 * factor]
    if strip.shape[1] < ours.shape[1]:
        return False
    theirs = np.lib.stride_tricks.sliding_window_view(strip, ours.shape)[0]
    # Each row loses its mean, since an edge along the rows correlates at any disparity.
    ours, theirs = (each - each.mean(axis=-1, keepdims=True, dtype=np.float32) for each in (ours, theirs))
    norms = np.sqrt(np.sum(ours**2) * np.sum(theirs**2, axis=(1, 2)))
    return bool(np.any(np.sum(ours * theirs, axis=(1, 2)) > LEAST_CORRELATION * norms))


def narrowed(coarse: np.ndarray, factor: int, least: int, most: int) -> tuple[int, int]:
    """Return the part of a range that the disparities of a pair shrunk by `factor` occupy. It may be empty."""
    if np.isnan(coarse).all():
        return least, least
    low, high = (np.nanmin(coarse) - MARGIN) * factor, (np.nanmax(coarse) + MARGIN) * factor
    return max(least, int(low)), min(most, int(high))


def fall_back(fine: np.ndarray, coarse: np.ndarray, factor: int) -> None:
    """Give `fine` the disparities of a pair shrunk by `factor`, wherever it has none or contradicts them."""
    for rows, (x, y) in in_strips(lambda pixels: (pixels + 0.5) / factor - 0.5, fine.shape):
        enlarged = factor * sample(coarse, x, y, cliff=1.0)
        np.copyto(fine[rows], enlarged, where=np.isfinite(enlarged) & ~(abs(fine[rows] - enlarged) <= factor))
