"""A template's votes over position and rotation, at one scale."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_2D, F64_2D, I32_2D, I64_2D, U8_1D, U8_3D, U16_1D, U16_2D, Array
from outvote.hough.edgels.grid import Grid
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.peaks import local_maxima, mean_around
from outvote.hough.templates.alignment import QUALITY
from outvote.imaging.gradients import half_turn_angle

C128_1D = Annotated[np.ndarray, Array(np.complex128, 1)]
C128_2D = Annotated[np.ndarray, Array(np.complex128, 2)]

ENTRIES = 40  # of the R-table
CELLS_PER_RADIUS = 10
DIRECTIONS = 18  # of a normal, in half a turn


class RTable(NamedTuple):
    """For each rotation, as a complex number, some points of the outline and the directions of their normals."""

    rotations: C128_1D
    offsets: C128_2D
    directions: I64_2D


def r_table_of(points: np.ndarray, normals: np.ndarray, turns: np.ndarray) -> RTable:
    """From the first of an outline's points and normals, as complex numbers, and the rotations in radians."""
    rotations = np.exp(1j * turns)[:, None]
    directions = np.rint(np.angle(normals[:ENTRIES] * rotations) / np.pi * DIRECTIONS) % DIRECTIONS
    return RTable(rotations[:, 0], points[:ENTRIES] * rotations, directions.astype(np.int64))


def propose(found: Edges, grid: Grid, r_table: RTable, size: float, radius: float, min_coverage: float) -> np.ndarray:
    """For one scale, the poses at the peaks, each with its lead over the usual."""
    cell, entries = max(radius / CELLS_PER_RADIUS, 2.0), r_table.offsets.shape[1]
    margin = math.ceil(radius / cell) + 2
    rows, columns = (int(extent / cell) + 2 * margin + 1 for extent in found.shape)
    seen, shifts = np.zeros((DIRECTIONS, rows, columns), np.uint8), np.empty_like(r_table.directions)
    _mark_directions(grid.points, 1 / cell, margin, seen)
    _as_shifts(r_table, size / cell, rows, columns, shifts)
    best = np.zeros((rows, columns), np.uint16)
    _count_votes(seen.ravel(), shifts, margin * columns + margin, np.empty(4096, np.uint8), best.ravel())
    votes = (best >> 8).astype(np.int32)
    peaks = local_maxima(votes, 0.9 * min_coverage * entries, 2)
    poses = np.empty((len(peaks), 5))
    _as_poses(peaks, votes, best, size * r_table.rotations, cell, margin, entries, poses)
    return poses


@kernel
def _as_shifts(r_table: RTable, scale: float, rows: int, columns: int, shifts: I64_2D) -> None:
    for rotation in range(len(shifts)):
        for entry in range(shifts.shape[1]):
            offset, plane = r_table.offsets[rotation, entry], r_table.directions[rotation, entry]
            shifts[rotation, entry] = (plane * rows + np.rint(offset.imag * scale)) * columns + np.rint(
                offset.real * scale
            )


@kernel
def _as_poses(
    peaks: I32_2D, votes: I32_2D, best: U16_2D, turns: C128_1D, cell: float, margin: int, most: int, poses: F64_2D
) -> None:
    """In dense clutter a coarse cell has every direction, and a high vote means little."""
    for index, (row, column, height) in enumerate(peaks):
        pose, turn, usual = poses[index], turns[best[row, column] & 255], mean_around(votes, row, column, margin // 2)
        pose[0], pose[1], pose[2], pose[3] = (column - margin) * cell, (row - margin) * cell, turn.real, turn.imag
        pose[QUALITY] = (height - usual) / math.sqrt(most + 1 - usual)


@kernel
def _mark_directions(points: F32_2D, scale: float, margin: int, seen: U8_3D) -> None:
    """Mark, for each edge point, the two nearest directions in the four nearest cells."""
    for point in points:
        if point[NORMAL_X] or point[NORMAL_Y]:
            row, column = int(point[Y] * scale) + margin, int(point[X] * scale) + margin
            below = int(half_turn_angle(point[NORMAL_X], point[NORMAL_Y]) / math.pi * DIRECTIONS)
            for direction in (below % DIRECTIONS, (below + 1) % DIRECTIONS):
                plane = seen[direction]
                plane[row, column] = plane[row, column + 1] = plane[row + 1, column] = plane[row + 1, column + 1] = 1


@kernel
def _count_votes(seen: U8_1D, shifts: I64_2D, margin: int, votes: U8_1D, best: U16_1D) -> None:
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
                a, b = seen[first + shifts[rotation, entry] :], seen[first + shifts[rotation, entry + 1] :]
                c, d = seen[first + shifts[rotation, entry + 2] :], seen[first + shifts[rotation, entry + 3] :]
                for cell in range(count):
                    votes[cell] += a[cell] + b[cell] + c[cell] + d[cell]
            for cell in range(count):
                kept[cell] = max(kept[cell], np.uint16(votes[cell] * 256 + rotation))
