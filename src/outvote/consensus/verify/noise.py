"""The inliers' noise is estimated from the residual histogram, and with it the threshold and the best loss."""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.search.scoring import measure, measure_table
from outvote.consensus.state import BINS, MAX_WIDTH, PointSet, Workspace
from outvote.consensus.verify.histogram import (
    CLEAR_CONTRAST,
    EDGES,
    EXACT,
    LOWEST_EXPONENT,
    MEAN_SQUARES,
    WIDEST_BIN,
    bin_of,
    chance_within,
    fill_histogram,
    first_gap,
    most_significant_band,
    outliers_by_side_bands,
    volume_ratio,
)
from outvote.consensus.verify.majority import MAJORITY, THIN, count_inliers, thickness
from outvote.consensus.verify.nfa import is_real
from outvote.consensus.verify.resolution import residual_resolution
from outvote.numerics.probability import log_binomial_tail

# For each codimension, this is the density of a uniform unit ball over that at the centre of a unit Gaussian.
BALL_FACTORS = np.array([math.gamma(size / 2 + 1) * 2 ** (size / 2) for size in range(MAX_WIDTH + 1)])
# Expectation-maximization settles within this many rounds.
MIXTURE_ROUNDS = 12
# The band that it sees is widened at most this many times.
WIDENINGS = 4

# The band of rounded residuals holds at least this many of their steps: the rows on both sides of the model.
STEPS_IN_BAND = 1.05
# They are exact all the same if this share of those, outliers aside, lies on the model.
EXACT_SHARE = 0.98
# That is, this many bins closer: within a thirtieth of a step.
EXACT_BINS = 11

# A peak is more than this many times as dense as the middle of the fitted Gaussian, which a heavy tail alone is not.
PEAK_EXCESS = 1.5
# It holds this share of the inliers,
LEAST_PEAK = 0.1
# and has at most this log probability without a structure of its own.
FALSE_PEAK = math.log(1e-3)
# Inliers this thin are a sheet, which may fail the test against chance only because its band makes few crowds of it.
SHEET = THIN / 3
# A band that is not real is halved at most this many times.
NARROWINGS = 3
# The narrower one must hold this many times what chance does. The middle half of a blob holds up to twice that.
LEAST_CONTRAST = 3.0

# The threshold follows a heavy tail out to this many sigmas.
HEAVIEST_TAIL = 8.0
# The last refinement is truncated at this many median residuals, where even a heavy tail has few inliers left.
MEDIANS_IN_TRUNCATION = 8.0
# However dense the outliers, its square exceeds that of a typical residual by this many variances.
LEAST_TRUNCATION = 3.0
# Its scale is one of these numbers of medians. The first is least squares in all but name.
LOSS_SCALES = (64.0, 8.0, 4.0, 2.0, 1.0)
# Fewer inliers than this do not show the shape of their tail.
ENOUGH_TO_ADAPT = 50
# A narrower scale must leave at most this share of the variance. Matches mix keypoints of many sizes, so their heavy
# tail is real.
NARROWING_FOR_MATCHES = 0.96
# A tail on one sensor's points is more often the shape's own unevenness, so it must gain more,
NARROWING_FOR_POINTS = 0.8
# and only this many of the scales are tried.
SCALES_FOR_POINTS = 2


@stage
def estimate_best_noise(space: Workspace) -> None:
    """Estimate the noise of the best model, within the caller's threshold if there is one."""
    noise, given = space.data.noise, space.request.threshold / space.unit
    estimate_noise(space.data, space.family.sample_size, 0.0, given if given else space.progress.widest_band)
    noise.threshold = given if given else noise.threshold
    if not given and may_be_slab(space.data):
        _look_within(space.data, space.spare)


@subkernel
def may_be_slab(points: PointSet) -> bool:
    """Say whether a shape among points has a band that chance fills well, and a loss that reaches far in the frame."""
    family, noise = points.family, points.noise
    if family.pairings or family.has_response or family.is_cluster:
        return False
    reached = (MEDIANS_IN_TRUNCATION * noise.median) ** family.codimension
    return min(noise.chance, reached) > math.exp(-CLEAR_CONTRAST)


@subkernel
def _look_within(points: PointSet, inliers: PointSet) -> None:
    """Give up a wide band for a narrower one that is real, unless the wide one is real too and is all noise.

    A room is flatter than its frame, so a slab around a wall gains evidence from the furniture that it takes in.
    """
    noise, fitted = points.noise, points.family.sample_size
    widest = _peak_within(points, fitted)
    if not widest:
        if noise.support >= MAJORITY * points.count or thickness(points, inliers) > SHEET or is_real(points, inliers):
            return
        widest = noise.band / 2
    for _ in range(NARROWINGS):
        estimate_noise(points, fitted, 0.0, widest)
        if noise.support >= LEAST_CONTRAST * noise.chance * points.count and is_real(points, inliers):
            return
        widest = noise.band / 2
    estimate_noise(points, fitted, 0.0, math.inf)


@subkernel
def _peak_within(points: PointSet, fitted: int) -> float:
    """Return the widest distance that holds far more points than the estimated noise would put there, or zero."""
    noise, counts, codimension = points.noise, points.scratch.histogram, points.family.codimension
    inliers = count_inliers(points) - fitted
    for band in range(bin_of(noise.sigma**2), bin_of(noise.resolution**2), -1):
        within = counts[band] - fitted
        if within < LEAST_PEAK * inliers:
            break
        most = PEAK_EXCESS * (EDGES[band] / noise.sigma) ** codimension / BALL_FACTORS[codimension]
        if within > most * inliers and log_binomial_tail(float(within), float(inliers), most) < FALSE_PEAK:
            return EDGES[band]
    return 0.0


@stage
def estimate_noise(points: PointSet, fitted: int, narrowest: float, widest: float) -> None:
    """Fill in the `noise` of a model that owes `fitted` of its inliers to having been fitted to them."""
    family, noise, scratch = points.family, points.noise, points.scratch
    measure_table(points, points.model, points.mismatches, points.mismatch_count, scratch.values)
    fill_histogram(scratch.values, points.mismatch_count, scratch.mismatch_histogram)
    measure(points, points.model)
    fill_histogram(points.errors, points.count, scratch.histogram)
    band, highest = _choose_band(points, fitted, bin_of(narrowest * narrowest), bin_of(widest * widest))
    # However exact the residuals are, the band that chance must fill is one step wide.
    noise.chance = chance_within(points, max(band, bin_of(noise.resolution**2 / 4)))
    noise.band, noise.support, top = EDGES[band], scratch.histogram[band], band
    rounding = 0.0 if noise.is_exact else noise.resolution / math.sqrt(12)
    for _ in range(WIDENINGS):
        outliers = _outliers_within(points, top)
        sigma = mixture_sigma(scratch.histogram, family.codimension, top, outliers, rounding)
        # Where outliers are dense, the best band cuts into the inliers, whose tail then passes for outliers.
        wider = min(bin_of(sigma * sigma * (family.codimension + 9)), highest, BINS - 8)
        if wider <= top:
            break
        top = wider
    # The model has absorbed some of the noise.
    observations = (scratch.histogram[top] - outliers) * family.codimension
    noise.redundancy = max(observations - family.freedoms, 1.0)
    inflation = math.sqrt(observations / noise.redundancy)
    noise.median, noise.sigma = max(_median_distance(points, top, outliers), rounding) * inflation, sigma * inflation
    # The threshold is wide enough for Gaussian inliers, and wider where the band shows that their tail is heavy.
    noise.threshold = max(family.sigmas_in_threshold * noise.sigma, min(noise.band, HEAVIEST_TAIL * noise.sigma), EXACT)
    _choose_loss(points, top, outliers, widest)


@subkernel
def _choose_band(points: PointSet, fitted: int, lowest: int, highest: int) -> tuple[int, int]:
    """Return the bin at which the band ends, and the highest that inliers can reach. Record their rounding."""
    noise = points.noise
    band = most_significant_band(points, fitted, lowest, highest)
    noise.resolution = residual_resolution(points, EDGES[band]) if points.grid.is_discrete else 0.0
    rounded = min(bin_of((STEPS_IN_BAND * noise.resolution) ** 2), WIDEST_BIN)
    noise.is_exact = _is_exact(points, fitted, rounded)
    if lowest < rounded and not noise.is_exact:
        lowest = min(rounded, highest)
        band = most_significant_band(points, fitted, lowest, highest)
    end = first_gap(points, fitted, lowest, band)
    return (most_significant_band(points, fitted, lowest, end), end) if end < band else (band, highest)


@subkernel
def _is_exact(points: PointSet, fitted: int, rounded: int) -> bool:
    """Say whether nearly all points within the bin that rounding reaches lie on the model, outliers aside."""
    counts = points.scratch.histogram
    on_model = counts[max(rounded - EXACT_BINS, 0)] - fitted
    beside = counts[rounded] - fitted - on_model
    outliers = outliers_by_side_bands(points, rounded)
    unexplained = beside - outliers - 3 * math.sqrt(outliers + 0.2)  # their number varies as Poisson's does
    return on_model >= max(3 * beside, 1) and EXACT_SHARE * unexplained <= (1 - EXACT_SHARE) * on_model


@subkernel
def _choose_loss(points: PointSet, top: int, outliers: float, widest: float) -> None:
    noise = points.noise
    noise.truncation = min(max(MEDIANS_IN_TRUNCATION * noise.median, 3 * noise.sigma, EXACT), widest)
    # A share of exact points can make the median zero, which sigma never is.
    noise.loss_scale = _most_efficient_scale(points, top, outliers, max(noise.median, 0.3 * noise.sigma, EXACT))
    if points.family.pairings and noise.loss_scale > 2 * noise.sigma > noise.resolution:
        # The tail is Gaussian, so what lies far out is a mismatch, whose great leverage a wide loss would not curb.
        noise.truncation = min(noise.truncation, max(math.sqrt(points.family.codimension + 10) * noise.sigma, EXACT))
    elif outliers and may_be_slab(points):
        # Clutter often lies on one side, and would draw the model to it. The loss ends where it outnumbers the inliers.
        codimension, inliers = points.family.codimension, points.scratch.histogram[top] - outliers
        odds = inliers / (outliers * BALL_FACTORS[codimension] * (noise.sigma / EDGES[top]) ** codimension + 1e-100)
        sigmas = math.sqrt(max(2 * math.log(odds), codimension + LEAST_TRUNCATION))
        noise.truncation = min(noise.truncation, max(sigmas * noise.sigma, EXACT))


@subkernel
def _outliers_within(points: PointSet, band: int) -> float:
    """Return how many of the points in a band are outliers."""
    support = points.scratch.histogram[band]
    even = (points.count - support) * volume_ratio(band + LOWEST_EXPONENT, points.family.codimension)
    return min(max(outliers_by_side_bands(points, band), even), 0.9 * support)


@subkernel
def _most_efficient_scale(points: PointSet, top: int, outliers: float, median: float) -> float:
    """Return the loss scale that leaves the least variance (Huber 1964). It is narrow for heavy tails."""
    counts, codimension, is_paired = points.scratch.histogram, points.family.codimension, points.family.pairings > 0
    best, least_variance = median * LOSS_SCALES[2], np.inf
    if counts[top] < ENOUGH_TO_ADAPT:
        # Matches that could be ranked differ in precision too.
        return median if is_paired and points.is_ranked else best
    worth = NARROWING_FOR_MATCHES if is_paired else NARROWING_FOR_POINTS
    for choice in range(len(LOSS_SCALES) if is_paired else SCALES_FOR_POINTS):
        scale, scatter, slope = median * LOSS_SCALES[choice], 0.0, 0.0
        for index in range(bin_of(median * median / 64), bin_of(points.noise.truncation**2 / 1.4) + 1):
            count, error = counts[index] - (counts[index - 1] if scatter else 0), MEAN_SQUARES[index]
            weight = 1 / (error + scale * scale)
            scatter += count * weight * weight * error + 1e-100
            # Outliers pull at the model, but do not hold it.
            held = count - outliers * volume_ratio(index - top, codimension) * (1 - volume_ratio(-1, codimension))
            slope += held * weight * (1 - 2 * error * weight / codimension)
        if slope > 0 and scatter / slope**2 < worth * least_variance:
            best, least_variance = scale, scatter / slope**2
    return best


@subkernel
def _median_distance(points: PointSet, top: int, outliers: float) -> float:
    """Return the median of the points in the band that are not outliers, interpolated within a bin."""
    counts = points.scratch.histogram
    half, below = (counts[top] - outliers) / 2, 0.0
    for index in range(top + 1):
        within = counts[index] - outliers * volume_ratio(index - top, points.family.codimension)
        if within >= half > below:
            return EDGES[index] * 2.0 ** (-0.5 * (within - half) / (within - below))
        below = within
    return EDGES[top]


@subkernel
def mixture_sigma(counts: np.ndarray, codimension: int, top: int, outliers: float, least: float) -> float:
    """Fit Gaussian inliers over an even floor of outliers, by expectation-maximization on the histogram."""
    total = 0.0
    for index in range(1, top + 1):
        total += (counts[index] - counts[index - 1]) * MEAN_SQUARES[index]
    inliers, variance = counts[top] - outliers, max(total / (codimension * counts[top]), least**2)
    if not variance > 0:
        return 0.0
    # This is the floor's density, over that at the centre of one Gaussian inlier as wide as the band.
    floor = outliers * BALL_FACTORS[codimension]
    for _ in range(MIXTURE_ROUNDS):
        odds, steepness = floor * (math.sqrt(variance) / EDGES[top]) ** codimension / inliers, 0.5 / variance
        inliers, total = counts[0] / (1 + odds), 0.0
        for index in range(min(top + 2, BINS - 2)):
            error = MEAN_SQUARES[index + 1]
            members = (counts[index + 1] - counts[index]) / (1 + odds * _exp(error * steepness))
            inliers, total = inliers + members, total + members * error
        before, variance = variance, max(total / (codimension * inliers), least**2)
        if not abs(variance - before) > 0.005 * before:
            break
    return math.sqrt(variance)


@subkernel
def _exp(exponent: float) -> float:
    """Return the exponential, within 1% up to 15, in arithmetic that vectorizes."""
    small = (exponent if exponent < 200.0 else 200.0) / 256
    result = 1 + small * (1 + small / 2)
    for _ in range(8):
        result *= result
    return result
