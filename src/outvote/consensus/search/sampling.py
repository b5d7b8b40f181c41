"""Minimal samples are drawn uniformly or, from ranked points, progressively in the manner of PROSAC.

Each sample then comes from the best few points, or twice as many, and so on up to all. Unlike PROSAC's growing pool,
that needs no schedule, and a useless ranking costs only a constant factor.
"""

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.randomness import random_below, reserve_random
from outvote.consensus.state import PointSet

# The smallest pool has this many points, so that its samples are not all alike.
SMALLEST_POOL = 16


@subkernel
def _smallest_pool(points: PointSet) -> int:
    return min(points.count, max(SMALLEST_POOL, 3 * points.family.sample_size)) if points.is_ranked else points.count


@subkernel
def draw_samples(points: PointSet, count: int) -> None:
    """Fill `count` columns of the scratch samples, point after point."""
    size, width, picks, total = points.family.sample_size, points.family.width, points.scratch.picks, points.count
    pools, smallest, first = picks[-1], _smallest_pool(points), reserve_random(points, size * count)
    pool = smallest
    for sample in range(count):
        pools[sample], pool = pool, min(2 * pool, total) if pool < total else smallest
    for member in range(size):
        # Floyd's method: distinct points, with one random number each. A repeat becomes the newest candidate.
        drawn, later = picks[member], size - 1 - member
        for sample in range(count):
            drawn[sample] = random_below(first, member * count + sample, pools[sample] - later)
        for earlier in range(member):
            for sample in range(count):
                drawn[sample] = pools[sample] - later - 1 if picks[earlier, sample] == drawn[sample] else drawn[sample]
    planned, ranking = min(points.plan_count, count), points.ranking
    for member in range(size):
        columns = picks[member]
        for sample in range(count if points.is_ranked else 0):
            columns[sample] = ranking[columns[sample]]
        for sample in range(planned):
            columns[sample] = points.plan[points.plan_count - 1 - sample, member]
        for row in range(width):
            target, values = points.scratch.samples[member * width + row], points.coordinates[row]
            for sample in range(count):
                target[sample] = values[columns[sample]]
    points.plan_count -= planned


@stage
def all_inliers(inliers: int, pool: int, size: int) -> float:
    """Return the probability that a sample drawn without replacement holds no outlier."""
    probability = 1.0
    for drawn in range(size):
        probability *= max(inliers - drawn, 0) / (pool - drawn)
    return probability


@subkernel
def clean_probability(points: PointSet, band: float) -> float:
    """Return how likely a sample is to lie within `band` of the model that was measured last."""
    errors, ranking, is_ranked = points.errors, points.ranking, points.is_ranked
    pool, inliers, seen, total, pools = _smallest_pool(points), 0, 0, 0.0, 0
    while True:
        for rank in range(np.uint64(seen), np.uint64(pool)):
            inliers += errors[np.uint64(ranking[rank]) if is_ranked else rank] < band * band
        total, pools = total + all_inliers(inliers, pool, points.family.sample_size), pools + 1
        if pool == points.count:
            return total / pools
        seen, pool = pool, min(2 * pool, points.count)


@subkernel
def mean_prior_weight(points: PointSet, band: float) -> float:
    """Return that of the points within `band` of the model that was measured last."""
    errors, prior_weights, inliers, total = points.errors, points.prior_weights, 0, 0.0
    for column in range(points.count):
        inliers += errors[column] < band * band
        total += prior_weights[column] if errors[column] < band * band else 0.0
    return total / max(inliers, 1)
