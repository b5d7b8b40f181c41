"""Where a model's inliers end, and how noisy they are.

Errors are counted on a ladder whose rungs double the squared distance. Each rung is a candidate for the
band of inliers, and the one whose count is hardest to put down to chance wins.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import float_bits, float_from_bits, kernel, stage, subkernel
from outvote.consensus.searching.scoring import measure
from outvote.consensus.workspace import ERROR, MAX_WIDTH, RUNGS, Handle, Job, Workspace

LOWEST_EXPONENT = -60
RESOLUTION = 2.0 ** (LOWEST_EXPONENT / 2)  # about 1e-9 of the frame; closer than this is exact
EDGES = 2.0 ** ((np.arange(RUNGS) + LOWEST_EXPONENT) / 2)  # the distance at the top of each rung
MEAN_SQUARES = np.append(0.0, 0.7 * EDGES[1:] ** 2)  # of the errors on each rung
BALL_FACTORS = np.array([math.gamma(size / 2 + 1) * 2 ** (size / 2) for size in range(MAX_WIDTH + 1)])
WIDEST_RUNG = -LOWEST_EXPONENT - 1  # a band as wide as the frame says nothing

# Rows of `job.ladder`. The counts are cumulative.
COUNTS, MISMATCH_COUNTS = range(2)

TELLING_MISMATCHES = 8
FLANKS = (4, 6, 10)  # rungs: the density of outliers is read out to 4, 8 and 32 times the band
# Beyond a thousandth of the frame, precision earns little more. Otherwise the few points that rounding
# puts exactly on a model would outweigh the many beside it.
FULL_CREDIT, FURTHER_CREDIT = math.log(1000), 0.05
# Mismatches are loosely coherent too. A band that chance fills to a twentieth or more is discounted, so
# that a sharp structure within it comes first.
CLEAR_CONTRAST = math.log(20)
MIXTURE_ROUNDS, NOISE_ROUNDS = 12, 4

INLIER_SHARE = 0.995  # of Gaussian inliers, that the threshold admits
HEAVIEST_TAIL = 8.0  # sigmas, out to which the threshold follows a heavy tail
MEDIANS_IN_REACH = 8.0
CORES = (64.0, 8.0, 4.0, 2.0, 1.0)  # medians; the first is least squares in all but name
ENOUGH_TO_ADAPT = 50  # inliers; fewer do not show the shape of their tail
# The share of the variance that a narrower core must leave at most. Matches mix keypoints of many sizes, so
# their heavy tail is real; a tail on one sensor's points is more often the shape's own unevenness.
NARROWING_FOR_MATCHES, NARROWING_FOR_POINTS = 0.96, 0.8
CORES_FOR_POINTS = 2


class Survey(NamedTuple):
    """What the errors of a model show. Distances are in frame units."""

    band: float
    support: int  # points within the band
    chance: float  # the probability that an outlier is within it
    sigma: float  # of the Gaussian that fits the inliers best
    median: float  # of the inliers' distances
    core: float  # the reach with which to refine the model; see `scoring.gain`
    cutoff: float


NOTHING = Survey(RESOLUTION, 0, 1.0, 0.0, 0.0, RESOLUTION, RESOLUTION)


@functools.cache
def gaussian_quantile(codimension: int, probability: float) -> float:
    """The distance, in standard deviations, within which this share of Gaussian inliers lies."""
    if not 0 < probability < 1:
        return math.inf if probability else 0.0
    low, high = 0.0, 10 + math.sqrt(codimension)
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if _share_beyond(middle, codimension) > 1 - probability else (low, middle)
    return high


def _share_beyond(distance: float, codimension: int) -> float:
    """The tail of the chi distribution. Importing SciPy's would add a fifth to the time of a command."""
    half, orders = distance**2 / 2, (order / 2 for order in range(codimension % 2, codimension, 2))
    terms = (math.exp(order * math.log(half) - half - math.lgamma(order + 1)) for order in orders)
    return sum(terms) + codimension % 2 * math.erfc(math.sqrt(half))


def inlier_threshold(found: Survey, codimension: int) -> float:
    """Wide enough for Gaussian inliers, and wider where the band shows that their tail is heavy."""
    return threshold_for(found.band, found.sigma, gaussian_quantile(codimension, INLIER_SHARE))


@kernel
def threshold_for(band: float, sigma: float, sigmas: float) -> float:
    return max(sigmas * sigma, min(band, HEAVIEST_TAIL * sigma), RESOLUTION)


def survey(space: Workspace, fitted: int, widest: float = math.inf) -> Survey:
    """Survey the best model of `space`, which owes `fitted` of its inliers to having been fitted to them."""
    return Survey._make(take_survey(space.handle, fitted, widest))


@stage
def take_survey(handle: Handle, fitted: int, widest: float) -> tuple[float, int, float, float, float, float, float]:
    job = handle[0]
    measure(job, job.best, job.mismatched, job.mismatch_count)
    count_rungs(job.mismatched[ERROR], job.mismatch_count, job.ladder[MISMATCH_COUNTS])
    measure(job, job.best, job.table, job.count)
    count_rungs(job.table[ERROR], job.count, job.ladder[COUNTS])
    highest = rung_of(widest * widest)
    rung = most_surprising_rung(job, fitted, highest)
    top = rung
    for _ in range(NOISE_ROUNDS):
        strays = strays_within(job, top)
        sigma = mixture_sigma(job, top, strays)
        # Where outliers are dense, the best band cuts into the inliers, whose tail then passes for strays.
        wider = min(rung_of(sigma * sigma * (job.family.codimension + 9)), highest, RUNGS - 8)
        if wider <= top:
            break
        top = wider
    # The model has absorbed some of the noise.
    observations = (job.ladder[COUNTS, top] - strays) * job.family.codimension
    inflation = math.sqrt(observations / max(observations - job.family.freedoms, 1.0))
    median, sigma = median_distance(job, top, strays) * inflation, sigma * inflation
    cutoff = min(max(MEDIANS_IN_REACH * median, 3 * sigma, RESOLUTION), widest)
    # Rounding can make the median zero, which sigma never is.
    core = most_efficient_core(job, top, strays, max(median, 0.3 * sigma, RESOLUTION), cutoff)
    if job.family.paired_from and core > 2 * sigma:
        # The tail is Gaussian, so what lies far out is a mismatch, whose great leverage a wide core would not curb.
        cutoff = min(cutoff, max(math.sqrt(job.family.codimension + 10) * sigma, RESOLUTION))
    return EDGES[rung], job.ladder[COUNTS, rung], chance_within(job, rung), sigma, median, core, cutoff


@subkernel
def strays_within(job: Job, rung: int) -> float:
    """How many of the points in a band are outliers."""
    support = job.ladder[COUNTS, rung]
    even = (job.count - support) * volume_ratio(rung + LOWEST_EXPONENT, job.family.codimension)
    return min(max(flank_strays(job, rung), even), 0.9 * support)


@subkernel
def most_efficient_core(job: Job, top: int, strays: float, least: float, cutoff: float) -> float:
    """The core that leaves the least variance (Huber 1964): wide for Gaussian inliers, narrow for heavy tails."""
    counts, codimension = job.ladder[COUNTS], job.family.codimension
    best, least_variance = least * CORES[2], np.inf
    if counts[top] < ENOUGH_TO_ADAPT:
        return best
    worth = NARROWING_FOR_MATCHES if job.family.paired_from else NARROWING_FOR_POINTS
    for index in range(len(CORES) if job.family.paired_from else CORES_FOR_POINTS):
        factor = CORES[index]
        core, scatter, slope = least * factor, 0.0, 0.0
        for rung in range(rung_of(least * least / 64), rung_of(cutoff * cutoff / 1.4) + 1):
            count, error = counts[rung] - (counts[rung - 1] if scatter else 0), MEAN_SQUARES[rung]
            weight = 1 / (error + core * core)
            scatter += count * weight * weight * error + 1e-100
            # Strays pull at the model, but do not hold it.
            held = count - strays * volume_ratio(rung - top, codimension) * (1 - volume_ratio(-1, codimension))
            slope += held * weight * (1 - 2 * error * weight / codimension)
        if slope > 0 and scatter / slope**2 < worth * least_variance:
            best, least_variance = core, scatter / slope**2
    return best


@subkernel
def rung_of(error: float) -> int:
    """Read from the float's exponent, so that NaN lands on the top rung."""
    return min(max(((float_bits(error) >> 52) & 0x7FF) - 1022 - LOWEST_EXPONENT, 0), RUNGS - 1)


@subkernel
def volume_ratio(rungs: int, codimension: int) -> float:
    """Of two bands that are so many rungs apart."""
    half_octaves = rungs * codimension
    return float_from_bits((1023 + (half_octaves >> 1)) << 52) * (1 + (half_octaves & 1) * (2**0.5 - 1))


@subkernel
def count_rungs(errors: Any, count: int, counts: Any) -> None:
    for rung in range(RUNGS):
        counts[rung] = 0
    for index in range(count):
        counts[np.uint64(rung_of(errors[index]))] += 1
    for rung in range(1, RUNGS):
        counts[rung] += counts[rung - 1]


@subkernel
def flank_strays(job: Job, rung: int) -> float:
    """How many outliers a band holds if they are as dense in it as beside it."""
    counts, most = job.ladder[COUNTS], 0.0
    for flank in FLANKS:
        outer = min(rung + flank, RUNGS - 2)
        beside = counts[outer] - counts[rung]
        # Less a standard deviation, since the largest of several noisy readings is too large.
        most = max(most, (beside - math.sqrt(beside)) / (volume_ratio(outer - rung, job.family.codimension) - 1))
    return most


@subkernel
def chance_within(job: Job, rung: int) -> float:
    """The most that any view of chance puts in a band: spread evenly, as beside the band, or paired at random."""
    mismatches, wider, paired = job.ladder[MISMATCH_COUNTS], rung, 0.0
    while job.mismatch_count and mismatches[wider] < TELLING_MISMATCHES and wider < WIDEST_RUNG:
        wider += 1
    if job.mismatch_count:  # scaled down from the narrowest band that holds enough of them
        stray_equations = -(-job.family.codimension // max(job.family.place_count - 1, 1))  # that one place can fail
        paired = mismatches[wider] / job.mismatch_count * volume_ratio(rung - wider, stray_equations)
    if job.family.place_count > 2:  # all of them may come from one stray place's share
        paired = min(paired * job.family.place_count, 1.0)
    return max(
        volume_ratio(rung + LOWEST_EXPONENT, job.family.codimension), flank_strays(job, rung) / job.count, paired
    )


@subkernel
def binomial_surprise(hits: float, trials: float, chance: float) -> float:
    """Minus the log probability of so many hits or more, by Chernoff's bound."""
    if not hits > chance * trials or hits <= 0:
        return 0.0
    misses = trials - hits
    surprise = hits * math.log(hits / (trials * chance))
    return surprise + misses * math.log(misses / (trials * (1 - chance))) if misses > 0 else surprise


@subkernel
def most_surprising_rung(job: Job, fitted: int, highest: int) -> int:
    counts, full_credit = job.ladder[COUNTS], FULL_CREDIT * job.family.codimension
    best, most = 0, -1.0
    for rung in range(min(highest, WIDEST_RUNG) + 1):
        if counts[rung] >= min(fitted + 1, job.count) and (rung == 0 or counts[rung] > counts[rung - 1]):
            credit = -math.log(chance_within(job, rung))
            credit = min(credit, full_credit + FURTHER_CREDIT * (credit - full_credit))
            surprise = binomial_surprise(float(counts[rung] - fitted), float(job.count - fitted), math.exp(-credit))
            surprise *= min(credit / CLEAR_CONTRAST, 1.0) ** 2
            if surprise > most:
                best, most = rung, surprise
    return best


@subkernel
def median_distance(job: Job, top: int, strays: float) -> float:
    """Of the points in the band that are not strays, interpolated within a rung."""
    half, below = (job.ladder[COUNTS, top] - strays) / 2, 0.0
    for rung in range(top + 1):
        within = job.ladder[COUNTS, rung] - strays * volume_ratio(rung - top, job.family.codimension)
        if within >= half > below:
            return EDGES[rung] * 2.0 ** (-0.5 * (within - half) / (within - below))
        below = within
    return EDGES[top]


@subkernel
def mixture_sigma(job: Job, top: int, strays: float) -> float:
    """Fit Gaussian inliers over an even floor of strays, by expectation-maximization on the rungs."""
    counts, codimension, total = job.ladder[COUNTS], job.family.codimension, 0.0
    for rung in range(1, top + 1):
        total += (counts[rung] - counts[rung - 1]) * MEAN_SQUARES[rung]
    inliers, variance = counts[top] - strays, total / (codimension * counts[top])
    if not variance > 0:
        return 0.0
    # The floor's density, over that at the centre of one Gaussian inlier as wide as the band.
    floor = strays * BALL_FACTORS[codimension]
    for _ in range(MIXTURE_ROUNDS):
        odds, steepness = floor * (math.sqrt(variance) / EDGES[top]) ** codimension / inliers, 0.5 / variance
        inliers, total = counts[0] / (1 + odds), 0.0
        for rung in range(min(top + 2, RUNGS - 2)):
            error = MEAN_SQUARES[rung + 1]
            members = (counts[rung + 1] - counts[rung]) / (1 + odds * growth(error * steepness))
            inliers, total = inliers + members, total + members * error
        before, variance = variance, total / (codimension * inliers)
        if not abs(variance - before) > 0.005 * before:
            break
    return math.sqrt(variance)


@subkernel
def growth(exponent: float) -> float:
    """The exponential, within 1% up to 15, in arithmetic that vectorizes."""
    small = (exponent if exponent < 200.0 else 200.0) / 256
    result = 1 + small * (1 + small / 2)
    for _ in range(8):
        result *= result
    return result
