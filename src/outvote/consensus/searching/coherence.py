"""Guessing which matches are right from their neighbours, for when sampling finds too little."""

import math

import numpy as np

from outvote._jit import stage
from outvote.consensus.data.ranking import rank
from outvote.consensus.judging.significance import squared_distances
from outvote.consensus.workspace import VOTE, Handle, copy

REFERENCES = 1024  # matches that are compared; any others rank last
# Squared distances of neighbours, in frame units: about 3% of an image, so one match in twenty has a right one or two.
NEAREST, FARTHEST = np.float32(0.01**2), np.float32(0.2**2)


@stage
def rank_by_coherence(handle: Handle) -> None:
    """Rank the matches anew. A right match has the same neighbours on both sides more often than chance."""
    job = handle[0]
    count, split = min(job.count, REFERENCES), job.family.paired_from
    first, second = job.scratch32[0], job.scratch32[1]
    for column in range(count, job.count):
        job.quality[column] = -math.inf
    for column in range(count):
        squared_distances(job, first, column, 0, split, count)
        squared_distances(job, second, column, split, job.family.width, count)
        near_first = near_second = shared = 0
        for other in range(count):
            # Matches that share a place, the match itself among them, prove nothing.
            in_first = (first[other] < FARTHEST) & (first[other] > NEAREST)
            in_second = (second[other] < FARTHEST) & (second[other] > NEAREST)
            near_first += in_first
            near_second += in_second
            shared += in_first & in_second
        expected = near_first * near_second / count
        evidence = (shared - expected) / math.sqrt(expected + 0.5)
        job.quality[column] = evidence + job.table[VOTE, column]
    copy(job.scratch[0], job.quality, job.count)
    rank(job)
    job.guided = True
