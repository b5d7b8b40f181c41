"""Where a model's inliers end.

Errors are counted on a ladder whose rungs double the squared distance. Each rung is a candidate for the
band of inliers, and the one whose count is hardest to put down to chance wins.
"""

import math
from typing import Any

import numpy as np

from outvote._jit import float_bits, float_from_bits, subkernel
from outvote.consensus.workspace import RUNGS, Job

LOWEST_EXPONENT = -60
RESOLUTION = 2.0 ** (LOWEST_EXPONENT / 2)  # about 1e-9 of the frame; closer than this is exact
EDGES = 2.0 ** ((np.arange(RUNGS) + LOWEST_EXPONENT) / 2)  # the distance at the top of each rung
MEAN_SQUARES = np.append(0.0, 0.7 * EDGES[1:] ** 2)  # of the errors on each rung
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
