"""The test against chance bounds the number of false alarms, or NFA (a contrario, after Moisan and Stival 2004).

It counts only independent inliers (Ivashechkin, Barath and Matas 2021).
"""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.data.subsets import take_by_error, variance
from outvote.consensus.state import PADDING, PointSet, Workspace
from outvote.consensus.verify.majority import BLOB_SHARE, THIN, is_one_piece, majority_false_alarms, thickness
from outvote.numerics.probability import log_false_alarms
from outvote.spatial.distances import squared_distances

# One structureless input is expected to give this many false alarms, as a logarithm.
FALSE_ALARMS = math.log(0.02)
# Refinement reaches models that no sample gives: this many more for each freedom, as a logarithm.
REFITS_PER_FREEDOM = math.log(1.4)
# This many inliers, compared pairwise, nearly always show enough independence.
FEW_COMPARED = 32
# If they do not, this many are compared.
MANY_COMPARED = 1024
# A band that chance fills to this share may owe its support to the outline of the points alone.
WIDE_BAND = 0.1

# Inliers within this many bands of each other are a crowd, which a model hits or misses as a whole.
CROWD_RADIUS = 1.25
# The inliers' standard deviation holds at least this many such radii, so that a thick line is not one crowd.
CROWDS_IN_SPREAD = 4.0
# These are the same for clusters, a few of which can line up by chance.
CLUSTER_RADIUS = 6.0
CLUSTERS_IN_SPREAD = 2.5
# An evenly covered curve has more clusters than this for each point of a sample,
CLUSTERS_PER_SAMPLE_POINT = 2.2
# and an evenly covered surface more than this in all.
CLUSTERS_ON_SURFACE = 8.5


@stage
def test_best(space: Workspace) -> None:
    """Record whether the best model is beyond chance. The points must still have its errors."""
    space.data.noise.significant = is_real(space.data, space.spare)


@stage
def is_real(points: PointSet, inliers: PointSet) -> bool:
    """Say whether the points' model stands out from chance, or is followed by a thin, connected majority."""
    family = points.family
    if is_significant(points, inliers, points.noise.support, family.sample_size):
        is_wide = points.noise.chance > WIDE_BAND and not (family.pairings or family.is_cluster)
        return not is_wide or thickness(points, inliers) < BLOB_SHARE * family.blob_thickness
    if family.pairings or family.is_cluster:
        return False
    alarms = majority_false_alarms(points, inliers, THIN) + family.freedoms * REFITS_PER_FREEDOM
    return alarms < FALSE_ALARMS and is_one_piece(inliers, points.noise.resolution)


@stage
def is_significant(points: PointSet, inliers: PointSet, support: int, sample_size: int) -> bool:
    """Say whether this much support within the band of the points' `noise` is beyond chance."""
    family, band = points.family, points.noise.band
    if not _is_beyond_chance(points, 1.0, support, sample_size):
        return False
    if family.is_cluster:
        return True  # a crowd is just what this family looks for
    for limit in (FEW_COMPARED, MANY_COMPARED):
        take_by_error(inliers, points, 0.0, band * band, limit)
        crowds = independent_count(inliers, CROWD_RADIUS * band, CROWDS_IN_SPREAD)
        significant = _is_beyond_chance(points, crowds / support, support, sample_size)
        if significant and not family.pairings:
            # No random pairing would show that clusters line up by chance.
            radii_in_spread = CLUSTERS_IN_SPREAD * max(sample_size / 3, 1.0)
            clusters = independent_count(inliers, CLUSTER_RADIUS * band, radii_in_spread)
            is_even = clusters > max(CLUSTERS_PER_SAMPLE_POINT * sample_size, CLUSTERS_ON_SURFACE * family.is_surface)
            significant = is_even or _is_beyond_chance(points, clusters / support, support, sample_size)
        if significant or support <= limit:
            return significant
    return False


@subkernel
def _is_beyond_chance(points: PointSet, share: float, support: int, sample_size: int) -> bool:
    """Only a `share` of the inliers is independent, and the outliers are taken to be as crowded."""
    family = points.family
    alarms = log_false_alarms(share * support, share * points.count, points.noise.chance, sample_size, family.roots)
    return alarms + sample_size * family.codimension * REFITS_PER_FREEDOM < FALSE_ALARMS


@stage
def independent_count(points: PointSet, radius: float, radii_in_spread: float) -> float:
    """Count the points, each as one over the size of the largest crowd that it is in at any place."""
    count, crowds = points.count, points.scratch.values
    distances = points.scratch.values32[0][: -(-count // PADDING) * PADDING]
    crowds[:count] = 1.0
    for start, stop in points.family.places:
        place = points.coordinates32[start:stop]
        limit = np.float32(min(radius * radius, variance(points, start, stop) / radii_in_spread**2))
        for index in range(count):
            squared_distances(place, index, place, 0, distances)
            crowd = 0
            for other in range(len(distances)):
                crowd += distances[other] <= limit
            crowds[index] = max(crowds[index], float(crowd))
    total = 0.0
    for index in range(count):
        total += 1 / crowds[index]
    return total
