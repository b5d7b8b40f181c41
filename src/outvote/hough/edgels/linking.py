"""Edge linking: each point's successor along its edge, and the chains that these links make."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import U32_1D, U32_2D
from outvote.hough.edgels.grid import Grid
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, STRENGTH, X, Y

# Pixels between linked points. A chain survives one missing point.
LINK_DISTANCE = 3.0
# Neighbours whose normals differ more belong to different edges. Round the smallest dot they turn nearly so far.
LEAST_AGREEMENT = math.cos(math.radians(87))
# The ratio of linked points' gradients. The operator smooths along an edge too, so a larger step leads off it.
LEAST_RATIO = np.float32(0.3)
# Rows of pixels that are looked up at a time: four rows of cells.
ROWS = 16
# Pixels on either side of a row, which a probe may reach.
MARGIN = 4


def link(grid: Grid) -> np.ndarray:
    """The index of each point's neighbour along its tangent, or its own. The grid must have the usual cells.

    A normal without a gradient has either sign, so such points have a second row, for the other way.
    """
    successors = np.empty((1 if grid.oriented else 2, len(grid.points)), np.uint32)
    for way, row in zip((1, -1), successors, strict=False):
        _find_successors(grid, np.float32(way), np.zeros((ROWS, grid.columns * grid.cell + 2 * MARGIN), np.uint32), row)
    return successors


@kernel
def _find_successors(grid: Grid, way: np.float32, latest: U32_2D, successors: U32_1D) -> None:
    """`latest` has the last point on each pixel of a ring of rows. Older entries have lower indices, and lose."""
    points, written = grid.points, 0
    for row in range(grid.rows):
        stop = grid.starts[min(row + 2, grid.rows) * grid.columns]
        for index in range(written, stop):
            column, y = _pixel(points[index, X], points[index, Y])
            latest[np.uint32(y & (ROWS - 1)), np.uint32(column)] = index
        written = stop
        for index in range(grid.starts[row * grid.columns], grid.starts[(row + 1) * grid.columns]):
            other = _probe(points, index, way, 1, latest)
            if not _continues(grid, index, other):
                other = _probe(points, index, way, 2, latest)
                other = other if _continues(grid, index, other) else index
            successors[index] = other


@subkernel
def _pixel(x: np.float32, y: np.float32) -> tuple[np.int32, np.int32]:
    return np.int32(x + np.float32(MARGIN + 0.5)), np.int32(y + np.float32(0.5))


@subkernel
def _probe(points: np.ndarray, index: int, way: np.float32, steps: int, latest: np.ndarray) -> int:
    """The newest point on the three pixels that lie some steps ahead, along the axis nearer to the tangent."""
    column, y = _pixel(points[index, X], points[index, Y])
    along_x, along_y = -way * points[index, NORMAL_Y], way * points[index, NORMAL_X]
    sideways = np.int32(abs(along_x) >= abs(along_y))
    upright, scale = 1 - sideways, np.float32(steps) / max(abs(along_x), abs(along_y), np.float32(1e-9))
    column, y = column + np.int32(np.rint(along_x * scale)), y + np.int32(np.rint(along_y * scale))
    middle = latest[np.uint32(y & (ROWS - 1)), np.uint32(column)]
    before = latest[np.uint32((y - sideways) & (ROWS - 1)), np.uint32(column - upright)]
    return max(middle, before, latest[np.uint32((y + sideways) & (ROWS - 1)), np.uint32(column + upright)])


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
