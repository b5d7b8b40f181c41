"""Dots: outlines with too few points for the test against chance. They must be whole, and stand out by contrast."""

import math
from typing import Any

import numpy as np

from outvote._jit import subkernel
from outvote.hough.conics.coverage import sector_of
from outvote.hough.conics.rings import (
    ELLIPSE,
    POLARITY,
    SCORE,
    Conic,
    Limits,
    conic_in,
    gather,
    note,
    refit,
    semi_axes,
)
from outvote.hough.edgels.evidence import BAND, contrast_evidence, weigh
from outvote.hough.edgels.grid import ACROSS, WEIGHT, Grid, mean_profile, mean_strength
from outvote.hough.edgels.suppression import STRENGTH, X, Y

# Pixels: the shorter semi-axis from which a whole outline passes the test against chance by its points alone.
LARGEST_DOT = 6.5
# The ratio of a dot's axes, at the most. A longer one is a dash.
MOST_ELONGATION = 4.0
# Pixels on each side of the outline. Any wider, and a small square would lie within it.
DOT_BAND = 0.6
# Pixels, as a root mean square: how far the points of a jagged disc lie off its outline.
DOT_MISFIT = 0.17
# The share of an outline's blur that adds to this.
SOFT_MISFIT = 0.4
# The share of its points that a whole outline must have. At the ends of a narrow one, gradients turn away.
WHOLE = 0.8
# Pixels: the shorter semi-axis from which less may show, as of the smallest ring, since dots touch each other.
TOUCHING_DOT = 3.0
MOSTLY_WHOLE = 0.67
# The weakest gradient that counts, over the mean. A dot is darker or lighter than its surroundings on every side.
EVENNESS = 0.5
# Pixels beyond the outline in which the background is measured: about fifteen independent gradients.
SURROUNDINGS = 6.0
# Directions in which it is measured. Their median counts, so that one edge may pass by.
SECTORS = 8


@subkernel
def propose_dot(grid: Grid, limits: Limits, conic: Conic, length: int, result: Any) -> int:
    """Fill `result` if a contour of `length` points is a small, whole ellipse. Returns the number of near points."""
    longer, shorter = semi_axes(conic)
    if not (
        limits.smallest_dot - 1 < shorter < LARGEST_DOT and longer < min(MOST_ELONGATION * shorter, limits.largest + 1)
    ):
        return 0
    count = gather(grid, conic, BAND)
    if weigh(grid, count, 0.0, BAND, 0) < WHOLE * length:
        return 0
    # Noise moves the points of a soft outline further, and its corners could not be seen anyway.
    misfit = math.sqrt(DOT_MISFIT**2 + SOFT_MISFIT**2 * mean_profile(grid, count)[1])
    conic, band = refit(grid, limits, count, conic, ELLIPSE, longer), min(DOT_BAND * misfit / DOT_MISFIT, BAND)
    longer, shorter = semi_axes(conic)
    if not (limits.smallest_dot - 0.5 < shorter < LARGEST_DOT and longer < limits.largest + 0.5):
        return 0
    count = gather(grid, conic, band)
    support = weigh(grid, count, 0.0, band, 0)
    squares, strong, least = 0.0, 0, EVENNESS * mean_strength(grid, count)
    for place in range(count):
        squares += grid.measures[ACROSS, place] ** 2
        strong += (grid.measures[WEIGHT, place] > 0) & (grid.points[grid.near[place], STRENGTH] > least)
    # Thinning leaves a point for each step along the nearer axis.
    covered = strong / (4 * math.hypot(longer, shorter))
    if not (covered > (WHOLE if shorter < TOUCHING_DOT else MOSTLY_WHOLE) and squares < count * misfit**2):
        return 0
    note(grid, count, conic, min(covered, 1.0), band, support, result)
    result[SCORE] = math.nan
    return count if abs(result[POLARITY]) > WHOLE else 0


@subkernel
def dot_minus_log_nfa(grid: Grid, limits: Limits, row: Any, strength: float) -> float:
    """Test a dot against the texture of the free points around it. Those of other dots have been claimed."""
    conic, energies = conic_in(row), limits.sectors[0, :SECTORS]
    energies[:] = 0
    for place in range(gather(grid, conic, SURROUNDINGS)):
        point = grid.points[grid.near[place]]
        energies[int(sector_of(point[X] - conic[0], point[Y] - conic[1], SECTORS))] += np.float64(point[STRENGTH]) ** 2
    median = math.inf
    for energy in energies:
        higher = 0
        for other in energies:
            higher += other > energy
        median = min(median, energy) if higher < SECTORS // 2 else median
    area = math.pi * SURROUNDINGS * (sum(semi_axes(conic)) + SURROUNDINGS)
    evidence = contrast_evidence(grid, strength, SECTORS * median, area)
    return evidence - math.log(limits.width * limits.height)
