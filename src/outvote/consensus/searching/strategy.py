"""The strategy: rounds of sampling, each followed by polishing, until a better model is unlikely.

It is compiled because an easy fit takes a tenth of a millisecond, which Python's share would double, and
because threads then seldom need the GIL. `space` holds the points and the `progress`; `near` and `spare` are scratch.
"""

import math

from outvote._jit import kernel, stage, subkernel
from outvote.consensus.judging.noise import take_survey, threshold_for
from outvote.consensus.judging.significance import test_support
from outvote.consensus.searching.coherence import rank_by_coherence
from outvote.consensus.searching.hypotheses import sample_round
from outvote.consensus.searching.refinement import POLISH_POINTS, polish_shortlist, refine
from outvote.consensus.searching.sampling import clean_sample_odds, inlier_spread, samples_needed
from outvote.consensus.searching.scoring import rescore, score_within
from outvote.consensus.workspace import BATCH, Handle, copy, take

# Rounds grow, so that easy problems end at once and hard ones spend their time sampling.
FIRST_ROUND, GROWTH, LARGEST_ROUND = BATCH, 3, 8192
LARGE_ROUND, KEPT_OF_LARGE_ROUND = 256, 3
PATIENCE, WORTH_RANKING = 128, 1500  # samples drawn and still to draw, at which matches are ranked by their neighbours
CONVERGING_SHARE = 0.4  # of clean samples; the others are too close together or too noisy to lead to the model
CLUMP, LEAST_USEFUL_SHARE = 0.25, 1 / 400  # frame units; of the clean samples from a far smaller clump
SUBSET_VISITS = 20  # of each possible sample, after which a tiny input is exhausted

# The score's reach, in frame units. Until the noise is known, its cutoff holds this share of random points.
CHANCE_WITHIN_CUTOFF = 1 / 200
FIRST_WIDENING, WIDEST_CUTOFF = 1024.0, 1 / 16  # samples; frame units
CORES_IN_CUTOFF = 8.0
MEDIANS_IN_CUTOFF = 4.0  # tighter than the mask: near misses mislead a search more than they inform it
LEAST_CUTOFF, LEAST_CORE = 1 / 2000, 1 / 5000  # so that a few exact points cannot outvote many noisy ones

PROGRESS = 0.01  # of the score; a smaller gain is the same model again
LOCAL_ROUNDS, MOST_LOCAL_SAMPLES = 4, 128
SMALL_SAMPLE, EASY_ODDS = 4, 0.12  # with such samples, a round already holds many clean ones
NEARLY_ALL = 0.8  # of the points; with so many inliers there is no other optimum to find
LOCAL_REACH = 4.0  # cutoffs
REVERSED_QUALITY = 0.8  # a mean vote among the inliers that shows quality to point the wrong way

COSTLY_SUPPORT = 1000  # inliers; with fewer, further steps cost next to nothing
FINAL_ROUNDS, FINAL_STEPS = 8, 12
FINAL_TOLERANCE = 3.0  # bits; a step that gains less ends within the estimate's own uncertainty


@kernel
def confidence_of(odds: float, samples: float) -> float:
    """The probability that so many samples lead to a model whose samples are clean with these odds."""
    return 1 - (1 - CONVERGING_SHARE * odds) ** samples


@stage
def begin(space: Handle, threshold: float) -> None:
    """Forget any earlier search. `threshold` is zero unless the caller gave one."""
    job = space[0]
    state = job.progress
    state.band = state.support = state.threshold = state.significant = state.finished = state.least_chance = 0.0
    state.samples, state.odds, state.vote, state.trust, state.unranked = 0.0, 0.0, 1.0, 1.0, job.family.paired_from
    state.given_threshold = threshold
    if threshold:
        state.patience, state.widest = math.inf, max(threshold, LEAST_CUTOFF)
    else:
        state.patience, state.widest = FIRST_WIDENING, CHANCE_WITHIN_CUTOFF ** (1 / job.family.codimension)
    state.core, state.cutoff = state.widest / CORES_IN_CUTOFF, state.widest
    score_within(job, state.core, state.cutoff, state.trust)


@stage
def advance(space: Handle, near: Handle, spare: Handle, budget: int, confidence: float) -> bool:
    """Run rounds. False once no more are needed; True after a large one, so that Python can answer Ctrl-C."""
    samples = 1
    while 0 < samples < LARGE_ROUND:
        samples = next_round(space, spare, budget, confidence)
        if samples > 0:
            run_round(space, near, spare, samples)
    return samples > 0


@stage
def next_round(space: Handle, spare: Handle, budget: int, confidence: float) -> int:
    """The number of samples to draw next. If the search drags on, it first changes how it looks."""
    state = space[0].progress
    if not state.samples:
        return min(FIRST_ROUND, budget)
    left = samples_left(space, budget, confidence)
    if state.unranked and state.samples >= PATIENCE and left > WORTH_RANKING:
        state.unranked = 0.0
        rank_by_coherence(space)
        take_stock(space)
    if state.samples >= state.patience and left > 0:  # it may be looking too closely at noisy data
        state.patience = state.samples * 4 if state.widest < WIDEST_CUTOFF else math.inf
        state.widest = min(3 * state.widest, max(WIDEST_CUTOFF, state.widest))
        if not state.significant:
            state.core, state.cutoff = state.widest / CORES_IN_CUTOFF, state.widest
        if state.support:
            assess(space, spare)
    return min(int(GROWTH * state.samples), LARGEST_ROUND, samples_left(space, budget, confidence))


@subkernel
def samples_left(space: Handle, budget: int, confidence: float) -> int:
    job, subsets = space[0], 1.0
    for drawn in range(job.family.sample_size):
        subsets *= (job.count - drawn) / (drawn + 1)
    most, state = min(float(budget), SUBSET_VISITS * subsets + 0.5), job.progress
    needed = samples_needed(CONVERGING_SHARE * state.odds, confidence) if state.significant else most
    return int(min(needed, most) - state.samples)


@stage
def run_round(space: Handle, near: Handle, spare: Handle, samples: int) -> bool:
    """Draw so many samples, and say whether they led to a better model."""
    in_doubt = space[0].family.sample_size > SMALL_SAMPLE or not space[0].progress.significant
    sample_round(space, samples, KEPT_OF_LARGE_ROUND if samples >= LARGE_ROUND and in_doubt else 1)
    space[0].progress.samples += samples
    return challenge(space, space, near, spare)


@stage
def challenge(space: Handle, origin: Handle, near: Handle, spare: Handle) -> bool:
    """Polish the shortlist of `origin`. If that beats the best model, sample around the new one too."""
    state, size = space[0].progress, space[0].family.sample_size
    if state.finished:
        take_stock(space)
    if polish_shortlist(space, origin, spare) < PROGRESS:
        return False
    assess(space, spare)
    for _ in range(LOCAL_ROUNDS):
        easy = state.odds > EASY_ODDS if size <= SMALL_SAMPLE else state.support > NEARLY_ALL * space[0].count
        if easy and state.significant:
            break
        count = take(near, space, 0.0, (LOCAL_REACH * state.cutoff) ** 2, POLISH_POINTS)
        if count <= size:
            break
        # The larger its samples, the more local optima a family has.
        sample_round(near, min(2 << size, 2 * count, MOST_LOCAL_SAMPLES), min(max(size - 4, 1), 4))
        if polish_shortlist(space, near, spare) < PROGRESS:
            break
        assess(space, spare)
    return True


@stage
def assess(space: Handle, spare: Handle) -> None:
    """Test a new best model, and fit the score's reach to its noise if it is real."""
    state = space[0].progress
    survey_best(space)
    test_best(space, spare)
    if state.significant:
        state.cutoff = min(max(MEDIANS_IN_CUTOFF * state.median, LEAST_CUTOFF), state.widest)
        state.core = min(max(state.median, LEAST_CORE), state.cutoff / 2)
    take_stock(space)


@stage
def survey_best(space: Handle) -> None:
    """Record the best model's band, noise and threshold."""
    state, given = space[0].progress, space[0].progress.given_threshold
    found = take_survey(space, space[0].family.sample_size, given if given else math.inf)
    state.band, state.support, chance, state.sigma, state.median, state.best_core, state.best_cutoff = found
    state.chance = max(chance, state.least_chance)
    state.threshold = given if given else threshold_for(state.band, state.sigma, space[0].family.sigmas_in_threshold)


@subkernel
def test_best(space: Handle, spare: Handle) -> None:
    state, size = space[0].progress, space[0].family.sample_size
    state.significant = test_support(space, spare, state.band, int(state.support), state.chance, size)


@stage
def take_stock(space: Handle) -> None:
    """Score the best model at the search's reach, and work out the odds of a clean sample."""
    state = space[0].progress
    while True:
        score_within(space[0], state.core, state.cutoff, state.trust)
        rescore(space)
        state.odds, state.vote = clean_sample_odds(space, min(state.band, state.cutoff))
        if not (state.trust and state.significant and state.vote < REVERSED_QUALITY):
            break
        state.trust = 0.0
    # Samples from one small clump are clean, and yet say little about the rest of the frame.
    if space[0].family.codimension < space[0].family.width:
        state.odds *= min(max((inlier_spread(space[0], state.cutoff) / CLUMP) ** 4, LEAST_USEFUL_SHARE), 1.0)
    state.finished = 0.0


@stage
def finish(space: Handle, spare: Handle) -> None:
    """Refine the best model on all points, in turns with the estimate of their noise."""
    state = space[0].progress
    proven = state.support if state.significant else math.inf
    for _ in range(FINAL_ROUNDS):
        sigma, support = state.sigma, state.support
        refine_best(space)
        if has_settled(sigma, support, state.sigma, state.support):
            break
    if state.support < proven:
        test_best(space, spare)


@kernel
def has_settled(sigma_before: float, support_before: float, sigma: float, support: float) -> bool:
    """Whether a turn of refinement has left the inliers about as they were."""
    return sigma >= 0.8 * sigma_before and support < 1.1 * support_before


@stage
def refine_best(space: Handle) -> None:
    """One turn of `finish`."""
    job = space[0]
    state, freedoms = job.progress, job.family.freedoms
    state.final_core, state.final_cutoff, state.finished = state.best_core, state.best_cutoff, 1.0
    score_within(job, state.final_core, state.final_cutoff, 0.0)
    # A narrow core turns more of the error into bits, and makes reweighting fall short of the optimum.
    narrowness = state.sigma**2 / (state.sigma**2 + state.final_core**2) + 1e-4
    thrift = min(max(state.support / COSTLY_SUPPORT, 0.2), 1.0) ** 2
    refine(space, FINAL_STEPS, FINAL_TOLERANCE * narrowness * thrift, 1 + narrowness / 2)
    copy(job.final_normal, job.normal, freedoms * (freedoms + 3) // 2)
    survey_best(space)
