"""Hashing finds the points that are the same, or that share a place."""

import numpy as np

from outvote._jit import float_bits, subkernel
from outvote.consensus.state import PointSet

# Matches share a place if they fall in one cell of a grid with this many cells to a frame unit.
CELLS_PER_UNIT = 128.0
# This many matches to one place are kept, since any one of them may be the right one.
MATCHES_PER_CELL = 4
# Where equal rows are observations, one row counts at most this many times as often as the mean. More is a fault of
# the sensor, such as its value for no reading.
MOST_COPIES = 8
# No sum of this number's powers with small whole factors is zero.
IRRATIONAL = -0.9189385332046727


@subkernel
def drop_repeats(order: np.ndarray, points: PointSet, count: int) -> int:
    """Remove from the first `count` of `order` the repeated points, and all but a few matches to one place."""
    if _are_copies_observations(points):
        return _limit_copies(order, points, count)
    if points.family.is_cluster:
        return _keep_one_or_all(order, points, count)
    family, slots, digests, kept = points.family, _slots_for(count), points.scratch.values, 0
    fingerprints = points.scratch.fingerprints
    fingerprints[:slots] = 0
    _write_digests(points, 0, family.width, False, digests)
    for index in range(count):
        order[np.uint64(kept)] = point = order[index]
        slot, fingerprint = _locate(digests[np.uint64(point)], slots)
        kept += fingerprints[slot] != fingerprint
        fingerprints[slot] = fingerprint
    for place in range(len(family.places) if len(family.places) > 1 else 0):
        _write_digests(points, family.places[place, 0], family.places[place, 1], True, digests)
        kept = _keep_at_most(order, points, kept, 2 * slots, MATCHES_PER_CELL)
    return kept


@subkernel
def _are_copies_observations(points: PointSet) -> bool:
    """Say whether separate measurements often give equal rows: in a table, or on a coarse grid."""
    family = points.family
    if family.has_response or len(family.places) > 1:
        return family.has_response
    is_coarse = True
    for step in points.grid.steps[: family.places[0, 1]]:
        is_coarse &= step * CELLS_PER_UNIT > 1
    return is_coarse


@subkernel
def _limit_copies(order: np.ndarray, points: PointSet, count: int) -> int:
    slots, digests, seen, distinct = 2 * _slots_for(count), points.scratch.values, points.scratch.cell_counts, 0
    _write_digests(points, 0, points.family.width, False, digests)
    seen[:slots] = 0
    for point in order[:count]:
        slot = _locate(digests[point], slots)[0]
        distinct, seen[slot] = distinct + (not seen[slot]), 1
    return _keep_at_most(order, points, count, slots, MOST_COPIES * count // max(distinct, 1))


@subkernel
def _keep_one_or_all(order: np.ndarray, points: PointSet, count: int) -> int:
    """Count a row once, unless it has far more copies than others do. Those are a cluster without noise.

    Two equal rows would pass for one too, so here no collision of hashes may leave a copy behind.
    """
    slots, digests, homes = _slots_for(count), points.scratch.values, points.scratch.columns
    fingerprints, copies = points.scratch.fingerprints, points.scratch.cell_counts
    _write_digests(points, 0, points.family.width, False, digests)
    copies[:slots], distinct = 0, 0
    for index in range(count):
        slot, fingerprint = _locate(digests[order[index]], slots)
        while copies[slot] and fingerprints[slot] != fingerprint:
            slot = (slot + np.uint64(1)) & np.uint64(slots - 1)
        homes[index], fingerprints[slot], distinct = slot, fingerprint, distinct + (not copies[slot])
        copies[slot] += 1
    inverses, kept = 0.0, 0
    for home in homes[:count]:
        inverses += 1 / float(copies[home]) ** 2
    many = MOST_COPIES * distinct / inverses  # times the harmonic mean, which one cluster hardly raises
    for index in range(count):
        order[kept] = order[index]
        kept += copies[homes[index]] > 0
        copies[homes[index]] *= copies[homes[index]] >= many
    return kept


@subkernel
def _keep_at_most(order: np.ndarray, points: PointSet, count: int, slots: int, most: int) -> int:
    """Keep in `order` no more than so many points with the same digest, which is in scratch memory."""
    digests, cell_counts, kept = points.scratch.values, points.scratch.cell_counts, 0
    cell_counts[:slots] = 0
    for index in range(count):
        order[np.uint64(kept)] = point = order[index]
        slot = _locate(digests[np.uint64(point)], slots)[0]
        has_room = cell_counts[slot] < most
        cell_counts[slot] += has_room
        kept += has_room
    return kept


@subkernel
def spread_to_shared_places(points: PointSet, distances: np.ndarray, start: int, stop: int, distance: float) -> None:
    """Bring within `distance` each point that shares the place in these rows with a point that is."""
    fingerprints, digests, slots = points.scratch.fingerprints, points.scratch.values, _slots_for(points.count)
    fingerprints[:slots] = 0
    _write_digests(points, start, stop, False, digests)
    for column in range(points.count):
        slot, fingerprint = _locate(digests[column], slots)
        fingerprints[slot if distances[column] < distance else np.uint64(slots)] = fingerprint
    for column in range(points.count):
        slot, fingerprint = _locate(digests[column], slots)
        if (fingerprints[slot] == fingerprint) & (distances[column] >= distance):
            distances[column] = 0.5 * distance


@subkernel
def _write_digests(points: PointSet, start: int, stop: int, coarse: bool, digests: np.ndarray) -> None:
    """Fold some rows into one, as a polynomial. If `coarse`, round them to the grid first."""
    count = points.count
    digests[:count] = 1.0
    for row in range(start, stop):
        values = points.coordinates[row]
        if coarse and points.family.units[row] == 0:  # in other units than the errors', no distance is small
            for column in range(count):
                digests[column] = digests[column] * IRRATIONAL + np.floor(values[column] * CELLS_PER_UNIT + 0.5)
        else:
            for column in range(count):
                digests[column] = digests[column] * IRRATIONAL + values[column]


@subkernel
def _slots_for(count: int) -> int:
    """Return a power of two with room for so many keys to seldom collide."""
    slots = 64
    while slots < 4 * count:
        slots *= 2
    return slots


@subkernel
def _locate(digest: float, slots: int) -> tuple[np.uint64, np.uint32]:
    """Return a digest's slot, and the fingerprint that tells it from others there."""
    bits = np.uint64(float_bits(digest)) * np.uint64(0x9E3779B97F4A7C15)
    return (bits >> np.uint64(32)) * np.uint64(slots) >> np.uint64(32), np.uint32(bits >> np.uint64(16))
