"""A template's votes over position and rotation, at one scale.

Edges vote by how far their direction dominates their cell, as in a histogram of oriented gradients. Texture has every
direction in every cell, so merely being there would make a peak of any place.
"""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_2D, F32_3D, I64_2D, U8_1D, U8_3D, U16_1D, ReadOnly
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, STRENGTH, X, Y
from outvote.hough.peaks import find_peaks
from outvote.imaging.gradients import half_turn_angle
from outvote.imaging.sampling import clamp

# Entries of the R-table. Their full votes together fit in a byte.
ENTRIES = 48
FULL_VOTE = 5
# An excess of two thirds gives a full vote, so that a corner counts in both its directions.
GAIN = 1.5
# Cells from a template's middle to its farthest point. Finer ones would need more rotations and scales.
CELLS_PER_RADIUS = 10
# Pixels. A smaller cell has too few edge points for a direction.
SMALLEST_CELL = 2.0
# Bins of a normal's direction in half a turn: ten degrees each, as a step of rotation and a gradient's error need.
DIRECTIONS = 18
# The share of its entries' own votes that a peak needs, for each unit of the coverage that is asked for.
LEAST_VOTES = 0.55
# Cells whose votes are counted at a time, in the first-level cache.
CHUNK = 4096


class RTable(NamedTuple):
    """Some points of an outline and their normals, as complex numbers, and the votes that they give to it."""

    points: np.ndarray
    normals: np.ndarray
    votes: int


def own_votes(table: np.ndarray, shape: tuple[int, int], radius: float) -> np.ndarray:
    """The vote that each point of a template's edge table gives in the template itself."""
    cell = _cell_for(radius)
    planes = _vote_planes(table, shape, cell, 1)
    column, row = (np.rint(table[:, axis] / cell + 0.5).astype(int) + 1 for axis in (X, Y))
    return planes[_directions(table[:, NORMAL_X] + 1j * table[:, NORMAL_Y]), row, column]


def propose(
    table: np.ndarray, shape: tuple[int, int], r_table: RTable, turns: np.ndarray, radius: float, min_coverage: float
) -> np.ndarray:
    """The poses at the peaks, highest first. `turns` are complex numbers of one size, which gives the `radius`."""
    cell = _cell_for(radius)
    margin = math.ceil(radius / cell) + 2
    planes = _vote_planes(table, shape, cell, margin)
    _, rows, columns = planes.shape
    offsets = np.round(r_table.points * turns[:, None] / cell)
    shifts = (_directions(r_table.normals * turns[:, None]) * rows + offsets.imag) * columns + offsets.real
    best = np.zeros((rows, columns), np.uint16)
    _count_votes(
        planes.ravel(), shifts.astype(np.int64), margin * columns + margin, np.empty(CHUNK, np.uint8), best.ravel()
    )
    row, column, _ = find_peaks((best >> 8).astype(np.int32), LEAST_VOTES * min_coverage * r_table.votes).T
    chosen = turns[best[row, column] & 255]
    return np.column_stack(
        [(column - margin - 0.5) * cell, (row - margin - 0.5) * cell, chosen.real, chosen.imag, 0 * row]
    )


def _cell_for(radius: float) -> float:
    return max(radius / CELLS_PER_RADIUS, SMALLEST_CELL)


def _directions(normals: np.ndarray) -> np.ndarray:
    return np.rint(np.angle(normals) / np.pi * DIRECTIONS).astype(int) % DIRECTIONS


def _vote_planes(table: np.ndarray, shape: tuple[int, int], cell: float, margin: int) -> np.ndarray:
    """The vote of each direction in each cell. Cell (i, j) has its middle at (j - margin - 1/2) cells along x."""
    rows, columns = (int(extent / cell) + 2 * margin + 3 for extent in shape)
    histograms = np.zeros((DIRECTIONS, rows, columns), np.float32)
    _add_directions(table, 1 / cell, margin, histograms)
    planes = np.zeros(histograms.shape, np.uint8)
    _as_votes(histograms, np.empty((DIRECTIONS + 2, columns), np.float32), planes)
    return planes


@kernel
def _add_directions(table: ReadOnly[F32_2D], scale: float, margin: int, histograms: F32_3D) -> None:
    """Share each point's strength between the two nearest directions."""
    for index in range(len(table)):
        normal_x, normal_y = table[index, NORMAL_X], table[index, NORMAL_Y]
        if normal_x or normal_y:
            row, column = int(table[index, Y] * scale + 0.5) + margin, int(table[index, X] * scale + 0.5) + margin
            turn, strength = half_turn_angle(normal_x, normal_y) / math.pi * DIRECTIONS, table[index, STRENGTH]
            lower = min(int(turn), DIRECTIONS - 1)
            histograms[lower, row, column] += strength * (lower + 1 - turn)
            histograms[lower + 1 if lower + 1 < DIRECTIONS else 0, row, column] += strength * (turn - lower)


@kernel
def _as_votes(histograms: F32_3D, sums: F32_2D, planes: U8_3D) -> None:
    """Pool two by two cells and three directions. A vote is the excess over the cell's mean, as a share of its peak."""
    means, peaks, half = sums[DIRECTIONS], sums[DIRECTIONS + 1], np.float32(0.5)
    for row in range(1, histograms.shape[1]):
        means[:], peaks[:] = 0, 1e-30
        for direction in range(DIRECTIONS):
            pooled = sums[direction]
            pooled[:] = 0
            for step in (-1, 0, 1):
                plane, weight = histograms[(direction + step) % DIRECTIONS], half if step else np.float32(1)
                above, here = plane[row - 1], plane[row]
                for x in range(len(pooled) - 1):
                    pooled[x + 1] += weight * (above[x] + above[x + 1] + here[x] + here[x + 1])
            for x in range(len(pooled)):
                means[x] += pooled[x] * np.float32(1 / DIRECTIONS)
            for x in range(len(pooled)):
                peaks[x] = pooled[x] if pooled[x] > peaks[x] else peaks[x]
        for direction in range(DIRECTIONS):
            pooled, votes = sums[direction], planes[direction, row]
            for x in range(len(pooled)):
                vote = clamp((pooled[x] - means[x]) / peaks[x] * np.float32(GAIN * FULL_VOTE), np.float32(FULL_VOTE))
                votes[x] = np.int32(vote + half)


@kernel
def _count_votes(planes: U8_1D, shifts: I64_2D, margin: int, votes: U8_1D, best: U16_1D) -> None:
    """Keep in each cell of `best` its most votes over all rotations, times 256, plus that rotation.

    All the edges with one direction cast an entry's vote at once, as a shifted copy of their map. So the time does not
    grow with clutter, and an entry counts at most once in a cell.
    """
    for first in range(margin, len(best) - margin, len(votes)):
        count = min(len(votes), len(best) - margin - first)
        kept = best[first : first + count]
        for rotation in range(len(shifts)):
            for cell in range(count):
                votes[cell] = 0
            for entry in range(0, shifts.shape[1], 4):  # four at a time, to spare the stores
                a, b = planes[first + shifts[rotation, entry] :], planes[first + shifts[rotation, entry + 1] :]
                c, d = planes[first + shifts[rotation, entry + 2] :], planes[first + shifts[rotation, entry + 3] :]
                for cell in range(count):
                    votes[cell] += a[cell] + b[cell] + c[cell] + d[cell]
            for cell in range(count):
                kept[cell] = max(kept[cell], np.uint16(votes[cell] * 256 + rotation))
