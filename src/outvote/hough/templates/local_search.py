"""An exhaustive search around a peak of the votes, on a finer lattice.

Alignment takes each sample to a nearby edge. In text or texture that is the wrong one unless the pose is nearly right.
"""

import math

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.registers import LANES, convert, load, store
from outvote._jit.signatures import F32_2D, F64_2D, I64_2D, U8_1D, U8_3D
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.templates.voting import DIRECTIONS
from outvote.imaging.gradients import half_turn_angle

# Pixels. A rough edge point is no more exact.
FINE_CELL = 1.5
# Shifts along each axis, a cell apart: a cell of the votes each way, for the largest radius.
SHIFTS = 16
# The most steps of rotation and of scale each way. Each moves the farthest point by two cells.
MOST_STEPS = 6
# Radians, and the share of the size, by which a peak may be off: a step of the votes.
SPAN = 0.13
# Samples of the outline. Chance matches half of them in dense texture, give or take a twentieth.
SAMPLES = 96
BITS = 6  # directions in each byte


def direction_map(table: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Planes of bytes whose bits say which directions the edges near each cell have."""
    rows, columns = (int(extent / FINE_CELL) + 2 * SHIFTS + 2 for extent in shape)
    directions = np.zeros((DIRECTIONS // BITS, rows, columns + LANES), np.uint8)
    _mark_directions(table, directions)
    return directions


def search_around(directions: np.ndarray, samples: np.ndarray, poses: np.ndarray, radius: float) -> None:
    """Move poses of one scale, at which the outline has this `radius`, to where most samples meet an edge."""
    steps = min(math.ceil(SPAN * radius / (2 * FINE_CELL)), MOST_STEPS)
    _search(directions, samples[:SAMPLES], steps, poses, np.empty((SAMPLES, 4), np.int64), np.empty(LANES, np.uint8))


@kernel
def _mark_directions(table: F32_2D, directions: U8_3D) -> None:
    """Set a bit for each point's two nearest directions, in its four nearest cells."""
    for index in range(len(table)):
        normal_x, normal_y = table[index, NORMAL_X], table[index, NORMAL_Y]
        lower = int(half_turn_angle(normal_x, normal_y) * (DIRECTIONS / math.pi))
        row, column = int(table[index, Y] / FINE_CELL) + SHIFTS, int(table[index, X] / FINE_CELL) + SHIFTS
        for direction in range(lower, lower + 2 if normal_x or normal_y else 0):
            plane, bit = directions[direction % DIRECTIONS // BITS], 1 << direction % BITS
            for down, right in ((0, 0), (0, 1), (1, 0), (1, 1)):
                plane[row + down, column + right] |= bit


@kernel
def _search(directions: U8_3D, samples: F64_2D, steps: int, poses: F64_2D, places: I64_2D, counts: U8_1D) -> None:
    for pose in poses:
        x, y, start, most = pose[0], pose[1], complex(pose[2], pose[3]), 0
        for zoom in range(-steps, steps + 1):
            for rotation in range(-steps, steps + 1):
                turn = start * np.exp(complex(zoom, rotation) * (SPAN / steps))
                inside = _place(directions, samples, complex(x, y) / FINE_CELL, turn / FINE_CELL, places)
                for row in range(SHIFTS):
                    matches = convert(0, np.uint8)
                    for index in range(inside):
                        plane, top, left, bit = places[index, 0], places[index, 1], places[index, 2], places[index, 3]
                        matches = matches + ((load(directions, (plane, top + row, left)) >> bit) & 1)
                    store(counts, 0, matches)
                    for column in range(SHIFTS):
                        if counts[column] > most:
                            most, pose[2], pose[3] = int(counts[column]), turn.real, turn.imag
                            pose[0], pose[1] = (
                                x + (column - SHIFTS // 2) * FINE_CELL,
                                y + (row - SHIFTS // 2) * FINE_CELL,
                            )


@subkernel
def _place(directions: np.ndarray, samples: np.ndarray, middle: complex, turn: complex, places: np.ndarray) -> int:
    """List the plane, the first row and column, and the bit of each sample in the map. Returns their number."""
    count = 0
    for index in range(len(samples)):
        place = middle + turn * complex(samples[index, 0], samples[index, 1])
        normal = turn * complex(samples[index, 2], samples[index, 3])
        direction = int(half_turn_angle(normal.real, normal.imag) * (DIRECTIONS / math.pi) + 0.5) % DIRECTIONS
        top, left = math.floor(place.imag + 0.5) + SHIFTS // 2, math.floor(place.real + 0.5) + SHIFTS // 2
        places[count, 0], places[count, 1], places[count, 2], places[count, 3] = (
            direction // BITS,
            top,
            left,
            direction % BITS,
        )
        count += 0 <= top <= directions.shape[1] - SHIFTS and 0 <= left <= directions.shape[2] - LANES
    return count
