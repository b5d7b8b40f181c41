"""Whether the data determine a model, or only a simpler one that it contains.

The richer model stands exactly when its support clearly off the simpler one is beyond chance. The same
points, sampled by themselves, also free a search that the simpler model has captured (Chum, Werner and
Matas 2005).
"""

import math
import time

import numpy as np

from outvote._jit import evaluate, kernel, stage, subkernel
from outvote.consensus.contract import Frame
from outvote.consensus.formulas import compiled
from outvote.consensus.hypotheses import sample_round
from outvote.consensus.loading import mismatch
from outvote.consensus.noise import power, take_survey
from outvote.consensus.refinement import polish_shortlist
from outvote.consensus.repeats import silence_rivals
from outvote.consensus.sampling import clean_sample_odds, samples_needed
from outvote.consensus.scoring import measure, score_within
from outvote.consensus.search import Search
from outvote.consensus.significance import test_support
from outvote.consensus.strategy import CONVERGING_SHARE, challenge, finish, survey_best
from outvote.consensus.workspace import BATCH, CAPACITY, ERROR, Handle, Workspace, copy, take, take_points

# Thresholds. Noise alone leaves hardly a point beyond the first. But a real plane is not quite flat, nor a lens
# free of distortion, and a fundamental matrix hides what part of that runs along its epipolar lines.
OFF_BY_NOISE, OFF_BY_IMPERFECTION = 1.4, 2.4
MOST_IMPERFECTION = 1 / 40  # frame units
LEAST_OFF = 1e-5  # frame units; the probe for a simpler model scores in float32
NOTHING_KNOWN = np.empty(0)
PROBE_POINTS = 128
WORTH_TESTING = 0.25  # of the inliers that a rough simpler model must fit
FAIR_VOTE = 0.4  # of the inliers' mean vote
CAPTURING = 0.65  # of the inliers on the simpler model, from which on samples rarely leave it
FIRST_COMPLETIONS, MOST_COMPLETIONS = 128, 2048


@kernel
def clearly_off(threshold: float) -> float:
    """The distance from a simpler model that its own inliers do not reach."""
    return max(OFF_BY_NOISE * threshold, min(OFF_BY_IMPERFECTION * threshold, MOST_IMPERFECTION), LEAST_OFF)


def find_simpler(search: Search, part: Workspace, frame: Frame) -> bool:
    """Put in `part` the simpler model that fits most inliers of a finished search, if it fits enough to matter."""
    if (simpler := search.family.simpler) is None:
        return False
    code = compiled(simpler)
    known = np.array(simpler.known(frame), float) if len(code.known) else NOTHING_KNOWN
    return probe(search.space.handle, part.handle, search.spare.handle, code.record, known, WORTH_TESTING)


def is_supported_off(search: Search, part: Workspace, threshold: float, needed: int) -> bool:
    """Whether the best model is beyond chance on the points clearly off the one in `part`, `needed` being free."""
    space = search.space.handle
    enough = _take_off(part.handle, space, clearly_off(threshold)) >= needed
    return enough and _real_support(space, part.handle, search.spare.handle, threshold, needed) > 0


def stands_off_simpler(search: Search, part: Workspace, threshold: float) -> bool:
    """Search among the points off the simpler model in `part`, then test the best model on those points alone."""
    family, limits, completion = search.family, search.limits, compiled(search.family).completion
    if completion is None or not search.improves or time.perf_counter() > limits.deadline:
        return is_supported_off(search, part, threshold, family.completion_size)
    handles = search.space.handle, part.handle, search.near.handle, search.spare.handle
    return _complete(*handles, completion, threshold, limits.confidence)


@stage
def probe(space: Handle, part: Handle, spare: Handle, family: np.ndarray, known: np.ndarray, share: float) -> bool:
    """Sample another `family` on the best model's inliers. If that fits a `share` of them, polish it in `part`."""
    job, inliers, threshold = space[0], part[0], space[0].progress.threshold
    measure(job, job.best, job.table, job.count)
    count = take(part, space, 0.0, threshold**2, PROBE_POINTS)
    inliers.family = family[0]
    if count < inliers.family.sample_size:
        return False
    copy(inliers.known, known, len(known))
    copy(inliers.base, job.best, job.family.size)
    score_within(inliers, clearly_off(threshold), clearly_off(threshold), 0.0)  # a point gains one bit at most
    sample_round(part, BATCH, 1)
    if not inliers.shortlist_scores[0] > share * count:
        return False
    polish_shortlist(part, part, spare)
    return True


@stage
def _complete(
    space: Handle,
    part: Handle,
    near: Handle,
    spare: Handle,
    completion: np.ndarray,
    threshold: float,
    confidence: float,
) -> bool:
    job, rest, needed = space[0], part[0], completion[0].sample_size
    state, size, count = job.progress, job.family.size, _take_off(part, space, clearly_off(threshold))
    if count < needed:
        return False
    support, drawn = _real_support(space, part, spare, threshold, needed), 0
    if job.count - count < CAPTURING * state.support:
        return support > 0
    rest.family = completion[0]
    score_within(rest, state.core, state.cutoff, state.trust)
    finished = rest.trial  # unused there
    copy(finished, job.best, size)
    while True:
        odds = CONVERGING_SHARE * power(support / count, needed)
        left = int(min(samples_needed(odds, confidence), MOST_COMPLETIONS, 4 * power(float(count), needed))) - drawn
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
def _real_support(space: Handle, part: Handle, spare: Handle, threshold: float, needed: int) -> int:
    """The model's support in `part` if that is beyond chance, and else zero.

    Points of far lower quality than the other inliers count for less: mismatches along an edge or a row of
    windows share a direction, just as parallax does.
    """
    state, (band, support, chance, _, _, _, _) = space[0].progress, take_survey(part, needed, threshold)
    share = min(clean_sample_odds(part, band)[1] / (FAIR_VOTE * state.vote + 1e-9), 1.0) if state.trust else 1.0
    return support if test_support(part, spare, band, int(support * share), chance, needed) else 0


@stage
def _take_off(part: Handle, handle: Handle, distance: float) -> int:
    """Give `part` the points that are off its model, and keep that model as the base for their samples."""
    rest, job = part[0], handle[0]
    evaluate(rest.family.distances, rest.known, rest.best, 1, job.table, job.count, job.table, job.sums)
    for place in range(job.family.place_count if job.family.place_count > 1 else 0):
        # A second match to a point that the simpler model explains is repeated texture, not parallax.
        silence_rivals(job, job.table[ERROR], job.family.places[place, 0], job.family.places[place, 1], distance)
    copy(rest.base, rest.best, rest.family.size)
    count = take_points(rest, job, distance, math.inf, CAPACITY)
    mismatch(rest)
    return count
