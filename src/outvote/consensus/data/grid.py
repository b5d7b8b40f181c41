"""Measurements are written down in steps: pixels, centimetres, float32's last bit, or a sensor's levels of depth."""

import math

import numpy as np

from outvote._jit import float_bits, float_from_bits, subkernel
from outvote.consensus.state import Grid, PointSet

# This many values of a column show its step.
GRID_POINTS = 64
# Steps below this many frame units are too fine to make rows agree.
FINEST_STEP = 2e-5
# A gap between two values is a whole number of steps if it misses one by at most this share of a step.
STEP_TOLERANCE = 0.01
# A column may have uneven levels if this many of those values have a copy among them.
LEAST_COPIES = 6


@subkernel
def find_grid(grid: Grid, points: PointSet, order: np.ndarray, count: int) -> None:
    """Describe the columns of `points`, from the first of them that `order` lists."""
    count, values, gaps = min(count, GRID_POINTS), points.scratch.values, points.scratch.values[GRID_POINTS:]
    grid.is_discrete = False
    for row in range(points.family.width):
        for index in range(count):
            values[index] = points.coordinates[row, order[index]]
        copied, grid.commonest[row] = _write_gaps(values, count, gaps)
        grid.has_levels[row] = copied >= LEAST_COPIES
        grid.steps[row] = common_step(gaps, count)
        grid.is_discrete |= points.family.units[row] == 0 and (grid.has_levels[row] or grid.steps[row] > 0)


@subkernel
def _write_gaps(values: np.ndarray, count: int, gaps: np.ndarray) -> tuple[int, float]:
    """Write how far each value is below the next greater one. Return how many have a copy, and the commonest."""
    copied, most, commonest = 0, 1, np.nan
    for index in range(count):
        # Positive floats are ordered as their bits are, and a minimum of whole numbers vectorizes.
        nearest, equal = np.uint64(float_bits(math.inf)), 0
        for other in range(count):
            difference = values[other] - values[index]
            nearest = min(nearest, np.uint64(float_bits(difference) - 1))
            equal += difference == 0
        gaps[index], copied = float_from_bits(np.int64(nearest)), copied + (equal > 1)
        if equal > most:
            most, commonest = equal, values[index]
    return copied, commonest


@subkernel
def common_step(gaps: np.ndarray, count: int) -> float:
    """Return the greatest common divisor of the finite gaps, by Euclid's algorithm, or zero if they have none."""
    step, index, finite = math.inf, 0, 0
    for gap in gaps[:count]:
        step, finite = min(step, gap), finite + (gap < math.inf)
    while index < count and FINEST_STEP < step < math.inf:
        gap = gaps[index] if gaps[index] < math.inf else 0.0
        remainder = abs(gap - step * np.rint(gap / step))
        step, index = (remainder, 0) if remainder > STEP_TOLERANCE * step else (step, index + 1)
    return step if index == count and finite > 1 else 0.0


@subkernel
def step_at(points: PointSet, row: int, column: int) -> float:
    """Return the step of one coordinate at one point. Between levels that both repeat, it is their distance."""
    if not points.grid.has_levels[row]:
        return points.grid.steps[row]
    equal, beside, distance = count_at_level(points.coordinates[row][: points.count], points.coordinates[row, column])
    return distance if min(equal, beside) > 2 else points.grid.steps[row]


@subkernel
def count_at_level(values: np.ndarray, level: float) -> tuple[int, int, float]:
    """Return how many values equal `level`, how many are on the levels next to it, and how far those are."""
    nearest, equal, beside = np.uint64(float_bits(math.inf)), 0, 0
    for index in range(len(values)):
        nearest = min(nearest, np.uint64(float_bits(abs(values[index] - level)) - 1))
        equal += values[index] == level
    distance = float_from_bits(np.int64(nearest))
    for index in range(len(values)):
        beside += abs(values[index] - level) < 1.5 * distance
    return equal, beside - equal, distance
