"""From the caller's rows to a table that is normalized, shuffled and free of repeats."""

import math

import numpy as np

from outvote._jit import float_bits, kernel, subkernel
from outvote.consensus.randomness import random_below, scramble
from outvote.consensus.ranking import rank
from outvote.consensus.workspace import MISMATCHES, PADDING, QUALITY, VOTE, Handle, Job, gather_columns

FRAME_POINTS = 32  # enough to place and size the frame within about a tenth
FARTHEST = 1e6  # in frame units; float32 errors mean nothing beyond
CELLS_PER_UNIT = 128.0  # of the grid on which matches that share a place are found
LOPSIDED = 1e-3  # of typical distances: so short a tenth of them shows a crowd at a far smaller scale
LEAST_VOTE = 0.05
MATCHES_PER_CELL = 4  # a few, since any one of them may be the right one


@kernel
def arrange(handle: Handle, rows: int, seed: int, guided: bool, distinct: bool, framed: bool) -> int:
    """Choose a frame unless `framed`, normalize the first `rows` columns of `source`, and fill the table from them."""
    job = handle[0]
    job.random_state = scramble(np.uint64(seed))
    count = shuffle_finite(job, rows)
    job.lopsided = False
    if not framed:
        choose_frame(job, count)
    normalize(job, rows)
    count = drop_repeats(job, rows, count, distinct)
    gather_columns(job, job.source, count)
    mismatch(job)
    for column in range(count if guided else 0):
        job.table[QUALITY, column] = quality = job.quality[job.order[column]]
        job.scratch[0, column] = quality
        job.guided |= quality != job.quality[job.order[0]]
    if guided:
        rank(job)
    for place in range(count if job.guided else 0):
        # Repeated structure yields consistent mismatches, but of low quality. Votes average one.
        point, standing = np.uint64(job.ranking[place]), 1 - (place + 0.5) / count
        job.table32[VOTE, point] = job.table[VOTE, point] = LEAST_VOTE + 3 * (1 - LEAST_VOTE) * standing * standing
    return count


@subkernel
def shuffle_finite(job: Job, rows: int) -> int:
    sizes = job.scratch[0]
    for column in range(rows):
        sizes[column] = 0.0
    for row in range(job.family.width):
        for column in range(rows):
            sizes[column] += abs(job.source[row, column])
    count = 0
    for column in range(rows):
        if sizes[column] < np.inf:
            other = random_below(job, count + 1)
            job.order[count] = job.order[other]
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
    job.lopsided |= quantile(job, found, 0.1) < LOPSIDED**2 * typical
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
        for column in range(rows, rows + PADDING):
            job.source[row, column] = np.nan
    for column in range(rows):
        job.source[VOTE, column] = 1.0


@subkernel
def drop_repeats(job: Job, rows: int, count: int, distinct: bool) -> int:
    """Remove from `order` the far rows and, if `distinct`, repeated ones and all but a few matches to one place."""
    family, slots = job.family, 64
    while slots < 4 * count:
        slots *= 2
    for slot in range(slots):
        job.fingerprints[slot] = 0
    for slot in range(4 * slots):
        job.visits[slot] = 0
    identities, cells, usable = job.hashes[0], job.hashes[1], job.scratch[0]
    for column in range(rows):
        identities[column] = 1
    for place in range(family.place_count):
        for column in range(rows):
            cells[column] = place + 1
        for row in range(family.places[place, 0], family.places[place, 1]):
            values = job.source[row]
            # Adding so large a number rounds to the grid. In other units than the errors', no distance is small.
            rounder = 1.5 * 2.0**52 / CELLS_PER_UNIT if family.units[row] == 0 else 0.0
            for column in range(rows):
                near = abs(values[column]) < FARTHEST
                usable[column] = usable[column] if near else np.inf
                identities[column] = mix(identities[column], float_bits(values[column]))
                cells[column] = mix(cells[column], float_bits(values[column] + rounder))
        for index in range(count if distinct and family.place_count > 1 else 0):
            point = np.uint64(job.order[index])
            slot = (cells[point] >> np.uint64(40)) & np.uint64(4 * slots - 1)
            if job.visits[slot] < MATCHES_PER_CELL:
                job.visits[slot] += 1
            else:
                usable[point] = np.inf
    kept = 0
    for index in range(count):
        point = np.uint64(job.order[index])
        slot, fingerprint = (identities[point] >> np.uint64(40)) & np.uint64(slots - 1), np.uint32(identities[point])
        job.order[kept] = point
        kept += (job.fingerprints[slot] != fingerprint or not distinct) & (usable[point] < np.inf)
        job.fingerprints[slot] = fingerprint
    return kept


@subkernel
def mix(digest: np.uint64, value: int) -> np.uint64:
    digest = (digest ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    return digest ^ (digest >> np.uint64(32))


@subkernel
def mismatch(job: Job) -> None:
    """Pair the points wrongly on purpose, to learn what chance does with data spread like these."""
    family, count = job.family, job.count
    job.mismatch_count = min(MISMATCHES, count * (count - 1)) if family.paired_from else 0
    for row in range(family.width):
        column, offset = 0, 1
        while column < job.mismatch_count:
            shift, run = offset if row >= family.paired_from else 0, min(count, job.mismatch_count - column)
            for index in range(run):
                other = index + shift
                job.mismatched[row, column + index] = job.table[row, other - count if other >= count else other]
            column, offset = column + run, offset + 1
        for index in range(column, column + PADDING):
            job.mismatched[row, index] = np.nan
    # Of three places, any two may be paired rightly. Each in turn is the stray one; so far it is always the first.
    for place in range(1, family.place_count if family.place_count > 2 else 0):
        for column in range(place, job.mismatch_count, family.place_count):
            for row in range(family.width):
                if not family.places[place, 0] <= row < family.places[place, 1]:
                    job.mismatched[row, column] = job.table[row, column % count]
