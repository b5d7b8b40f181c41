"""The ambiguity test asks whether a second, separate model fits as well. A flat scene has two relative poses."""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.data.subsets import copy, take_by_error
from outvote.consensus.search.irls import irls
from outvote.consensus.search.refinement import FINAL_STEPS, FINAL_TOLERANCE, refine_best
from outvote.consensus.search.scoring import measure, set_loss
from outvote.consensus.state import CAPACITY, Workspace
from outvote.consensus.verify.degeneracy import probe, support_off_rival

# A rough twin must fit this share of the inliers.
TWIN_SHARE = 0.5
# Two models whose vectors are closer than this count as one answer. For poses it is about 5°.
SEPARATE = 0.1
# A lead of this many standard deviations between two scores decides.
DECISIVE = 3.0
# The noise counts as at least this many frame units, and the lead's variance as this many squared nats, so that on
# exact data it decides nothing how far each model has converged.
LEAST_NOISE = 1e-4
LEAST_VARIANCE = 1.0


@stage
def is_ambiguous(space: Workspace) -> bool:
    """Say whether the data cannot tell the best model from its twin. The better one is left as the best."""
    if not _find_twin(space):
        return False
    data, rival, size = space.data, space.rival, space.family.size
    lead, variance = _compare_with_twin(space)
    if lead < 0:
        copy(space.twin, data.model, size)
        copy(data.model, rival.model, size)
        copy(rival.model, space.twin, size)
        refine_best(space)
    return lead * lead <= DECISIVE**2 * variance and not support_off_rival(space, data.noise.threshold, 1)


@subkernel
def _find_twin(space: Workspace) -> bool:
    """Look for a model that fits many inliers of the best one, and that stays apart from it when refined."""
    data, rival, progress, size = space.data, space.rival, space.progress, space.family.size
    if not (probe(space, space.twinning, data.known, TWIN_SHARE) and _is_separate(rival.model, data.model, size)):
        return False
    copy(space.twin, rival.model, size)
    take_by_error(rival, data, 0.0, math.inf, CAPACITY)
    copy(rival.model, space.twin, size)
    set_loss(rival, progress.final_loss_scale, progress.final_truncation, False)
    irls(rival, FINAL_STEPS, FINAL_TOLERANCE / 10, 1.0)
    copy(space.twin, rival.model, size)
    return _is_separate(space.twin, data.model, size)


@subkernel
def _is_separate(first: np.ndarray, second: np.ndarray, size: int) -> bool:
    squares = 0.0
    for entry in range(size):
        squares += (first[entry] - second[entry]) ** 2
    return not squares < SEPARATE**2


@subkernel
def _compare_with_twin(space: Workspace) -> tuple[float, float]:
    """Return the best model's lead in log-likelihood, and its variance if both models were right (Vuong 1989).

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
    return lead, min(squares, 2 * (own_squares - total * total / inliers)) + LEAST_VARIANCE


@subkernel
def _write_gains(space: Workspace, model: np.ndarray, gains: np.ndarray) -> None:
    """Write how much likelier `model` makes each point than an outlier, in nats."""
    data = space.data
    scale, truncation = 2 * max(data.noise.sigma, LEAST_NOISE) ** 2, max(data.noise.threshold, 3 * LEAST_NOISE) ** 2
    measure(data, model)
    for column in range(data.count):
        error = data.errors[column]
        gains[column] = math.log((truncation + scale) / (error + scale)) if error < truncation else 0.0
