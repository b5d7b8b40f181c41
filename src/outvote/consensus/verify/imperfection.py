"""Lens distortion or a wall's warp moves matches off a homography too, and a fundamental matrix absorbs much of that.

Such imperfections are small and smooth, where parallax is large or ragged. So a cubic polynomial in the position
takes them out of the simpler model's residuals before these count as depth.
"""

import math

import numpy as np

from outvote._jit import evaluate, stage, subkernel
from outvote._jit.signatures import F64_1D
from outvote.consensus.search.scoring import measure
from outvote.consensus.state import CUBIC_TERMS, PointSet, Workspace
from outvote.numerics import cholesky

# An imperfection moves a point by at most this many frame units, as a radial coefficient of 0.2 does in the corners.
LARGEST = 1 / 25
# Distortion cancels where the image stands still, so it is also at most this share of how far the points move.
MOTION_SHARE = 0.1
# The polynomial is fitted to at most this many points,
MOST_POINTS = 128
# and at least this many, so that it cannot bend to a few that are truly off.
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
        if count == MOST_POINTS:
            break
    if count < LEAST_POINTS:
        return
    largest = min(LARGEST, MOTION_SHARE * _motion(space, chosen[:count]))
    residuals, field, terms = scratch.signed_residuals, scratch.smooth_field, scratch.cubic_terms
    evaluate(simpler.family.residuals, simpler.known, simpler.model, 1, data.coordinates, data.count, residuals, terms)
    field[:] = 0.0
    for turn in range(ROUNDS):
        _fit_field(data, codimension, chosen[:count], threshold * 3.0 ** (ROUNDS - 1 - turn))
    for column in range(data.count):
        if threshold < distances[column] < largest:
            distances[column] = min(distances[column], math.sqrt(_miss(data, codimension, column)))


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
def _fit_field(data: PointSet, codimension: int, chosen: np.ndarray, scale: float) -> None:
    scratch = data.scratch
    normal, sums, terms = scratch.smooth_normal[:CUBIC_TERMS], scratch.smooth_normal[CUBIC_TERMS:], scratch.cubic_terms
    scratch.smooth_normal[:] = 0.0
    for column in chosen:
        weight = 1 / (1 + _miss(data, codimension, column) / (scale * scale))
        for row in range(CUBIC_TERMS):
            for other in range(CUBIC_TERMS):
                normal[row, other] += weight * terms[row] * terms[other]
        for residual in range(codimension):
            for term in range(CUBIC_TERMS):
                sums[residual, term] += weight * scratch.signed_residuals[residual, column] * terms[term]
    cholesky.factorize(normal, CUBIC_TERMS, 1e-6, 1e-12, cholesky.UNBOUNDED)
    for residual in range(codimension):
        cholesky.substitute(normal, CUBIC_TERMS, sums[residual])
        for term in range(CUBIC_TERMS):
            scratch.smooth_field[residual, term] = sums[residual, term]


@subkernel
def _miss(data: PointSet, codimension: int, column: int) -> float:
    """Return the squared distance of a point's residuals from the field, and leave its terms in scratch memory."""
    scratch, terms = data.scratch, data.scratch.cubic_terms
    x, y = data.coordinates[0, column], data.coordinates[1, column]
    for term, value in enumerate((1.0, x, y, x * x, x * y, y * y, x * x * x, x * x * y, x * y * y, y * y * y)):
        terms[term] = value
    total = 0.0
    for residual in range(codimension):
        miss = scratch.signed_residuals[residual, column]
        for term in range(CUBIC_TERMS):
            miss -= scratch.smooth_field[residual, term] * terms[term]
        total += miss * miss
    return total
