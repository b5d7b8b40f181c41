"""Rounding alone puts rows exactly on some models. The resolution of a model's residuals says how far that goes.

A grid is not always rounding: the corners of a chessboard are exact. But then the residual also depends on a finer
column, which spreads it over the coarse one's step. So only the steps count that no finer column hides.
"""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.data.framing import quantile
from outvote.consensus.data.grid import step_at
from outvote.consensus.search.scoring import measure_table
from outvote.consensus.state import RESOLUTION_POINTS, PointSet

# A coordinate moves by this many frame units to show how it changes the residual.
NUDGE = 1e-4
# A step of more than this many frame units parts classes of points, such as two layers, and rounds nothing.
COARSEST_STEP = 1.0
# Columns whose steps are within this factor form one grid, whose rows run in many directions.
ALIKE = 3.0


@stage
def residual_resolution(points: PointSet, band: float) -> float:
    """Return the step between the residuals of the points within `band`, or zero if these are continuous."""
    scratch, width, chosen, count = points.scratch, points.family.width, points.scratch.columns, 0
    for column in range(points.count):
        chosen[count] = column
        count += points.errors[column] <= band * band
        if count == RESOLUTION_POINTS:
            break
    steps, slopes, ranges = scratch.column_values[0], scratch.column_values[1], scratch.column_values[2]
    for row in range(width if count else 0):
        low, high = math.inf, -math.inf
        for index in range(count):
            value, scratch.values[index] = points.coordinates[row, chosen[index]], step_at(points, row, chosen[index])
            low, high = min(low, value), max(high, value)
        steps[row], ranges[row] = quantile(scratch.values, count, 0.5), high - low
        slopes[row] = _slope(points, row, chosen, count) if points.family.units[row] >= 0 else 0.0
    resolution = 0.0
    for row in range(width if count else 0):
        step, is_hidden = slopes[row] * steps[row], False
        for other in range(width):
            is_alike = steps[row] / ALIKE < steps[other] < steps[row] * ALIKE
            is_finer = slopes[other] * steps[other] < step / 2 and not is_alike
            is_hidden |= is_finer and slopes[other] * ranges[other] > step
        is_rounding = steps[row] < COARSEST_STEP or points.family.has_response  # whose frame may be one step high
        if points.family.units[row] == 0 and is_rounding and not is_hidden:
            resolution = max(resolution, step)
    return resolution


@subkernel
def _slope(points: PointSet, row: int, chosen: np.ndarray, count: int) -> float:
    """Return how much one coordinate changes the residual, from the second difference of the squared errors."""
    nudged, errors, total, finite = points.scratch.nudged, points.scratch.values, 0.0, 1e-9
    for other in range(points.family.width):
        for index in range(count):
            value, nudge = points.coordinates[other, chosen[index]], NUDGE if other == row else 0.0
            nudged[other, 2 * index], nudged[other, 2 * index + 1] = value + nudge, value - nudge
    measure_table(points, points.model, nudged, 2 * count, errors)
    for index in range(count):
        curvature = errors[2 * index] + errors[2 * index + 1] - 2 * points.errors[chosen[index]]
        if math.isfinite(curvature):
            total, finite = total + curvature, finite + 1
    return math.sqrt(max(total, 0.0) / (2 * finite)) / NUDGE
