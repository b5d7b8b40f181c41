"""Edge linking: each point's successor along its edge, and the chains that these links make."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, I32_1D, I32_2D, U32_1D
from outvote.hough.edgels.grid import Grid
from outvote.hough.edgels.suppression import COLUMNS, NORMAL_X, NORMAL_Y, STRENGTH, X, Y

# Pixels between linked points. A chain survives one missing point.
LINK_DISTANCE = 3.0
# Neighbours whose normals differ more belong to different edges. Round the smallest dot they turn nearly so far.
LEAST_AGREEMENT = math.cos(math.radians(87))
# The ratio of linked points' gradients. The operator smooths along an edge too, so a larger step leads off it.
LEAST_RATIO = np.float32(0.3)
# Rows of pixels that are looked up at a time: four rows of cells.
ROWS = 16
# Pixels beyond the ends of a row, which a probe may reach.
MARGIN = 4


def link(grid: Grid) -> np.ndarray:
    """The index of each point's neighbour along its tangent, or its own. The grid must have the usual cells.

    A normal without a gradient has either sign, so such points have a second row, for the other way.
    """
    successors = np.empty((1 if grid.oriented else 2, len(grid.points)), np.uint32)
    width, probes = 1 << (grid.columns * grid.cell + MARGIN).bit_length(), np.empty((4, len(grid.points)), np.int32)
    for index in range(len(successors)):
        _aim(grid.points.ravel(), np.float32(1 - 2 * index), width, probes[0], probes[1], probes[2], probes[3])
        _find_successors(grid, probes, np.zeros(ROWS * width, np.uint32), successors[index])
    return successors


@kernel
def _aim(table: F32_1D, way: np.float32, width: int, homes: I32_1D, ones: I32_1D, twos: I32_1D, sides: I32_1D) -> None:
    """Note each point's pixel, those one and two steps ahead along the axis nearer to its tangent, and a step aside."""
    half = np.float32(0.5)
    for index in range(len(homes)):
        row = index * COLUMNS
        along_x, along_y = -way * table[row + NORMAL_Y], way * table[row + NORMAL_X]
        scale = np.float32(1) / max(abs(along_x), abs(along_y), np.float32(1e-9))
        along_x, along_y = along_x * scale, along_y * scale
        home = np.int32(table[row + Y] + half) * width + np.int32(table[row + X] + half)
        homes[index], sides[index] = home, width if abs(along_x) >= abs(along_y) else 1
        ones[index] = home + np.int32(np.rint(along_y)) * width + np.int32(np.rint(along_x))
        twos[index] = home + np.int32(np.rint(along_y + along_y)) * width + np.int32(np.rint(along_x + along_x))


@kernel
def _find_successors(grid: Grid, probes: I32_2D, latest: U32_1D, successors: U32_1D) -> None:
    """`latest` has the last point on each pixel of a ring of rows. Older entries have lower indices, and lose."""
    homes, ones, twos, sides, written = probes[0], probes[1], probes[2], probes[3], np.uint32(0)
    for row in range(grid.rows):
        stop = grid.starts[min(row + 2, grid.rows) * grid.columns]
        for index in range(written, stop):
            latest[np.uint64(homes[index] & (len(latest) - 1))] = index
        written = stop
        for index in range(grid.starts[row * grid.columns], grid.starts[(row + 1) * grid.columns]):
            other = _newest(latest, ones[index], sides[index])
            if not _continues(grid, index, other):
                other = _newest(latest, twos[index], sides[index])
                other = other if _continues(grid, index, other) else index
            successors[index] = other


@subkernel
def _newest(latest: np.ndarray, pixel: int, side: int) -> int:
    """The newest point on a pixel or on either `side` of it."""
    ring = len(latest) - 1
    beside = max(latest[np.uint64((pixel - side) & ring)], latest[np.uint64((pixel + side) & ring)])
    return max(latest[np.uint64(pixel & ring)], beside)


@subkernel
def _continues(grid: Grid, index: int, other: int) -> bool:
    dx, dy = grid.points[other, X] - grid.points[index, X], grid.points[other, Y] - grid.points[index, Y]
    own, next_one = grid.points[index, STRENGTH], grid.points[other, STRENGTH]
    is_near = dx * dx + dy * dy < np.float32(LINK_DISTANCE**2)
    is_as_strong = (own > LEAST_RATIO * next_one) & (next_one > LEAST_RATIO * own)
    return is_near & is_as_strong & (agreement(grid, index, other) > LEAST_AGREEMENT)


@subkernel
def agreement(grid: Grid, index: Any, other: Any) -> np.float32:
    """The cosine between two points' normals."""
    points = grid.points
    cosine = points[index, NORMAL_X] * points[other, NORMAL_X] + points[index, NORMAL_Y] * points[other, NORMAL_Y]
    return cosine if grid.oriented else abs(cosine)
