"""The test against chance (a contrario, after Moisan and Stival 2004), counting only independent support."""

import math
from typing import Any

from outvote._jit import kernel, subkernel
from outvote.consensus.noise import Survey, binomial_surprise
from outvote.consensus.workspace import Handle, Job, Workspace, take_points

BANDS_TRIED = 10  # rungs of the ladder that a chance model could plausibly pick
FEW_WITNESSES, MANY_WITNESSES = 32, 1024  # inliers compared pairwise; the few nearly always suffice
CROWD_RADIUS = 2.0  # bands: inliers this close together are one blob, which a model hits or misses as a whole
LEAST_SPREAD = 4.0  # of the inliers' standard deviation over that radius, so that a thick line is not one blob


def is_significant(space: Workspace, spare: Workspace, found: Survey, sample_size: int) -> bool:
    """Whether the support that `found` describes is beyond chance. The points must still have its errors."""
    return _is_significant(space.handle, spare.handle, found.band, found.support, found.chance, sample_size)


@kernel
def log_false_alarms(support: float, count: float, chance: float, sample_size: int, roots: int) -> float:
    """The log of how many of all possible hypotheses chance would support this well. Below zero is significant."""
    if support <= sample_size:
        return math.inf
    samples = math.lgamma(count + 1) - math.lgamma(count - sample_size + 1) - math.lgamma(sample_size + 1.0)
    surprise = binomial_surprise(support - sample_size, count - sample_size, chance)
    return samples + math.log(float(roots * BANDS_TRIED)) - surprise


@kernel
def _is_significant(handle: Handle, spare: Handle, band: float, support: int, chance: float, sample_size: int) -> bool:
    job, witnesses, roots = handle[0], spare[0], handle[0].family.roots
    if log_false_alarms(float(support), float(job.count), chance, sample_size, roots) >= 0:
        return False
    for limit in (FEW_WITNESSES, MANY_WITNESSES):
        take_points(witnesses, job, 0.0, band * band, limit)
        # Take the outliers to be as crowded as the inliers.
        share = independent_count(witnesses, CROWD_RADIUS * band) / support
        if log_false_alarms(share * support, share * job.count, chance, sample_size, roots) < 0:
            return True
        if support <= limit:
            break
    return False


@subkernel
def independent_count(job: Job, radius: float) -> float:
    """The job's points, each counting for one over the size of the largest crowd that it is in."""
    family, crowds, distances = job.family, job.scratch[1], job.scratch[0]
    padded = (job.count + 15) // 16 * 16
    for index in range(job.count):
        crowds[index] = 1.0
    for place in range(family.place_count):
        start, stop = family.places[place, 0], family.places[place, 1]
        limit = min(radius * radius, spread(job, start, stop) / LEAST_SPREAD**2)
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
        values, here = job.table[row], job.table[row, column]
        for other in range(count):
            distances[other] = (distances[other] if row > start else 0.0) + (values[other] - here) ** 2
