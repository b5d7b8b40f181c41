"""Random numbers that depend on the seed alone."""

from typing import Any

import numpy as np

from outvote._jit import subkernel
from outvote.consensus.workspace import Job


@subkernel
def scramble(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014), which also serves as a hash."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@subkernel
def random_below(job: Job, limit: int) -> Any:
    job.random_state += np.uint64(0x9E3779B97F4A7C15)
    return np.int64(((scramble(job.random_state) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))
