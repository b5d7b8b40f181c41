"""Sampling a patch whose warp is nearly a shift, on whole registers."""

from typing import Any

import numpy as np

from outvote._jit import subkernel
from outvote._jit.registers import LANES, convert, interleave, load, store, where
from outvote.features.patches import SIDE, PatchSampler, sample_patch

# The entries of a patch that fills whole registers, which of them are its own, and their x and y from its middle.
PADDED = 2 * LANES
INSIDE = (np.arange(PADDED) < SIDE**2).astype(np.float32)
V, U = (np.array(np.divmod(np.arange(PADDED), SIDE)) - SIDE // 2).astype(np.float32) * INSIDE
# Pixels by which a warp may move the rim of a patch. Beyond that, it is faster to look each entry up.
MOST_DEFORMATION = 1.5


@subkernel
def sample_upright(sampler: PatchSampler, warp: np.ndarray, patch: np.ndarray) -> None:
    """Like `sample_patch`, but up to brightness and contrast, and `PADDED` with zeros.

    Where the warp is nearly a shift, the patch is a weighted sum of those at a few whole pixels, which load row by row.
    """
    pixels, width, half, one = sampler.pixels, sampler.width, np.float32(SIDE // 2), np.float32(1)
    a, b, x, c, d, y = warp[0, 0] - one, warp[0, 1], warp[0, 2], warp[1, 0], warp[1, 1] - one, warp[1, 2]
    reach_x, reach_y = half * (abs(a) + abs(b)), half * (abs(c) + abs(d))
    left, right, top, bottom = x - reach_x, np.ceil(x + reach_x), y - reach_y, np.ceil(y + reach_y)
    is_inside = left >= half and right + half < width and top >= half and (bottom + half + 2) * width <= len(pixels)
    if not (is_inside and max(reach_x, reach_y) < MOST_DEFORMATION):
        sample_patch(sampler, warp, patch[: SIDE**2])
        return
    columns, rows = range(int(left), int(right) + 1), range(int(top), int(bottom) + 1)
    # Without the middle pixel's value, sums of squares keep their precision.
    upper = lower = convert(-pixels[np.uint64(int(y) * width + int(x))], np.float32)
    for row in rows:
        upper_row = lower_row = convert(0, np.float32)
        for column in columns:
            first, across = (row - SIDE // 2) * width + column - SIDE // 2, (a, b, x - np.float32(column))
            upper_row = upper_row + _upright(pixels, first, width, 0) * _tent(across, 0)
            lower_row = lower_row + _upright(pixels, first, width, LANES) * _tent(across, LANES)
        down = c, d, y - np.float32(row)
        upper, lower = upper + upper_row * _tent(down, 0), lower + lower_row * _tent(down, LANES)
    store(patch, 0, upper)
    store(patch, LANES, lower * load(INSIDE, LANES))


@subkernel
def _tent(distance: tuple[Any, Any, Any], start: int) -> Any:
    """The bilinear weights of a pixel, whose distance from each entry is an affine function of that entry's offset."""
    sloped, one = load(U, start) * distance[0] + load(V, start) * distance[1], np.float32(1)
    return max(min(sloped + (one + distance[2]), convert(one - distance[2], np.float32) - sloped), 0)


@subkernel
def _upright(pixels: np.ndarray, first: int, width: int, start: int) -> Any:
    """The register from entry `start` on, of the patch that begins at pixel `first`."""
    lanes = convert(0, np.uint32)
    for _ in range(6):  # the compiler can work these numbers out, unlike a table's, and so loads only what is kept
        lanes = interleave(lanes * 2, lanes * 2 + 1)[0]
    top, skipped = start // SIDE, width - SIDE
    values = load(pixels, np.uint64(first + start + top * skipped))
    for below in range(1, LANES // SIDE + 1):
        row = top + below
        values = where(lanes >= row * SIDE - start, load(pixels, np.uint64(first + start + row * skipped)), values)
    return values
