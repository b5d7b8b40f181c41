"""The driver takes a fit through its stages, and makes its verdict.

It is compiled because an easy fit takes a tenth of a millisecond, which Python's share would double, and because
threads then seldom need the GIL. It returns only with an event, and `resume` goes on from there.
"""

from outvote._jit import kernel, stage, subkernel
from outvote._jit.signatures import F64_1D, Given
from outvote.consensus.data.intake import Rows
from outvote.consensus.data.loading import load
from outvote.consensus.data.streaming import measure_source
from outvote.consensus.formulas.summary import summarize
from outvote.consensus.search.loransac import begin, run_rounds
from outvote.consensus.search.refinement import refine_best, release_limits
from outvote.consensus.state import Workspace
from outvote.consensus.verify.ambiguity import is_ambiguous
from outvote.consensus.verify.degeneracy import is_degenerate

# These are the stages, in order.
SEARCH, REFINE, DEGENERACY, AMBIGUITY, MEASURE, SUMMARIZE, FINISHED = range(7)

# These are the events. `Estimator` answers them.
NO_EVENT = 0
NEEDS_KNOWN = 1  # the family's known numbers depend on the frame
PAUSED = 2  # Python may answer Ctrl-C, and look at the clock
NEEDS_STRATEGY = 3  # a strategy searches in place of LO-RANSAC
INSIGNIFICANT = 4  # chance explains the best model, but perhaps not a simpler one
COLLAPSED = 5  # the best model is no more than a simpler one, which is to be fitted
NEEDS_STREAMING = 6  # the rows that were not loaded are to take part

# These are the verdicts.
OK, DEGENERATE, AMBIGUOUS, UNVERIFIED, NO_MODEL = range(5)

# With fewer points than this many samples hold, even a true model can fail the test against chance.
FEW_SAMPLES = 4
# It is then shown if this share of them agrees on it,
AGREEING_SHARE = 2 / 3
# within a band that holds at most this share of random points.
AGREEING_CHANCE = 0.25


@kernel
def start(
    space: Workspace,
    until: int,
    residuals: F64_1D,
    summary: F64_1D,
    quality: Given[F64_1D],
    first: Rows,
    second: Rows,
    third: Rows,
) -> int:
    """Load the rows, and go on as `resume` does."""
    load(space, quality, first, second, third)
    begin(space)
    space.progress.stage, space.progress.verdict = SEARCH, OK
    return NEEDS_KNOWN if space.needs_known else resume(space, until, residuals, summary)


@stage
def resume(space: Workspace, until: int, residuals: F64_1D, summary: F64_1D) -> int:
    """Run the stages before `until`, and return the first event, if any. The last stages fill the two arrays."""
    progress, event = space.progress, NO_EVENT
    while progress.stage < until and event == NO_EVENT:
        current = progress.stage
        progress.stage += 1
        if current == SEARCH:
            event = _search(space)
        elif current == REFINE:
            event = _refine(space)
        elif current == DEGENERACY:
            event = COLLAPSED if is_degenerate(space) else NO_EVENT
        elif current == AMBIGUITY:
            if space.twinning.sample_size and not space.request.is_unrefined and is_ambiguous(space):
                conclude(space, AMBIGUOUS)
        elif current == MEASURE:
            event = _measure(space, residuals)
        else:
            summarize(space, summary)
    return event


@stage
def conclude(space: Workspace, verdict: int) -> None:
    """Skip the tests that remain."""
    space.progress.verdict = verdict
    space.progress.stage = MEASURE if space.data.noise.band else FINISHED


@subkernel
def _search(space: Workspace) -> int:
    if space.data.count < space.family.sample_size:
        conclude(space, NO_MODEL)
    elif space.request.has_strategy:
        return NEEDS_STRATEGY
    elif run_rounds(space):
        space.progress.stage = SEARCH
        return PAUSED
    return NO_EVENT


@subkernel
def _refine(space: Workspace) -> int:
    if not space.data.noise.band:
        conclude(space, NO_MODEL)
        return NO_EVENT
    if not space.progress.is_refined:
        refine_best(space)
        if space.family.release and release_limits(space):
            refine_best(space)
    if space.data.noise.significant:
        return NO_EVENT
    if _is_too_few_to_verify(space):
        conclude(space, UNVERIFIED)
        return NO_EVENT
    return INSIGNIFICANT


@subkernel
def _is_too_few_to_verify(space: Workspace) -> bool:
    """Say whether most points agree on a model that the test against chance had no power to confirm."""
    count, noise, size = space.data.count, space.data.noise, space.family.sample_size
    agree = noise.support >= AGREEING_SHARE * count and noise.chance <= AGREEING_CHANCE
    return count <= size or (count < FEW_SAMPLES * size and agree)


@subkernel
def _measure(space: Workspace, residuals: F64_1D) -> int:
    if space.request.is_streamed:
        return NEEDS_STREAMING
    threshold = space.request.threshold or space.data.noise.threshold * space.unit
    space.progress.inliers, space.progress.unusable = measure_source(space, residuals, threshold)
    return NO_EVENT
