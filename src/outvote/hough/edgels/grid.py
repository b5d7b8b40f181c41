"""Edge points sorted into square cells, so that a detector visits only those near a hypothesis."""

from typing import Any, NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.registers import LANES, load, store
from outvote._jit.signatures import F32_2D, F64_2D, U32_1D, ReadOnly
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.suppression import COLUMNS, SHARPNESS, STEP_VARIANCE, STRENGTH, X, Y, profile_variance
from outvote.imaging.sampling import clamp

# Pixels, as a rule: a little more than a band's width.
CELL = 4
# Points are listed a register of indices at a time, whether or not all are wanted.
STEPS = np.arange(LANES, dtype=np.uint32)
ACROSS, ALONG, FACING, WEIGHT = range(4)  # rows of `Grid.measures`
# Its further rows, for conics: a copy of each near point and its normal, which makes loops over them vectorized,
NEAR_X, NEAR_Y, NEAR_NORMAL_X, NEAR_NORMAL_Y = range(4, 8)
# and the sectors that they lie in.
SECTOR, NORMAL_SECTOR, MEASURES = range(8, 11)


class Grid(NamedTuple):
    """A search's own copy of the edge points, and its room for those near the hypothesis in hand."""

    points: F32_2D  # an edge table, cell after cell; a point that a detection has claimed has no strength
    starts: U32_1D  # the first point of each cell, row after row
    cell: int
    columns: int
    rows: int
    oriented: bool
    spacing: int  # this and the next are as in `Edges`
    correlation: float
    noise: float  # the deviation of a gradient where there is no edge
    threshold: float
    listed: U32_1D  # indices of the points in some cells,
    near: U32_1D  # and of those among them that are near
    measures: F32_2D  # for each of those: its distance, its place on the curve, the cosine of the normals
    claimed: U32_1D  # indices of points, detection after detection


def grid_of(edges: Edges, oriented: bool, cell: int = CELL) -> Grid:
    rows, columns = int(edges.shape[0]) // cell + 1, int(edges.shape[1]) // cell + 1
    points, starts, room = np.empty_like(edges.table), np.zeros(rows * columns + 2, np.uint32), len(edges) + LANES
    _sort_into_cells(edges.table, np.float32(1 / cell), columns, points, starts)
    listed, near, claimed = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room, np.uint32)
    measures = np.empty((MEASURES, room), np.float32)
    sampling = int(edges.spacing), float(edges.correlation)
    gradients = float(edges._noise), float(edges.threshold or 0)
    return Grid(points, starts, cell, columns, rows, oriented, *sampling, *gradients, listed, near, measures, claimed)


@kernel
def _sort_into_cells(table: ReadOnly[F32_2D], scale: np.float32, columns: int, points: F32_2D, starts: U32_1D) -> None:
    for index in range(len(table)):
        starts[np.uint64(int(table[index, Y] * scale) * columns + int(table[index, X] * scale) + 2)] += 1
    total = 0
    for cell in range(len(starts)):
        total += starts[cell]
        starts[cell] = total
    for index in range(len(table)):
        home = np.uint64(int(table[index, Y] * scale) * columns + int(table[index, X] * scale) + 1)
        place = starts[home]
        starts[home] += 1
        for column in range(COLUMNS):
            points[place, column] = table[index, column]


@subkernel
def _cells_between(low: float, high: float, cell: int, count: int) -> tuple[int, int]:
    scale = 1 / cell
    return int(clamp(low * scale, float(count))), int(clamp(high * scale + 1, float(count)))


@subkernel
def rows_between(grid: Grid, top: float, bottom: float) -> tuple[int, int]:
    """The range of the rows of cells that reach from pixel `top` to `bottom`."""
    return _cells_between(top, bottom, grid.cell, grid.rows)


@subkernel
def points_between(grid: Grid, row: int, left: float, right: float) -> tuple[int, int]:
    """The range of the points in one row of cells, from about pixel `left` to `right`."""
    first, stop = _cells_between(left, right, grid.cell, grid.columns)
    return grid.starts[np.uint64(row * grid.columns + first)], grid.starts[np.uint64(row * grid.columns + stop)]


@subkernel
def list_points(grid: Grid, first: int, stop: int, count: int) -> int:
    """Add a range of points to the `count` listed ones. A loop of just their number would mostly be mispredicted."""
    size: Any = np.int64(stop) - np.int64(first)
    store(grid.listed, np.uint64(count), load(STEPS, 0) + first)
    for step in range(LANES, size, LANES):
        store(grid.listed, np.uint64(count + step), load(STEPS, 0) + (first + step))
    return count + max(size, 0)


@subkernel
def mean_strength(grid: Grid, count: int) -> float:
    """The weighted mean of the near points' gradients."""
    strength = total = np.float32(1e-30)
    for place in range(count):
        weight = grid.measures[WEIGHT, place]
        strength, total = strength + weight * grid.points[grid.near[place], STRENGTH], total + weight
    return float(strength / total)


@subkernel
def mean_profile(grid: Grid, count: int) -> tuple[float, float]:
    """The gradient of the weighted points' edge, and the variance of its blur, which is 0 without gradients."""
    bend = height = total = np.float32(0)
    for place in range(count):
        index, weight = grid.near[place], grid.measures[WEIGHT, place]
        strength = weight * grid.points[index, STRENGTH]
        bend, height, total = bend + strength * grid.points[index, SHARPNESS], height + strength, total + weight
    return float(height / total), max(profile_variance(height, bend, grid.noise * total) - STEP_VARIANCE, 0.0)


@subkernel
def claim(grid: Grid, count: int, total: int) -> int:
    """Take the near points that have weight out of the search, and list them after `total` others. Returns the sum."""
    for place in range(count):
        index = grid.near[place]
        if grid.measures[WEIGHT, place] > 0 and grid.points[index, STRENGTH] > 0:
            grid.claimed[total], grid.points[index, STRENGTH] = index, 0
            total += 1
    return total


def claimed_points(edges: Edges, grid: Grid, start: int, stop: int) -> np.ndarray:
    """Some of the claimed points, in the input's coordinates."""
    points = np.empty((stop - start, 2))
    _copy_positions(grid.points, grid.claimed[start:stop], edges.unit, *edges.origin, points)
    points.setflags(write=False)
    return points


@kernel
def _copy_positions(table: F32_2D, indices: U32_1D, unit: float, x: float, y: float, points: F64_2D) -> None:
    for place in range(len(indices)):
        points[place, 0], points[place, 1] = table[indices[place], X] * unit + x, table[indices[place], Y] * unit + y
