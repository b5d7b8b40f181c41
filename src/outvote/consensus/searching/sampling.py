"""Drawing minimal samples, and the odds that one is all inliers."""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.randomness import random_below, reserve_random
from outvote.consensus.workspace import ERROR, VOTE, Handle, Job

# With qualities, each sample comes from the best few points, or twice as many, and so on up to all.
# Unlike a growing pool, that needs no schedule, and useless qualities cost only a constant factor.
SMALLEST_POOL = 16
SPREAD_POINTS = 1024


def samples_for(odds: float, confidence: float) -> float:
    """How many samples hold a good one with this confidence, if each is good with these odds."""
    return np.ceil(math.log1p(-confidence) / math.log1p(-odds)) if odds > 1e-100 else math.inf


samples_needed = subkernel(samples_for)


@subkernel
def smallest_pool(job: Job) -> int:
    return min(job.count, max(SMALLEST_POOL, 3 * job.family.sample_size)) if job.guided else job.count


@subkernel
def draw_samples(job: Job, count: int) -> None:
    """Fill `count` columns of `job.samples`, point after point."""
    size, width, picks = job.family.sample_size, job.family.width, job.picks
    pools, smallest, first = picks[-1], smallest_pool(job), reserve_random(job, size * count)
    pool = smallest
    for sample in range(count):
        pools[sample], pool = pool, min(2 * pool, job.count) if pool < job.count else smallest
    for member in range(size):
        # Floyd's method: distinct points, with one random number each. A repeat becomes the newest candidate.
        drawn, later = picks[member], size - 1 - member
        for sample in range(count):
            drawn[sample] = random_below(first, member * count + sample, pools[sample] - later)
        for earlier in range(member):
            for sample in range(count):
                drawn[sample] = pools[sample] - later - 1 if picks[earlier, sample] == drawn[sample] else drawn[sample]
    planned = min(job.planned, count)
    for member in range(size):
        columns = picks[member]
        for sample in range(count if job.guided else 0):
            columns[sample] = job.ranking[columns[sample]]
        for sample in range(planned):
            columns[sample] = job.plan[job.planned - 1 - sample, member]
        for row in range(width):
            target, values = job.samples[member * width + row], job.table[row]
            for sample in range(count):
                target[sample] = values[columns[sample]]
    job.planned -= planned


@subkernel
def all_inliers(inliers: int, pool: int, size: int) -> float:
    """The probability that a sample drawn without replacement holds no outlier."""
    probability = 1.0
    for drawn in range(size):
        probability *= max(inliers - drawn, 0) / (pool - drawn)
    return probability


@stage
def clean_sample_odds(handle: Handle, band: float) -> tuple[float, float]:
    """How likely a sample is to lie within `band` of the model measured last, and the mean vote there."""
    job = handle[0]
    pool, inliers, seen, total, pools = smallest_pool(job), 0, 0, 0.0, 0
    votes = 0.0
    for column in range(job.count):
        votes += job.table[VOTE, column] if job.table[ERROR, column] < band * band else 0.0
    while True:
        for rank in range(np.uint64(seen), np.uint64(pool)):
            inliers += job.table[ERROR, np.uint64(job.ranking[rank]) if job.guided else rank] < band * band
        total, pools = total + all_inliers(inliers, pool, job.family.sample_size), pools + 1
        if pool == job.count:
            return total / pools, votes / max(inliers, 1)
        seen, pool = pool, min(2 * pool, job.count)


@subkernel
def inlier_spread(job: Job, band: float) -> float:
    """How widely the points within `band` of the model measured last spread, at the place where they do most.

    It is a mean absolute deviation, since any model can bend to take in a few far points.
    """
    errors, count, most = job.table[ERROR], min(job.count, SPREAD_POINTS), 0.0
    for place in range(job.family.place_count):
        squares = 0.0
        for row in range(job.family.places[place, 0], job.family.places[place, 1]):
            values, inliers, total, deviation = job.table[row], 1e-9, 0.0, 0.0
            for column in range(count):
                inliers += 1.0 if errors[column] < band * band else 0.0
                total += values[column] if errors[column] < band * band else 0.0
            mean = total / inliers
            for column in range(count):
                deviation += abs(values[column] - mean) if errors[column] < band * band else 0.0
            squares += (deviation / inliers) ** 2
        most = max(most, squares)
    return math.sqrt(most)
