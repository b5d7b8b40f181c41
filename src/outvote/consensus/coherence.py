"""Guessing which matches are right from their neighbours, for when sampling finds too little."""

import math

from outvote._jit import stage
from outvote.consensus.ranking import rank
from outvote.consensus.significance import squared_distances
from outvote.consensus.workspace import VOTE, Handle, copy

REFERENCES = 1024  # matches that are compared; any others rank last
NEIGHBOURHOOD = 0.2  # in frame units: about 3% of an image, so one match in twenty has a right neighbour or two


@stage
def rank_by_coherence(handle: Handle) -> None:
    """Rank the matches anew. A right match has the same neighbours on both sides more often than chance."""
    job = handle[0]
    count, split = min(job.count, REFERENCES), job.family.paired_from
    first, second = job.scratch[0], job.scratch[1]
    for column in range(count, job.count):
        job.quality[column] = -math.inf
    for column in range(count):
        squared_distances(job, first, column, 0, split, count)
        squared_distances(job, second, column, split, job.family.width, count)
        near_first = near_second = shared = 0
        for other in range(count):
            # Matches that share a place, the match itself among them, prove nothing.
            in_first = (first[other] < NEIGHBOURHOOD**2) & (first[other] > 1e-4)
            in_second = (second[other] < NEIGHBOURHOOD**2) & (second[other] > 1e-4)
            near_first += in_first
            near_second += in_second
            shared += in_first & in_second
        expected = near_first * near_second / count
        evidence = (shared - expected) / math.sqrt(expected + 0.5)
        job.quality[column] = evidence + job.table[VOTE, column]
    copy(first, job.quality, job.count)
    rank(job)
    job.guided = True
