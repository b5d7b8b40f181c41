"""The points in a ring about a circle or an ellipse: gathering, fitting and judging them.

An oval is (x, y, xx, xy, yy): the points whose offset d from (x, y) has dᵀ [[xx, xy], [xy, yy]] d = 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import stage, subkernel
from outvote.hough.arithmetic import add_equation, clear, solve_in_place
from outvote.hough.edgels.evidence import (
    BAND,
    BLIND_REACH,
    CHANCE_OF_AGREEMENT,
    REACH,
    significance,
    weigh,
)
from outvote.hough.edgels.gradients import NORMAL_X, NORMAL_Y, STRENGTH, X, Y
from outvote.hough.edgels.grid import ACROSS, FACING, WEIGHT, Grid, list_points, points_between, rows_between
from outvote.hough.edgels.points import Edges
from outvote.hough.ovals.coverage import SECTORS, coverage

Oval = tuple[Any, Any, Any, Any, Any]  # floats of either width

CIRCLE, ELLIPSE = 3, 5  # degrees of freedom
OUT_OF_ROUND = 0.015  # of the radius: what perspective and manufacture add to the band
LARGE_RADIUS = 100.0  # pixels: beyond, the band grows with the root, or any texture would cover the outline
LEAST_COVERAGE = 0.34  # of the outline inside the image: half may be hidden, and a rounded corner is no circle
SMALL_SURCHARGE, SMALL_RADIUS = 2.6, 8.0  # pixels over the radius, down to that one: any bend follows a small ring
MIXED_SURCHARGE = 0.1  # for a ring that is as often lighter as darker inside, and so may join unrelated arcs
JAGGEDNESS = 0.75  # pixels, that the pixel grid adds to the band
MOST_ROUNDS, GROWTH = 8, 1.02  # refits go on while the support grows by this factor
LEEWAY = 1.35  # by which a refit may leave the range of radii on its way
LEAST_SUPPORT = 0.6, 0.9, 1.1  # points for each pixel of radius, in the first rounds: with fewer, it is given up
SCORE, COVERAGE, POLARITY, COLUMNS = range(5, 9)  # columns of a table of ovals, after the five numbers


class Rules(NamedTuple):
    """What a search accepts, and its scratch space."""

    smallest: float  # semi-axis
    largest: float
    width: float  # of the image
    height: float
    system: np.ndarray
    sectors: np.ndarray


def rules_for(edges: Edges, smallest: float, largest: float) -> Rules:
    height, width = map(float, edges.shape)
    return Rules(smallest, largest, width, height, np.empty((6, 6)), np.empty((3, SECTORS)))


@subkernel
def oval_in(row: Any) -> Oval:
    return row[0], row[1], row[2], row[3], row[4]


@subkernel
def semi_axes(oval: Oval) -> tuple[float, float]:
    """The longer and the shorter; NaN unless it is an ellipse."""
    mean, spread = (oval[2] + oval[4]) / 2, math.sqrt(((oval[2] - oval[4]) / 2) ** 2 + oval[3] ** 2)
    return 1 / np.sqrt(mean - spread), 1 / np.sqrt(mean + spread)


@subkernel
def measure(points: Any, index: int, oval: Oval) -> tuple[Any, Any]:
    """A point's distance from the outline, which is exact for a circle, and the cosine between their normals."""
    x, y, xx, xy, yy = oval
    dx, dy = points[index, X] - x, points[index, Y] - y
    out_x, out_y = xx * dx + xy * dy, xy * dx + yy * dy
    level, inverse = math.sqrt(dx * out_x + dy * out_y), np.float32(1) / math.sqrt(out_x * out_x + out_y * out_y)
    return (level * level - level) * inverse, (
        points[index, NORMAL_X] * out_x + points[index, NORMAL_Y] * out_y
    ) * inverse


@subkernel
def gather(grid: Grid, oval: Oval, reach: float) -> int:
    """List and measure the points within `reach` of the outline."""
    x, y, xx, xy, yy = oval
    points, near, measures, count = grid.points, grid.near, grid.measures, np.uint64(0)
    (longer, shorter), listed = semi_axes(oval), 0
    outer, inner, height = longer + reach, max(shorter - reach, 0.0), math.sqrt(xx / (xx * yy - xy * xy)) + reach
    lowest, highest = (inner / shorter) ** 2, (1 + reach / shorter) ** 2  # a first sieve, with no roots
    for row in range(*rows_between(grid, y - height, y + height)):
        rise = abs((row + 0.5) * grid.cell - y)
        wide = math.sqrt(max(outer**2 - max(rise - grid.cell / 2, 0.0) ** 2, 0.0))
        hole = math.sqrt(max(inner**2 - (rise + grid.cell / 2) ** 2, 0.0))
        first, pause = points_between(grid, row, x - wide, x - hole)
        resume, stop = points_between(grid, row, x + hole, x + wide)
        listed = list_points(grid, max(pause, resume), stop, list_points(grid, first, pause, listed))
    x, y, xx, xy, yy = narrow = np.float32(x), np.float32(y), np.float32(xx), np.float32(xy), np.float32(yy)
    for index in grid.listed[:listed]:
        dx, dy = points[index, X] - x, points[index, Y] - y
        level = dx * (xx * dx + (xy + xy) * dy) + yy * dy * dy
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
def solve_oval(system: Any, freedoms: int, x: float, y: float, size: float) -> Oval:
    """The oval that best fits the points added, which were measured from (x, y) in units of `size`."""
    solve_in_place(system, freedoms)
    a, b, c = system[0, freedoms], system[1, freedoms], system[2, freedoms]
    d, e = (system[3, freedoms], system[4, freedoms]) if freedoms == ELLIPSE else (0.0, 0.0)
    xx, xy, yy = 1 - d, -e / 2, 1 + d
    u, v = (yy * a - xy * b) / (2 * (xx * yy - xy * xy)), (xx * b - xy * a) / (2 * (xx * yy - xy * xy))
    scale = 1 / ((c + (a * u + b * v) / 2) * size * size)
    return x + u * size, y + v * size, xx * scale, xy * scale, yy * scale


@subkernel
def refit(grid: Grid, rules: Rules, count: int, oval: Oval, freedoms: int, size: float) -> Oval:
    clear(rules.system)
    for place in range(count):
        weight, point = grid.measures[WEIGHT, place], grid.near[place]
        if weight > 0:
            u, v = (grid.points[point, X] - oval[0]) / size, (grid.points[point, Y] - oval[1]) / size
            add_point(rules.system, u, v, np.float64(weight), freedoms)
    return solve_oval(rules.system, freedoms, oval[0], oval[1], size)


@stage
def examine(grid: Grid, rules: Rules, oval: Oval, freedoms: int, polarity: int, doubt: float, result: Any) -> int:
    """Refine an oval that may be `doubt` pixels off, and judge it. Fills `result`, a row of a table of ovals.

    Returns the number of near points, of which the support has weight, or 0 for a refusal.
    """
    support, band, result[COVERAGE] = 0, BAND, 0.0
    for attempt in range(MOST_ROUNDS):
        longer, shorter = semi_axes(oval)
        if not (shorter > rules.smallest / LEEWAY and longer < rules.largest * LEEWAY):
            return 0
        band = (
            max(BAND, OUT_OF_ROUND * min(shorter, math.sqrt(LARGE_RADIUS * shorter)) + JAGGEDNESS)
            + doubt / (1 + attempt) ** 2
        )
        count = gather(grid, oval, band)
        before, support = support, weigh(grid, count, 0.0, band, polarity if attempt < 2 else 0)
        if support < max(2.0 * freedoms, grid.oriented * shorter * LEAST_SUPPORT[min(attempt, 2)]):
            return 0
        oval = refit(grid, rules, count, oval, freedoms, longer)
        if support <= GROWTH * before and (attempt >= 2 or doubt == 0):
            break
    longer, shorter = semi_axes(oval)
    if not (shorter > rules.smallest - 0.5 and longer < rules.largest + 0.5):
        return 0
    reach = min(band * (REACH if grid.oriented else BLIND_REACH) / BAND, max(shorter, 2 * band))
    count = gather(grid, oval, reach)
    support = weigh(grid, count, 0.0, band, 0)
    places = int(rules.width * rules.height * longer ** ((freedoms - 3) / 2) / 100) + 1
    result[SCORE] = significance(grid, count, band, reach, freedoms, places)
    if result[SCORE] <= 0:
        return 0
    # In texture, chance alone covers part of any outline.
    by_chance = (count - support) * band / reach * (CHANCE_OF_AGREEMENT if grid.oriented else 1.0) / support
    covered = coverage(grid, count, support, oval, rules.width, rules.height, rules.sectors)
    result[COVERAGE], result[POLARITY] = covered * (1 - by_chance), 0.0
    for entry in range(5):
        result[entry] = oval[entry]
    for place in range(count):
        result[POLARITY] += (grid.measures[WEIGHT, place] > 0) * grid.measures[FACING, place] / support
    surcharge = SMALL_SURCHARGE / max(shorter, SMALL_RADIUS) + MIXED_SURCHARGE * (1 - abs(result[POLARITY]))
    return count if result[COVERAGE] >= LEAST_COVERAGE + surcharge else 0
