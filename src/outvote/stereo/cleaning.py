"""Removing from a disparity map what no surface would produce."""

import numpy as np

from outvote._jit import count_bits, kernel, subkernel
from outvote._jit.registers import LANES, as_bits, load
from outvote.stereo.cost import difference
from outvote.stereo.layout import whole_registers

LEAST_PATCH = 100  # pixels: a few times the area that one matching cost sees, over which chance is coherent
MOST_RISE = 2  # pixels from one row to the next within a surface: a floor seen at a grazing angle is that steep
UNKNOWN = np.float32(-1e9)  # unlike NaN, it sorts and equals itself


def clean(disparity: np.ndarray) -> None:
    """In place: take medians of 3×3 neighbourhoods, and forget small islands and matches beyond the image."""
    width = disparity.shape[1]
    _take_medians(disparity, np.empty((3, width + 2), np.float32))
    starts, parents = np.empty((2, disparity.size + 1), np.int32)  # memory that is never written costs nothing
    rows = np.full((2, whole_registers(width) + 1), np.nan, np.float32)
    count = _unite_runs(disparity, rows, np.zeros((2, rows.shape[1] // LANES), np.int64), starts, parents)
    _forget_islands(disparity.reshape(-1), width, starts[: count + 1], parents)


@kernel
def _take_medians(disparity: np.ndarray, ring: np.ndarray) -> None:
    height, width = disparity.shape
    for y in range(-2, height):
        values, below = disparity[min(max(y + 1, 0), height - 1)], ring[(y + 1) % 3]
        for x in range(width):
            partner = np.float32(x) - values[x]
            below[x + 1] = values[x] if (partner >= -0.5) & (partner <= width - 0.5) else UNKNOWN
        below[0], below[width + 1] = below[1], below[width]
        above, here, medians = ring[(y - 1) % 3], ring[y % 3], disparity[max(y, 0)]
        for x in range(width if y >= 0 else 0):
            a, b = _in_order(above[x], here[x], below[x]), _in_order(above[x + 1], here[x + 1], below[x + 1])
            c = _in_order(above[x + 2], here[x + 2], below[x + 2])
            low, high = max(a[0], b[0], c[0]), min(a[2], b[2], c[2])
            medians[x] = _in_order(low, _in_order(a[1], b[1], c[1])[1], high)[1]


@subkernel
def _in_order(a: float, b: float, c: float) -> tuple[float, float, float]:
    low, high = min(a, b), max(a, b)
    return min(low, c), max(low, min(high, c)), max(high, c)


@kernel
def _unite_runs(
    disparity: np.ndarray, rows: np.ndarray, words: np.ndarray, starts: np.ndarray, parents: np.ndarray
) -> int:
    """List the runs of values that change by a pixel at most, unite those that touch, and return their number.

    `parents` count from 1; a root has none. `words` holds, for each register of the row above,
    the bits of the runs that start in it, and the number of runs before those.
    """
    (height, width), count = disparity.shape, 0
    for y in range(height):
        values, here, above = disparity[y], rows[y % 2], rows[1 - y % 2]
        for x in range(width):
            here[x + 1] = values[x]
        for word in range(words.shape[1]):
            x, first = word * LANES, count
            inside = (1 << (width - x)) - 1 if width - x < LANES else -1
            begins = left = ~as_bits(difference(load(here, x + 1), load(here, x)) <= 1) & inside
            while left:
                starts[count], parents[count] = y * width + x + count_bits(~left & (left - 1)), 0
                count, left = count + 1, left & (left - 1)
            touches = as_bits(difference(load(here, x + 1), load(above, x + 1)) <= MOST_RISE)
            begins_above, first_above = words[0, word], words[1, word]
            links = touches & (begins | begins_above | ~(touches << 1))  # one for each pair of runs, as a rule
            while links:
                so_far = links ^ (links - 1)
                upper = first_above + count_bits(begins_above & so_far) - 1
                _unite(parents, first + count_bits(begins & so_far) - 1, upper)
                links &= links - 1
            words[0, word], words[1, word] = begins, first
    starts[count] = height * width
    return count


@kernel
def _forget_islands(disparity: np.ndarray, width: int, starts: np.ndarray, parents: np.ndarray) -> None:
    """Roots count their pixels downwards. The pixel after a hole goes too: it is described with the hidden ones."""
    for run in range(len(starts) - 1):
        parents[_root(parents, run)] -= starts[run + 1] - starts[run]
    for run in range(len(starts) - 2, -1, -1):
        start, stop = starts[run], starts[run + 1]
        if disparity[start] == UNKNOWN or parents[_root(parents, run)] > -LEAST_PATCH:
            hole = disparity[start : stop + (stop % width > 0)]
            for place in range(len(hole)):
                hole[place] = np.nan


@subkernel
def _unite(parents: np.ndarray, first: int, second: int) -> None:
    first, second = _root(parents, first), _root(parents, second)
    if first != second:
        parents[max(first, second)] = min(first, second) + 1


@subkernel
def _root(parents: np.ndarray, run: int) -> int:
    root = run
    while parents[root] > 0:
        root = parents[root] - 1
    if root != run:
        parents[run] = root + 1
    return root
