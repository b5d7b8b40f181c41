"""The best model is refined on all the points, in turns with the estimate of their noise."""

import math

from outvote._jit import kernel, stage
from outvote.consensus.data.subsets import copy
from outvote.consensus.search.irls import apply_formula, irls, linearize
from outvote.consensus.search.scoring import set_loss
from outvote.consensus.state import Workspace
from outvote.consensus.verify.nfa import test_best
from outvote.consensus.verify.noise import estimate_best_noise

# Model and noise settle within this many turns,
FINAL_TURNS = 8
# each of at most this many steps.
FINAL_STEPS = 12
# A step that gains fewer bits than this ends within the estimate's own uncertainty.
FINAL_TOLERANCE = 0.3


@stage
def refine_best(space: Workspace) -> None:
    """Refine the best model until its inliers have settled, and test it again if they are fewer."""
    noise = space.data.noise
    proven = noise.support if noise.significant else math.inf
    for _ in range(FINAL_TURNS):
        sigma, support = noise.sigma, noise.support
        refine_once(space)
        if has_settled(sigma, support, noise.sigma, noise.support):
            break
    if noise.support < proven:
        test_best(space)


@kernel
def has_settled(sigma_before: float, support_before: int, sigma: float, support: int) -> bool:
    """Say whether a turn of refinement has left the inliers about as they were."""
    return sigma >= 0.8 * sigma_before and support < 1.1 * support_before


@stage
def refine_once(space: Workspace) -> None:
    """Refine the best model under the loss that its noise calls for, and estimate that again."""
    noise = space.data.noise
    # A narrow loss turns more of the error into bits, and makes reweighting fall short of the optimum.
    narrowness = noise.sigma**2 / (noise.sigma**2 + noise.loss_scale**2) + 1e-4
    set_loss(space.data, noise.loss_scale, noise.truncation, False)
    irls(space.data, FINAL_STEPS, FINAL_TOLERANCE * narrowness, 1 + narrowness / 2)
    record_refinement(space, noise.loss_scale, noise.truncation)
    estimate_best_noise(space)


@stage
def record_refinement(space: Workspace, loss_scale: float, truncation: float) -> None:
    """Keep the loss and the normal equations of the last refinement, from which the covariance follows."""
    progress = space.progress
    progress.final_loss_scale, progress.final_truncation, progress.is_refined = loss_scale, truncation, True
    copy(space.final_normal_equations, space.data.normal_equations, len(space.final_normal_equations))


@stage
def record_as_refined(space: Workspace, loss_scale: float, truncation: float) -> None:
    """Do that for the best model just where it is, by the data alone."""
    set_loss(space.data, loss_scale, truncation, 0.0)
    linearize(space.data)
    record_refinement(space, loss_scale, truncation)


@stage
def release_limits(space: Workspace) -> bool:
    """Move the numbers that are held at a limit just inside it, as an active-set method does. Say if there were any.

    A step may have overshot onto a limit that the optimum is short of.
    """
    data, released, moved = space.data, space.data.scratch.trial_model, False
    apply_formula(data, data.family.release, data.model, released, data.family.size)
    for entry in range(data.family.size):
        moved |= abs(released[entry] - data.model[entry]) > 1e-14
    if moved:
        copy(data.model, released, data.family.size)
    return moved
