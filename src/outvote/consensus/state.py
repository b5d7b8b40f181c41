"""The state of a fit, which kernels get by pointer. Distances are in the units of the frame.

Tables have a row for each coordinate and a column for each point. `pool` gives the arrays their sizes.
"""

from functools import cached_property
from struct import Struct as Packing

import numpy as np

from outvote._jit import Struct, struct
from outvote._jit.signatures import (
    BOOL_1D,
    F32_1D,
    F32_2D,
    F64_1D,
    F64_2D,
    I16_2D,
    I32_1D,
    I64_1D,
    I64_2D,
    U16_1D,
    U32_1D,
    U32_2D,
    U64_2D,
)

# The search sees at most this many points: of a larger input, a random subset.
CAPACITY = 8192
# Formulas read whole registers, so a table ends in this many columns of NaN.
PADDING = 16

# A family has at most this many numbers in a point, numbers in a model, degrees of freedom, points in a sample,
# solutions of a sample, and known numbers.
MAX_WIDTH = 32
MAX_SIZE = 264
MAX_FREEDOMS = 64
MAX_SAMPLE_SIZE = 32
MAX_ROOTS = 16
MAX_KNOWN = 64

# This many samples are solved side by side.
BATCH = 32
# Formulas that call back into Python take this many, since each call is dear.
PYTHON_BATCH = 128
# This many points are scored at a time, so that their errors stay in the processor's cache.
BLOCK = 256
# A round of sampling keeps at most this many hypotheses.
SHORTLIST = 8
# This many random pairings show what chance does.
MISMATCHES = 256
# The residual histogram has this many bins, from exact to beyond the frame.
BINS = 66
# This many inliers show the resolution of their residuals.
RESOLUTION_POINTS = 8
# Up to this many points are few, or up to this many samples' worth; see `snooping`.
FEW_POINTS = 30
FEW_SAMPLES = 4
# At most this many local optima are compared; see `multistart`.
OPTIMA = 16
# A quartic polynomial in two coordinates has this many terms; see `imperfection`.
QUARTIC_TERMS = 15
# It is fitted to at most this many points.
SMOOTH_POINTS = 128


@struct
class FamilyCode(Struct):
    """This is a family as kernels see it: the addresses of its formulas, and what it states in the `contract`."""

    solve: int
    errors32: int  # squared distances in float32, for many models at once
    score32: int  # the sum of their gains
    errors: int  # squared distances; infinite for a point that is not plausible
    weigh: int  # the sum of their gains, and each point's IRLS weight
    distances: int
    residuals: int  # signed
    normal_equations: int
    normal_equations32: int
    linearization: int
    step: int
    release: int  # zero unless the family has limits
    inverse_depth: int  # zero unless the family has one
    prior_cost: int  # zero unless the family has a prior
    prior_normal_equations: int
    to_model: int  # zero unless it is traced
    in_python: bool  # whether the formulas are callbacks

    width: int
    sample_size: int  # zero if this family does not exist
    roots: int
    size: int
    freedoms: int
    codimension: int
    known_count: int  # with a prior, its `Box` included
    sigmas_in_threshold: float
    pairings: int
    paired_from: int
    is_cluster: bool
    is_surface: bool
    has_response: bool
    has_own_scales: bool
    blob_thickness: float
    places: I64_2D  # the first column of each, and the one past its last
    units: I64_1D


@struct
class Grid(Struct):
    """It says how each column of the data was rounded."""

    steps: F64_1D  # zero unless the values are evenly spaced
    has_levels: BOOL_1D  # whether values repeat, so that they may be levels with uneven steps
    is_discrete: bool  # whether either holds for a column that is measured with noise
    commonest: F64_1D  # NaN unless a value repeats; after `pileups`, unless it is stuck
    clump: F64_1D  # its centre, or NaN


@struct
class Noise(Struct):
    """It holds what the residuals of a model show."""

    band: float  # the distance that best tells inliers from chance; zero while there is no model
    support: int  # points within the band
    chance: float  # the probability that an outlier is within the band
    significant: bool  # whether the support is beyond chance
    resolution: float  # the step in which rounding leaves the residuals
    is_exact: bool  # whether the inliers lie on the model exactly, even so
    sigma: float  # of the Gaussian that fits the inliers best
    redundancy: float  # the degrees of freedom from which that follows
    median: float  # of the inliers' distances
    threshold: float  # the largest distance of an inlier
    loss_scale: float  # with which the model is best refined; see `scoring.gain`
    truncation: float  # of that loss


@struct
class Scratch(Struct):
    """All point sets of a fit share this memory. It holds nothing from one step to the next."""

    values: F64_1D  # a number for each point
    values32: F32_2D  # two of them
    columns: I64_1D  # a list of columns
    sort_keys: U64_2D
    digit_starts: I32_1D
    fingerprints: U32_1D  # a hash table of points
    cell_counts: U16_1D  # a hash table of places
    picks: U32_2D  # for each member of a sample its columns, and last the samples' pools
    samples: F64_2D
    solutions: F64_2D  # what a solver or a step gives, a column for each
    hypotheses: F64_2D
    hypothesis_scores: F64_1D
    hypothesis_errors: F32_2D
    sums: F64_1D  # what a scoring formula adds up
    factor: F64_2D  # of the normal equations
    model_and_step: F64_1D  # as the formula `step` takes them
    trial_model: F64_1D
    step_slopes: F64_2D  # of the model's vector, by each freedom
    nudged: F64_2D  # a few points, each moved both ways along one coordinate
    column_values: F64_2D  # three numbers for each coordinate
    linearization: F64_2D  # of few points
    whitened_rows: F64_2D  # of the Jacobian of one point
    residual_covariance: F64_2D  # of one point
    distances: F64_1D  # of the data, from a simpler model
    signed_residuals: F64_2D  # the same
    smooth_table: F64_2D  # the quartic terms of some points, and below them their residuals
    smooth_field: F64_2D  # the terms' coefficients, for each residual
    smooth_normal: F64_2D  # its normal equations, and below them their right sides
    entered: I64_1D  # the size of the forward search when each point entered it
    entry_tails: F64_1D  # for each size, the log probability of the next point's error
    histogram: I64_1D  # cumulative
    mismatch_histogram: I64_1D


@struct
class PointSet(Struct):
    """It holds some points, with one model of one family."""

    family: FamilyCode
    known: F64_1D
    grid: Grid
    scratch: Scratch
    random_state: np.uint64

    count: int
    coordinates: F64_2D
    coordinates32: F32_2D
    origins: I64_1D  # each point's column in the set that it was taken from
    prior_weights: F64_1D  # how much each point counts in a score
    prior_weights32: F32_1D
    errors: F64_1D  # squared distances to the model that was measured last
    errors_and_priors: F64_2D  # `errors` and `prior_weights` are its rows
    weights: F64_1D  # for the next step of IRLS

    is_ranked: bool
    ranking: I32_1D  # the columns, likeliest inliers first
    plan_count: int  # samples that a named sampler has chosen, and that are yet to be drawn
    plan: I16_2D
    mismatch_count: int
    mismatches: F64_2D  # the points, paired wrongly on purpose

    model: F64_1D
    score: float  # of the model
    loss: F64_1D  # see `scoring.set_loss`; last, the most bits that the family's prior charges
    normal_equations: F64_1D  # as summed last; see `normal_length`
    noise: Noise
    base: F64_1D  # the model that a solver starts from, if it completes one or finds its twins
    shortlist: F64_2D  # the best hypotheses of the last round
    shortlist_scores: F64_1D  # zero for an empty place


@struct
class Request(Struct):
    """It holds what the caller asks of a fit."""

    seed: int
    threshold: float  # in the data's units; zero unless given
    sigma: float  # the same
    confidence: float
    budget: int  # samples
    is_out_of_time: bool
    is_framed: bool  # whether the caller chose the frame
    is_streamed: bool  # whether the rows loaded are only a subset
    is_named: bool  # whether the method is one from a paper, which takes the rows as they are
    keeps_piles: bool
    has_strategy: bool
    is_unrefined: bool  # whether the strategy's model must stay as it is


@struct
class Progress(Struct):
    """It says how far a fit has come."""

    stage: int  # see `driver`
    verdict: int
    is_lopsided: bool  # whether the frame may be far too large for the inliers

    samples: int
    clean_probability: float  # that a sample holds only inliers of the best model
    inlier_prior: float  # their mean prior weight
    uses_priors: bool
    may_rerank: bool  # whether matches may still be ranked by their neighbours
    loss_scale: float  # with which hypotheses are ranked
    truncation: float
    widest_truncation: float
    widest_band: float  # that the noise may have; infinite unless a second structure crosses the best one
    widen_at: float  # the number of samples after which that grows

    is_refined: bool  # whether the best model has had its last refinement
    final_loss_scale: float
    final_truncation: float

    piled: int  # points that were set aside; see `pileups`
    largest_pile: int
    is_off_by_depth: bool  # whether the rival's points leave its model by parallax
    off_quality: float  # the mean prior weight of the inliers off a simpler model, over that of all inliers
    optimum_count: int
    has_distant_optimum: bool
    second_support: int  # of another structure that is nearly as large, among the points
    inliers: int  # among all the caller's rows
    unusable: int  # rows with NaN or infinity


@struct
class Outcome(Struct):
    """It holds the numbers of a finished fit, in the order and the units of an `Estimate`."""

    is_settled: int  # whether it is "ok", and leaves Python nothing to add or to try
    inliers: int
    unusable: int
    distinct: int
    threshold: float
    sigma: float
    samples: int
    confidence: float


# One call reads them all.
read_outcome = Packing("".join("q" if kind is int else "d" for kind in Outcome.__annotations__.values())).unpack


@struct
class Workspace(Struct):
    """It holds all that one fit works on."""

    request: Request
    progress: Progress
    outcome: Outcome

    family: FamilyCode
    simpler: FamilyCode
    completion: FamilyCode  # the family, with a solver that completes a simpler model
    twinning: FamilyCode  # the family, with a solver that gives a model's twins
    usual: FamilyCode  # the family, with a solver for the models that its prior expects
    simpler_known: F64_1D
    needs_known: bool

    center: F64_1D
    scale: F64_1D
    unit: float  # of the residuals, in the data's units
    has_quality: bool
    quality: F64_1D  # of the rows in `source`

    source: PointSet  # the caller's rows, normalized, in their order
    data: PointSet  # the same, shuffled and without unusable rows; its model is the best so far
    rival: PointSet  # where a simpler model or a twin is sought
    local: PointSet  # what local optimization samples from
    spare: PointSet  # the inliers on which one hypothesis is polished or tested

    final_normal_equations: F64_1D
    kept_model: F64_1D  # the best model, while another is tried in its place
    optima: F64_2D
    distant_optimum: F64_1D
    mean_model: F64_1D  # of the optima near the best model
    twin: F64_1D

    @cached_property
    def request_bytes(self) -> memoryview:
        """Through this view, Python fills the request in one step."""
        return memoryview(self.request).cast("B")


def normal_length(freedoms: int) -> int:
    """Count the packed normal equations. Each freedom has its entry of Jᵀ W r, then its row of lower Jᵀ W J."""
    return freedoms * (freedoms + 3) // 2
