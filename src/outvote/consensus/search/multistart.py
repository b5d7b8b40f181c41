"""A loosely determined model has many local optima, and few clean samples lead to the best one.

So such a model is sought again from many starts. The optima are kept for `averaging`, and the best distant one for
the ambiguity test.
"""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.data.subsets import copy, share_model, take_by_error
from outvote.consensus.search.irls import (
    LEAST_DAMPING,
    POLISH_POINTS,
    POLISH_STEP,
    irls,
    solve_normal_equations,
)
from outvote.consensus.search.preemption import sample_round
from outvote.consensus.search.priors import add_prior, is_unusual
from outvote.consensus.search.refinement import FINAL_STEPS, record_as_refined, release_limits
from outvote.consensus.search.scoring import measure, score, set_loss
from outvote.consensus.state import BATCH, PointSet, Workspace
from outvote.consensus.verify.noise import estimate_best_noise
from outvote.numerics import cholesky

# A model whose freedoms have a smaller standard deviation than this, about in radians, has one optimum.
CERTAIN = 0.002
# The starts come in turn from samples of the inliers, from the model's twins, and from samples of all points.
# A family with a prior solves samples for its usual models. Those start near the optimum, so two rounds are enough.
FROM_INLIERS, FROM_TWINS, FROM_ALL = range(3)
ROUNDS = (FROM_INLIERS, FROM_TWINS, FROM_ALL, FROM_INLIERS)
# A round has this many starts.
STARTS = 4
# This many completions of a simpler model find a pair of its points that are right, even if only a fifth are.
COMPLETIONS = 128
# Optima are compared under a loss with a scale of one median residual, truncated at this many.
TRUNCATION = 6.0
# Rough hypotheses are ranked under one that is this many times as wide.
ROUGH_WIDENING = 1.7
# The caller's quality counts for this share of a point's weight.
PRIOR_SHARE = 0.5
# A start has converged once a step gains fewer bits than this, and the best model once it gains fewer than this.
START_TOLERANCE = 0.3
BEST_TOLERANCE = 0.05
# Two vectors that are closer than this are the same optimum.
SAME = 0.01
# Beyond this distance, about 15° for poses, they are different answers.
DISTANT = 0.3


@stage
def look_again(space: Workspace) -> bool:
    """Improve the best model from many starts, unless the data pin it down. Say whether it is now a distant one."""
    data = space.data
    if data.noise.is_exact or not (is_unusual(space) or _deviation(space) > CERTAIN):
        return False
    copy(space.kept_model, data.model, space.family.size)
    count, has_prior = 0, space.usual.sample_size > 0
    for source in ROUNDS:
        if has_prior and source == FROM_TWINS:
            continue
        set_comparing_loss(space)
        irls(data, FINAL_STEPS, START_TOLERANCE, POLISH_STEP)
        before = data.score
        count = _descend_from(space, _draw_starts(space, source), count)
        if data.score > before:
            estimate_best_noise(space)
        if source == FROM_ALL and (has_prior or _all_agree(space, count)):
            break
    if space.family.release:
        release_limits(space)
    set_comparing_loss(space)
    irls(data, FINAL_STEPS // 2, BEST_TOLERANCE, POLISH_STEP)
    space.progress.optimum_count = count
    _keep_distant_optimum(space)
    accept_moved(space)
    return distance(space.kept_model, data.model, space.family.size) > DISTANT


@stage
def complete_usually(space: Workspace) -> bool:
    """Start again from the completions of the rival's simpler model that the prior allows. Say if one is better."""
    data, rest = space.data, space.rival
    if not (space.usual.sample_size and rest.count >= space.completion.sample_size):
        return False
    set_comparing_loss(space)
    before = data.score = score(data, data.model)
    share_model(rest, data)
    rest.family, rest.score = space.completion, 0.0
    rest.loss[0], rest.loss[1] = ROUGH_WIDENING**2 * data.loss[0], ROUGH_WIDENING**2 * data.loss[1]
    sample_round(rest, COMPLETIONS, STARTS)
    space.progress.optimum_count = _descend_from(space, rest, space.progress.optimum_count)
    if not data.score > before:
        return False
    accept_moved(space)
    return True


@subkernel
def return_to_first(space: Workspace) -> None:
    """Undo `look_again`."""
    copy(space.data.model, space.kept_model, space.family.size)
    space.progress.optimum_count, space.progress.has_distant_optimum = 0, False
    accept_moved(space)


@subkernel
def set_comparing_loss(space: Workspace) -> None:
    """Score the data as optima are compared."""
    median = space.data.noise.median
    set_loss(space.data, median, TRUNCATION * median, PRIOR_SHARE * space.progress.uses_priors)
    add_prior(space, 1.0)


@stage
def accept_moved(space: Workspace) -> None:
    """Make the best model the refined one, just where it is."""
    median = space.data.noise.median
    record_as_refined(space, median, TRUNCATION * median)
    estimate_best_noise(space)


@subkernel
def _deviation(space: Workspace) -> float:
    """Return the root of the trace of the model's covariance, about as the last refinement left it."""
    data, freedoms, total = space.data, space.family.freedoms, 0.0
    copy(data.normal_equations, space.final_normal_equations, len(space.final_normal_equations))
    solve_normal_equations(data, LEAST_DAMPING)
    column = data.scratch.values[:freedoms]
    for freedom in range(freedoms):
        column[:] = 0.0
        column[freedom] = 1.0
        cholesky.forward_substitute(data.scratch.factor, freedoms, column)
        for value in column:
            total += value * value
    return data.noise.sigma * math.sqrt(total / (data.noise.sigma**2 + space.progress.final_loss_scale**2))


@stage
def _draw_starts(space: Workspace, source: int) -> PointSet:
    """Return the points whose shortlist holds the starts."""
    data, median = space.data, space.data.noise.median
    points, score = data if source == FROM_ALL else space.local, data.score
    if source != FROM_ALL:
        measure(data, data.model)
        take_by_error(points, data, 0.0, (2 * TRUNCATION * median) ** 2, POLISH_POINTS)
    if source == FROM_TWINS and space.twinning.sample_size:
        points.family = space.twinning
        copy(points.base, data.model, data.family.size)
    elif space.usual.sample_size:
        points.family = space.usual
    set_loss(points, ROUGH_WIDENING * median, ROUGH_WIDENING * TRUNCATION * median, data.loss[2])
    points.score, points.shortlist_scores[:] = 0.0, 0.0
    if points.count > points.family.sample_size:
        sample_round(points, 2 * BATCH if source == FROM_ALL else BATCH, STARTS)
    set_comparing_loss(space)
    data.family, data.score = space.family, score
    return points


@subkernel
def _descend_from(space: Workspace, origin: PointSet, count: int) -> int:
    """Add the optimum of each shortlisted start to the first `count`, keep the best, and return their number."""
    data, near, size = space.data, space.spare, space.family.size
    for place in range(STARTS):
        if not origin.shortlist_scores[place] > 0:
            break
        measure(data, origin.shortlist[place])
        take_by_error(near, data, 0.0, 16 * data.loss[1], POLISH_POINTS)
        near.loss[3] *= min(near.count / data.noise.support, 1.0)  # the prior keeps its share
        copy(near.model, origin.shortlist[place], size)
        irls(near, FINAL_STEPS, START_TOLERANCE, POLISH_STEP)
        copy(space.optima[count], near.model, size)
        count, polished = count + 1, score(data, near.model)
        if polished > data.score:
            data.score = polished
            copy(data.model, near.model, size)
    return count


@subkernel
def distance(first: np.ndarray, second: np.ndarray, size: int) -> float:
    """Return the distance between two vectors. A matrix that is known up to scale may have either sign."""
    apart = together = 0.0
    for entry in range(size):
        apart, together = apart + (first[entry] - second[entry]) ** 2, together + (first[entry] + second[entry]) ** 2
    return math.sqrt(min(apart, together))


@subkernel
def _all_agree(space: Workspace, count: int) -> bool:
    agreeing = 0
    for index in range(count):
        agreeing += distance(space.optima[index], space.data.model, space.family.size) < SAME
    return 2 * agreeing > count


@subkernel
def _keep_distant_optimum(space: Workspace) -> None:
    data, size, most = space.data, space.family.size, -math.inf
    for optimum in space.optima[: space.progress.optimum_count]:
        fit = score(data, optimum) if distance(optimum, data.model, size) > DISTANT else -math.inf
        if fit > most:
            most, space.progress.has_distant_optimum = fit, True
            copy(space.distant_optimum, optimum, size)
