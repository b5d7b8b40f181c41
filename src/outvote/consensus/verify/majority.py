"""Whether nearly all the points follow a model is another question than whether a minority stands out.

The test against chance guards against clusters by counting each crowd of inliers once, and a noisy curve is only a
few crowds long. Here every inlier counts, provided that they are thin, and one piece.
"""

import math

from outvote._jit import stage, subkernel
from outvote.consensus.data.framing import quantile
from outvote.consensus.data.subsets import take_by_error, variance
from outvote.consensus.state import PointSet
from outvote.numerics.probability import log_false_alarms
from outvote.spatial.components import flatten, unite
from outvote.spatial.distances import squared_distances

# A majority is this share of the points.
MAJORITY = 2 / 3
# This many inliers show their spread, and whether they are one piece.
SHAPE_POINTS = 128
# On an evenly covered line, this quantile of the distances between pairs is a little over the standard deviation.
TYPICAL_PAIR = 0.6
# Inliers are thin if their noise is at most this share of their standard deviation. A sphere leaves 0.28 in a cube.
THIN = 0.19
# They still have some shape up to this share of the thickness that their family finds in a box.
BLOB_SHARE = 0.7
# Points that fill a region have a standard deviation of this many times its half-width.
SPREAD_OF_REGION = 0.83
# One piece holds this share of the inliers. The others are outliers that the model meets elsewhere.
ONE_PIECE = 0.85
# A gap parts two pieces if it is wider than chance leaves, and from this many standard deviations of the inliers on.
NARROWEST_GAP = 0.25
# One of this many always does.
WIDEST_GAP = 0.6


@stage
def thickness(points: PointSet, inliers: PointSet) -> float:
    """Return the inliers' noise over their standard deviation, and leave some of them in `inliers`."""
    take_by_error(inliers, points, 0.0, points.noise.threshold**2, SHAPE_POINTS)
    return points.noise.sigma / _spread(inliers)


@stage
def _spread(points: PointSet) -> float:
    """Return the points' standard deviation, or less if a few far ones inflate it beyond what random pairs show."""
    (start, stop), distances, count = points.family.places[0], points.scratch.values, points.count
    for index in range(count):
        distances[index] = 0.0
        for row in range(start, stop):
            distances[index] += (points.coordinates[row, index] - points.coordinates[row, (index + 1) % count]) ** 2
    return math.sqrt(min(variance(points, start, stop), quantile(distances, count, TYPICAL_PAIR)))


@stage
def majority_false_alarms(points: PointSet, inliers: PointSet, thickest: float) -> float:
    """Return the log NFA of a majority of inliers that is no thicker than this. It is infinite if there is none."""
    family, noise, support = points.family, points.noise, count_inliers(points)
    ratio = thickness(points, inliers) if support >= MAJORITY * points.count else math.inf
    if not ratio <= thickest:
        return math.inf
    chance = (SPREAD_OF_REGION * ratio * noise.threshold / noise.sigma) ** family.codimension if noise.sigma else 0.0
    return log_false_alarms(support, points.count, max(chance, noise.chance), family.sample_size, family.roots)


@subkernel
def count_inliers(points: PointSet) -> int:
    """Count the points within the threshold of the model that was measured last."""
    errors, limit, inliers = points.errors, points.noise.threshold**2, 0
    for column in range(points.count):
        inliers += errors[column] <= limit
    return inliers


@stage
def is_one_piece(points: PointSet, resolution: float) -> bool:
    """Say whether nearly all the points are connected, with no wider gaps than an even cover has."""
    count, (start, stop) = points.count, points.family.places[0]
    place, distances = points.coordinates32[start:stop], points.scratch.values32[0][:count]
    # A share of the curve or the surface is empty, around some point, in one of twenty even covers.
    empty = (math.log(count) + 3) / count
    gap = math.sqrt(6 * empty / math.pi) if points.family.is_surface else 2 * math.pi * empty
    limit = min(max(gap, NARROWEST_GAP), WIDEST_GAP) ** 2 * _spread(points) ** 2 + (2 * resolution) ** 2
    pieces, sizes, largest = points.scratch.columns[:count], points.scratch.values, 0.0
    for index in range(count):
        pieces[index], sizes[index] = index, 0.0
        squared_distances(place, index, place, 0, distances)
        for other in range(index):
            if distances[other] <= limit:
                unite(pieces, index, other)
    flatten(pieces)
    for piece in pieces:
        sizes[piece] += 1
        largest = max(largest, sizes[piece])
    return largest >= ONE_PIECE * count
