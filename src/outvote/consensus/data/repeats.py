"""Finding points that are the same, or that share a place, by hashing."""

import numpy as np

from outvote._jit import float_bits, subkernel
from outvote.consensus.workspace import Job

CELLS_PER_UNIT = 128.0  # of the grid on which matches that share a place are found
MATCHES_PER_CELL = 4  # a few, since any one of them may be the right one
IRRATIONAL = -0.9189385332046727  # no sum of its powers with small whole factors is zero


@subkernel
def drop_repeats(job: Job, rows: int, count: int) -> int:
    """Remove from `order` the repeated columns of `source`, and all but a few matches to one place."""
    family, digests, slots = job.family, job.scratch[0], slots_for(count)
    clear(job.fingerprints, slots)
    digest(job, job.source, rows, 0, family.width, False)
    kept = 0
    for index in range(count):
        job.order[np.uint64(kept)] = point = job.order[index]
        slot, fingerprint = locate(digests[np.uint64(point)], slots)
        kept += job.fingerprints[slot] != fingerprint
        job.fingerprints[slot] = fingerprint
    for place in range(family.place_count if family.place_count > 1 else 0):
        clear(job.visits, 2 * slots)
        digest(job, job.source, rows, family.places[place, 0], family.places[place, 1], True)
        count, kept = kept, 0
        for index in range(count):
            job.order[np.uint64(kept)] = point = job.order[index]
            slot = locate(digests[np.uint64(point)], 2 * slots)[0]
            has_room = job.visits[slot] < MATCHES_PER_CELL
            job.visits[slot] += has_room
            kept += has_room
    return kept


@subkernel
def silence_rivals(job: Job, distances: np.ndarray, start: int, stop: int, distance: float) -> None:
    """Bring within `distance` each point that shares the place in these rows with a point that is."""
    digests, count, slots = job.scratch[0], job.count, slots_for(job.count)
    clear(job.fingerprints, slots)
    digest(job, job.table, count, start, stop, False)
    for column in range(count):
        slot, fingerprint = locate(digests[column], slots)
        job.fingerprints[slot if distances[column] < distance else np.uint64(slots)] = fingerprint
    for column in range(count):
        slot, fingerprint = locate(digests[column], slots)
        if (job.fingerprints[slot] == fingerprint) & (distances[column] >= distance):
            distances[column] = 0.5 * distance


@subkernel
def digest(job: Job, table: np.ndarray, count: int, start: int, stop: int, coarse: bool) -> None:
    """Fold some rows into the first row of `scratch`, as a polynomial. If `coarse`, round them to the grid first."""
    digests = job.scratch[0]
    for column in range(count):
        digests[column] = 1.0
    for row in range(start, stop):
        values = table[row]
        if coarse and job.family.units[row] == 0:  # in other units than the errors', no distance is small
            for column in range(count):
                digests[column] = digests[column] * IRRATIONAL + np.floor(values[column] * CELLS_PER_UNIT + 0.5)
        else:
            for column in range(count):
                digests[column] = digests[column] * IRRATIONAL + values[column]


@subkernel
def clear(slots: np.ndarray, count: int) -> None:
    for slot in range(count):
        slots[slot] = 0


@subkernel
def slots_for(count: int) -> int:
    """A power of two, with room for so many keys to seldom collide."""
    slots = 64
    while slots < 4 * count:
        slots *= 2
    return slots


@subkernel
def locate(value: float, slots: int) -> tuple[np.uint64, np.uint32]:
    """A digest's slot, and the fingerprint that tells it from others there."""
    bits = np.uint64(float_bits(value)) * np.uint64(0x9E3779B97F4A7C15)
    return (bits >> np.uint64(32)) * np.uint64(slots) >> np.uint64(32), np.uint32(bits >> np.uint64(16))
