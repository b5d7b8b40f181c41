"""The steps that most fits take, in one call: with cold caches, Python's share of them would outlast the search.

Wherever a fit turns out not to be routine, this stops, and `Estimation` goes on from the same state.
"""

import numpy as np

from outvote._jit import kernel
from outvote.consensus.ambiguity import TWIN_SHARE
from outvote.consensus.degeneracy import left_open, probe
from outvote.consensus.strategy import advance, finish
from outvote.consensus.workspace import TWINNING, Handle

# How far it got: not to a significant model; to one that the data leave open; to one that may have a twin; to the end.
UNSETTLED, LEFT_OPEN, DETERMINED, SETTLED = range(4)
MOST_SAMPLES = 4096  # after which Python must get to answer Ctrl-C


@kernel
def settle(
    space: Handle, part: Handle, near: Handle, spare: Handle, records: np.ndarray, budget: int, confidence: float
) -> int:
    job = space[0]
    while advance(space, near, spare, budget, confidence):
        if job.progress.samples >= MOST_SAMPLES:
            return UNSETTLED
    if job.progress.significant:
        finish(space, spare)
    if not job.progress.significant:
        return UNSETTLED
    if left_open(space, part, near, spare, records, confidence):
        return LEFT_OPEN
    random_state = job.random_state
    if probe(space, part, spare, records, TWINNING, TWIN_SHARE):
        job.random_state = random_state  # so that `find_twin` comes upon the same one
        return DETERMINED
    return SETTLED
