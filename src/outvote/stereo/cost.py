"""The matching cost of both methods: the census transform, and a truncated difference of gradients.

It compares which neighbours are brighter (the census of Zabih and Woodfill 1994) and the slope along the
row, so it does not mind a change of exposure.
"""

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.registers import LANES, Register, convert, count_ones, load, store, where
from outvote._jit.signatures import U8_1D, U8_2D

Description = tuple[Register, Register, Register]

RADIUS = 2  # pixels that a description sees on each side
# (down, right). Most are an even number of columns away, since many sensors shade odd and even ones differently.
NEIGHBOURS = np.array([(y, x) for y in range(-2, 3) for x in (-2, 0, 2) if x or y] + [(0, -1), (0, 1)])
SLOPE, CONTRAST = 2, 3  # planes of a description, after two of the census
MOST_SLOPE_COST = 6  # in census bits, so that a highlight or an outline cannot outweigh the census
UNSEEN_COST = 10  # of a match beyond the image's side: worse than a right one, and better than a typical wrong one
BLANK = 1  # the most contrast that shows nothing: rounding leaves such steps in a clear sky
SPARE_BIT = 128  # above the slope. Pixels that differ in it cannot match.


def describe(gray: np.ndarray, down: int, right: int, planes: np.ndarray) -> None:
    """Fill four planes, in any layout in which a pixel's neighbours are `down` and `right` places further."""
    _describe(gray.reshape(-1), down, right, planes.reshape(4, -1))


@kernel
def _describe(gray: U8_1D, down: int, right: int, planes: U8_2D) -> None:
    margin = RADIUS * (down + right)
    for start in range(margin, len(gray) - margin, LANES):
        place = min(start, len(gray) - margin - LANES)
        here, contrast = load(gray, place), convert(0, np.uint8)
        for plane in range(2):
            census = convert(0, np.uint8)
            for bit in range(8):
                rows, columns = NEIGHBOURS[8 * plane + bit]
                there = load(gray, place + rows * down + columns * right)
                census = where(there > here, census | (1 << bit), census)
                contrast = max(contrast, difference(here, there))
            store(planes, (plane, place), census)
        # Sobel's operator, since one row's slope is mostly noise where the texture is faint.
        rise = fall = convert(0, np.uint8)
        for row in (place - down, place, place, place + down):
            before, after = load(gray, row - right), load(gray, row + right)
            rise, fall = rise + (after - before), fall + (before - after)
        slope = ((rise - fall) >> 1) + SPARE_BIT // 2 - ((fall - rise) >> 1)
        store(planes, (SLOPE, place), min(slope, SPARE_BIT - 1))
        store(planes, (CONTRAST, place), contrast)


@subkernel
def description(planes: np.ndarray, line: int, lane: int) -> Description:
    """Load what `mismatch` reads of a register of pixels."""
    return load(planes, (0, line, lane)), load(planes, (1, line, lane)), load(planes, (SLOPE, line, lane))


@subkernel
def mismatch(ours: Description, theirs: Description) -> Register:
    """Return the cost of matching each lane's two pixels."""
    census = count_ones(ours[0] ^ theirs[0]) + count_ones(ours[1] ^ theirs[1])
    slope = min(difference(ours[SLOPE], theirs[SLOPE]), MOST_SLOPE_COST)
    return where(may_match(ours[SLOPE], theirs[SLOPE]), census + slope, UNSEEN_COST)


@subkernel
def may_match(our_slopes: Register, their_slopes: Register) -> Register:
    return (our_slopes ^ their_slopes) < SPARE_BIT


@subkernel
def difference(first: Register, second: Register) -> Register:
    return max(first, second) - min(first, second)
