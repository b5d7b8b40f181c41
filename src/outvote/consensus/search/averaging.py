"""Optima that lie close by and fit about as well are averaged, as a posterior mean would be.

Real errors are correlated, so a score is taken to be uncertain by a bit times the root of the inliers' number.
"""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.data.subsets import copy
from outvote.consensus.search.irls import apply_formula, linearize, propose_step, solve_normal_equations
from outvote.consensus.search.multistart import DISTANT, accept_moved, distance, set_comparing_loss
from outvote.consensus.search.scoring import score
from outvote.consensus.state import PointSet, Workspace
from outvote.numerics import cholesky

# A direction with less than this share of the curvature runs along a valley.
VALLEY_DAMPING = 1e-3
# This step shows how the model's vector changes with each freedom.
NUDGE = 1e-5


@stage
def average_optima(space: Workspace) -> None:
    """Move the best model to the weighted mean of itself and the optima near it, if that still fits."""
    data, size, mean, trial = space.data, space.family.size, space.mean_model, space.data.scratch.trial_model
    set_comparing_loss(space)
    best, uncertainty, total = score(data, data.model), math.sqrt(data.noise.support), 1.0
    copy(space.kept_model, data.model, size)
    copy(mean, data.model, size)
    for optimum in space.optima[: space.progress.optimum_count]:
        if distance(optimum, data.model, size) < DISTANT:
            weight, product = math.exp(min(score(data, optimum) - best, 0.0) / uncertainty), 0.0
            for entry in range(size):
                product += optimum[entry] * data.model[entry]
            for entry in range(size):
                mean[entry] += math.copysign(weight, product) * optimum[entry]
            total += weight
    for entry in range(size):
        mean[entry] /= total
    for _ in range(2):
        _step_towards(data, mean)
    # The mean of a curved valley lies off its floor. Damped steps go back down, and hardly move along it.
    for _ in range(2):
        linearize(data)
        solve_normal_equations(data, VALLEY_DAMPING)
        propose_step(data, 1.0)
        copy(data.model, trial, size)
    if score(data, data.model) > best - 2 * uncertainty:
        accept_moved(space)
    else:
        copy(data.model, space.kept_model, size)


@subkernel
def _step_towards(points: PointSet, target: np.ndarray) -> None:
    """Take a Gauss-Newton step to the valid model whose vector is nearest to `target`."""
    family, scratch, size, freedoms = points.family, points.scratch, points.family.size, points.family.freedoms
    vector, slopes, step = scratch.model_and_step, scratch.step_slopes, scratch.model_and_step[size:]
    copy(vector, points.model, size)
    for freedom in range(freedoms):
        step[:freedoms] = 0.0
        step[freedom] = NUDGE
        apply_formula(points, family.step, vector, slopes[freedom], size)
        for entry in range(size):
            slopes[freedom, entry] = (slopes[freedom, entry] - vector[entry]) / NUDGE
    for row in range(freedoms):
        step[row] = 0.0
        scratch.factor[row, : row + 1] = 0.0
        for entry in range(size):
            step[row] += slopes[row, entry] * (target[entry] - vector[entry])
            for column in range(row + 1):
                scratch.factor[row, column] += slopes[row, entry] * slopes[column, entry]
    cholesky.factorize(scratch.factor, freedoms, 0.0, 1e-6, cholesky.UNBOUNDED)
    cholesky.substitute(scratch.factor, freedoms, step)
    apply_formula(points, family.step, vector, points.model, size)
