"""LO-RANSAC (Chum, Matas and Kittler 2003): rounds of sampling, each followed by local optimization."""

import math

from outvote._jit import stage, subkernel
from outvote.consensus.data.subsets import take_by_error
from outvote.consensus.search.coherence import rank_by_coherence
from outvote.consensus.search.irls import POLISH_POINTS, polish_shortlist
from outvote.consensus.search.preemption import sample_round
from outvote.consensus.search.scoring import set_loss
from outvote.consensus.search.stopping import samples_left, update_stopping_rule
from outvote.consensus.state import BATCH, PointSet, Workspace
from outvote.consensus.verify.nfa import test_best
from outvote.consensus.verify.noise import estimate_best_noise

# The first round has this many samples, so that an easy problem ends at once.
FIRST_ROUND = BATCH
# Each further round has this many times the samples so far, so that a hard problem spends its time sampling.
GROWTH = 3
# A round has at most this many samples, between two chances for Ctrl-C.
LARGEST_ROUND = 8192
# A round of this many samples is large: Python gets its turn after it, and several hypotheses are worth polishing.
LARGE_ROUND = 256
KEPT_OF_LARGE_ROUND = 3
# Matches are ranked by their coherence after this many samples,
RERANK_AFTER = 128
# if this many are still to be drawn, which cost about as much.
WORTH_RERANKING = 1500

# Until the noise is known, the loss is truncated where it holds this share of random points.
CHANCE_WITHIN_TRUNCATION = 1 / 200
# The truncation is then this many times the loss's scale.
SCALES_IN_TRUNCATION = 8.0
# After this many samples, and at each fourfold, the search widens its loss: it may be looking too closely.
FIRST_WIDENING = 1024.0
# It widens up to this many frame units.
WIDEST_TRUNCATION = 1 / 16
# Once the noise is known, the truncation is this many median residuals. Near misses mislead more than they inform.
MEDIANS_IN_TRUNCATION = 4.0
# Truncation and scale are at least this many frame units, so that a few exact points cannot outvote many noisy ones.
LEAST_TRUNCATION = 1 / 2000
LEAST_LOSS_SCALE = 1 / 5000
# The truncation is also at least this many steps of rounded residuals, and the scale one.
STEPS_IN_TRUNCATION = 2.0

# A gain of less than this share of the score is the same model again.
LEAST_GAIN = 0.01
# Local optimization ends after this many rounds, even if each one gains.
LOCAL_ROUNDS = 4
# It draws at most this many samples a round,
MOST_LOCAL_SAMPLES = 128
# from the points within this many truncations of the model.
LOCAL_REACH = 4.0
# A family whose samples have at most this many points has few local optima.
SMALL_SAMPLE = 4
# If its samples are this likely to be clean, a round has already held many clean ones.
EASY_PROBABILITY = 0.12
# With this share of inliers, no family has another optimum to find.
NEARLY_ALL = 0.8


@stage
def begin(space: Workspace) -> None:
    """Forget any earlier search of the data."""
    progress, noise, threshold = space.progress, space.data.noise, space.request.threshold / space.unit
    noise.band, noise.support, noise.threshold, noise.significant = 0.0, 0, 0.0, False
    progress.samples, progress.clean_probability, progress.second_support, progress.is_refined = 0, 0.0, 0, False
    progress.optimum_count, progress.has_distant_optimum, progress.off_quality = 0, False, 1.0
    progress.widest_band = math.inf
    progress.inlier_prior, progress.uses_priors, progress.may_rerank = 1.0, True, space.family.pairings > 0
    if threshold:
        set_widest_truncation(space, max(threshold, LEAST_TRUNCATION), math.inf)
    else:
        set_widest_truncation(space, CHANCE_WITHIN_TRUNCATION ** (1 / space.family.codimension), FIRST_WIDENING)


@stage
def set_widest_truncation(space: Workspace, truncation: float, widen_at: float) -> None:
    """Rank hypotheses with this truncation until the noise is known, or until `widen_at` samples are drawn."""
    progress = space.progress
    progress.widest_truncation, progress.widen_at = truncation, widen_at
    progress.loss_scale, progress.truncation = truncation / SCALES_IN_TRUNCATION, truncation
    set_loss(space.data, progress.loss_scale, progress.truncation, progress.uses_priors)


@stage
def run_rounds(space: Workspace) -> bool:
    """Sample until a round was large, and say whether more are needed."""
    samples = 1
    while 0 < samples < LARGE_ROUND:
        samples = next_round(space)
        if samples > 0:
            run_round(space, samples)
    return samples > 0


@stage
def next_round(space: Workspace) -> int:
    """Return the number of samples to draw next. If the search drags on, first change how it looks."""
    progress = space.progress
    if not progress.samples:
        return min(FIRST_ROUND, space.request.budget)
    left = samples_left(space)
    if progress.may_rerank and progress.samples >= RERANK_AFTER and left > WORTH_RERANKING:
        progress.may_rerank = False
        rank_by_coherence(space.data)
        update_stopping_rule(space)
    if progress.samples >= progress.widen_at and left > 0:
        _widen(space)
    return min(GROWTH * progress.samples, LARGEST_ROUND, samples_left(space))


@subkernel
def _widen(space: Workspace) -> None:
    progress, before = space.progress, space.progress.widest_truncation
    progress.widen_at = 4.0 * progress.samples if before < WIDEST_TRUNCATION else math.inf
    progress.widest_truncation = widest = min(3 * before, max(WIDEST_TRUNCATION, before))
    if not space.data.noise.significant:
        progress.loss_scale, progress.truncation = widest / SCALES_IN_TRUNCATION, widest
    if space.data.noise.support:
        assess_best(space)


@stage
def run_round(space: Workspace, samples: int) -> bool:
    """Draw so many samples, and say whether they led to a better model."""
    sample_round(space.data, samples, KEPT_OF_LARGE_ROUND if samples >= LARGE_ROUND else 1)
    space.progress.samples += samples
    return optimize_locally(space, space.data)


@stage
def optimize_locally(space: Workspace, origin: PointSet) -> bool:
    """Polish the shortlist of `origin`, and say whether that beat the best model. If so, sample around the new one."""
    data, progress, size = space.data, space.progress, space.family.sample_size
    if progress.is_refined:
        update_stopping_rule(space)
    if polish_shortlist(data, origin, space.spare) < LEAST_GAIN:
        return False
    assess_best(space)
    for _ in range(LOCAL_ROUNDS):
        if size <= SMALL_SAMPLE:
            is_easy = progress.clean_probability > EASY_PROBABILITY
        else:
            is_easy = data.noise.support > NEARLY_ALL * data.count
        if is_easy and data.noise.significant:
            break
        count = take_by_error(space.local, data, 0.0, (LOCAL_REACH * progress.truncation) ** 2, POLISH_POINTS)
        if count <= size:
            break
        # The larger its samples, the more local optima a family has.
        sample_round(space.local, min(2 << size, 2 * count, MOST_LOCAL_SAMPLES), min(max(size - 4, 1), 4))
        if polish_shortlist(data, space.local, space.spare) < LEAST_GAIN:
            break
        assess_best(space)
    return True


@stage
def assess_best(space: Workspace) -> None:
    """Test a new best model, and fit the search's loss to its noise if it is real."""
    progress, noise = space.progress, space.data.noise
    estimate_best_noise(space)
    test_best(space)
    if noise.significant:
        wanted = max(MEDIANS_IN_TRUNCATION * noise.median, LEAST_TRUNCATION)
        progress.truncation = min(wanted, progress.widest_truncation)
        progress.loss_scale = min(max(noise.median, LEAST_LOSS_SCALE), progress.truncation / 2)
    if not (noise.is_exact or space.request.threshold):
        # A narrower loss would favour the rows of the grid.
        progress.truncation = max(progress.truncation, STEPS_IN_TRUNCATION * noise.resolution)
        progress.loss_scale = max(progress.loss_scale, noise.resolution)
    update_stopping_rule(space)
