"""The steps that most fits take, in two calls: with cold caches, Python's share of them would outlast the search.

Wherever a fit turns out not to be routine, they stop, and a `Search` goes on from the same state.
"""

import numpy as np

from outvote._jit import kernel, reading, subkernel
from outvote.consensus.ambiguity import TWIN_SHARE
from outvote.consensus.degeneracy import left_open, probe
from outvote.consensus.strategy import advance, confidence_of, finish
from outvote.consensus.streaming import measure_chunk, prepare
from outvote.consensus.summary import summarize
from outvote.consensus.workspace import TWINNING, Handle, Job

# How far they got: not to a significant model; to one that the data leave open; to one that stands; to the end.
UNSETTLED, LEFT_OPEN, DETERMINED, SETTLED = range(4)
MOST_SAMPLES = 4096  # after which Python must get to answer Ctrl-C


@reading
def take_in(
    space: Handle,
    family: np.ndarray,
    seed: int,
    threshold: float,
    quality: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    third: np.ndarray,
) -> None:
    """`streaming.load`, for arrays that fit in a table. What the caller did not give is empty."""
    job = space[0]
    _transpose(job, first, 0)
    _transpose(job, second, first.shape[1])
    _transpose(job, third, first.shape[1] + second.shape[1])
    for row in range(len(quality)):
        job.quality[row] = quality[row]
    prepare(space, family, len(first), seed, threshold, len(quality) > 0, True, False)


@subkernel
def _transpose(job: Job, array: np.ndarray, start: int) -> None:
    for column in range(array.shape[1]):
        target = job.source[start + column]
        for row in range(len(array)):
            target[row] = array[row, column]


@kernel
def settle(
    space: Handle,
    part: Handle,
    near: Handle,
    spare: Handle,
    records: np.ndarray,
    budget: int,
    confidence: float,
    threshold: float,
    residuals: np.ndarray,
    summary: np.ndarray,
) -> tuple[int, int, int, float, float, int, float]:
    """Search and judge. Returns the outcome and, once `SETTLED`, the numbers that a fit reports."""
    state, outcome = space[0].progress, _search_and_judge(space, part, near, spare, records, budget, confidence)
    threshold, inliers, unusable = threshold or state.threshold * state.unit, 0, 0
    if outcome == SETTLED:
        inliers, unusable = measure_chunk(space, residuals, state.unit, threshold, False)
        summarize(space, summary, state.sigma)
    reached = confidence_of(state.odds, state.samples)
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
