"""How unlike two pixels look: the matching cost of both methods.

It compares which neighbours are brighter (the census of Zabih and Woodfill 1994) and the slope along the
row, so it does not mind a change of exposure.
"""

import numpy as np

from outvote._jit import count_bits, kernel, subkernel

byte = np.uint8  # Numba widens every result, and only a cast after each step keeps 64 of them in a register
Run = tuple[np.ndarray, np.ndarray, np.ndarray]

RADIUS = 2  # pixels that a description sees on each side
# (down, right). Most are an even number of columns away, since many sensors shade odd and even ones differently.
NEIGHBOURS = np.array([(y, x) for y in range(-2, 3) for x in (-2, 0, 2) if x or y] + [(0, -1), (0, 1)])
MOST_SLOPE_COST = 6
MOST_COST = len(NEIGHBOURS) + MOST_SLOPE_COST
UNSEEN_COST = 10  # of a match beyond the image's side: worse than a right one, and better than a typical wrong one
ODD_ROW = 128  # the bit above the slope


@kernel
def describe(gray: np.ndarray, down: int, right: int, planes: np.ndarray) -> None:
    """Fill four planes of zeros: two with the census, one with the slope, and one with the contrast.

    All are flat, in any layout in which the neighbours of a pixel are `down` and `right` places further.
    """
    first = RADIUS * (down + right)
    here, contrast = gray[first : len(gray) - first], planes[3, first:]
    for bit in range(len(NEIGHBOURS)):
        there, census = gray[first + NEIGHBOURS[bit, 0] * down + NEIGHBOURS[bit, 1] * right :], planes[bit // 8, first:]
        for index in range(len(here)):
            census[index] = byte(census[index] + census[index]) + byte(there[index] > here[index])
            contrast[index] = max(contrast[index], difference(here[index], there[index]))
    after, before, slopes = first + right, first - right, planes[2, first:]
    a, b, c = gray[after - down :], gray[after:], gray[after + down :]
    d, e, f = gray[before - down :], gray[before:], gray[before + down :]
    for index in range(len(here)):
        rise = np.int16(np.int16(a[index] + 2 * b[index] + c[index]) - np.int16(d[index] + 2 * e[index] + f[index]))
        slopes[index] = min(max(np.int16(np.int16(rise >> 1) + ODD_ROW // 2), np.int16(0)), np.int16(ODD_ROW - 1))


def described(image: np.ndarray) -> np.ndarray:
    """The planes of a gray image, in its own rows and columns."""
    padded = np.pad(image, RADIUS, mode="edge")
    planes = np.zeros((4, *padded.shape), byte)
    describe(padded.reshape(-1), padded.shape[1], 1, planes.reshape(4, -1))
    return np.ascontiguousarray(planes[:, RADIUS:-RADIUS, RADIUS:-RADIUS])


def is_blank(planes: np.ndarray) -> np.ndarray:
    """Where a description shows nothing to match, or only the steps that rounding leaves in a clear sky."""
    return planes[3] <= 1


@subkernel
def run_of(planes: np.ndarray, row: int | np.uint64) -> Run:
    """One row of the planes that `mismatch` reads, as plain arrays, which a loop reads a register at a time."""
    return planes[0, row], planes[1, row], planes[2, row]


@subkernel
def mismatch(left: Run, right: Run, ours: int | np.uint64, theirs: int | np.uint64) -> byte:
    """The cost of matching two pixels. Those that differ in `ODD_ROW` cannot match."""
    census = count_bits(byte(left[0][ours] ^ right[0][theirs])) + count_bits(byte(left[1][ours] ^ right[1][theirs]))
    first, second = left[2][ours], right[2][theirs]
    slope = min(difference(first, second), byte(MOST_SLOPE_COST))
    return byte(census + slope) if byte(first ^ second) < ODD_ROW else byte(UNSEEN_COST)


@subkernel
def difference(first: byte, second: byte) -> byte:
    """How far apart two bytes are."""
    return byte(max(first, second) - min(first, second))
