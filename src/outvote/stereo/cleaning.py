"""Filters for disparity maps: the median, the speckle filter, and a mean that keeps edges."""

import numpy as np

from outvote._jit import count_bits, kernel, subkernel
from outvote._jit.registers import LANES, as_bits, convert, load, store, where
from outvote._jit.signatures import F32_1D, F32_2D, I32_1D, I64_2D, U8_2D
from outvote.imaging.memory import whole_registers
from outvote.spatial.components import flatten, unite
from outvote.stereo.cost import RADIUS, difference

# Pixels: a few times the area that one matching cost sees, over which chance is coherent.
SPECKLE_SIZE = 100
# Pixels of disparity from one row to the next within a surface. A floor seen at a grazing angle is that steep.
MOST_RISE = 2
MEAN_RADIUS = 3  # pixels: just past a census, whose errors neighbours share
LIKE_DISPARITY = 1.5  # pixels: more than a step on a slanted surface, and less than a jump
LIKE_GRAY = 10  # levels: more than noise, and less than an outline
UNKNOWN = np.float32(-1e9)  # unlike NaN, it sorts and equals itself


def clean(disparity: np.ndarray) -> None:
    """Take medians of 3×3 neighbourhoods in place, and forget speckles and matches beyond the image."""
    width = disparity.shape[1]
    _take_medians(disparity, np.empty((3, width + 2), np.float32))
    starts, parents = np.empty((2, disparity.size + 1), np.int32)  # memory that is never written costs nothing
    rows = np.full((2, whole_registers(width) + 1), np.nan, np.float32)
    count = _unite_runs(disparity, rows, np.zeros((2, rows.shape[1] // LANES), np.int64), starts, parents)
    sizes = np.zeros(count, np.int32)
    _remove_speckles(disparity.reshape(-1), width, starts[: count + 1], parents[:count], sizes)


def smooth(disparity: np.ndarray, gray: np.ndarray) -> None:
    """Average each value in place with neighbours of like disparity and brightness, down and then across."""
    height, width = disparity.shape
    values = np.full((2, height + 2 * MEAN_RADIUS, width + 2 * MEAN_RADIUS + LANES), np.nan, np.float32)
    guide = np.empty(values.shape[1:], np.uint8)
    inside = np.s_[MEAN_RADIUS:-MEAN_RADIUS, MEAN_RADIUS : MEAN_RADIUS + width]
    values[0][inside], guide[inside] = disparity, gray
    _average(values[0], guide, 1, 0, values[1])
    _average(values[1], guide, 0, 1, values[0])
    disparity[:] = values[0][inside]


@kernel
def _average(values: F32_2D, gray: U8_2D, down: int, right: int, means: F32_2D) -> None:
    for y in range(MEAN_RADIUS, len(values) - MEAN_RADIUS):
        for x in range(MEAN_RADIUS, values.shape[1] - MEAN_RADIUS - LANES, LANES):
            here, brightness = load(values, (y, x)), load(gray, (y, x))
            total = count = convert(0, np.float32)
            for step in range(-MEAN_RADIUS, MEAN_RADIUS + 1):
                place = y + step * down, x + step * right
                rise = load(values, place) - here
                alike = (rise * rise < LIKE_DISPARITY**2) & (difference(load(gray, place), brightness) < LIKE_GRAY)
                total, count = where(alike, total + rise, total), where(alike, count + 1, count)
            store(means, (y, x), here + total / count)


@kernel
def _take_medians(disparity: F32_2D, ring: F32_2D) -> None:
    height, width = disparity.shape
    for y in range(-2, height):
        values, below = disparity[min(max(y + 1, 0), height - 1)], ring[(y + 1) % 3]
        for x in range(width):
            partner = np.float32(x) - values[x]  # near the side, its census would reach beyond the image
            below[x + 1] = values[x] if (partner >= RADIUS - 0.5) & (partner <= width - RADIUS - 0.5) else UNKNOWN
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
def _unite_runs(disparity: F32_2D, rows: F32_2D, words: I64_2D, starts: I32_1D, parents: I32_1D) -> int:
    """List the runs of values that change by a pixel at most, unite those that touch, and return their number.

    For each register of the row above, `words` holds the bits of the runs that start in it, and the number of runs
    before those.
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
                starts[count], parents[count] = y * width + x + count_bits(~left & (left - 1)), count
                count, left = count + 1, left & (left - 1)
            touches = as_bits(difference(load(here, x + 1), load(above, x + 1)) <= MOST_RISE)
            begins_above, first_above = words[0, word], words[1, word]
            links = touches & (begins | begins_above | ~(touches << 1))  # one for each pair of runs, as a rule
            while links:
                so_far = links ^ (links - 1)
                upper = first_above + count_bits(begins_above & so_far) - 1
                unite(parents, first + count_bits(begins & so_far) - 1, upper)
                links &= links - 1
            words[0, word], words[1, word] = begins, first
    starts[count] = height * width
    return count


@kernel
def _remove_speckles(disparity: F32_1D, width: int, starts: I32_1D, parents: I32_1D, sizes: I32_1D) -> None:
    """Forget the small components. The pixel after a hole goes too, since its census includes hidden pixels."""
    flatten(parents)
    for run in range(len(parents)):
        sizes[parents[run]] += starts[run + 1] - starts[run]
    for run in range(len(parents) - 1, -1, -1):
        start, stop = starts[run], starts[run + 1]
        if disparity[start] == UNKNOWN or sizes[parents[run]] < SPECKLE_SIZE:
            hole = disparity[start : stop + (stop % width > 0)]
            for place in range(len(hole)):
                hole[place] = np.nan
