"""The points in a band about a straight line: gathering them, fitting them, and finding a stroke's other edge.

A line is (x, y, normal x, normal y). Places along it are measured from (x, y), in the direction (-normal y, normal x).
"""

import math
from typing import Any

import numpy as np

from outvote._jit import stage, subkernel
from outvote._jit.signatures import F64_1D
from outvote.hough.edgels.errors import error_variance
from outvote.hough.edgels.evidence import AGREEMENT, BAND, PARTNER_SHARE, minus_log_nfa, weigh
from outvote.hough.edgels.grid import (
    ACROSS,
    ALONG,
    FACING,
    WEIGHT,
    Grid,
    claim,
    list_points,
    mean_profile,
    mean_strength,
    points_between,
    rows_between,
)
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, STRENGTH, X, Y
from outvote.imaging.sampling import clamp

LineFrame = tuple[float, float, float, float]

# Pixels on each side, for blurred edges, which noise moves further.
SOFT_BAND = 2.5
# Pixels on each side, for scattered points and thick strokes in edge maps.
WIDEST_BAND = 5.0
# The ratio of its edges' strengths. A stroke has one background, unlike a slim face between two others.
LEAST_BALANCE = 0.7
# Times the mean distance from the middle. An even line ends at twice.
OUTLIER_DISTANCE = 2.5
# Square pixels. It keeps a line from spinning about a few points.
STIFFNESS = 2.0
ZERO, ONE = np.float32(0), np.float32(1)
# Stretches of a line over which its residuals are summed, to see how wavy it is.
STRETCHES = 8

# A row of a table of results: a line through (X, Y), the places of its ends, and what is known of it.
LOW, HIGH, CENTER_ERROR, BLUR, UNIT = range(4, 9)  # lengths; the last is that of a pixel of its level
ANGLE_ERROR, SCORE, IS_STROKE, LAST_CLAIM, FIELDS = range(9, 14)


@stage
def gather(grid: Grid, line: LineFrame, low: float, high: float, reach: float) -> int:
    """List and measure the points within `reach` of the line, between the places `low` and `high`."""
    x, y, normal_x, normal_y = line
    points, near, measures, count = grid.points, grid.near, grid.measures, np.uint64(0)
    middle, half, listed = (low + high) / 2, (high - low) / 2, 0
    center_x, half_width = x - middle * normal_y, half * abs(normal_y) + reach * abs(normal_x)
    center_y, half_height = y + middle * normal_x, half * abs(normal_x) + reach * abs(normal_y)
    inverse = 1 / (normal_x if abs(normal_x) > 1e-9 else 1e-9)
    slack = (reach + abs(normal_y) * grid.cell / 2) * abs(inverse)
    for row in range(*rows_between(grid, center_y - half_height, center_y + half_height)):
        crossing = x - ((row + 0.5) * grid.cell - y) * normal_y * inverse
        left, right = max(crossing - slack, center_x - half_width), min(crossing + slack, center_x + half_width)
        first, stop = points_between(grid, row, left, right)
        listed = list_points(grid, first, stop, listed)
    x32, y32, nx, ny = np.float32(x), np.float32(y), np.float32(normal_x), np.float32(normal_y)
    for index in grid.listed[:listed]:
        dx, dy = points[index, X] - x32, points[index, Y] - y32
        across, along = dx * nx + dy * ny, dy * nx - dx * ny
        facing = points[index, NORMAL_X] * nx + points[index, NORMAL_Y] * ny if grid.oriented else ONE
        near[count], measures[ACROSS, count], measures[ALONG, count] = index, across, along
        measures[FACING, count] = facing if points[index, STRENGTH] > 0 else ZERO
        count += np.uint64((abs(across) <= np.float32(reach)) & (abs(along - np.float32(middle)) <= np.float32(half)))
    return int(np.int64(count))


@subkernel
def regress(grid: Grid, count: int) -> tuple[float, float, float]:
    """The weighted points' mean place, their mean distance from the line, and their slope against it."""
    across, along, weights = grid.measures[ACROSS], grid.measures[ALONG], grid.measures[WEIGHT]
    total, sum_along, sum_across, squares, products = 1e-30, 0.0, 0.0, 0.0, 0.0
    for place in range(count):
        weight, t, d = np.float64(weights[place]), np.float64(along[place]), np.float64(across[place])
        total, sum_along, sum_across = total + weight, sum_along + weight * t, sum_across + weight * d
        squares, products = squares + weight * t * t, products + weight * t * d
    center, offset = sum_along / total, sum_across / total
    return (
        center,
        offset,
        (products / total - center * offset) / (squares / total - center * center + STIFFNESS / total),
    )


@subkernel
def move(grid: Grid, count: int, line: LineFrame, center: float, offset: float, slope: float) -> LineFrame:
    """The line that `regress` describes. The near points are measured from it anew."""
    x, y, normal_x, normal_y = line
    cosine = 1 / math.sqrt(1 + slope * slope)
    sine, across, along = slope * cosine, grid.measures[ACROSS], grid.measures[ALONG]
    for place in range(count):
        t, d = along[place] - np.float32(center), across[place] - np.float32(offset)
        along[place] = t * np.float32(cosine) + d * np.float32(sine)
        across[place] = d * np.float32(cosine) - t * np.float32(sine)
    x, y = x - center * normal_y + offset * normal_x, y + center * normal_x + offset * normal_y
    return x, y, normal_x * cosine + normal_y * sine, normal_y * cosine - normal_x * sine


@subkernel
def refit(grid: Grid, count: int, line: LineFrame) -> LineFrame:
    """Move the line onto the weighted points."""
    center, offset, slope = regress(grid, count)
    return move(grid, count, line, center, offset, slope)


@subkernel
def best_band(grid: Grid, count: int, reach: float, places: int) -> tuple[float, float]:
    """The line's highest minus log NFA, and the band that gives it."""
    best, best_band, band = -math.inf, BAND, BAND
    while band <= (SOFT_BAND if grid.oriented else WIDEST_BAND):
        weigh(grid, count, 0.0, band, polarity_within(band))
        score = minus_log_nfa(grid, count, band, reach, 2, places)
        if score > best:
            best, best_band = score, band
        band *= 2
    return best, best_band


@subkernel
def polarity_within(band: float) -> int:
    """An edge may swap its light and dark sides, as on a chequerboard. In a wide band, that is another edge."""
    return int(band > BAND)


@subkernel
def other_edge(grid: Grid, count: int, stroke_width: float) -> float:
    """How far off the line the other edge of its stroke runs, or 0 if there is none. The line faces as its points."""
    across, facing, along = grid.measures[ACROSS], grid.measures[FACING], grid.measures[ALONG]
    own, low, high = 0, np.float32(math.inf), np.float32(-math.inf)
    for place in range(count):
        mine = (abs(across[place]) < BAND) & (facing[place] > AGREEMENT)
        own += mine
        low, high = min(low, along[place] if mine else low), max(high, along[place] if mine else high)
    best, least = 0.0, PARTNER_SHARE * own
    for side in (-1.0, 1.0):
        total, opposed = 0.0, 0
        for place in range(count):
            distance = side * across[place]
            beside = (
                (distance > BAND) & (distance < stroke_width + 0.5) & (along[place] >= low) & (along[place] <= high)
            )
            beside &= facing[place] < -AGREEMENT
            total, opposed = total + (across[place] if beside else 0.0), opposed + beside
        if opposed > least and not 0 < abs(best) < abs(total / opposed):  # the gap to a neighbour is wider
            support = weigh(grid, count, total / opposed, BAND, -1)
            strength = mean_strength(grid, count) if support > least else 0.0
            weigh(grid, count, 0.0, BAND, 1)
            if strength and LEAST_BALANCE < strength / mean_strength(grid, count) < 1 / LEAST_BALANCE:
                best = total / opposed
    return best


@stage
def fit_and_claim(
    grid: Grid, count: int, line: LineFrame, band: float, stroke_width: float, total: int, result: F64_1D
) -> int:
    """Fit an accepted line for the last time, fill in its `result`, and claim its points after `total` others."""
    partner = other_edge(grid, count, stroke_width) if grid.oriented and stroke_width > 0 else 0.0
    for _ in range(1 if grid.oriented and band == BAND else 3):
        weigh(grid, count, 0.0, band, 1 if partner else polarity_within(band))
        weigh_by_strength(grid, count)
        line = refit(grid, count, line)
    _note_errors(grid, count, result)
    total = claim(grid, count, total)
    if partner:
        weigh(grid, count, partner, band, -1)
        weigh_by_strength(grid, count)
        center, offset, slope = regress(grid, count)
        line = move(grid, 0, line, 0.0, (offset - slope * center) / 2, slope / 2)
    else:
        weigh(grid, count, 0.0, 1.5 * band, 1)  # the fringe of scattered points would otherwise make lines of its own
    total = claim(grid, count, total)
    result[X], result[Y], result[NORMAL_X], result[NORMAL_Y] = line
    result[IS_STROKE], result[LAST_CLAIM] = partner != 0, total
    return total


@subkernel
def _note_errors(grid: Grid, count: int, result: Any) -> None:
    """Work out the errors of a line that has just been fitted to the weighted points."""
    across, along, weights = grid.measures[ACROSS], grid.measures[ALONG], grid.measures[WEIGHT]
    support = squares = leverage = ZERO
    for place in range(count):
        used = ONE if weights[place] > 0 else ZERO
        support, squares, leverage = (
            support + used,
            squares + used * across[place] ** 2,
            leverage + used * along[place] ** 2,
        )
    sums, scale = result[:STRETCHES], STRETCHES / math.sqrt(12 * leverage / support + 1)  # the row is still free
    sums[:] = 0
    for place in range(count):
        stretch = clamp(along[place] * scale + STRETCHES / 2, STRETCHES - 1.0)
        sums[np.uint64(stretch)] += across[place] if weights[place] > 0 else ZERO
    batches = 0.0
    for total in sums:
        batches += total * total * STRETCHES / (STRETCHES - 2)
    strength, blur = mean_profile(grid, count)
    variance = error_variance(grid, strength, blur, int(support), float(squares), batches, 2)
    result[CENTER_ERROR], result[BLUR] = math.sqrt(variance / support), math.sqrt(blur)
    half_length = math.sqrt(3 * leverage / support)  # as for even points
    result[LOW], result[HIGH], result[UNIT] = -half_length, half_length, 1.0
    result[ANGLE_ERROR] = math.degrees(math.sqrt(variance / (leverage + STIFFNESS)))


@subkernel
def extent(grid: Grid, count: int) -> float:
    """How far from their middle the weighted points reach, but for outliers, which would have great leverage."""
    along, weights = grid.measures[ALONG], grid.measures[WEIGHT]
    total = support = np.float32(1e-30)
    for place in range(count):
        total, support = total + weights[place] * abs(along[place]), support + weights[place]
    return OUTLIER_DISTANCE * float(total / support)


@subkernel
def weigh_by_strength(grid: Grid, count: int) -> None:
    """Noise moves an edge point the less, the stronger its gradient is."""
    scale, weights = np.float32(1 / mean_strength(grid, count)), grid.measures[WEIGHT]
    for place in range(count):
        weights[place] *= min(grid.points[grid.near[place], STRENGTH] * scale, np.float32(1)) ** 2


@subkernel
def lies_along(result: Any, other: Any, aside: float, beyond: float) -> bool:
    """Whether both ends of a result lie no further `aside` of another's line, and no further `beyond` its ends."""
    for end in (result[LOW], result[HIGH]):
        dx, dy = result[X] - end * result[NORMAL_Y] - other[X], result[Y] + end * result[NORMAL_X] - other[Y]
        across, along = dx * other[NORMAL_X] + dy * other[NORMAL_Y], dy * other[NORMAL_X] - dx * other[NORMAL_Y]
        if not (abs(across) <= aside and other[LOW] - beyond < along < other[HIGH] + beyond):
            return False
    return True
