"""From the rows in `source` to a table that is normalized, shuffled and free of repeats."""

import numpy as np

from outvote._jit import subkernel
from outvote.consensus.data.framing import choose_frame, normalize
from outvote.consensus.data.ranking import rank
from outvote.consensus.data.repeats import drop_repeats
from outvote.consensus.randomness import random_below, reserve_random, scramble
from outvote.consensus.workspace import MISMATCHES, QUALITY, VOTE, Job, copy, gather_columns, pad

FARTHEST = 1e6  # in frame units; float32 errors mean nothing beyond
LEAST_VOTE = 0.05


@subkernel
def arrange(job: Job, rows: int, seed: int, guided: bool, distinct: bool, framed: bool) -> None:
    """Choose a frame unless `framed`, normalize the first `rows` columns of `source`, and fill the table from them."""
    job.random_state = scramble(np.uint64(seed))
    count = shuffle_finite(job, rows)
    job.progress.lopsided = 0.0
    if not framed:
        choose_frame(job, count)
    normalize(job, rows)
    count = drop_far(job, rows, count)
    if distinct:
        count = drop_repeats(job, rows, count)
    gather_columns(job, job.source, count)
    mismatch(job)
    if guided:
        follow_quality(job)


@subkernel
def follow_quality(job: Job) -> None:
    """Rank the points, and give the better ones more votes: repeated structure yields consistent but poor matches."""
    count, first, differs = job.count, job.quality[job.order[0] if job.count else 0], False
    for column in range(count):
        job.table[QUALITY, column] = job.scratch[0, column] = quality = job.quality[np.uint64(job.order[column])]
        differs |= quality != first
    rank(job)
    job.guided, step = differs, 1 / count
    for place in range(count if differs else 0):
        point, standing = np.uint64(job.ranking[place]), 1 - (place + 0.5) * step
        vote = LEAST_VOTE + 3 * (1 - LEAST_VOTE) * standing * standing  # one on average
        job.table32[VOTE, point] = job.table[VOTE, point] = vote


@subkernel
def measure_sizes(job: Job, rows: int) -> None:
    """Put in the first row of `scratch` each column's sum of magnitudes."""
    sizes = job.scratch[0]
    for column in range(rows):
        sizes[column] = 0.0
    for row in range(job.family.width):
        for column in range(rows):
            sizes[column] += abs(job.source[row, column])


@subkernel
def shuffle_finite(job: Job, rows: int) -> int:
    measure_sizes(job, rows)
    sizes, first, count = job.scratch[0], reserve_random(job, rows), 0
    for column in range(rows):
        if sizes[column] < np.inf:
            other = random_below(first, count, count + 1)
            job.order[np.uint64(count)] = job.order[other]
            job.order[other] = column
            count += 1
    return count


@subkernel
def drop_far(job: Job, rows: int, count: int) -> int:
    """Remove from `order` the columns of `source` that lie absurdly far outside the frame."""
    measure_sizes(job, rows)
    sizes, far = job.scratch[0], 0
    for column in range(rows):
        far += not sizes[column] < FARTHEST
    if far == rows - count:
        return count
    kept = 0
    for index in range(count):
        job.order[kept] = point = job.order[index]
        kept += sizes[point] < FARTHEST
    return kept


@subkernel
def mismatch(job: Job) -> None:
    """Pair the points wrongly on purpose, to learn what chance does with data spread like these."""
    family, count = job.family, job.count
    job.mismatch_count = min(MISMATCHES, count * (count - 1)) if family.paired_from else 0
    for row in range(family.width):
        column, offset, values = 0, 1, job.table[row]
        while column < job.mismatch_count:
            shift, run = offset if row >= family.paired_from else 0, min(count, job.mismatch_count - column)
            unwrapped = min(run, count - shift)
            copy(job.mismatched[row, column:], values[shift:], unwrapped)
            copy(job.mismatched[row, column + unwrapped :], values, run - unwrapped)
            column, offset = column + run, offset + 1
        pad(job.mismatched[row], column)
    # Of three places, any two may be paired rightly. Each in turn is the stray one; so far it is always the first.
    for place in range(1, family.place_count if family.place_count > 2 else 0):
        for column in range(place, job.mismatch_count, family.place_count):
            for row in range(family.width):
                if not family.places[place, 0] <= row < family.places[place, 1]:
                    job.mismatched[row, column] = job.table[row, column % count]
