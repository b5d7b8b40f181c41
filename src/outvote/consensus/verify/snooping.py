"""Among few points, the noise that a histogram shows is mostly luck. They are treated as a surveyor would.

The forward search (Atkinson and Riani 2000) adds one point after another to a least-squares fit, nearest first.
Points stay out only if that makes the data far likelier, or if they fail the test on their deletion residuals
(Baarda 1968, Pope 1976), which a blunder cannot escape by pulling the model towards itself.
"""

import math

import numpy as np

from outvote._jit import evaluate, stage, subkernel
from outvote.consensus.data.subsets import copy, take_by_error
from outvote.consensus.search.irls import (
    LEAST_DAMPING,
    linearize,
    propose_step,
    solve_normal_equations,
    sum_normal_equations,
)
from outvote.consensus.search.refinement import record_refinement
from outvote.consensus.search.scoring import measure, set_loss
from outvote.consensus.state import PointSet, Workspace
from outvote.consensus.verify.histogram import EXACT
from outvote.consensus.verify.nfa import test_best
from outvote.consensus.verify.noise import LOSS_SCALES, estimate_noise
from outvote.numerics import cholesky
from outvote.numerics.probability import log_choose, log_f_tail

# Clean data lose a good point this often, as a logarithm,
FALSE_BLUNDER = math.log(0.01)
# and a group of any one size this often.
FALSE_GROUP = math.log(0.001)
# The search begins without this many of the worst inliers, since blunders can hide each other.
SUSPECTS = 2
# An outlier's residuals are taken to be even over this many frame units, the side of the frame.
OUTLIER_RANGE = 2.0
# Noise leaves hardly any residual below this many frame units.
LUCKLESS = 1e-6
# Least squares ends after this many steps,
MOST_STEPS = 20
# or once a step promises less than this share of one residual's variance.
SETTLED = 1e-3


@stage
def snoop(space: Workspace) -> None:
    """Choose the inliers anew, and fit the best model to them by least squares."""
    data, points, family = space.data, space.local, space.family
    measure(data, data.model)
    count = take_by_error(points, data, 0.0, math.inf, data.count)
    if _redundancy(points, count) < 1:
        return
    for column in range(count):
        points.weights[column] = data.errors[points.origins[column]] <= data.noise.threshold**2
    least_variance = max(data.noise.resolution**2 / 12, EXACT**2)
    size = _drop_suspects(points)
    likeliest = _search_forward(points, size, least_variance, space.kept_model)
    if not likeliest:
        return
    members = _without_blunders(points, size, likeliest)
    copy(points.model, space.kept_model if members == likeliest else data.model, family.size)
    for column in range(count):
        points.weights[column] = points.scratch.entered[column] < members
    sigma = math.sqrt(max(_least_squares(points) / _redundancy(points, members), least_variance - EXACT**2))
    _adopt(space, points, sigma, _redundancy(points, members))


@subkernel
def _redundancy(points: PointSet, members: int) -> int:
    return members * points.family.codimension - points.family.freedoms


@subkernel
def _sum_of_squares(points: PointSet, model: np.ndarray) -> float:
    measure(points, model)
    total = 0.0
    for column in range(points.count):
        total += points.errors[column] if points.weights[column] else 0.0
    return total


@stage
def _least_squares(points: PointSet) -> float:
    """Fit the points that have weight. Return their sum of squares, and leave the factor of their normal equations."""
    trial, total = points.scratch.trial_model, _sum_of_squares(points, points.model)
    damping, observations = LEAST_DAMPING, points.count * points.family.codimension
    for _ in range(MOST_STEPS):
        sum_normal_equations(points, points.family.normal_equations)
        solve_normal_equations(points, damping)
        if not propose_step(points, 1.0) > SETTLED * total / observations + EXACT**4:
            break
        after = _sum_of_squares(points, trial)
        if after < total:
            total, damping = after, max(damping / 100, LEAST_DAMPING)
            copy(points.model, trial, points.family.size)
        else:
            damping = max(30 * damping, 1e-5)
    return total


@stage
def _write_deletion_errors(points: PointSet) -> None:
    """Write as the errors how much each point adds to the sum of squares: rᵀ (I ∓ H)⁻¹ r, for its leverage H."""
    family, scratch, codimension, freedoms = (
        points.family,
        points.scratch,
        points.family.codimension,
        points.family.freedoms,
    )
    rows, whitened, spread = scratch.linearization, scratch.whitened_rows, scratch.residual_covariance
    residuals = scratch.values
    evaluate(family.linearization, points.known, points.model, 1, points.coordinates, points.count, rows, scratch.sums)
    for column in range(points.count):
        sign = -1.0 if points.weights[column] else 1.0
        for first in range(codimension):
            residuals[first] = rows[first * (1 + freedoms), column]
            copy(whitened[first], rows[first * (1 + freedoms) + 1 :, column], freedoms)
            cholesky.forward_substitute(scratch.factor, freedoms, whitened[first])
            for second in range(first + 1):
                spread[first, second] = first == second
                for freedom in range(freedoms):
                    spread[first, second] += sign * whitened[first, freedom] * whitened[second, freedom]
        cholesky.factorize(spread, codimension, 0.0, 0.0, 1e-4)  # a point that nothing checks has no residual either
        cholesky.forward_substitute(spread, codimension, residuals)
        error = 0.0
        for value in residuals[:codimension]:
            error += value * value
        points.errors[column] = error if error < math.inf else 1e100


@subkernel
def _extreme(points: PointSet, among_members: bool) -> int:
    """Return the member with the largest error, or the other point with the smallest."""
    found, sign, most = 0, 1.0 if among_members else -1.0, -math.inf
    for column in range(points.count):
        if (points.weights[column] > 0) == among_members and sign * points.errors[column] > most:
            found, most = column, sign * points.errors[column]
    return found


@subkernel
def _drop_suspects(points: PointSet) -> int:
    """Take the weight from the worst members, while the others still check each other. Return how many are left."""
    members = 0
    for column in range(points.count):
        members += points.weights[column] > 0
    for _ in range(SUSPECTS):
        if _redundancy(points, members - 1) >= 1:
            _least_squares(points)
            _write_deletion_errors(points)
            points.weights[_extreme(points, True)], members = 0.0, members - 1
    return members


@subkernel
def _search_forward(points: PointSet, first_size: int, least_variance: float, likeliest_model: np.ndarray) -> int:
    """Add points until no larger set of inliers can be likelier. Return the likeliest size, and write its model.

    It records the size at which each point entered, and the log probability of so large an entry error.
    """
    scratch, codimension, likeliest, most = points.scratch, points.family.codimension, 0, -math.inf
    for column in range(points.count):
        scratch.entered[column] = 0 if points.weights[column] else points.count
    for size in range(first_size, points.count + 1):
        total, redundancy = _least_squares(points), _redundancy(points, size)
        variance = max(total / max(redundancy, 1), least_variance)
        if redundancy >= 1:
            evidence = _log_evidence(points, size, variance)
            if evidence > most:
                likeliest, most = size, evidence
                copy(likeliest_model, points.model, points.family.size)
            gain_each = codimension * max(math.log(OUTLIER_RANGE / math.sqrt(variance)), 0.0)
            if evidence + (points.count - size) * gain_each + log_choose(points.count, size) - FALSE_BLUNDER < most:
                break
        if size < points.count:
            _write_deletion_errors(points)
            nearest = _extreme(points, False)
            points.weights[nearest], scratch.entered[nearest] = 1.0, size
            ratio = points.errors[nearest] / (codimension * variance)
            scratch.entry_tails[size] = log_f_tail(ratio, codimension, redundancy) if redundancy >= 1 else 0.0
    return likeliest


@subkernel
def _log_evidence(points: PointSet, members: int, variance: float) -> float:
    """Return the marginal likelihood of the members as the inliers, whatever the model and the noise."""
    half = _redundancy(points, members) / 2
    evidence = math.lgamma(half) - half * math.log(2 * math.pi * half * variance)
    evidence += members * points.family.codimension * math.log(OUTLIER_RANGE)
    for freedom in range(points.family.freedoms):
        # The factor holds reciprocals. A freedom that the members leave open is as uncertain as the frame is wide.
        evidence -= 0.5 * math.log(1 / points.scratch.factor[freedom, freedom] ** 2 + variance)
    return evidence - log_choose(points.count, members) + (FALSE_BLUNDER if members < points.count else 0.0)


@subkernel
def _without_blunders(points: PointSet, first_size: int, members: int) -> int:
    """Return how many members are left once those have gone that entered after a significant break."""
    while True:
        kept, least = members, 0.0
        for size in range(max(first_size, members // 2 + 1), members):
            level = FALSE_BLUNDER if size == members - 1 else FALSE_GROUP
            alarms = points.scratch.entry_tails[size] + log_choose(members, size) - level
            kept, least = (size, alarms) if alarms < least else (kept, least)
        if kept == members:
            return members
        members = kept


@subkernel
def _adopt(space: Workspace, points: PointSet, sigma: float, redundancy: int) -> None:
    """Make the fit to the members the best model, with a threshold between them and the other points."""
    data, noise, farthest, nearest_other = space.data, space.data.noise, EXACT, math.inf
    measure(points, points.model)
    for column in range(points.count):
        if points.weights[column]:
            farthest = max(farthest, math.sqrt(points.errors[column]) * (1 + 1e-9))
        else:
            nearest_other = min(nearest_other, math.sqrt(points.errors[column]))
    threshold = max(farthest, min(space.family.sigmas_in_threshold * sigma, (farthest + nearest_other) / 2))
    copy(data.model, points.model, space.family.size)
    loss_scale = LOSS_SCALES[0] * max(sigma, EXACT)
    set_loss(data, loss_scale, threshold, False)
    linearize(data)
    record_refinement(space, loss_scale, loss_scale)  # no point was dropped for its plain residual
    estimate_noise(data, space.family.sample_size, farthest, max(threshold, EXACT))
    noise.sigma, noise.threshold, noise.redundancy = sigma, threshold, redundancy
    test_best(space)
    # A single spare residual passes that test mostly when it is small by luck, and sigma is then far too small.
    noise.significant &= redundancy > 1 or sigma < LUCKLESS
