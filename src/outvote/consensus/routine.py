"""The steps that most fits take, in one call: with cold caches, Python's share would outlast the search.

Wherever a fit turns out not to be routine, they stop, and a `Search` goes on from the same state.
"""

import numpy as np

from outvote._jit import Given, kernel, subkernel
from outvote.consensus.data.intake import take_in
from outvote.consensus.data.streaming import measure_source
from outvote.consensus.judging.ambiguity import TWIN_SHARE
from outvote.consensus.judging.degeneracy import left_open, probe
from outvote.consensus.searching.strategy import advance, confidence_of, finish
from outvote.consensus.summary import summarize
from outvote.consensus.workspace import TWINNING, Handle

# How far they got: not to a significant model; to one that the data leave open; to one that stands; to the end.
UNSETTLED, LEFT_OPEN, DETERMINED, SETTLED = range(4)
MOST_SAMPLES = 4096  # after which Python must get to answer Ctrl-C


@kernel
def settle(
    bench: Handle,
    records: np.ndarray,
    seed: int,
    threshold: float,
    budget: int,
    confidence: float,
    residuals: np.ndarray,
    summary: np.ndarray,
    loaded: bool,
    quality: Given,
    first: Given,
    second: Given,
    third: Given,
) -> tuple[int, int, int, float, float, int, float]:
    """Load, search and judge. Returns the outcome and, once `SETTLED`, the numbers that a fit reports."""
    space, state, inliers, unusable = bench[:1], bench[0].progress, 0, 0
    if not loaded:
        take_in(space, records, seed, threshold, True, False, quality, first, second, third)
    outcome = _search_and_judge(space, bench[1:2], bench[2:3], bench[3:], records, budget, confidence)
    threshold, reached = threshold or state.threshold * state.unit, confidence_of(state.odds, state.samples)
    if outcome == SETTLED:
        inliers, unusable = measure_source(space, residuals, state.unit, threshold)
        summarize(space, summary, state.sigma)
    return outcome, inliers, unusable, threshold, state.sigma * state.unit, int(state.samples), reached


@subkernel
def _search_and_judge(
    space: Handle, part: Handle, near: Handle, spare: Handle, records: np.ndarray, budget: int, confidence: float
) -> int:
    job = space[0]
    if job.count < job.family.sample_size:
        return UNSETTLED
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
    if job.progress.lopsided or probe(space, part, spare, records, TWINNING, TWIN_SHARE):
        job.random_state = random_state  # so that `find_twin` comes upon the same one
        return DETERMINED
    return SETTLED
