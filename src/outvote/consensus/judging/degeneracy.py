"""Whether the data determine a model, or only a simpler one that it contains.

The richer model stands exactly when its support clearly off the simpler one is beyond chance. The same
points, sampled by themselves, also free a search that the simpler model has captured (Chum, Werner and
Matas 2005).
"""

import math
import time

import numpy as np

from outvote._jit import evaluate, kernel, stage, subkernel
from outvote.consensus.data.loading import mismatch
from outvote.consensus.data.repeats import silence_rivals
from outvote.consensus.formulas import compiled
from outvote.consensus.judging.noise import take_survey
from outvote.consensus.judging.significance import test_support
from outvote.consensus.searching.hypotheses import sample_round
from outvote.consensus.searching.refinement import polish_shortlist
from outvote.consensus.searching.sampling import clean_sample_odds, samples_needed
from outvote.consensus.searching.scoring import measure, score_within
from outvote.consensus.searching.search import Search
from outvote.consensus.searching.strategy import CONVERGING_SHARE, challenge, finish, survey_best
from outvote.consensus.workspace import (
    BATCH,
    CAPACITY,
    COMPLETION,
    ERROR,
    SIMPLER,
    Handle,
    Job,
    Workspace,
    copy,
    take,
    take_points,
)

# Thresholds. Noise alone leaves hardly a point beyond the first. But a real plane is not quite flat, nor a lens
# free of distortion, and a fundamental matrix hides what part of that runs along its epipolar lines.
OFF_BY_NOISE, OFF_BY_IMPERFECTION = 1.4, 2.4
MOST_IMPERFECTION = 1 / 40  # frame units
LEAST_OFF = 1e-5  # frame units; the probe for a simpler model scores in float32
PROBE_POINTS = 128
WORTH_TESTING = 0.25  # of the inliers that a rough simpler model must fit
FAIR_VOTE = 0.4  # of the inliers' mean vote
CAPTURING = 0.65  # of the inliers on the simpler model, from which on samples rarely leave it
FIRST_COMPLETIONS, MOST_COMPLETIONS = 128, 2048


@kernel
def clearly_off(threshold: float) -> float:
    """The distance from a simpler model that its own inliers do not reach."""
    return max(OFF_BY_NOISE * threshold, min(OFF_BY_IMPERFECTION * threshold, MOST_IMPERFECTION), LEAST_OFF)


def is_supported_off(search: Search, part: Workspace, threshold: float, needed: int) -> bool:
    """Whether the best model is beyond chance on the points clearly off the one in `part`, `needed` being free."""
    return _support_off(search.space.handle, part.handle, search.spare.handle, threshold, needed) > 0


def stands_off_simpler(search: Search, part: Workspace, threshold: float) -> bool:
    """Search among the points off the simpler model in `part`, then test the best model on those points alone."""
    limits, handles = search.limits, (search.space.handle, part.handle, search.near.handle, search.spare.handle)
    confidence = limits.confidence if search.improves and time.perf_counter() < limits.deadline else 0.0
    return stands(*handles, compiled(search.family).records, threshold, confidence)


def is_left_open(search: Search, part: Workspace) -> bool:
    """Whether a finished search has found no more than a simpler model, which is then the `base` of `part`."""
    records = compiled(search.family).records
    rivalled = probe(search.space.handle, part.handle, search.spare.handle, records, SIMPLER, WORTH_TESTING)
    return rivalled and not stands_off_simpler(search, part, search.threshold)


@stage
def probe(space: Handle, part: Handle, spare: Handle, records: np.ndarray, which: int, share: float) -> bool:
    """Sample one of the `records` on the best model's inliers. If that fits a `share` of them, polish it in `part`."""
    if not records[which].sample_size:
        return False
    job, inliers, threshold = space[0], part[0], space[0].progress.threshold
    measure(job, job.best, job.table, job.count)
    count = take(part, space, 0.0, threshold**2, PROBE_POINTS)
    inliers.family = records[which]
    if count < inliers.family.sample_size:
        return False
    if which == SIMPLER:
        copy(inliers.known, job.simpler_known, inliers.family.known_count)
    copy(inliers.base, job.best, job.family.size)
    score_within(inliers, clearly_off(threshold), clearly_off(threshold), 0.0)  # a point gains one bit at most
    sample_round(part, BATCH, 1)
    if not inliers.shortlist_scores[0] > share * count:
        return False
    polish_shortlist(part, part, spare)
    return True


@stage
def stands(
    space: Handle,
    part: Handle,
    near: Handle,
    spare: Handle,
    records: np.ndarray,
    threshold: float,
    confidence: float,
) -> bool:
    """See `stands_off_simpler`. With no `confidence`, it draws no samples."""
    job, rest, needed = space[0], part[0], records[COMPLETION].sample_size
    state, size, support = job.progress, job.family.size, _support_off(space, part, spare, threshold, needed)
    count, drawn = rest.count, 0
    if (
        count < needed
        or job.count - count < CAPTURING * state.support
        or not (confidence and records[COMPLETION].roots)
    ):
        return support > 0
    rest.family = records[COMPLETION]
    score_within(rest, state.core, state.cutoff, state.trust)
    finished = rest.trial  # unused there
    copy(finished, job.best, size)
    while True:
        odds = CONVERGING_SHARE * (support / count) ** needed
        left = int(min(samples_needed(odds, confidence), MOST_COMPLETIONS, 4 * float(count) ** needed)) - drawn
        if left <= 0:
            return support > 0
        samples = min(max(left, BATCH), max(drawn, FIRST_COMPLETIONS))
        sample_round(part, samples, 2)
        drawn += samples
        if challenge(space, part, near, spare) if support else _stands_once_polished(space, part, spare, threshold):
            finish(space, spare)
            copy(finished, job.best, size)
            copy(rest.best, job.best, size)
            support = _real_support(space, part, spare, threshold, needed)
        copy(job.best, finished, size)  # a slight gain on a few points is no match for a refinement on all


@subkernel
def _stands_once_polished(space: Handle, part: Handle, spare: Handle, threshold: float) -> bool:
    """Make the best of the shortlist of `part` the best model, whatever its score, and test it.

    Among the many models that fit one plane, luck with its points can outweigh a few points off it.
    """
    job, rest = space[0], part[0]
    job.best_score = 0.0
    score_within(job, job.progress.final_core, job.progress.final_cutoff, 0.0)
    polish_shortlist(space, part, spare)
    copy(rest.best, job.best, job.family.size)
    if not _real_support(space, part, spare, threshold, rest.family.sample_size):
        return False
    job.progress.significant = 0.0  # until `finish` has tested it
    survey_best(space)
    return True


@stage
def _support_off(space: Handle, part: Handle, spare: Handle, threshold: float, needed: int) -> int:
    """Give `part` the points clearly off its model, and return their `_real_support` for the best one."""
    enough = _take_off(part[0], space[0], clearly_off(threshold)) >= needed
    return _real_support(space, part, spare, threshold, needed) if enough else 0


@stage
def _real_support(space: Handle, part: Handle, spare: Handle, threshold: float, needed: int) -> int:
    """The model's support in `part` if that is beyond chance, and else zero.

    Points of far lower quality than the other inliers count for less: mismatches along an edge or a row of
    windows share a direction, just as parallax does.
    """
    state, (band, support, chance, _, _, _, _) = space[0].progress, take_survey(part, needed, threshold)
    share = min(clean_sample_odds(part, band)[1] / (FAIR_VOTE * state.vote + 1e-9), 1.0) if state.trust else 1.0
    return support if test_support(part, spare, band, int(support * share), chance, needed) else 0


@subkernel
def _take_off(rest: Job, job: Job, distance: float) -> int:
    """Give `rest` the points that are off its model, and keep that model as the base for their samples."""
    evaluate(rest.family.distances, rest.known, rest.best, 1, job.table, job.count, job.table, job.sums)
    for place in range(job.family.place_count if job.family.place_count > 1 else 0):
        # A second match to a point that the simpler model explains is repeated texture, not parallax.
        silence_rivals(job, job.table[ERROR], job.family.places[place, 0], job.family.places[place, 1], distance)
    copy(rest.base, rest.best, rest.family.size)
    count = take_points(rest, job, distance, math.inf, CAPACITY)
    mismatch(rest)
    return count
