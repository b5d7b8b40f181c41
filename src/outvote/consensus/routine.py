"""The steps that most fits take, in one call: with cold caches, Python's share would outlast the search.

Wherever a fit turns out not to be routine, they stop, and a `Search` goes on from the same state.
"""

import numpy as np

from outvote._jit import Given, kernel, stage, subkernel
from outvote.consensus.data.intake import take_in
from outvote.consensus.data.streaming import measure_source
from outvote.consensus.judging.ambiguity import TWIN_SHARE
from outvote.consensus.judging.degeneracy import WORTH_TESTING, probe, stands
from outvote.consensus.searching.strategy import advance, confidence_of, finish
from outvote.consensus.summary import summarize
from outvote.consensus.workspace import SIMPLER, TWINNING, Handle

# How far they got: not to a significant model; to one that a simpler model rivals; to one that it does not stand off;
# to one that is determined, but may have a twin or a better frame; to the end.
UNSETTLED, RIVALLED, LEFT_OPEN, DETERMINED, SETTLED = range(5)
# The outcome and, once settled: inliers, unusable rows, threshold, sigma, samples, and the confidence reached.
Report = tuple[int, int, int, float, float, int, float]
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
) -> Report:
    """Load, search and judge."""
    space, part, near, spare = bench[:1], bench[1:2], bench[2:3], bench[3:]
    if not loaded:
        take_in(space, records, seed, threshold, True, False, quality, first, second, third)
    if not _search(space, near, spare, budget, confidence):
        return UNSETTLED, 0, 0, 0.0, 0.0, 0, 0.0
    if probe(space, part, spare, records, SIMPLER, WORTH_TESTING):
        return RIVALLED, 0, 0, 0.0, 0.0, 0, 0.0
    return _conclude(bench, records, threshold, residuals, summary)


@kernel
def settle_rivalled(
    bench: Handle, records: np.ndarray, threshold: float, confidence: float, residuals: np.ndarray, summary: np.ndarray
) -> Report:
    """Go on from `RIVALLED`. It stands apart so that a first fit which has no need of it does not compile it."""
    if not stands(bench[:1], bench[1:2], bench[2:3], bench[3:], records, bench[0].progress.threshold, confidence):
        return LEFT_OPEN, 0, 0, 0.0, 0.0, 0, 0.0
    return _conclude(bench, records, threshold, residuals, summary)


@subkernel
def _search(space: Handle, near: Handle, spare: Handle, budget: int, confidence: float) -> bool:
    """Whether a short search ends in a significant model."""
    job = space[0]
    if job.count < job.family.sample_size:
        return False
    while advance(space, near, spare, budget, confidence):
        if job.progress.samples >= MOST_SAMPLES:
            return False
    if job.progress.significant:
        finish(space, spare)
    return job.progress.significant > 0


@stage
def _conclude(
    bench: Handle, records: np.ndarray, threshold: float, residuals: np.ndarray, summary: np.ndarray
) -> Report:
    job, space, state, random_state = bench[0], bench[:1], bench[0].progress, bench[0].random_state
    if state.lopsided or probe(space, bench[1:2], bench[3:], records, TWINNING, TWIN_SHARE):
        job.random_state = random_state  # so that `find_twin` comes upon the same one
        return DETERMINED, 0, 0, 0.0, 0.0, 0, 0.0
    threshold, reached = threshold or state.threshold * state.unit, confidence_of(state.odds, state.samples)
    inliers, unusable = measure_source(space, residuals, state.unit, threshold)
    summarize(space, summary, state.sigma)
    return SETTLED, inliers, unusable, threshold, state.sigma * state.unit, int(state.samples), reached
