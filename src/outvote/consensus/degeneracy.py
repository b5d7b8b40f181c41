"""Whether the data determine a model, or only a simpler one that it contains.

The richer model stands exactly when its support clearly off the simpler one is beyond chance. The same
points, sampled by themselves, also free a search that the simpler model has captured (Chum, Werner and
Matas 2005).
"""

import math
import time

import numpy as np

from outvote._jit import evaluate, float_bits, kernel, subkernel
from outvote.consensus.contract import Frame
from outvote.consensus.formulas import compiled
from outvote.consensus.hypotheses import sample_round
from outvote.consensus.loading import mismatch, mix
from outvote.consensus.noise import Survey, survey
from outvote.consensus.refinement import polish_shortlist
from outvote.consensus.sampling import clean_sample_odds, samples_for
from outvote.consensus.scoring import set_reach
from outvote.consensus.search import CONVERGING_SHARE, Search
from outvote.consensus.significance import is_significant
from outvote.consensus.workspace import BATCH, CAPACITY, ERROR, Handle, Job, Workspace, copy, take, take_points

# Thresholds. Noise alone leaves hardly a point beyond the first. But a real plane is not quite flat, nor a lens
# free of distortion, and a fundamental matrix hides what part of that runs along its epipolar lines.
OFF_BY_NOISE, OFF_BY_IMPERFECTION = 1.4, 2.4
MOST_IMPERFECTION = 1 / 40  # frame units
LEAST_OFF = 1e-5  # frame units; the probe for a simpler model scores in float32
PROBE_POINTS = 128
WORTH_TESTING = 0.25  # of the inliers that a rough simpler model must fit
FAIR_VOTE = 0.4  # of the inliers' mean vote
CAPTURING = 0.5  # of the inliers on the simpler model, from which on samples rarely leave it
FIRST_COMPLETIONS, MOST_COMPLETIONS = 128, 2048


def clearly_off(threshold: float) -> float:
    """The distance from a simpler model that its own inliers do not reach."""
    return max(OFF_BY_NOISE * threshold, min(OFF_BY_IMPERFECTION * threshold, MOST_IMPERFECTION), LEAST_OFF)


def find_simpler(search: Search, part: Workspace, frame: Frame) -> bool:
    """Put in `part` the simpler model that fits most inliers of a finished search, if it fits enough to matter."""
    simpler = search.family.simpler
    if simpler is None:
        return False
    count = take(part.handle, search.space.handle, 0.0, search.threshold**2, PROBE_POINTS)
    if count < simpler.sample_size:
        return False
    part.adopt(compiled(simpler).settings, simpler.known(frame))
    set_reach(part, *[clearly_off(search.threshold)] * 2)  # a point gains one bit at most
    sample_round(part.handle, BATCH, 1)
    if not part.shortlist_scores[0] > WORTH_TESTING * count:
        return False
    polish_shortlist(part.handle, part.handle, search.spare.handle)
    return True


def is_supported_off(search: Search, part: Workspace, threshold: float, needed: int) -> bool:
    """Whether the best model is beyond chance on the points clearly off the one in `part`, `needed` being free."""
    if _take_off(part.handle, search.space.handle, clearly_off(threshold)) < needed:
        return False
    return _is_real(search, part, survey(part, needed, threshold), needed)


def stands_off_simpler(search: Search, part: Workspace, threshold: float) -> bool:
    """Search among the points off the simpler model in `part`, then test the best model on those points alone."""
    family, needed = search.family, search.family.completion_size
    count = _take_off(part.handle, search.space.handle, clearly_off(threshold))
    if count < needed:
        return False
    found, completion, drawn = survey(part, needed, threshold), compiled(family).completion, 0
    stands = _is_real(search, part, found, needed)
    if completion is None or not search.improves or search.count - count < CAPTURING * search.found.support:
        return stands
    part.adopt(completion)
    set_reach(part, search.core, search.cutoff, search.trust)
    finished = search.space.best[: family.size].copy()
    while time.perf_counter() < search.limits.deadline:
        odds = CONVERGING_SHARE * (found.support / count) ** needed if stands else 0.0
        left = min(samples_for(odds, search.limits.confidence), MOST_COMPLETIONS, 4 * count**needed) - drawn
        if left <= 0:
            break
        sample_round(part.handle, wanted := int(min(max(left, BATCH), max(drawn, FIRST_COMPLETIONS))), 2)
        drawn += wanted
        if stands:
            if not search.challenge(part):
                continue
            search.finish()
        else:
            # Not by score: among the many models that fit one plane, luck with its points can outweigh a few off it.
            part.best[: family.size] = candidate = search.polish_aside(part)
            if not _is_real(search, part, survey(part, needed, threshold), needed):
                continue
            search.adopt(candidate)
        part.best[: family.size] = finished = search.space.best[: family.size].copy()
        found = survey(part, needed, threshold)
        stands = _is_real(search, part, found, needed)
    search.space.best[: family.size] = finished  # a slight gain on a few points is no match for a refinement on all
    return stands


def _is_real(search: Search, part: Workspace, found: Survey, needed: int) -> bool:
    """The test against chance, where points of far lower quality than the other inliers count for less.

    Mismatches along an edge or a row of windows share a direction, just as parallax does.
    """
    share = min(clean_sample_odds(part.handle, found.band)[1] / (FAIR_VOTE * search.vote + 1e-9), 1.0)
    support = int(found.support * share) if search.trust else found.support
    return is_significant(part, search.spare, found._replace(support=support), needed)


@kernel
def _take_off(part: Handle, handle: Handle, distance: float) -> int:
    """Give `part` the points that are off its model, and keep that model as the base for their samples."""
    rest, job = part[0], handle[0]
    evaluate(rest.family.distances, rest.known, rest.best, 1, job.table, job.count, job.table, job.sums)
    for place in range(job.family.place_count if job.family.place_count > 1 else 0):
        _silence_rivals(job, job.family.places[place, 0], job.family.places[place, 1], distance)
    copy(rest.base, rest.best, rest.family.size)
    count = take_points(rest, job, distance, math.inf, CAPACITY)
    mismatch(rest)
    return count


@subkernel
def _silence_rivals(job: Job, start: int, stop: int, distance: float) -> None:
    """A second match to a point that the simpler model explains is repeated texture, not parallax."""
    places, distances, mask = job.hashes[0], job.table[ERROR], np.uint64(len(job.fingerprints) - 1)
    for column in range(job.count):
        places[column] = 1
    for row in range(start, stop):
        for column in range(job.count):
            places[column] = mix(places[column], float_bits(job.table[row, column]))
    for column in range(job.count):
        job.fingerprints[places[column] >> np.uint64(40) & mask] = 0
    for column in range(job.count):
        if distances[column] < distance:
            job.fingerprints[places[column] >> np.uint64(40) & mask] = np.uint32(places[column])
    for column in range(job.count):
        if job.fingerprints[places[column] >> np.uint64(40) & mask] == np.uint32(places[column]):
            distances[column] = min(distances[column], 0.5 * distance)
