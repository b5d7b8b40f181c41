"""The points in a ring about a circle or an ellipse: gathering, fitting and judging them.

A conic is (x, y, xx, xy, yy): the points whose offset d from (x, y) has dᵀ [[xx, xy], [xy, yy]] d = 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import stage, subkernel
from outvote._jit.signatures import F64_1D, F64_2D
from outvote.hough.conics.coverage import SECTORS, coverage
from outvote.hough.edgels.evidence import (
    BAND,
    BLIND_REACH,
    CHANCE_OF_AGREEMENT,
    REACH,
    minus_log_nfa,
    weigh,
)
from outvote.hough.edgels.grid import ACROSS, FACING, WEIGHT, Grid, list_points, points_between, rows_between
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, STRENGTH, X, Y
from outvote.hough.least_squares import add_equation, clear
from outvote.numerics.cholesky import solve

Conic = tuple[float, float, float, float, float]

CIRCLE, ELLIPSE = 3, 5  # degrees of freedom
# The share of the radius that perspective and manufacture add to the band.
OUT_OF_ROUND = 0.015
# Pixels. Beyond it the band grows with the root, or any texture would cover the outline.
LARGE_RADIUS = 100.0
# The share of the outline inside the image. Half may be hidden, and a rounded corner is no circle.
LEAST_COVERAGE = 0.34
# Pixels. This over the radius is added to the coverage, since any bend follows a small ring.
SMALL_MARGIN = 2.6
# Pixels, below which that margin grows no more.
SMALL_RADIUS = 8.0
# Added coverage for a ring that is as often lighter as darker inside, and so may join unrelated arcs.
MIXED_MARGIN = 0.1
# Pixels that the pixel grid adds to the band.
JAGGEDNESS = 0.75
# Refits. Nearly all end after two or three.
MOST_ROUNDS = 8
# Refits go on while the support grows by this factor.
GROWTH = 1.02
# The factor by which a refit may leave the range of radii on its way.
LEEWAY = 1.35
# Points for each pixel of radius, in the first rounds. With fewer, a ring cannot reach its coverage.
LEAST_SUPPORT = 0.6, 0.9, 1.1
SCORE, COVERAGE, POLARITY, COLUMNS = range(5, 9)  # columns of a table of conics, after the five numbers


class Limits(NamedTuple):
    """What a search accepts, and its scratch space."""

    smallest: float  # semi-axis
    largest: float
    width: float  # of the image
    height: float
    system: F64_2D
    sectors: F64_2D


def limits_for(edges: Edges, smallest: float, largest: float) -> Limits:
    height, width = map(float, edges.shape)
    return Limits(smallest, largest, width, height, np.empty((6, 6)), np.empty((3, SECTORS)))


@subkernel
def conic_in(row: Any) -> Conic:
    return row[0], row[1], row[2], row[3], row[4]


@subkernel
def semi_axes(conic: Conic) -> tuple[float, float]:
    """The longer and the shorter semi-axis; NaN unless it is an ellipse."""
    mean, spread = (conic[2] + conic[4]) / 2, math.sqrt(((conic[2] - conic[4]) / 2) ** 2 + conic[3] ** 2)
    return 1 / np.sqrt(mean - spread), 1 / np.sqrt(mean + spread)


@subkernel
def measure(points: Any, index: int, conic: Any) -> tuple[Any, Any]:
    """A point's distance from the outline, which is exact for a circle, and the cosine between their normals."""
    x, y, xx, xy, yy = conic
    dx, dy = points[index, X] - x, points[index, Y] - y
    out_x, out_y = xx * dx + xy * dy, xy * dx + yy * dy
    level, inverse = math.sqrt(dx * out_x + dy * out_y), np.float32(1) / math.sqrt(out_x * out_x + out_y * out_y)
    return (level * level - level) * inverse, (
        points[index, NORMAL_X] * out_x + points[index, NORMAL_Y] * out_y
    ) * inverse


@subkernel
def gather(grid: Grid, conic: Conic, reach: float) -> int:
    """List and measure the points within `reach` of the outline."""
    x, y, xx, xy, yy = conic
    points, near, measures, count = grid.points, grid.near, grid.measures, np.uint64(0)
    (longer, shorter), listed = semi_axes(conic), 0
    outer, inner, height = longer + reach, max(shorter - reach, 0.0), math.sqrt(xx / (xx * yy - xy * xy)) + reach
    lowest, highest = (inner / shorter) ** 2, (1 + reach / shorter) ** 2  # a first sieve, with no roots
    for row in range(*rows_between(grid, y - height, y + height)):
        rise = abs((row + 0.5) * grid.cell - y)
        wide = math.sqrt(max(outer**2 - max(rise - grid.cell / 2, 0.0) ** 2, 0.0))
        hole = math.sqrt(max(inner**2 - (rise + grid.cell / 2) ** 2, 0.0))
        first, pause = points_between(grid, row, x - wide, x - hole)
        resume, stop = points_between(grid, row, x + hole, x + wide)
        listed = list_points(grid, max(pause, resume), stop, list_points(grid, first, pause, listed))
    narrow = np.float32(x), np.float32(y), np.float32(xx), np.float32(xy), np.float32(yy)
    for index in grid.listed[:listed]:
        dx, dy = points[index, X] - narrow[0], points[index, Y] - narrow[1]
        level = dx * (narrow[2] * dx + (narrow[3] + narrow[3]) * dy) + narrow[4] * dy * dy
        near[count] = index
        count += np.uint64((level >= np.float32(lowest)) & (level <= np.float32(highest)))
    for place in range(count):
        across, facing = measure(points, near[place], narrow)
        free = np.float32(points[near[place], STRENGTH] > 0)
        measures[ACROSS, place], measures[FACING, place] = across, facing * free if grid.oriented else free
    candidates, count = count, np.uint64(0)
    for place in range(candidates):
        across = measures[ACROSS, place]
        near[count], measures[ACROSS, count], measures[FACING, count] = near[place], across, measures[FACING, place]
        count += np.uint64(abs(across) <= reach)
    return int(np.int64(count))


@subkernel
def add_point(system: Any, u: float, v: float, weight: float, freedoms: int) -> None:
    """The conic u² + v² = a u + b v + c + d (u² - v²) + e u v is linear in its numbers. A circle has no d or e."""
    if freedoms == CIRCLE:
        add_equation(system, (u, v, 1.0, u * u + v * v), weight)
    else:
        add_equation(system, (u, v, 1.0, u * u - v * v, u * v, u * u + v * v), weight)


@subkernel
def solve_conic(system: Any, freedoms: int, x: float, y: float, size: float) -> Conic:
    """The conic that best fits the points added, which were measured from (x, y) in units of `size`."""
    solution = system[freedoms]
    solve(system, freedoms, solution)
    a, b, c = solution[0], solution[1], solution[2]
    d, e = (solution[3], solution[4]) if freedoms == ELLIPSE else (0.0, 0.0)
    xx, xy, yy = 1 - d, -e / 2, 1 + d
    u, v = (yy * a - xy * b) / (2 * (xx * yy - xy * xy)), (xx * b - xy * a) / (2 * (xx * yy - xy * xy))
    scale = 1 / ((c + (a * u + b * v) / 2) * size * size)
    return x + u * size, y + v * size, xx * scale, xy * scale, yy * scale


@subkernel
def refit(grid: Grid, limits: Limits, count: int, conic: Conic, freedoms: int, size: float) -> Conic:
    clear(limits.system)
    for place in range(count):
        weight, point = grid.measures[WEIGHT, place], grid.near[place]
        if weight > 0:
            u, v = (grid.points[point, X] - conic[0]) / size, (grid.points[point, Y] - conic[1]) / size
            add_point(limits.system, u, v, np.float64(weight), freedoms)
    return solve_conic(limits.system, freedoms, conic[0], conic[1], size)


@stage
def refine_and_validate(
    grid: Grid, limits: Limits, conic: Conic, freedoms: int, polarity: int, slack: float, result: F64_1D
) -> int:
    """Refine a conic that may be `slack` pixels off, and judge it. Fills `result`, a row of a table of conics.

    Returns the number of near points, of which the support has weight, or 0 for a refusal.
    """
    support, band, result[COVERAGE] = 0, BAND, 0.0
    for attempt in range(MOST_ROUNDS):
        longer, shorter = semi_axes(conic)
        if not (shorter > limits.smallest / LEEWAY and longer < limits.largest * LEEWAY):
            return 0
        band = (
            max(BAND, OUT_OF_ROUND * min(shorter, math.sqrt(LARGE_RADIUS * shorter)) + JAGGEDNESS)
            + slack / (1 + attempt) ** 2
        )
        count = gather(grid, conic, band)
        before, support = support, weigh(grid, count, 0.0, band, polarity if attempt < 2 else 0)
        if support < max(2.0 * freedoms, grid.oriented * shorter * LEAST_SUPPORT[min(attempt, 2)]):
            return 0
        conic = refit(grid, limits, count, conic, freedoms, longer)
        if support <= GROWTH * before and (attempt >= 2 or slack == 0):
            break
    longer, shorter = semi_axes(conic)
    if not (shorter > limits.smallest - 0.5 and longer < limits.largest + 0.5):
        return 0
    reach = min(band * (REACH if grid.oriented else BLIND_REACH) / BAND, max(shorter, 2 * band))
    count = gather(grid, conic, reach)
    support = weigh(grid, count, 0.0, band, 0)
    places = int(limits.width * limits.height * longer ** ((freedoms - 3) / 2) / 100) + 1
    result[SCORE] = minus_log_nfa(grid, count, band, reach, freedoms, places)
    if result[SCORE] <= 0:
        return 0
    # In texture, chance alone covers part of any outline.
    by_chance = (count - support) * band / reach * (CHANCE_OF_AGREEMENT if grid.oriented else 1.0) / support
    covered = coverage(grid, count, support, conic, limits.width, limits.height, limits.sectors)
    result[COVERAGE], result[POLARITY] = covered * (1 - by_chance), 0.0
    for entry in range(5):
        result[entry] = conic[entry]
    for place in range(count):
        result[POLARITY] += (grid.measures[WEIGHT, place] > 0) * grid.measures[FACING, place] / support
    margin = SMALL_MARGIN / max(shorter, SMALL_RADIUS) + MIXED_MARGIN * (1 - abs(result[POLARITY]))
    return count if result[COVERAGE] >= LEAST_COVERAGE + margin else 0
