"""The test against chance (a contrario, after Moisan and Stival 2004), counting only independent support."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, stage, subkernel
from outvote.consensus.judging.ladder import binomial_surprise
from outvote.consensus.judging.noise import Survey
from outvote.consensus.workspace import Handle, Job, Workspace, take_points

BANDS_TRIED = 10  # rungs of the ladder that a chance model could plausibly pick
FEW_WITNESSES, MANY_WITNESSES = 32, 1024  # inliers compared pairwise; the few nearly always suffice
REFITS_PER_FREEDOM = math.log(1.4)  # refinement reaches models that no sample gives
FALSE_ALARMS = math.log(0.02)  # expected of one structureless input

# Inliers within so many bands of each other are one witness, which a model hits or misses as a whole.
CROWD_RADIUS, CLUSTER_RADIUS = 1.25, 6.0
# Their standard deviation holds at least so many such radii, so that a thick line is not one witness.
CROWDS_IN_SPREAD, CLUSTERS_IN_SPREAD = 4.0, 2.5
CLUSTERS_PER_SAMPLE_POINT, CLUSTERS_ON_SURFACE = 2.2, 8.5  # an even line or plane has more


def is_significant(space: Workspace, spare: Workspace, found: Survey, sample_size: int) -> bool:
    """Whether the support that `found` describes is beyond chance. The points must still have its errors."""
    return test_support(space.handle, spare.handle, found.band, found.support, found.chance, sample_size)


@kernel
def log_false_alarms(support: float, count: float, chance: float, sample_size: int, roots: int) -> float:
    """The log of how many of all possible hypotheses chance would support this well. Below zero is significant."""
    if support <= sample_size:
        return math.inf
    hypotheses = float(roots * BANDS_TRIED)
    for drawn in range(sample_size):
        hypotheses *= (count - drawn) / (drawn + 1)
    surprise = binomial_surprise(support - sample_size, count - sample_size, chance)
    return math.log(hypotheses) - surprise


@stage
def test_support(handle: Handle, spare: Handle, band: float, support: int, chance: float, sample_size: int) -> bool:
    job, witnesses = handle[0], spare[0]
    if not beyond_chance(job, 1.0, support, chance, sample_size):
        return False
    if job.family.codimension == job.family.width:
        return True  # a crowd is just what this family looks for
    for limit in (FEW_WITNESSES, MANY_WITNESSES):
        take_points(witnesses, job, 0.0, band * band, limit)
        crowds = independent_count(witnesses, CROWD_RADIUS * band, CROWDS_IN_SPREAD)
        significant = beyond_chance(job, crowds / support, support, chance, sample_size)
        if significant and not job.family.paired_from:
            # A few clusters can line up by chance, and no random pairing would show it.
            clusters = independent_count(
                witnesses, CLUSTER_RADIUS * band, CLUSTERS_IN_SPREAD * max(sample_size / 3, 1.0)
            )
            is_surface = job.family.width - job.family.codimension > 1
            spread_out = clusters > max(CLUSTERS_PER_SAMPLE_POINT * sample_size, CLUSTERS_ON_SURFACE * is_surface)
            significant = spread_out or beyond_chance(job, clusters / support, support, chance, sample_size)
        if significant or support <= limit:
            return significant
    return False


@subkernel
def beyond_chance(job: Job, share: float, support: int, chance: float, sample_size: int) -> bool:
    """With only a share of the inliers independent, and the outliers taken to be as crowded."""
    alarms = log_false_alarms(share * support, share * job.count, chance, sample_size, job.family.roots)
    return alarms + sample_size * job.family.codimension * REFITS_PER_FREEDOM < FALSE_ALARMS


@subkernel
def independent_count(job: Job, radius: float, radii_in_spread: float) -> float:
    """The job's points, each counting for one over the size of the largest crowd that it is in."""
    family, crowds, distances = job.family, job.scratch[0], job.scratch32[0]
    padded = (job.count + 15) // 16 * 16
    for index in range(job.count):
        crowds[index] = 1.0
    for place in range(family.place_count):
        start, stop = family.places[place, 0], family.places[place, 1]
        limit = np.float32(min(radius * radius, spread(job, start, stop) / radii_in_spread**2))
        for index in range(job.count):
            squared_distances(job, distances, index, start, stop, padded)
            crowd = 0
            for other in range(padded):
                crowd += distances[other] <= limit
            crowds[index] = max(crowds[index], float(crowd))
    total = 0.0
    for index in range(job.count):
        total += 1 / crowds[index]
    return total


@subkernel
def spread(job: Job, start: int, stop: int) -> float:
    """The points' variance, summed over some rows."""
    total = 0.0
    for row in range(start, stop):
        mean = squares = 0.0
        for index in range(job.count):
            offset = job.table[row, index] - job.table[row, 0]
            mean, squares = mean + offset, squares + offset * offset
        total += squares / job.count - (mean / job.count) ** 2
    return total


@subkernel
def squared_distances(job: Job, distances: Any, column: int, start: int, stop: int, count: int) -> None:
    """From one point to each of the first `count`, over some rows."""
    for row in range(start, stop):
        values, here = job.table32[row], job.table32[row, column]
        for other in range(count):
            distances[other] = (distances[other] if row > start else np.float32(0)) + (values[other] - here) ** 2
