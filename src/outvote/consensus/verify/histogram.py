"""The residual histogram shows where a model's inliers end.

Each bin doubles the squared distance, and its upper edge is a candidate for the band of inliers. The band whose
count is hardest to put down to chance wins, as in AC-RANSAC.
"""

import math

import numpy as np

from outvote._jit import float_bits, float_from_bits, subkernel
from outvote.consensus.state import BINS, PointSet
from outvote.numerics.probability import log_binomial_tail

# The lowest bin ends at this power of two of the squared distance.
LOWEST_EXPONENT = -60
# That is about 1e-9 frame units, and anything closer is exact.
EXACT = 2.0 ** (LOWEST_EXPONENT / 2)
# These are the distance at the upper edge of each bin, and the mean error within it.
EDGES = 2.0 ** ((np.arange(BINS) + LOWEST_EXPONENT) / 2)
MEAN_SQUARES = np.append(0.0, 0.7 * EDGES[1:] ** 2)
# A band as wide as the frame says nothing.
WIDEST_BIN = -LOWEST_EXPONENT - 1

# This many mismatches within a band tell how often chance fills it.
TELLING_MISMATCHES = 8
# The density of outliers is read in side bands of this many bins: out to 4, 8 and 32 times the band.
SIDE_BANDS = (4, 6, 10)
# Precision earns credit, in nats, down to a thousandth of the frame. Otherwise a few points that lie exactly on a model
# would outweigh the many beside it.
FULL_CREDIT = math.log(1000)
# Mismatches are loosely coherent too. A band with less contrast to chance than this, in nats, is discounted, so that
# a sharp structure within it comes first.
CLEAR_CONTRAST = math.log(20)

# A gap is this many bins wide, which is a factor of two in distance.
GAP_BINS = 2
# The layer within it, and as many bins beyond it, hold at least this many times its points. Where a bent surface leaves
# a model, they hold half that.
PEAK_CONTRAST = 12
# The inner layer holds at least this share of the points beyond.
LEAST_LAYER = 0.25
# Its emptiness has at most this log probability without a gap.
FALSE_GAP = math.log(1e-3)


@subkernel
def bin_of(error: float) -> int:
    """Read the bin from the float's exponent, so that NaN lands in the top one."""
    return min(max(((float_bits(error) >> 52) & 0x7FF) - 1022 - LOWEST_EXPONENT, 0), BINS - 1)


@subkernel
def volume_ratio(bins: int, codimension: int) -> float:
    """Return the ratio of the volumes of two bands that are so many bins apart."""
    half_octaves = bins * codimension
    return float_from_bits((1023 + (half_octaves >> 1)) << 52) * (1 + (half_octaves & 1) * (2**0.5 - 1))


@subkernel
def fill_histogram(errors: np.ndarray, count: int, counts: np.ndarray) -> None:
    """Count how many of the first `count` errors are in each bin or below it."""
    counts[:] = 0
    for index in range(count):
        counts[np.uint64(bin_of(errors[index]))] += 1
    for index in range(1, BINS):
        counts[index] += counts[index - 1]


@subkernel
def outliers_by_side_bands(points: PointSet, band: int) -> float:
    """Return how many outliers a band holds if they are as dense in it as beside it."""
    counts, most = points.scratch.histogram, 0.0
    for width in SIDE_BANDS:
        outer = min(band + width, BINS - 2)
        beside = counts[outer] - counts[band]
        # Less a standard deviation, since the largest of several noisy readings is too large.
        most = max(most, (beside - math.sqrt(beside)) / (volume_ratio(outer - band, points.family.codimension) - 1))
    return most


@subkernel
def _chance_of_mismatch(points: PointSet, band: int) -> float:
    """Return the share of random pairings within a band, scaled down from the narrowest one that holds enough."""
    family, counts, wider = points.family, points.scratch.mismatch_histogram, band
    while counts[wider] < TELLING_MISMATCHES and wider < WIDEST_BIN:
        wider += 1
    equations = -(-family.codimension // family.pairings)  # that one wrong place can fail
    share = counts[wider] / points.mismatch_count * volume_ratio(band - wider, equations)
    # Where the places take turns, all of them may come from the turn of one.
    return min(share * (family.pairings + 1), 1.0) if family.pairings > 1 else share


@subkernel
def chance_within(points: PointSet, band: int) -> float:
    """Return the most that any null model puts in a band: spread evenly, as beside the band, or paired at random."""
    even = volume_ratio(band + LOWEST_EXPONENT, points.family.codimension)
    paired = _chance_of_mismatch(points, band) if points.mismatch_count else 0.0
    return max(even, outliers_by_side_bands(points, band) / points.count, paired)


@subkernel
def most_significant_band(points: PointSet, fitted: int, lowest: int, highest: int) -> int:
    """Return the bin, within these two, at which the band ends. The model owes `fitted` inliers to being fitted."""
    counts, full_credit = points.scratch.histogram, FULL_CREDIT * points.family.codimension
    best, most = lowest, -1.0
    for band in range(lowest, min(highest, WIDEST_BIN) + 1):
        if counts[band] >= min(fitted + 1, points.count) and (band == lowest or counts[band] > counts[band - 1]):
            credit = min(-math.log(chance_within(points, band)), full_credit)
            evidence = -log_binomial_tail(float(counts[band] - fitted), float(points.count - fitted), math.exp(-credit))
            evidence *= min(credit / CLEAR_CONTRAST, 1.0) ** 2
            if evidence > most:
                best, most = band, evidence
    return best


@subkernel
def first_gap(points: PointSet, fitted: int, lowest: int, highest: int) -> int:
    """Return the last bin of a gap that parts a layer of inliers from other points within `highest`, or else that.

    On this scale any one kind of noise has a single peak, however heavy its tail or bent its surface.
    """
    counts, codimension = points.scratch.histogram, points.family.codimension
    for start in range(lowest, highest - GAP_BINS):
        end = start + GAP_BINS
        inner, gap, outer = counts[start] - fitted, counts[end] - counts[start], counts[highest] - counts[end]
        if inner < LEAST_LAYER * outer or not _is_dip(gap, inner, 0.5):
            continue
        for beyond in range(end, highest):
            peak = counts[min(beyond + GAP_BINS, BINS - 1)] - counts[beyond]
            # A few exact points within wider noise are no layer. There the density never rises with the distance.
            share = 0.5 if inner >= 0.8 * outer else 1 / (1 + volume_ratio(start - beyond, codimension))
            if _is_dip(gap, peak, share):
                return end
    return highest


@subkernel
def _is_dip(gap: int, peak: int, share: float) -> bool:
    """Say whether a gap holds too few points, if each of both were in the peak with this probability."""
    return PEAK_CONTRAST * gap <= peak and log_binomial_tail(float(peak), float(peak + gap), share) < FALSE_GAP
