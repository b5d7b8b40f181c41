"""The driver takes a fit through its stages, and makes its verdict.

It is compiled because an easy fit takes a tenth of a millisecond, which Python's share would double, and because
threads then seldom need the GIL. It returns only with an event, and `resume` goes on from there.
"""

from outvote._jit import kernel, stage, subkernel
from outvote._jit.signatures import F64_1D, Given
from outvote.consensus.data.intake import Rows
from outvote.consensus.data.loading import load
from outvote.consensus.data.pileups import set_piles_aside
from outvote.consensus.data.streaming import measure_source
from outvote.consensus.formulas.summary import summarize
from outvote.consensus.search.averaging import average_optima
from outvote.consensus.search.loransac import SMALL_SAMPLE, begin, run_rounds
from outvote.consensus.search.multistart import complete_usually, look_again, return_to_first
from outvote.consensus.search.priors import is_ruled_out
from outvote.consensus.search.refinement import refine_best, release_limits
from outvote.consensus.search.scoring import measure
from outvote.consensus.search.stopping import confidence_of
from outvote.consensus.search.structures import prefer_largest, split_layers
from outvote.consensus.state import BATCH, FEW_POINTS, FEW_SAMPLES, Workspace
from outvote.consensus.verify.ambiguity import is_ambiguous
from outvote.consensus.verify.degeneracy import is_degenerate
from outvote.consensus.verify.majority import BLOB_SHARE, MAJORITY, THIN, is_one_piece, majority_false_alarms, thickness
from outvote.consensus.verify.snooping import snoop

# These are the stages, in order.
PILES, SEARCH, REFINE, CHOOSE_INLIERS, SIGNIFICANCE, DEGENERACY, AMBIGUITY, AVERAGE, MEASURE, SUMMARIZE, FINISHED = (
    range(11)
)

# These are the events. `Estimator` answers them.
NO_EVENT = 0
NEEDS_KNOWN = 1  # the family's known numbers depend on the frame
PAUSED = 2  # Python may answer Ctrl-C, and look at the clock
NEEDS_STRATEGY = 3  # a strategy searches in place of LO-RANSAC
NEEDS_TREND_TEST = 4  # the strategy judges a table by its trend
INSIGNIFICANT = 5  # chance explains the best model, but perhaps not a simpler one
COLLAPSED = 6  # the best model is no more than a simpler one, which is to be fitted
NEEDS_STREAMING = 7  # the rows that were not loaded are to take part

# These are the verdicts.
OK, DEGENERATE, AMBIGUOUS, UNVERIFIED, NO_MODEL = range(5)

# Few points agree on a model if most are within a band that holds at most this share of random points.
AGREEING_CHANCE = 0.25
# So many exact points beyond a sample are no luck of rounding.
SURELY_EXACT = 3
# Matches off a plane with less than this share of the inliers' prior weight may be between repeats of a pattern.
POOR_QUALITY = 0.75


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
    space.progress.piled, space.outcome.is_settled = 0, False
    space.progress.stage, space.progress.verdict = PILES, OK
    return NEEDS_KNOWN if space.needs_known else resume(space, until, residuals, summary)


@stage
def resume(space: Workspace, until: int, residuals: F64_1D, summary: F64_1D) -> int:
    """Run the stages before `until`, and return the first event, if any. The last stages fill the two arrays."""
    progress, event = space.progress, NO_EVENT
    while progress.stage < until and event == NO_EVENT:
        current = progress.stage
        progress.stage += 1
        if current == PILES:
            if not space.request.keeps_piles:
                set_piles_aside(space)
        elif current == SEARCH:
            event = _search(space)
        elif current == REFINE:
            _refine(space)
        elif current == CHOOSE_INLIERS:
            event = _choose_inliers(space)
        elif current == SIGNIFICANCE:
            event = _test_significance(space)
        elif current == DEGENERACY:
            event = _test_degeneracy(space)
        elif current == AMBIGUITY:
            if space.twinning.sample_size and not space.request.is_unrefined and is_ambiguous(space):
                conclude(space, AMBIGUOUS)
        elif current == AVERAGE:
            if progress.optimum_count:
                average_optima(space)
        elif current == MEASURE:
            event = _measure(space, residuals)
        else:
            summarize(space, summary)
            _write_outcome(space)
    return event


@stage
def conclude(space: Workspace, verdict: int) -> None:
    """Skip the tests that remain."""
    space.progress.verdict = verdict
    space.progress.stage = AVERAGE if space.data.noise.band else FINISHED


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
def _refine(space: Workspace) -> None:
    if not space.data.noise.band:
        conclude(space, NO_MODEL)
    elif not space.progress.is_refined:
        refine_best(space)
        if space.family.release and release_limits(space):
            refine_best(space)


@subkernel
def _choose_inliers(space: Workspace) -> int:
    """Leave one structure, the largest, without blunders. A named method keeps what its paper gives."""
    request, noise, size = space.request, space.data.noise, space.family.sample_size
    if request.is_named:
        return NO_EVENT
    # Matches that come with a quality are of mixed precision, which least squares would ignore.
    is_few = space.data.count <= max(FEW_POINTS, FEW_SAMPLES * size) and not space.has_quality
    if not request.threshold:
        split_layers(space)
    if noise.significant and not request.is_out_of_time:
        prefer_largest(space)
    if is_few and not request.threshold and not (noise.is_exact and noise.support >= size + SURELY_EXACT):
        snoop(space)
    return NEEDS_TREND_TEST if space.family.has_response else NO_EVENT


@subkernel
def _test_significance(space: Workspace) -> int:
    if space.data.noise.significant:
        return NO_EVENT
    if is_agreed_on(space):
        conclude(space, UNVERIFIED)
        return NO_EVENT
    return INSIGNIFICANT


@stage
def is_agreed_on(space: Workspace) -> bool:
    """Say whether most points agree on a model, but are too few or too noisy for a test to confirm it."""
    data, noise, family = space.data, space.data.noise, space.family
    if data.count <= family.sample_size:
        return True
    measure(data, data.model)
    is_few_and_most = data.count < FEW_SAMPLES * family.sample_size and noise.support >= MAJORITY * data.count
    if is_few_and_most and (noise.chance <= AGREEING_CHANCE or thickness(data, space.spare) <= THIN):
        return True
    if family.pairings or family.is_cluster:
        return False
    if not majority_false_alarms(data, space.spare, BLOB_SHARE * family.blob_thickness) < 0:
        return False
    return data.count <= 2 * FEW_POINTS or is_one_piece(space.spare, noise.resolution)


@subkernel
def _test_degeneracy(space: Workspace) -> int:
    """The test may search on. If the many starts then lead elsewhere, the model there must pass it too."""
    is_collapsed = is_degenerate(space, True)
    if _has_local_optima(space) and look_again(space):
        is_suspect = space.progress.off_quality < POOR_QUALITY or is_ruled_out(space.data, space.kept_model)
        first_had_depth, is_collapsed = not (is_collapsed or is_suspect), is_degenerate(space, False)
        if is_collapsed and complete_usually(space):
            is_collapsed = is_degenerate(space, False)
        # Neither a preference nor luck with a plane's many points must outweigh a few true points off it.
        if is_collapsed and first_had_depth:
            return_to_first(space)
            is_collapsed = False
    return COLLAPSED if is_collapsed else NO_EVENT


@subkernel
def _has_local_optima(space: Workspace) -> bool:
    """Say whether to look for them. Relations between matches have many if their samples are large."""
    family, request = space.family, space.request
    if space.data.noise.support <= FEW_POINTS and not space.twinning.sample_size:
        return False  # other starts, or a prior, would only find a model that fits some of so few too well
    is_wanted = not (request.is_named or request.is_out_of_time) and request.budget > BATCH
    return is_wanted and family.pairings > 0 and not family.has_response and family.sample_size > SMALL_SAMPLE


@subkernel
def _measure(space: Workspace, residuals: F64_1D) -> int:
    if space.request.is_streamed:
        return NEEDS_STREAMING
    threshold = space.request.threshold or space.data.noise.threshold * space.unit
    space.progress.inliers, space.progress.unusable = measure_source(space, residuals, threshold)
    return NO_EVENT


@subkernel
def _write_outcome(space: Workspace) -> None:
    outcome, request, progress, noise = space.outcome, space.request, space.progress, space.data.noise
    has_more = progress.piled > 0 or progress.is_lopsided or progress.second_support > 0
    outcome.is_settled = progress.verdict == OK and not has_more
    outcome.inliers, outcome.unusable, outcome.distinct = progress.inliers, progress.unusable, space.data.count
    outcome.threshold = request.threshold or noise.threshold * space.unit
    outcome.sigma = request.sigma or noise.sigma * space.unit
    outcome.samples, outcome.confidence = progress.samples, confidence_of(progress.clean_probability, progress.samples)
