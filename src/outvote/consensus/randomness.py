"""Random numbers that depend on the seed alone."""

import numpy as np

from outvote._jit import subkernel
from outvote.consensus.workspace import Job

STRIDE = np.uint64(0x9E3779B97F4A7C15)


@subkernel
def scramble(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014), which also serves as a hash."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@subkernel
def reserve_random(job: Job, count: int) -> np.uint64:
    """The start of a stretch of so many random numbers, which can be drawn in any order."""
    first = job.random_state + STRIDE
    job.random_state += np.uint64(count) * STRIDE
    return first


@subkernel
def random_below(first: np.uint64, index: int, limit: int) -> np.uint64:
    """One number of the stretch that starts at `first`."""
    return ((scramble(first + np.uint64(index) * STRIDE) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)
