"""Lens distortion or a wall's warp moves matches off a homography too, and a fundamental matrix absorbs much of that.

Such imperfections are small and smooth, where parallax is large or ragged. So a polynomial in the position
takes them out of the simpler model's residuals before these count as depth.
"""

import math

import numpy as np

from outvote._jit import evaluate, stage, subkernel
from outvote._jit.signatures import F64_1D
from outvote.consensus.data.subsets import copy
from outvote.consensus.search.scoring import measure
from outvote.consensus.state import QUARTIC_TERMS, SMOOTH_POINTS, PointSet, Scratch, Workspace
from outvote.numerics import cholesky

# An imperfection moves a point by at most this many frame units, as a radial coefficient of 0.1 does in the corners.
LARGEST = 1 / 25
# Distortion cancels where the image stands still, so it is also at most this share of how far the points move.
MOTION_SHARE = 0.1
# A quartic that fits better than the best model proves distortion, since depth would leave it ragged residuals.
# Both limits are then this many times as wide. Otherwise the polynomial is a cubic.
PROVEN_WIDENING = 2.5
# The first so many terms are those of a cubic.
CUBIC_TERMS = 10
# The polynomial is fitted to at least this many points for each term, so that it cannot bend to a few that are off.
POINTS_PER_TERM = 4
# It is fitted this many times, with ever less weight on the points that it misses.
ROUNDS = 3


@stage
def discount_imperfection(space: Workspace, threshold: float, distances: F64_1D) -> None:
    """Reduce the data's distances to the rival's model by what a smooth field on the inliers explains."""
    simpler, data, misses = space.rival, space.data, space.data.scratch.values
    measure(data, data.model)
    residuals = data.scratch.signed_residuals
    evaluate(simpler.family.residuals, simpler.known, simpler.model, 1, data.coordinates, data.count, residuals, misses)
    for terms, widening in ((QUARTIC_TERMS, PROVEN_WIDENING), (CUBIC_TERMS, 1.0)):
        chosen = data.scratch.columns[: _choose_points(data, distances, widening * LARGEST, threshold)]
        if len(chosen) < POINTS_PER_TERM * terms:
            continue
        _write_misses(data, simpler.family.codimension, chosen, terms, threshold)
        if terms == CUBIC_TERMS or _beats_best_model(data, simpler.family.codimension, chosen, threshold):
            largest = widening * min(LARGEST, MOTION_SHARE * _motion(space, chosen))
            for column in range(data.count):
                distance = distances[column]
                is_slight = (threshold < distance) & (distance < largest)
                distances[column] = min(distance, math.sqrt(misses[column])) if is_slight else distance
            break


@subkernel
def _choose_points(data: PointSet, distances: np.ndarray, largest: float, threshold: float) -> int:
    """List some inliers of the best model that are within `largest` of the simpler one, and return their number."""
    count = 0
    for column in range(data.count):
        data.scratch.columns[count] = column
        count += (distances[column] < largest) & (data.errors[column] <= threshold * threshold)
        if count == SMOOTH_POINTS:
            break
    return count


@subkernel
def _write_misses(data: PointSet, codimension: int, chosen: np.ndarray, terms: int, threshold: float) -> None:
    """Fit a field of so many terms to the chosen points, and write each point's squared distance from it."""
    scratch, xs, ys = data.scratch, data.coordinates[0], data.coordinates[1]
    residuals, field, table, misses = (
        scratch.signed_residuals,
        scratch.smooth_field,
        scratch.smooth_table,
        scratch.values,
    )
    for index, column in enumerate(chosen):
        for term, value in enumerate(_terms(xs[column], ys[column])):
            table[term, index] = value
        for residual in range(codimension):
            table[QUARTIC_TERMS + residual, index] = residuals[residual, column]
    field[:] = 0.0
    for turn in range(ROUNDS):
        _fit_field(scratch, codimension, len(chosen), terms, threshold * 3.0 ** (ROUNDS - 1 - turn))
    misses[: data.count] = 0.0
    for residual in range(codimension):
        values, coefficients = residuals[residual], field[residual]
        for column in range(data.count):
            misses[column] += (values[column] - _polynomial(coefficients, xs[column], ys[column])) ** 2


@subkernel
def _beats_best_model(data: PointSet, codimension: int, chosen: np.ndarray, threshold: float) -> bool:
    field_variance = own_variance = 0.0
    for column in chosen:
        field_variance += min(data.scratch.values[column] / codimension, threshold * threshold)
        own_variance += data.errors[column] / data.family.codimension
    return field_variance < own_variance


@subkernel
def _motion(space: Workspace, chosen: np.ndarray) -> float:
    """Return the root mean square distance between the points' places in the first two images, in frame units."""
    coordinates, second, squares = space.data.coordinates, space.family.places[1, 0], 0.0
    for axis in range(2):
        shift = (space.center[second + axis] - space.center[axis]) / space.scale[axis]
        for column in chosen:
            squares += (shift + coordinates[second + axis, column] - coordinates[axis, column]) ** 2
    return math.sqrt(squares / len(chosen))


@subkernel
def _terms(x: float, y: float) -> tuple[float, ...]:
    xx, xy, yy = x * x, x * y, y * y
    return 1.0, x, y, xx, xy, yy, xx * x, xx * y, x * yy, y * yy, xx * xx, xx * xy, xx * yy, xy * yy, yy * yy


@subkernel
def _polynomial(coefficients: np.ndarray, x: float, y: float) -> float:
    total, terms = 0.0, _terms(x, y)
    for term in range(QUARTIC_TERMS):
        total += coefficients[term] * terms[term]
    return total


@subkernel
def _fit_field(scratch: Scratch, codimension: int, count: int, terms: int, scale: float) -> None:
    """Fit the field to the residuals in the table again, with less weight on those that it missed."""
    table, normal, field = scratch.smooth_table, scratch.smooth_normal, scratch.smooth_field
    weights, xs, ys = scratch.values[:count], table[1], table[2]
    weights[:] = scale * scale
    for residual in range(codimension):
        values, coefficients = table[QUARTIC_TERMS + residual], field[residual]
        for index in range(count):
            weights[index] += (values[index] - _polynomial(coefficients, xs[index], ys[index])) ** 2
    for index in range(count):
        weights[index] = scale * scale / weights[index]
    for row in range(terms + codimension):
        for term in range(min(row + 1, terms)):
            first, second, total = table[row if row < terms else QUARTIC_TERMS + row - terms], table[term], 0.0
            for index in range(count):
                total += weights[index] * first[index] * second[index]
            normal[row, term] = total
    cholesky.factorize(normal, terms, 1e-6, 1e-12, cholesky.UNBOUNDED)
    for residual in range(codimension):
        copy(field[residual], normal[terms + residual], terms)
        cholesky.substitute(normal, terms, field[residual])
