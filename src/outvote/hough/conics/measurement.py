"""What is reported of an outline: its axes without the bias of blur, their errors, and its roundness."""

import math
from typing import Any

import numpy as np

from outvote._jit import stage, subkernel
from outvote._jit.signatures import F64_1D
from outvote.hough.conics.coverage import sector_of
from outvote.hough.conics.rings import (
    CIRCLE,
    COVERAGE,
    ELLIPSE,
    POLARITY,
    SCORE,
    SUPPORT,
    Limits,
    conic_in,
    freedoms_of,
    semi_axes,
)
from outvote.hough.edgels.errors import error_variance, largest_deviation
from outvote.hough.edgels.grid import ACROSS, NEAR_X, NEAR_Y, SECTOR, WEIGHT, Grid, mean_profile
from outvote.hough.least_squares import add_equation, clear
from outvote.imaging.gradients import BLUR_VARIANCE
from outvote.numerics.cholesky import factorize, forward_substitute

# Stretches of an outline over which its residuals are averaged: enough to show five lobes, and to average out noise.
STRETCHES = 16
# Degrees. An angle that the data leave open is spread evenly over half a turn, and has this deviation.
OPEN_ANGLE = 52.0
# The share of the correction for blur that stays uncertain, since a lens does not blur quite as a Gaussian does.
BIAS_ERROR = 0.2
# Added to the diagonal, so that what the data leave open gets a huge variance, and not NaN.
RIDGE = 1e-9

# A row of a table of outlines. Its longer semi-axis lies at ANGLE radians, and a pixel of its level has the size UNIT.
CENTER_X, CENTER_Y, LONGER, SHORTER, CENTER_ERROR, SIZE_ERROR, BLUR, UNIT = range(8)  # lengths
ANGLE, ANGLE_ERROR, ROUNDNESS, OUTLINE_SCORE, OUTLINE_COVERAGE, OUTLINE_POLARITY, FIELDS = range(8, 15)


@stage
def measure_outline(grid: Grid, limits: Limits, count: int, row: F64_1D, outline: F64_1D) -> None:
    """Fill a row of a table of outlines, from a row of conics whose support has weight."""
    conic, freedoms = conic_in(row), freedoms_of(row)
    (longer, shorter), angle = semi_axes(conic), math.atan2(-2 * conic[3], conic[4] - conic[2]) / 2
    squares = _sum_stretches(grid, count, conic[0], conic[1], angle, longer, shorter, limits.sectors)
    batches, inner, outer, seen = 0.0, math.inf, -math.inf, 0
    clear(limits.system)
    for stretch in range(STRETCHES):
        points, residuals, u, v = limits.sectors[:, stretch]
        if points:
            batches, seen = batches + residuals**2, seen + 1
            inner, outer = min(inner, residuals / points), max(outer, residuals / points)
            _add_stretch(limits.system, u / points, v / points, longer, shorter, points, freedoms)
    batches *= seen / max(seen - freedoms, 1)
    strength, blur = mean_profile(grid, count)
    variance = error_variance(grid, strength, blur, int(row[SUPPORT]), squares, batches, freedoms)
    roots = limits.roots  # the covariance of two unknowns is the product of their rows
    factorize(limits.system, ELLIPSE, 0.0, RIDGE, RIDGE)
    clear(roots)
    for unknown in range(ELLIPSE):
        roots[unknown, unknown] = math.sqrt(variance)
        forward_substitute(limits.system, ELLIPSE, roots[unknown])

    # Blur pulls an edge inwards in proportion to its curvature; a fit sees about the mean over the outline.
    pull = grid.oriented * (BLUR_VARIANCE + blur) / 2
    # Blur gives even a point an outline. Near that size, where this share is 1, the radius hardly moves it.
    unresolved = min(4 * pull / (longer * shorter), 1.0)
    bias_error, pull = BIAS_ERROR * pull / shorter * (1 + 2 * unresolved**4), pull * math.sqrt(1 - unresolved**2)
    outline[CENTER_X], outline[CENTER_Y], outline[ANGLE] = conic[0], conic[1], angle
    outline[LONGER], outline[SHORTER] = longer + pull / shorter, shorter + pull / longer
    outline[CENTER_ERROR] = largest_deviation(_product(roots, 0, 0), _product(roots, 0, 1), _product(roots, 1, 1))
    size_variance = max(_product(roots, 2, 2), _product(roots, 3, 3) if freedoms == ELLIPSE else 0.0)
    outline[SIZE_ERROR] = math.sqrt(size_variance + bias_error**2)
    if freedoms == CIRCLE:
        outline[ANGLE_ERROR], outline[ROUNDNESS] = OPEN_ANGLE, (longer + inner) / (longer + outer)
    else:
        turn = math.degrees(math.sqrt(_product(roots, 4, 4)) * longer / (longer**2 - shorter**2))
        outline[ANGLE_ERROR], outline[ROUNDNESS] = min(turn, OPEN_ANGLE), outline[SHORTER] / outline[LONGER]
    outline[BLUR], outline[UNIT] = math.sqrt(blur), 1.0
    outline[OUTLINE_SCORE], outline[OUTLINE_COVERAGE] = row[SCORE], row[COVERAGE]
    outline[OUTLINE_POLARITY] = row[POLARITY]


@subkernel
def _product(rows: Any, first: int, second: int) -> float:
    total = 0.0
    for column in range(ELLIPSE):
        total += rows[first, column] * rows[second, column]
    return total


@subkernel
def _sum_stretches(
    grid: Grid, count: int, x: float, y: float, angle: float, longer: float, shorter: float, sums: Any
) -> float:
    """Sum, for each stretch, its points, their residuals and their places on the unit circle. Returns the squares."""
    xs, ys, stretches = grid.measures[NEAR_X], grid.measures[NEAR_Y], grid.measures[SECTOR]
    cosine, sine, squares = np.float32(math.cos(angle)), np.float32(math.sin(angle)), 0.0
    for place in range(count):  # the copies of the points become their places on the unit circle
        dx, dy = xs[place] - np.float32(x), ys[place] - np.float32(y)
        u, v = (dx * cosine + dy * sine) * np.float32(1 / longer), (dy * cosine - dx * sine) * np.float32(1 / shorter)
        xs[place], ys[place], stretches[place] = u, v, sector_of(u, v, STRETCHES)
    clear(sums)
    for place in range(count):
        if grid.measures[WEIGHT, place] > 0:
            stretch, residual = np.uint32(stretches[place]), np.float64(grid.measures[ACROSS, place])
            sums[0, stretch] += 1
            sums[1, stretch] += residual
            sums[2, stretch] += xs[place]
            sums[3, stretch] += ys[place]
            squares += residual * residual
    return squares


@subkernel
def _add_stretch(system: Any, u: float, v: float, longer: float, shorter: float, points: float, freedoms: int) -> None:
    """Add how the outline moves along its normal with the centre, the semi-axes and a shear, in its own frame."""
    scale = 1 / math.sqrt((u * shorter) ** 2 + (v * longer) ** 2)
    normal_u, normal_v = u * shorter * scale, v * longer * scale
    if freedoms == CIRCLE:
        add_equation(system, (normal_u, normal_v, 1.0), points)
    else:
        add_equation(system, (normal_u, normal_v, normal_u * u, normal_v * v, normal_v * u), points)
