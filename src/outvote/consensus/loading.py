"""From the caller's rows to a table that is normalized, shuffled and free of repeats."""

import math

import numpy as np

from outvote._jit import subkernel
from outvote.consensus.randomness import random_below, reserve_random, scramble
from outvote.consensus.ranking import rank
from outvote.consensus.repeats import drop_repeats
from outvote.consensus.workspace import MISMATCHES, QUALITY, VOTE, Job, copy, gather_columns, pad

FRAME_POINTS = 32  # enough to place and size the frame within about a tenth
FARTHEST = 1e6  # in frame units; float32 errors mean nothing beyond
LOPSIDED = 1e-3  # of typical distances: so short a tenth of them shows a crowd at a far smaller scale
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
def choose_frame(job: Job, rows: int) -> None:
    """Centre each column on its median. Columns in one unit share a scale: that of the smallest place."""
    family, values, count = job.family, job.scratch[0], min(rows, FRAME_POINTS)
    for row in range(family.width):
        for index in range(count):
            values[index] = job.source[row, job.order[index]]
        job.center[row] = quantile(job, count, 0.5) if family.units[row] >= 0 else 0.0
        job.scale[row] = 1.0
    for unit in range(family.width):
        smallest = np.inf
        for place in range(family.place_count):
            extent = place_extent(job, count, family.places[place, 0], family.places[place, 1], unit)
            smallest = min(smallest, extent) if extent > 0 else smallest
        if smallest == np.inf:
            smallest = 1.0
        elif family.codimension == family.width:
            smallest = min(max(smallest, box_radius(job, rows)), 100 * smallest)
        for row in range(family.width):
            if family.units[row] == unit:
                job.scale[row] = smallest


@subkernel
def place_extent(job: Job, count: int, start: int, stop: int, unit: int) -> float:
    """About half the side of a square that the points fill, whatever a few wild ones do. Zero if none differ."""
    distances, found = job.scratch[0], 0
    for index in range(count):
        here, there, squared = job.order[index], job.order[(index + 1) % count], 0.0
        for row in range(start, stop):
            if job.family.units[row] == unit:
                squared += (job.source[row, here] - job.source[row, there]) ** 2
        distances[found] = squared
        found += 0 < squared < np.inf
    typical = quantile(job, found, 0.7)
    if quantile(job, found, 0.1) < LOPSIDED**2 * typical:
        job.progress.lopsided = 1.0
    return 0.75 * math.sqrt(typical)


@subkernel
def box_radius(job: Job, count: int) -> float:
    """Of a ball as large as the points' bounding box. A cluster has no extent but this to stand out from."""
    radius = 2 * math.gamma(job.family.width / 2 + 1) ** (1 / job.family.width) / math.sqrt(math.pi)
    for row in range(job.family.width):
        low, high = np.inf, -np.inf
        for index in range(count):
            low, high = min(low, job.source[row, job.order[index]]), max(high, job.source[row, job.order[index]])
        radius *= ((high - low) / 2) ** (1 / job.family.width)
    return radius


@subkernel
def quantile(job: Job, count: int, share: float) -> float:
    """Of the first row of `scratch`. For a few dozen values, counting in registers beats sorting."""
    values, wanted, result = job.scratch[0], int(share * (count - 1)), -np.inf
    for index in range(count):
        below = 0
        for other in range(count):
            below += values[other] < values[index]
        result = max(result, values[index] if below <= wanted else -np.inf)
    return result if count else 0.0


@subkernel
def normalize(job: Job, rows: int) -> None:
    """Bring the first `rows` columns of `source` into the frame."""
    for row in range(job.family.width):
        center, factor = job.center[row], 1 / job.scale[row]
        for column in range(rows):
            job.source[row, column] = (job.source[row, column] - center) * factor
        pad(job.source[row], rows)
    for column in range(rows):
        job.source[VOTE, column] = 1.0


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
