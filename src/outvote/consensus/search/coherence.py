"""Matches are ranked by their spatial coherence when sampling finds too little."""

import math

import numpy as np

from outvote._jit import stage
from outvote.consensus.data.ranking import rank
from outvote.consensus.state import PointSet
from outvote.spatial.distances import squared_distances

# This many matches are compared. Any others rank last.
REFERENCES = 1024
# Closer than this squared distance, in frame units, two matches share a place and prove nothing.
NEAREST = np.float32(0.01**2)
# This squared distance spans about 3% of an image, so that one right match in twenty has a right neighbour or two.
FARTHEST = np.float32(0.2**2)


@stage
def rank_by_coherence(points: PointSet) -> None:
    """Rank the matches anew. A right match has the same neighbours on both sides more often than chance."""
    count, split, merits = min(points.count, REFERENCES), points.family.paired_from, points.scratch.values
    first_side, second_side = points.coordinates32[:split], points.coordinates32[split:]
    first, second = points.scratch.values32[0][:count], points.scratch.values32[1][:count]
    merits[count : points.count] = -math.inf
    for column in range(count):
        squared_distances(first_side, column, first_side, 0, first)
        squared_distances(second_side, column, second_side, 0, second)
        near_first = near_second = shared = 0
        for other in range(count):
            in_first = (first[other] < FARTHEST) & (first[other] > NEAREST)
            in_second = (second[other] < FARTHEST) & (second[other] > NEAREST)
            near_first += in_first
            near_second += in_second
            shared += in_first & in_second
        expected = near_first * near_second / count
        merits[column] = (shared - expected) / math.sqrt(expected + 0.5) + points.prior_weights[column]
    rank(merits, points.count, points.ranking, points.scratch)
    points.is_ranked = True
