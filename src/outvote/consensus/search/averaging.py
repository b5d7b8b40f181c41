"""A rugged score has many optima close together. Their mean leads to a central one, as a posterior mean would.

Real errors are correlated, so a score is taken to be uncertain by a bit times the root of the inliers' number.
"""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.data.subsets import copy
from outvote.consensus.search.irls import POLISH_STEP, apply_formula, irls
from outvote.consensus.search.multistart import BEST_TOLERANCE, DISTANT, PRIOR_SHARE, distance, set_comparing_loss
from outvote.consensus.search.priors import add_prior
from outvote.consensus.search.refinement import FINAL_STEPS, record_as_refined
from outvote.consensus.search.scoring import score, set_loss
from outvote.consensus.state import PointSet, Workspace
from outvote.consensus.verify.noise import estimate_best_noise
from outvote.numerics import cholesky

# Noise that calls for a loss scale of fewer median residuals than this has a heavy tail. The scale is then one median,
HEAVY_TAIL = 3.0
# and the loss is truncated at this many, which leaves it smoother than the one that compares optima.
HEAVY_TRUNCATION = 12.0
# This step shows how the model's vector changes with each freedom.
NUDGE = 1e-5


@stage
def average_optima(space: Workspace) -> None:
    """Refine the best model for the last time, from the mean of the optima near it if that fits about as well."""
    data, noise, size = space.data, space.data.noise, space.family.size
    _write_mean(space)
    scale, truncation = noise.loss_scale, noise.truncation
    if scale < HEAVY_TAIL * noise.median:
        scale, truncation = noise.median, HEAVY_TRUNCATION * noise.median
    bit = 2 * noise.median**2 / (noise.median**2 + scale**2)  # a wider loss gains fewer bits from the same step
    set_loss(data, scale, truncation, PRIOR_SHARE * space.progress.uses_priors)
    add_prior(space, bit)
    least = score(data, data.model) - 2 * bit * math.sqrt(noise.support)
    copy(space.kept_model, data.model, size)
    for _ in range(2):
        _step_towards(data, space.mean_model)
    irls(data, 2 * FINAL_STEPS, BEST_TOLERANCE * bit, POLISH_STEP)
    if not data.score > least:
        copy(data.model, space.kept_model, size)
        irls(data, 2 * FINAL_STEPS, BEST_TOLERANCE * bit, POLISH_STEP)
    record_as_refined(space, scale, truncation)
    estimate_best_noise(space)


@subkernel
def _write_mean(space: Workspace) -> None:
    data, size, mean = space.data, space.family.size, space.mean_model
    set_comparing_loss(space)
    best, uncertainty, total = score(data, data.model), math.sqrt(data.noise.support), 1.0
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
