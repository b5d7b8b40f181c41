"""How noisy a model's inliers are, and with what reach it is best refined."""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.judging.ladder import (
    COUNTS,
    EDGES,
    LOWEST_EXPONENT,
    MEAN_SQUARES,
    MISMATCH_COUNTS,
    RESOLUTION,
    chance_within,
    count_rungs,
    flank_strays,
    most_surprising_rung,
    rung_of,
    volume_ratio,
)
from outvote.consensus.searching.scoring import measure
from outvote.consensus.workspace import ERROR, MAX_WIDTH, RUNGS, Handle, Job, Workspace

BALL_FACTORS = np.array([math.gamma(size / 2 + 1) * 2 ** (size / 2) for size in range(MAX_WIDTH + 1)])
MIXTURE_ROUNDS, NOISE_ROUNDS = 12, 4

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


@subkernel
def threshold_for(band: float, sigma: float, sigmas: float) -> float:
    """Wide enough for Gaussian inliers, and wider where the band shows that their tail is heavy."""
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
