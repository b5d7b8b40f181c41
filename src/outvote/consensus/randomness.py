"""Random numbers that depend on the seed alone."""

import numpy as np

from outvote._jit import subkernel
from outvote.consensus.state import PointSet

STRIDE = np.uint64(0x9E3779B97F4A7C15)


@subkernel
def scramble(bits: np.uint64) -> np.uint64:
    """Apply the output function of SplitMix64 (Steele, Lea and Flood 2014), which also serves as a hash."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@subkernel
def reserve_random(points: PointSet, count: int) -> np.uint64:
    """Return the start of a stretch of so many random numbers, which can be drawn in any order."""
    first = points.random_state + STRIDE
    points.random_state += np.uint64(count) * STRIDE
    return first


@subkernel
def random_below(first: np.uint64, index: int, limit: int) -> np.uint64:
    """Return one number of the stretch that starts at `first`."""
    return ((scramble(first + np.uint64(index) * STRIDE) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)


@subkernel
def split_random(subset: PointSet, points: PointSet) -> None:
    """Give a subset random numbers of its own, by a step of a linear congruential generator."""
    points.random_state = subset.random_state = points.random_state * np.uint64(0xD1342543DE82EF95) + np.uint64(1)
