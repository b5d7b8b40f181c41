"""Non-maximum suppression of the gradient (Canny 1986), a row at a time, into a table of sub-pixel edge points."""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import count_bits, kernel, subkernel
from outvote._jit.registers import LANES, as_bits, load
from outvote._jit.signatures import F32_1D, F32_2D, F32_3D, U8_1D, U32_1D
from outvote.imaging.gradients import GAIN, ONE, TWO, Sobel, sobel_of, sobel_row
from outvote.imaging.sampling import clamp

# The columns of an edge table. The sharpness is how the gradient's magnitude bends across the edge, over its height.
X, Y, NORMAL_X, NORMAL_Y, STRENGTH, SHARPNESS, COLUMNS = range(7)
BEFORE, AFTER = STRENGTH, SHARPNESS  # what those columns hold at first
HALF = np.float32(0.5)
# Square pixels. One over the sharpness is this for a perfect step, and grows by the variance of any blur.
STEP_VARIANCE = 1.4
# The mean bend at the maxima of pure noise, over the gradient's deviation. It makes a soft edge look sharper.
NOISE_BEND = 1.8
# The share of an edge's bend that is taken to be its own even so, since texture is counted as noise too.
LEAST_OWN_BEND = 0.5
# Pixels. JPEG's ringing stays within a block.
BLOCK = 8
# The share of an edge's gradient that its ringing can reach.
RINGING_STRENGTH = np.float32(0.07)


class Rows(NamedTuple):
    """Room for the rows in hand."""

    sobel: Sobel
    searched: U8_1D  # 1 for the columns to search for maxima that run across them
    maxima: U32_1D  # columns


def rows_for(planes: np.ndarray, spacing: int) -> Rows:
    searched = np.zeros(planes.shape[2] + LANES, np.uint8)
    searched[::spacing] = 1
    return Rows(sobel_of(planes), searched, np.empty(len(searched), np.uint32))


@kernel
def sample_energy(rows: Rows, samples: F32_2D) -> None:
    """Fill `samples` with the gradient's squared magnitude on an even lattice."""
    (height, width), planes = samples.shape, rows.sobel.planes
    for row in range(height):
        y, stride = (2 * row + 1) * planes.shape[1] // (2 * height), planes.shape[2] // width
        sobel_row(rows.sobel, y)
        for column in range(width):
            samples[row, column] = rows.sobel.energies[y % 3, column * stride + row % stride] / GAIN**2


@subkernel
def _list_maxima(rows: Rows, y: int, floor: float, row_searched: bool) -> int:
    """List and count the columns where the energy peaks along the axis nearer to the gradient (Devernay 1995)."""
    energies = rows.sobel.energies
    above, energy, below = energies[(y - 1) % 3], energies[y % 3], energies[(y + 1) % 3]
    last, count = rows.sobel.along_x.shape[1] - 1, 0
    for x in range(1, last, LANES):
        value = load(energy, x)
        strong = as_bits(value > floor)
        if not strong:
            continue
        sideways = as_bits(load(rows.sobel.sideways, (y % 3, x)) > 0)
        maxima = as_bits(value > load(above, x)) & as_bits(value >= load(below, x)) & ~sideways
        maxima &= as_bits(load(rows.searched, x) > 0)
        if row_searched:
            maxima |= as_bits(value > load(energy, x - 1)) & as_bits(value >= load(energy, x + 1)) & sideways
        maxima &= strong & ((1 << (last - x)) - 1 if last - x < LANES else -1)
        place, count = np.uint64(count), count + count_bits(maxima)
        while True:  # four at a time, wanted or not, since a loop of just their number would be mispredicted
            for _ in range(4):
                rows.maxima[place] = x + count_bits(~maxima & (maxima - 1))
                place, maxima = place + np.uint64(1), maxima & (maxima - 1)
            if not maxima:
                break
    return count


@subkernel
def _copy_maxima(rows: Rows, y: int, columns: Any, table: Any) -> None:
    """Write each maximum's pixel, its gradient, and the energies before and after it, for `interpolate_edges`."""
    energies, sideways = rows.sobel.energies, rows.sobel.sideways[y % 3]
    above, energy, below = energies[(y - 1) % 3], energies[y % 3], energies[(y + 1) % 3]
    along_x, along_y = rows.sobel.along_x[y % 3], rows.sobel.along_y[y % 3]
    for place in range(len(columns)):
        x, edge = columns[place], table[place]
        edge[X], edge[Y], edge[NORMAL_X], edge[NORMAL_Y] = x, y, along_x[x], along_y[x]
        left, right, up, down = energy[np.uint32(x - 1)], energy[np.uint32(x + 1)], above[x], below[x]
        across = np.float32(sideways[x])  # a branch would often be mispredicted
        edge[BEFORE], edge[AFTER] = across * left + (ONE - across) * up, across * right + (ONE - across) * down


@kernel
def interpolate_edges(table: F32_1D, level: float, noise: float) -> float:
    """Finish a flat table from `trace_maxima`, and return the deviation of its usual edge's profile.

    An edge lies at the top of the parabola through three magnitudes. A loop of its own is vectorized.
    """
    heights = bends = np.float32(0)
    for index in range(len(table) // COLUMNS):
        row = index * COLUMNS
        x, y, gx, gy = table[row + X], table[row + Y], table[row + NORMAL_X], table[row + NORMAL_Y]
        magnitude, across = math.sqrt(gx * gx + gy * gy), np.float32(abs(gx) >= abs(gy))
        rise, fall = magnitude - math.sqrt(table[row + BEFORE]), magnitude - math.sqrt(table[row + AFTER])
        shift = (rise - fall) / (TWO * (rise + fall) + np.float32(1e-30))
        shift, inverse = clamp(shift + HALF, HALF + HALF) - HALF, ONE / magnitude
        table[row + X], table[row + Y] = x + shift * across, y + shift * (ONE - across)
        table[row + NORMAL_X], table[row + NORMAL_Y] = gx * inverse, gy * inverse
        table[row + STRENGTH] = magnitude * np.float32(level / GAIN)
        # The axis crosses the edge at a slant.
        table[row + SHARPNESS] = (rise + fall) * magnitude / (gx * gx if across else gy * gy)
        heights, bends = heights + magnitude, bends + rise + fall
    return math.sqrt(profile_variance(heights, bends, GAIN * noise * (len(table) // COLUMNS)))


@subkernel
def profile_variance(height: Any, bend: Any, noise: Any) -> float:
    """The variance of a Gaussian profile of this height and bend, or 0 if it is flat. Each may be a sum over points."""
    own = math.sqrt(max(bend**2 - (NOISE_BEND * noise) ** 2, (LEAST_OWN_BEND * bend) ** 2))
    return float(height / own) if bend > 0 else 0.0


@kernel
def trace_maxima(rows: Rows, threshold: float, spacing: int, first: int, table: F32_2D) -> tuple[int, int]:
    """Copy the maxima from row `first` on, while `table` has room. Returns their number and the next row."""
    (height, width), count = rows.sobel.planes.shape[1:], 0
    for y in range(first - 2, height - 1):
        if count + width > len(table):
            return count, y
        sobel_row(rows.sobel, y + 1)
        if y >= first:
            marked = _list_maxima(rows, y, (GAIN * threshold) ** 2, y % spacing == 0)
            _copy_maxima(rows, y, rows.maxima[:marked], table[count:])
            count += marked
    return count, height


@kernel
def drop_ringing(table: F32_2D, strongest: F32_3D) -> int:
    """Remove the points that are far fainter than one in their own or a neighbouring block. Returns how many stay.

    Compression and sharpening leave such copies beside an edge. `strongest` is two planes of zeros, with a border.
    """
    own, near, width = strongest[0].flat, strongest[1].flat, strongest.shape[2]
    for index in range(len(table)):
        block = _block_of(table[index, X], table[index, Y], width)
        own[block] = max(own[block], table[index, STRENGTH])
    for row in range(1, strongest.shape[1] - 1):
        above, here, below, around = strongest[0, row - 1], strongest[0, row], strongest[0, row + 1], strongest[1, row]
        for column in range(width - 2):
            sides = max(here[column], here[column + 1], here[column + 2])
            around[column + 1] = RINGING_STRENGTH * max(sides, above[column + 1], below[column + 1])
    count = np.uint64(0)
    for index in range(len(table)):
        stays = table[index, STRENGTH] > near[_block_of(table[index, X], table[index, Y], width)]
        for column in range(COLUMNS):
            table[count, column] = table[index, column]
        count += np.uint64(stays)
    return int(np.int64(count))


@subkernel
def _block_of(x: float, y: float, width: int) -> Any:
    return np.uint64((int(y) // BLOCK + 1) * width + int(x) // BLOCK + 1)
