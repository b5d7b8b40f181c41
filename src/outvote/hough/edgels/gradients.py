"""Kernels that stream an image, a row at a time, through the 5×5 Sobel operator and thinning, into an edge table."""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import count_bits, kernel, stage, subkernel
from outvote._jit.registers import LANES, as_bits, load

X, Y, NORMAL_X, NORMAL_Y, STRENGTH = range(5)  # columns of an edge table
ONE, TWO, FOUR, SIX = map(np.int16, (1, 2, 4, 6))  # a type that leaves bytes whole and floats narrow
GAIN = 128  # of the operator, for a slope of one level per pixel
BLUR_VARIANCE = 1.0  # px², of the operator
BLOCK, ECHO_STRENGTH = 8, np.float32(0.07)  # JPEG rings over a block, with up to this share of an edge
MARGIN = 2  # pixels by which it reaches out


class Rows(NamedTuple):
    """The gradients of the last three rows, and a fourth for another channel. For bytes they have 16 bits."""

    smooth: np.ndarray  # the vertical half of the operator, with a margin
    slope: np.ndarray
    along_x: np.ndarray
    along_y: np.ndarray
    energies: np.ndarray  # squared magnitudes, with a register to spare
    sideways: np.ndarray  # 1 where the gradient is nearer to the x axis
    searched: np.ndarray  # 1 for the columns to search for crests that run across them
    crests: np.ndarray  # columns


def rows_for(planes: np.ndarray, spacing: int) -> Rows:
    width, kind = planes.shape[2], np.result_type(planes, ONE)
    halves, parts = np.empty((2, width + 2 * MARGIN), kind), np.empty((2, 4, width), kind)
    energies, flags = np.zeros((4, width + LANES), np.float32), np.zeros((5, width + LANES), np.uint8)
    flags[4, ::spacing] = 1
    crests = np.empty(width + LANES, np.uint32)
    return Rows(halves[0], halves[1], parts[0], parts[1], energies, flags[:4], flags[4], crests)


@subkernel
def _filter_down(plane: Any, y: int, smooth: Any, slope: Any) -> None:
    """The image's border pixels repeat outwards."""
    last, width = len(plane) - 1, plane.shape[1]
    top, upper, middle = plane[max(y - 2, 0)], plane[max(y - 1, 0)], plane[y]
    lower, bottom = plane[min(y + 1, last)], plane[min(y + 2, last)]
    for x in range(width):
        sides = ONE * upper[x] + ONE * lower[x]
        smooth[x + MARGIN] = ONE * top[x] + ONE * bottom[x] + FOUR * sides + SIX * middle[x]
    for x in range(width):  # in one loop, the compiler would work on 64 bits
        slope[x + MARGIN] = ONE * bottom[x] - ONE * top[x] + TWO * lower[x] - TWO * upper[x]
    for x in range(MARGIN):
        smooth[x], smooth[width + MARGIN + x] = smooth[MARGIN], smooth[width + 1]
        slope[x], slope[width + MARGIN + x] = slope[MARGIN], slope[width + 1]


@subkernel
def _filter_across(smooth: Any, slope: Any, along_x: Any, along_y: Any, energy: Any) -> None:
    narrow = smooth.dtype.type
    for x in range(len(along_x)):
        gx = narrow(smooth[x + 4] - smooth[x] + TWO * (smooth[x + 3] - smooth[x + 1]))
        gy = narrow(slope[x] + slope[x + 4] + FOUR * (slope[x + 1] + slope[x + 3]) + SIX * slope[x + 2])
        along_x[x], along_y[x], energy[x] = gx, gy, np.float32(gx) ** 2 + np.float32(gy) ** 2


@stage
def _gradient_row(planes: Any, y: int, rows: Rows) -> None:
    """Each pixel takes the channel that changes most, so that colours of equal brightness have an edge."""
    along_x, along_y, energy = rows.along_x[y % 3], rows.along_y[y % 3], rows.energies[y % 3]
    for channel in range(len(planes)):
        slot = 3 if channel else y % 3
        new_x, new_y, new_energy = rows.along_x[slot], rows.along_y[slot], rows.energies[slot]
        _filter_down(planes[channel], y, rows.smooth, rows.slope)
        _filter_across(rows.smooth, rows.slope, new_x, new_y, new_energy)
        for x in range(len(along_x) if channel else 0):
            old, new = (along_x[x], along_y[x], energy[x]), (new_x[x], new_y[x], new_energy[x])
            along_x[x], along_y[x], energy[x] = new if new[2] > old[2] else old
    sideways, narrow = rows.sideways[y % 3], along_x.dtype.type
    for x in range(len(along_x)):
        sideways[x] = narrow(abs(along_x[x])) >= narrow(abs(along_y[x]))


@kernel
def sample_energy(planes: Any, rows: Rows, samples: Any) -> None:
    """Fill `samples` with the gradient's squared magnitude on an even lattice."""
    height, width = samples.shape
    for row in range(height):
        y, stride = (2 * row + 1) * planes.shape[1] // (2 * height), planes.shape[2] // width
        _gradient_row(planes, y, rows)
        for column in range(width):
            samples[row, column] = rows.energies[y % 3, column * stride + row % stride] / GAIN**2


@subkernel
def _list_crests(rows: Rows, y: int, floor: float, row_searched: bool) -> int:
    """List and count the columns where the energy peaks along the axis nearer to the gradient (Devernay 1995)."""
    above, energy, below = rows.energies[(y - 1) % 3], rows.energies[y % 3], rows.energies[(y + 1) % 3]
    last, count = rows.along_x.shape[1] - 1, 0
    for x in range(1, last, LANES):
        value, sideways = load(energy, x), as_bits(load(rows.sideways, (y % 3, x)) > 0)
        crests = as_bits(value > load(above, x)) & as_bits(value >= load(below, x)) & ~sideways
        crests &= as_bits(load(rows.searched, x) > 0)
        if row_searched:
            crests |= as_bits(value > load(energy, x - 1)) & as_bits(value >= load(energy, x + 1)) & sideways
        crests &= as_bits(value > floor) & ((1 << (last - x)) - 1 if last - x < LANES else -1)
        place, count = np.uint64(count), count + count_bits(crests)
        while True:  # four at a time, wanted or not, since a loop of just their number would be mispredicted
            for _ in range(4):
                rows.crests[place] = x + count_bits(~crests & (crests - 1))
                place, crests = place + np.uint64(1), crests & (crests - 1)
            if not crests:
                break
    return count


@subkernel
def _write_edges(rows: Rows, y: int, columns: Any, table: Any, sums: Any) -> None:
    """A crest lies at the top of the parabola through three magnitudes. `sums` adds up its height and its bend."""
    above, energy, below = rows.energies[(y - 1) % 3], rows.energies[y % 3], rows.energies[(y + 1) % 3]
    along_x, along_y, heights, bends = rows.along_x[y % 3], rows.along_y[y % 3], np.float32(0), np.float32(0)
    for place in range(len(columns)):
        x, edge = columns[place], table[place]
        gx, gy, magnitude = np.float32(along_x[x]), np.float32(along_y[x]), math.sqrt(energy[x])
        sideways, across = abs(gx) >= abs(gy), np.float32(abs(gx) >= abs(gy))
        left, right, up, down = energy[np.uint32(x - 1)], energy[np.uint32(x + 1)], above[x], below[x]
        rise = magnitude - math.sqrt(left if sideways else up)
        fall = magnitude - math.sqrt(right if sideways else down)
        shift, inverse = (rise - fall) / (TWO * (rise + fall) + np.float32(1e-30)), ONE / magnitude
        edge[X], edge[Y] = np.float32(x) + shift * across, np.float32(y) + shift * (ONE - across)
        edge[NORMAL_X], edge[NORMAL_Y], edge[STRENGTH] = gx * inverse, gy * inverse, magnitude / np.float32(GAIN)
        heights, bends = heights + magnitude, bends + rise + fall
    sums[0], sums[1] = sums[0] + heights, sums[1] + bends


@kernel
def trace_edges(planes: Any, threshold: float, spacing: int, first: int, rows: Rows, table: Any, sums: Any) -> Any:
    """Write edge points from row `first` on, while `table` has room. Returns their number and the next row."""
    (height, width), count = planes.shape[1:], 0
    for y in range(first - 2, height - 1):
        if count + width > len(table):
            return count, y
        _gradient_row(planes, y + 1, rows)
        if y >= first:
            marked = _list_crests(rows, y, (GAIN * threshold) ** 2, y % spacing == 0)
            _write_edges(rows, y, rows.crests[:marked], table[count:], sums)
            count += marked
    return count, height


@kernel
def drop_echoes(table: Any, strongest: Any) -> int:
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
            around[column + 1] = ECHO_STRENGTH * max(sides, above[column + 1], below[column + 1])
    count = np.uint64(0)
    for index in range(len(table)):
        stays = table[index, STRENGTH] > near[_block_of(table[index, X], table[index, Y], width)]
        for column in range(5):
            table[count, column] = table[index, column]
        count += np.uint64(stays)
    return int(np.int64(count))


@subkernel
def _block_of(x: float, y: float, width: int) -> Any:
    return np.uint64((int(y) // BLOCK + 1) * width + int(x) // BLOCK + 1)
