"""Kernels that stream an image, a row at a time, through the 5×5 Sobel operator and thinning, into an edge table."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel

X, Y, NORMAL_X, NORMAL_Y, STRENGTH = range(5)  # columns of an edge table
GX, GY, ENERGY = range(3)  # rows of a gradient; its energy is the squared magnitude
TWO, FOUR, SIX = np.float32(2), np.float32(4), np.float32(6)
PER_PIXEL = np.float32(1 / 128)  # scales the operator to levels per pixel
BLUR_VARIANCE = 1.0  # px², of the operator
BLOCK, ECHO_STRENGTH = 8, np.float32(0.07)  # JPEG rings over a block, with up to this share of an edge
MARGIN = 2  # pixels by which it reaches out


@subkernel
def filter_down(plane: Any, y: int, smooth: Any, slope: Any) -> None:
    """The vertical half of the operator. The image's border pixels repeat outwards."""
    last, width = len(plane) - 1, plane.shape[1]
    top, upper, middle = plane[max(y - 2, 0)], plane[max(y - 1, 0)], plane[y]
    lower, bottom = plane[min(y + 1, last)], plane[min(y + 2, last)]
    for x in range(width):
        a, b, d, e = np.float32(top[x]), np.float32(upper[x]), np.float32(lower[x]), np.float32(bottom[x])
        smooth[x + MARGIN] = a + e + FOUR * (b + d) + SIX * np.float32(middle[x])
        slope[x + MARGIN] = e - a + TWO * (d - b)
    for x in range(MARGIN):
        smooth[x], smooth[width + MARGIN + x] = smooth[MARGIN], smooth[width + 1]
        slope[x], slope[width + MARGIN + x] = slope[MARGIN], slope[width + 1]


@subkernel
def filter_across(smooth: Any, slope: Any, gradient: Any) -> None:
    along_x, along_y, energy = gradient[GX], gradient[GY], gradient[ENERGY]
    for x in range(len(energy)):
        gx = (smooth[x + 4] - smooth[x] + TWO * (smooth[x + 3] - smooth[x + 1])) * PER_PIXEL
        gy = (slope[x] + slope[x + 4] + FOUR * (slope[x + 1] + slope[x + 3]) + SIX * slope[x + 2]) * PER_PIXEL
        along_x[x], along_y[x], energy[x] = gx, gy, gx * gx + gy * gy


@subkernel
def gradient_row(planes: Any, y: int, halves: Any, gradient: Any, other: Any) -> None:
    """Each pixel takes the channel that changes most, so that colours of equal brightness have an edge."""
    for channel in range(len(planes)):
        filter_down(planes[channel], y, halves[0], halves[1])
        filter_across(halves[0], halves[1], other if channel else gradient)
        for part in range(3 if channel else 0):
            kept, offered, kept_energy, offered_energy = gradient[part], other[part], gradient[ENERGY], other[ENERGY]
            for x in range(len(kept)):
                old, new = kept[x], offered[x]
                kept[x] = new if offered_energy[x] > kept_energy[x] else old


@kernel
def sample_energy(planes: Any, halves: Any, ring: Any, samples: Any) -> None:
    """Fill `samples` with the gradient's energy on an even lattice."""
    rows, columns = samples.shape
    for row in range(rows):
        gradient_row(planes, (2 * row + 1) * planes.shape[1] // (2 * rows), halves, ring[0], ring[3])
        stride = planes.shape[2] // columns
        for column in range(columns):
            samples[row, column] = ring[0, ENERGY, column * stride + row % stride]


@subkernel
def mark_crests(above: Any, here: Any, below: Any, floor: Any, marks: Any) -> None:
    """Mark where the energy peaks along the axis nearer to the gradient (Devernay 1995)."""
    along_x, along_y, energy = here[GX], here[GY], here[ENERGY]
    for x in range(len(energy) - 2):
        left, value, right, up, down = energy[x], energy[x + 1], energy[x + 2], above[x + 1], below[x + 1]
        sideways = abs(along_x[x + 1]) >= abs(along_y[x + 1])
        before, after = left if sideways else up, right if sideways else down
        marks[x] = (value > floor) & (value > before) & (value >= after)


@subkernel
def write_edge(above: Any, here: Any, below: Any, x: int, y: int, edge: Any) -> None:
    """The crest lies at the top of the parabola through three magnitudes."""
    gx, gy, magnitude = here[GX, x], here[GY, x], math.sqrt(here[ENERGY, x])
    sideways = np.int64(abs(gx) >= abs(gy))
    left, right, up, down = here[ENERGY, x - 1], here[ENERGY, x + 1], above[x], below[x]
    rise = magnitude - math.sqrt(left if sideways else up)
    fall = magnitude - math.sqrt(right if sideways else down)
    shift = (rise - fall) / (TWO * (rise + fall) + np.float32(1e-30))
    edge[X], edge[Y], inverse = x + shift * sideways, y + shift * (1 - sideways), np.float32(1) / magnitude
    edge[NORMAL_X], edge[NORMAL_Y], edge[STRENGTH] = gx * inverse, gy * inverse, magnitude


@kernel
def trace_edges(planes: Any, floor: float, first: int, halves: Any, ring: Any, marks: Any, table: Any) -> Any:
    """Write edge points from row `first` on, while `table` has room. Returns their number and the next row."""
    height, width = planes.shape[1:]
    words, count, columns = marks.view(np.uint64), 0, halves[0].view(np.int32)
    for y in range(first - 2, height - 1):
        if count + width > len(table):
            return count, y
        gradient_row(planes, y + 1, halves, ring[(y + 1) % 3], ring[3])
        if y < first:
            continue
        above, here, below = ring[(y - 1) % 3, ENERGY], ring[y % 3], ring[(y + 1) % 3, ENERGY]
        mark_crests(above, here, below, np.float32(floor), marks)
        marked = 0
        for word in range(len(words)):
            if words[word]:
                for x in range(8 * word, 8 * word + 8):
                    columns[marked] = x + 1
                    marked += marks[x]
        for place in range(marked):
            write_edge(above, here, below, columns[place], y, table[count + place])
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
