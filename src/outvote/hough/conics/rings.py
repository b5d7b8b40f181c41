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
from outvote.hough.edgels.grid import (
    ACROSS,
    FACING,
    NEAR_NORMAL_X,
    NEAR_NORMAL_Y,
    NEAR_X,
    NEAR_Y,
    WEIGHT,
    Grid,
    list_points,
    points_between,
    rows_between,
)
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, STRENGTH, X, Y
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
# Points for each pixel of radius. With fewer, a ring cannot reach its coverage.
LEAST_SUPPORT = 0.6
# Pixels. An outline that a refit moves less has converged.
CONVERGED = 0.3
# The columns of a table of conics, after their five numbers. The score of a dot is NaN until it has been tested.
SCORE, COVERAGE, POLARITY, HALF_WIDTH, SUPPORT, COLUMNS = range(5, 11)


class Limits(NamedTuple):
    """What a search accepts, and its scratch space."""

    smallest: float  # semi-axis
    largest: float
    smallest_dot: float  # infinite where none are sought
    width: float  # of the image
    height: float
    system: F64_2D
    roots: F64_2D
    sectors: F64_2D


def limits_for(edges: Edges, smallest: float, largest: float, smallest_dot: float) -> Limits:
    height, width = map(float, edges.shape)
    scratch = np.empty((6, 6)), np.empty((5, 5)), np.empty((4, SECTORS))
    return Limits(float(smallest), float(largest), float(smallest_dot), width, height, *scratch)


@subkernel
def conic_in(row: Any) -> Conic:
    return row[0], row[1], row[2], row[3], row[4]


@subkernel
def semi_axes(conic: Conic) -> tuple[float, float]:
    """The longer and the shorter semi-axis; NaN unless it is an ellipse."""
    mean, spread = (conic[2] + conic[4]) / 2, math.sqrt(((conic[2] - conic[4]) / 2) ** 2 + conic[3] ** 2)
    return 1 / np.sqrt(mean - spread), 1 / np.sqrt(mean + spread)


@subkernel
def measure(x: Any, y: Any, normal_x: Any, normal_y: Any, conic: Any) -> tuple[Any, Any]:
    """A point's distance from the outline, which is exact for a circle, and the cosine between their normals."""
    center_x, center_y, xx, xy, yy = conic
    dx, dy = x - center_x, y - center_y
    out_x, out_y = xx * dx + xy * dy, xy * dx + yy * dy
    level, inverse = math.sqrt(dx * out_x + dy * out_y), np.float32(1) / math.sqrt(out_x * out_x + out_y * out_y)
    return (level * level - level) * inverse, (normal_x * out_x + normal_y * out_y) * inverse


@stage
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
    xs, ys, normals_x, normals_y = measures[NEAR_X], measures[NEAR_Y], measures[NEAR_NORMAL_X], measures[NEAR_NORMAL_Y]
    for place in range(count):
        point = points[near[place]]
        xs[place], ys[place], measures[FACING, place] = point[X], point[Y], point[STRENGTH]
        normals_x[place], normals_y[place] = point[NORMAL_X], point[NORMAL_Y]
    return _keep_within(grid, int(np.int64(count)), narrow, reach)


@subkernel
def _keep_within(grid: Grid, count: int, conic: Any, reach: float) -> int:
    """Measure the near points from an outline, and keep those within `reach`. Claimed ones come with a facing of 0."""
    measures, within = grid.measures, 0
    xs, ys, normals_x, normals_y = measures[NEAR_X], measures[NEAR_Y], measures[NEAR_NORMAL_X], measures[NEAR_NORMAL_Y]
    across, facing = measures[ACROSS], measures[FACING]
    for place in range(count):
        distance, cosine = measure(xs[place], ys[place], normals_x[place], normals_y[place], conic)
        free = np.float32(facing[place] > 0)
        across[place], facing[place] = distance, cosine * free if grid.oriented else free
        within += abs(distance) <= np.float32(reach)
    place = count
    while count > within and place:  # they are few, so the last point takes the place of each
        place -= 1
        if not abs(across[place]) <= np.float32(reach):
            count -= 1
            grid.near[place] = grid.near[count]
            for row in range(NEAR_NORMAL_Y + 1):
                measures[row, place] = measures[row, count]
    return count


@subkernel
def fit_conic(xs: Any, ys: Any, weights: Any, frame: tuple[float, float, float], freedoms: int, system: Any) -> Conic:
    """The algebraic fit to some points, which are measured from the x and y of `frame`, in units of its size.

    The conic u² + v² = a u + b v + c + d (u² - v²) + e u v is linear in its numbers. A circle has no d or e.
    """
    x, y, size = frame
    # The moments of u and v stay in registers, where normal equations would not.
    m00 = m10 = m01 = m20 = m11 = m02 = m30 = m21 = m12 = m03 = m40 = m31 = m22 = m13 = m04 = 0.0
    for place in range(len(weights)):
        w, u, v = np.float64(weights[place]), xs[place] - x, ys[place] - y
        u, v = u * (1 / size), v * (1 / size)
        uu, uv, vv = u * u, u * v, v * v
        wuu, wvv = w * uu, w * vv
        m00, m10, m01, m20, m11, m02 = m00 + w, m10 + w * u, m01 + w * v, m20 + wuu, m11 + w * uv, m02 + wvv
        m30, m21, m12, m03 = m30 + wuu * u, m21 + wuu * v, m12 + wvv * u, m03 + wvv * v
        m40, m31, m22, m13, m04 = m40 + wuu * uu, m31 + wuu * uv, m22 + wuu * vv, m13 + wvv * uv, m04 + wvv * vv
    _set_row(system[0], (m20,))
    _set_row(system[1], (m11, m02))
    _set_row(system[2], (m10, m01, m00))
    _set_row(system[3], (m30 - m12, m21 - m03, m20 - m02, m40 - 2 * m22 + m04))
    _set_row(system[4], (m21, m12, m11, m31 - m13, m22))
    _set_row(system[5], (m30 + m12, m21 + m03, m20 + m02, m40 - m04, m31 + m13))
    solution = system[5]
    solve(system, freedoms, solution)
    a, b, c = solution[0], solution[1], solution[2]
    d, e = (solution[3], solution[4]) if freedoms == ELLIPSE else (0.0, 0.0)
    xx, xy, yy = 1 - d, -e / 2, 1 + d
    u, v = (yy * a - xy * b) / (2 * (xx * yy - xy * xy)), (xx * b - xy * a) / (2 * (xx * yy - xy * xy))
    scale = 1 / ((c + (a * u + b * v) / 2) * size * size)
    return x + u * size, y + v * size, xx * scale, xy * scale, yy * scale


@subkernel
def _set_row(row: Any, values: tuple[Any, ...]) -> None:
    for column in range(len(values)):
        row[column] = values[column]


@subkernel
def refit(grid: Grid, limits: Limits, count: int, conic: Conic, freedoms: int, size: float) -> Conic:
    """Fit the weighted near points."""
    frame = conic[0], conic[1], size
    return fit_conic(
        grid.measures[NEAR_X], grid.measures[NEAR_Y], grid.measures[WEIGHT][:count], frame, freedoms, limits.system
    )


@subkernel
def _distance(first: Conic, second: Conic) -> float:
    """About how far apart two like outlines run."""
    change = abs(first[2] - second[2]) + abs(first[3] - second[3]) + abs(first[4] - second[4])
    return abs(first[0] - second[0]) + abs(first[1] - second[1]) + change * semi_axes(first)[0] ** 3 / 4


@subkernel
def note(grid: Grid, count: int, conic: Conic, covered: float, band: float, support: int, result: Any) -> None:
    """Fill a row of a table of conics, but for its score."""
    facing = np.float32(0)
    for place in range(count):
        facing += grid.measures[FACING, place] if grid.measures[WEIGHT, place] > 0 else np.float32(0)
    result[0], result[1], result[2], result[3], result[4] = conic
    result[COVERAGE], result[POLARITY], result[HALF_WIDTH], result[SUPPORT] = covered, facing / support, band, support


@subkernel
def band_for(shorter: float) -> float:
    """The half width of the band about an outline with this shorter semi-axis."""
    return max(BAND, OUT_OF_ROUND * min(shorter, math.sqrt(LARGE_RADIUS * shorter)) + JAGGEDNESS)


@subkernel
def freedoms_of(row: Any) -> int:
    return CIRCLE if row[2] == row[4] and row[3] == 0 else ELLIPSE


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
        band = band_for(shorter) + slack / (1 + attempt) ** 2
        count = gather(grid, conic, band)
        before, support = support, weigh(grid, count, 0.0, band, polarity if attempt < 2 else 0)
        if support < max(2.0 * freedoms, grid.oriented * shorter * LEAST_SUPPORT):
            return 0
        previous, conic = conic, refit(grid, limits, count, conic, freedoms, longer)
        if slack == 0 and _distance(previous, conic) < CONVERGED:
            break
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
    if slack:  # the last refit had a wider band, and may not have converged
        conic = refit(grid, limits, count, conic, freedoms, longer)
    note(grid, count, conic, covered * (1 - by_chance), band, support, result)
    margin = SMALL_MARGIN / max(shorter, SMALL_RADIUS) + MIXED_MARGIN * (1 - abs(result[POLARITY]))
    return count if result[COVERAGE] >= LEAST_COVERAGE + margin else 0
