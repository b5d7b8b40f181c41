"""The ambiguity test asks whether a second, distant model fits as well. A flat scene has two relative poses."""

import math

import numpy as np

from outvote._jit import evaluate, stage, subkernel
from outvote.consensus.data.framing import quantile
from outvote.consensus.data.subsets import copy, take_by_error
from outvote.consensus.search.irls import irls
from outvote.consensus.search.multistart import DISTANT, PRIOR_SHARE, TRUNCATION, accept_moved, distance
from outvote.consensus.search.refinement import FINAL_STEPS, FINAL_TOLERANCE, release_limits
from outvote.consensus.search.scoring import measure, set_loss
from outvote.consensus.state import CAPACITY, Workspace
from outvote.consensus.verify.degeneracy import probe, support_off_rival

# A rough twin must fit this share of the inliers.
TWIN_SHARE = 0.5
# A lead decides if it is this many standard deviations,
DECISIVE = 2.0
# and this many nats, which is odds of 400 to 1.
LEAST_LEAD = 6.0
# The noise counts as at least this many frame units, so that on exact data it decides nothing how far each model has
# converged.
LEAST_NOISE = 1e-4
# Of two models that tie, the one with the shallower scene is likelier. A plane's depths follow from its two tilts.
TILTS = 2.0
# Few residuals may understate the noise by luck, by a factor of e to this power over their redundancy.
LUCK = 3.0
# This many inliers show how deep the scene is.
DEPTH_POINTS = 48


@stage
def is_ambiguous(space: Workspace) -> bool:
    """Say whether the data cannot tell the best model from a twin. The likelier one is left as the best."""
    size = space.family.size
    if probe(space, space.twinning, space.data.known, _doubt(space) * space.data.noise.threshold, TWIN_SHARE):
        _refine_twin(space)
        # A few points that fit only one of the models hardly show in the sum over all.
        if _ties_with_twin(space) and not support_off_rival(space, _doubt(space) * space.data.noise.threshold, 1):
            return True
    copy(space.twin, space.distant_optimum, size)
    return space.progress.has_distant_optimum and _ties_with_twin(space)


@subkernel
def _doubt(space: Workspace) -> float:
    """Return the factor by which the noise may be larger than it seems."""
    return 1.0 if space.request.threshold else math.exp(LUCK / space.data.noise.redundancy)


@stage
def _ties_with_twin(space: Workspace) -> bool:
    data, size = space.data, space.family.size
    if not distance(space.twin, data.model, size) > DISTANT:
        return False
    lead, deviation = _compare_with_twin(space)
    is_tie, preference = abs(lead) < max(DECISIVE * deviation, LEAST_LEAD), lead / deviation
    if is_tie and space.family.inverse_depth:
        preference += TILTS * math.log(_relief(space, space.twin) / _relief(space, data.model))
    if preference < 0:
        for entry in range(size):
            data.model[entry], space.twin[entry] = space.twin[entry], data.model[entry]
        if space.family.release:
            release_limits(space)
        accept_moved(space)
    copy(space.rival.model, space.twin, size)
    return is_tie


@subkernel
def _refine_twin(space: Workspace) -> None:
    """Make the rival's model the twin, and refine it unless that slides down a valley to the best model."""
    data, rival, progress, size = space.data, space.rival, space.progress, space.family.size
    copy(space.twin, rival.model, size)
    measure(data, space.twin)
    take_by_error(rival, data, 0.0, math.inf, CAPACITY)
    copy(rival.model, space.twin, size)
    set_loss(rival, _doubt(space) * progress.final_loss_scale, _doubt(space) * progress.final_truncation, 0.0)
    irls(rival, FINAL_STEPS, FINAL_TOLERANCE, 1.0)
    if distance(rival.model, data.model, size) > DISTANT:
        copy(space.twin, rival.model, size)


@subkernel
def _compare_with_twin(space: Workspace) -> tuple[float, float]:
    """Return the best model's lead in log-likelihood, and its standard deviation if both were right (Vuong 1989).

    That is no more than if their gains were independent. Otherwise all points lean a little one way, or a few fit
    only one of the models.
    """
    data, lead, squares = space.data, 0.0, 0.0
    twin_gains, best_gains = data.scratch.values32[0], data.scratch.values32[1]
    _write_gains(space, space.twin, twin_gains)
    _write_gains(space, data.model, best_gains)
    for column in range(data.count):
        lead += best_gains[column] - twin_gains[column]
        squares += (best_gains[column] - twin_gains[column]) ** 2
    inliers, total, own_squares = 1e-9, 0.0, 0.0
    for gain in (twin_gains if lead < 0 else best_gains)[: data.count]:
        inliers, total, own_squares = inliers + (gain > 0), total + gain, own_squares + gain * gain
    return lead, math.sqrt(min(squares, 2 * (own_squares - total * total / inliers)) + 1)


@subkernel
def _write_gains(space: Workspace, model: np.ndarray, gains: np.ndarray) -> None:
    """Write how much likelier `model` makes each point than an outlier, in nats."""
    data, prior_share = space.data, PRIOR_SHARE * space.progress.uses_priors
    scale = max(_doubt(space) * data.noise.median, LEAST_NOISE) ** 2
    truncation = TRUNCATION**2 * scale
    measure(data, model)
    for column in range(data.count):
        error, weight = data.errors[column], 1 - prior_share + prior_share * data.prior_weights[column]
        gains[column] = weight * math.log((truncation + scale) / (error + scale)) if error < truncation else 0.0


@subkernel
def _relief(space: Workspace, model: np.ndarray) -> float:
    """Return how much the inliers' inverse depths vary under `model`, over their median."""
    inliers, values = space.local, space.data.scratch.values
    measure(space.data, model)
    count = take_by_error(inliers, space.data, 0.0, space.data.noise.threshold**2, DEPTH_POINTS)
    evaluate(space.family.inverse_depth, inliers.known, model, 1, inliers.coordinates, count, values, values)
    low, high = quantile(values, count, 0.05), quantile(values, count, 0.95)
    return (high - low + 1e-9) / (abs(quantile(values, count, 0.5)) + 1e-9)
