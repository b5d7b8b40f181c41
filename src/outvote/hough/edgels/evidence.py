"""How edge points count as evidence, by the number of false alarms (NFA) that `fit` uses too."""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.hough.edgels.grid import ACROSS, FACING, WEIGHT, Grid
from outvote.hough.edgels.threshold import NOISE_MULTIPLE
from outvote.numerics.probability import log_false_alarms

# An edge point agrees with a curve if their normals are this close. Jagged lines and faint edges need that much.
TOLERANCE = math.radians(20)
AGREEMENT = math.cos(TOLERANCE)
CHANCE_OF_AGREEMENT = 2 * TOLERANCE / math.pi
# Pixels on each side. A jagged or slightly bent edge stays within it, and a stroke's other edge does not.
BAND = 1.25
# Pixels on each side, in which the background is counted: four bands, so that it is still local.
REACH = 5.0
# The same without gradients, where position is all the evidence.
BLIND_REACH = 24.0
# The share of an edge's points that the other edge of its stroke must have: a clear majority.
PARTNER_SHARE = 0.6
# Pixels for each independent gradient: the area of the Sobel operator's autocorrelation, 4π.
CORRELATION_AREA = 12.5


@stage
def weigh(grid: Grid, count: int, offset: float, band: float, polarity: int) -> int:
    """Give weight to the free points within `band` of `offset` that face as `polarity` says: 1, -1, or 0 for both."""
    across, facing, weights = grid.measures[ACROSS], grid.measures[FACING], grid.measures[WEIGHT]
    support, shift, scale = 0, np.float32(offset), np.float32(1 / band)
    highest, lowest = np.float32(AGREEMENT if polarity >= 0 else 2), np.float32(-AGREEMENT if polarity <= 0 else -2)
    for place in range(count):
        closeness = np.float32(1) - ((across[place] - shift) * scale) ** 2
        agrees = (closeness > 0) & ((facing[place] > highest) | (facing[place] < lowest))
        weights[place] = closeness if agrees else np.float32(0)
        support += agrees
    return support


@subkernel
def minus_log_nfa(grid: Grid, count: int, band: float, reach: float, sample_size: int, places: int) -> float:
    """Minus the log NFA, if the near points that have weight support a curve within `band`.

    Chance would scatter all `count` near points evenly over `reach` on both sides, and turn them any way. So the
    background is local, and texture needs more support than a plain wall. `places` such surroundings could be tried.
    """
    across, weights = grid.measures[ACROSS], grid.measures[WEIGHT]
    support = left = right = 0
    for place in range(count):
        support += weights[place] > 0
        left += across[place] < -band
        right += across[place] > band
    if grid.oriented:
        return oriented_minus_log_nfa(grid, support, count, band / reach, sample_size, places)
    # One side may lie beyond the border of the points, so the fuller one stands for both.
    return -log_false_alarms(float(support), float(count + abs(left - right)), band / reach, sample_size, places)


@subkernel
def oriented_minus_log_nfa(grid: Grid, support: int, count: int, share: float, sample_size: int, places: int) -> float:
    """Minus the log NFA for points with normals, which fix two numbers each. The band has `share` of the area."""
    chance, alike = share * CHANCE_OF_AGREEMENT, grid.correlation
    return -log_false_alarms(support / alike, count / alike, chance, (sample_size + 1) // 2, places)


@subkernel
def contrast_evidence(grid: Grid, strength: float, energy: float, area: float) -> float:
    """Minus the log of the chance that the surrounding texture makes a gradient of this `strength`.

    The squared strengths of the edge points in `area` add up to `energy`. A texture's gradients follow Rayleigh's law,
    and a deviation that is estimated from few of them gives it the heavier tail of Student's.
    """
    unseen = max(grid.noise, grid.threshold / NOISE_MULTIPLE)  # texture that gives no edge points
    variance, samples = energy / area + unseen**2, 2 * area / CORRELATION_AREA
    return samples / 2 * math.log1p(strength**2 / (samples * variance + 1e-12 * strength**2))
