"""Lens distortion or a wall's warp moves matches off a homography too, and a fundamental matrix absorbs much of that.

Such imperfections are small and smooth, where parallax is large or ragged. So a cubic polynomial in the position
takes them out of the simpler model's residuals before these count as depth.
"""

import math

import numpy as np

from outvote._jit import evaluate, stage, subkernel
from outvote._jit.signatures import F64_1D
from outvote.consensus.data.subsets import copy
from outvote.consensus.search.scoring import measure
from outvote.consensus.state import CUBIC_TERMS, SMOOTH_POINTS, Scratch, Workspace
from outvote.numerics import cholesky

# An imperfection moves a point by at most this many frame units, as a radial coefficient of 0.2 does in the corners.
LARGEST = 1 / 25
# Distortion cancels where the image stands still, so it is also at most this share of how far the points move.
MOTION_SHARE = 0.1
# The polynomial is fitted to at least this many points, so that it cannot bend to a few that are truly off.
LEAST_POINTS = 4 * CUBIC_TERMS
# It is fitted this many times, with ever less weight on the points that it misses.
ROUNDS = 3


@stage
def discount_imperfection(space: Workspace, threshold: float, distances: F64_1D) -> None:
    """Reduce the data's distances to the rival's model by what a smooth field on the inliers explains."""
    simpler, data = space.rival, space.data
    scratch, codimension, chosen, count = data.scratch, simpler.family.codimension, data.scratch.columns, 0
    measure(data, data.model)
    for column in range(data.count):
        chosen[count] = column
        count += (distances[column] < LARGEST) & (data.errors[column] <= threshold * threshold)
        if count == SMOOTH_POINTS:
            break
    if count < LEAST_POINTS:
        return
    largest = min(LARGEST, MOTION_SHARE * _motion(space, chosen[:count]))
    residuals, field, table = scratch.signed_residuals, scratch.smooth_field, scratch.smooth_table
    evaluate(
        simpler.family.residuals, simpler.known, simpler.model, 1, data.coordinates, data.count, residuals, field[0]
    )
    for index, column in enumerate(chosen[:count]):
        for term, value in enumerate(_terms(data.coordinates[0, column], data.coordinates[1, column])):
            table[term, index] = value
        for residual in range(codimension):
            table[CUBIC_TERMS + residual, index] = residuals[residual, column]
    field[:] = 0.0
    for turn in range(ROUNDS):
        _fit_field(scratch, codimension, count, threshold * 3.0 ** (ROUNDS - 1 - turn))
    misses, xs, ys = scratch.values, data.coordinates[0], data.coordinates[1]
    misses[: data.count] = 0.0
    for residual in range(codimension):
        values, coefficients = residuals[residual], field[residual]
        for column in range(data.count):
            misses[column] += (values[column] - _polynomial(coefficients, xs[column], ys[column])) ** 2
    for column in range(data.count):
        is_slight = (threshold < distances[column]) & (distances[column] < largest)
        distances[column] = min(distances[column], math.sqrt(misses[column])) if is_slight else distances[column]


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
    return 1.0, x, y, x * x, x * y, y * y, x * x * x, x * x * y, x * y * y, y * y * y


@subkernel
def _polynomial(coefficients: np.ndarray, x: float, y: float) -> float:
    total, terms = 0.0, _terms(x, y)
    for term in range(CUBIC_TERMS):
        total += coefficients[term] * terms[term]
    return total


@subkernel
def _fit_field(scratch: Scratch, codimension: int, count: int, scale: float) -> None:
    """Fit the field to the residuals in the table again, with less weight on those that it missed."""
    table, normal, field = scratch.smooth_table, scratch.smooth_normal, scratch.smooth_field
    weights, xs, ys = scratch.values[:count], table[1], table[2]
    weights[:] = scale * scale
    for residual in range(codimension):
        values, coefficients = table[CUBIC_TERMS + residual], field[residual]
        for index in range(count):
            weights[index] += (values[index] - _polynomial(coefficients, xs[index], ys[index])) ** 2
    for index in range(count):
        weights[index] = scale * scale / weights[index]
    for row in range(CUBIC_TERMS + codimension):
        for term in range(min(row + 1, CUBIC_TERMS)):
            first, second, total = table[row], table[term], 0.0
            for index in range(count):
                total += weights[index] * first[index] * second[index]
            normal[row, term] = total
    cholesky.factorize(normal, CUBIC_TERMS, 1e-6, 1e-12, cholesky.UNBOUNDED)
    for residual in range(codimension):
        copy(field[residual], normal[CUBIC_TERMS + residual], CUBIC_TERMS)
        cholesky.substitute(normal, CUBIC_TERMS, field[residual])
