"""Points are copied from one set into another, so that formulas run on contiguous columns."""

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.randomness import split_random
from outvote.consensus.state import PADDING, PointSet


@subkernel
def copy(target: np.ndarray, source: np.ndarray, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@subkernel
def pad(row: np.ndarray, count: int) -> None:
    """End a table's row after `count` columns."""
    for column in range(PADDING):
        row[np.uint64(count + column)] = np.nan


@subkernel
def _gather_row(target: np.ndarray, target32: np.ndarray, source: np.ndarray, origins: np.ndarray, count: int) -> None:
    for column in range(count):
        target[column] = source[np.uint64(origins[column])]
    pad(target, count)
    copy(target32, target, count + PADDING)


@stage
def gather(subset: PointSet, points: PointSet, count: int) -> None:
    """Fill `subset` with the columns of `points` that its first `count` origins list."""
    for row in range(subset.family.width):
        _gather_row(subset.coordinates[row], subset.coordinates32[row], points.coordinates[row], subset.origins, count)
    _gather_row(subset.prior_weights, subset.prior_weights32, points.prior_weights, subset.origins, count)
    subset.count, subset.mismatch_count, subset.is_ranked, subset.plan_count, subset.score = count, 0, False, 0, 0.0


@subkernel
def share_model(target: PointSet, points: PointSet) -> None:
    """Give `target` the family, the model and the loss of `points`."""
    target.family = points.family
    copy(target.known, points.known, points.family.known_count)
    copy(target.loss, points.loss, len(points.loss))
    copy(target.model, points.model, points.family.size)


@stage
def take_by_error(subset: PointSet, points: PointSet, low: float, high: float, limit: int) -> int:
    """Give `subset` the model of `points`, and the first `limit` of them whose error is in [low, high)."""
    count, origins, errors = 0, subset.origins, points.errors
    for column in range(points.count):
        origins[np.uint64(count)] = column
        count += (errors[column] >= low) & (errors[column] < high)
        if count == limit:
            break
    share_model(subset, points)
    gather(subset, points, count)
    split_random(subset, points)
    return count


@stage
def pair_wrongly(points: PointSet) -> None:
    """Fill `mismatches`, from which the engine learns what chance does with data that are spread like these."""
    family, count = points.family, points.count
    total = points.mismatch_count = min(
        points.mismatches.shape[1] - PADDING, count * (count - 1) * (family.pairings > 0)
    )
    for row in range(family.width):
        column, offset, values, target = 0, 1, points.coordinates[row], points.mismatches[row]
        while column < total:
            shift, run = offset if row >= family.paired_from else 0, min(count, total - column)
            unwrapped = min(run, count - shift)
            copy(target[column:], values[shift:], unwrapped)
            copy(target[column + unwrapped :], values, run - unwrapped)
            column, offset = column + run, offset + 1
        pad(target, column)
    # So far the first place is always the wrong one. With several pairings, each place takes its turn.
    for place in range(1, family.pairings + 1 if family.pairings > 1 else 0):
        for column in range(place, total, family.pairings + 1):
            for row in range(family.width):
                if not family.places[place, 0] <= row < family.places[place, 1]:
                    points.mismatches[row, column] = points.coordinates[row, column % count]


@subkernel
def variance(points: PointSet, start: int, stop: int) -> float:
    """Return the points' variance, summed over some rows."""
    total = 0.0
    for row in range(start, stop):
        values, mean, squares = points.coordinates[row], 0.0, 0.0
        for index in range(points.count):
            offset = values[index] - values[0]
            mean, squares = mean + offset, squares + offset * offset
        total += squares / points.count - (mean / points.count) ** 2
    return total
