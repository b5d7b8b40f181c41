"""`ellipses`: five dimensions are too many for an accumulator, so arcs propose ellipses and the edge points vote."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_2D, F64_2D, I32_1D, I64_1D, U32_1D, U32_2D
from outvote.hough.conics.arcs import (
    CONTOURS,
    CURVES,
    LENGTH,
    MIDDLE,
    QUARTERS,
    SAMPLES,
    bent_chains,
    conic_through,
    follows,
    try_contour,
)
from outvote.hough.conics.dots import propose_dot
from outvote.hough.conics.measurement import ANGLE, ANGLE_ERROR, LONGER, SHORTER
from outvote.hough.conics.outlines import CLEAR_COVERAGE, detections, find_outlines
from outvote.hough.conics.rings import COLUMNS, COVERAGE, ELLIPSE, Limits, refine_and_validate, semi_axes
from outvote.hough.detection import Detection, in_bulk
from outvote.hough.edgels.extraction import as_edges
from outvote.hough.edgels.grid import WEIGHT, Grid
from outvote.hough.edgels.linking import link
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.options import STROKE_WIDTH
from outvote.models.curved.ellipse import Ellipse

# Two arcs of one ellipse lie at most this times their lengths together apart.
FARTHEST = 2.5
# The ratio of their lengths, at the most. A shorter arc hardly changes the fit to the longer one alone.
LENGTH_RATIO = 8
# Pixels by which the ellipse through a part of an outline may miss the rest.
ARC_SLACK = 1.0
# Pixels by which an arc may lie beyond another's tangent, as noise and rough normals allow.
CONVEXITY_SLACK = 1.5
# A point's owner is one of these, or the number of the last ellipse that its arcs have led to.
FREE, EXPLAINED = 0, 2**31 - 1
CENTROID_X, CENTROID_Y, INWARD_X, INWARD_Y, TANGENT_DISTANCE = range(5)  # what is noted of an arc that seeks a partner


def ellipses(
    image: Any, *, radii: tuple[float, float] | None = None, stroke_width: float = STROKE_WIDTH
) -> list[Detection[Ellipse]]:
    """Find the ellipses of an image, circles included, best first. A score is minus the log of the false alarms.

    Args:
        image: A grey or colour image, a boolean edge map, (n, 2) points along curves, or `Edges`.
        radii: The range of both semi-axes. By default, from 2 pixels to half the image's longer side.
        stroke_width: Two opposite edges up to this far apart give one ellipse between them; 0 keeps them apart.
    """
    table, supports = find_outlines(as_edges(image), radii, stroke_width, _propose)
    centers, axes = table[:, :2].copy(), table[:, LONGER : SHORTER + 1].copy()
    models = in_bulk(Ellipse, center=centers, radii=axes, angle=np.degrees(table[:, ANGLE]).tolist())
    return detections(models, table, supports, angle_error=table[:, ANGLE_ERROR].tolist())


def _propose(edges: Edges, grid: Grid, limits: Limits, only_whole: bool) -> np.ndarray:
    """Try whole contours, then the smooth curves and their quarters among what is left, and then pairs of those.

    Quarters help where a curve runs on smoothly into something else.
    """
    successors, owners = link(grid), np.zeros(len(edges), np.int32)
    contours, members = bent_chains(grid, successors, np.arange(len(edges)), CONTOURS)
    whole = np.empty((len(contours), COLUMNS))
    whole = whole[: _try_contours(grid, limits, contours, owners, whole)]
    if only_whole:
        return whole
    curves, members = bent_chains(grid, successors, members.compress(owners.take(members) != EXPLAINED), CURVES)
    if not len(curves):
        return whole
    arcs = np.concatenate([curves, bent_chains(grid, successors, members, QUARTERS)[0]])
    sides, room = np.empty((len(arcs), 5), np.float32), 2 * len(arcs) + 1
    _find_inner_sides(grid.points, arcs, sides)
    by_height = sides[:, CENTROID_Y].argsort()
    places, samples = by_height.argsort(), np.empty(2 * SAMPLES, np.uint32)
    while True:
        parts = np.empty((room, COLUMNS))
        found = _try_arcs(grid, limits, arcs, sides[by_height], by_height, places, samples, owners.copy(), parts)
        if found < room:
            return np.concatenate([whole, parts[:found]])
        room *= 4


@kernel
def _try_contours(grid: Grid, limits: Limits, contours: U32_2D, owners: I32_1D, conics: F64_2D) -> int:
    found = 0
    for index in range(len(contours)):
        count = try_contour(grid, limits, contours[index], conics[found])
        _take(grid, count, conics[found], FREE, owners)
        found += count > 0
    return found


@subkernel
def _take(grid: Grid, count: int, result: Any, owner: int, owners: Any) -> None:
    """Give the weighted points an owner. The arcs of a clear ellipse need not propose again at all."""
    owner = EXPLAINED if result[COVERAGE] > CLEAR_COVERAGE else owner
    for place in range(count):
        index = grid.near[place]
        owners[index] = max(owners[index], owner if grid.measures[WEIGHT, place] > 0 else FREE)


@kernel
def _find_inner_sides(points: F32_2D, arcs: U32_2D, sides: F32_2D) -> None:
    """Note each arc's centroid, and the tangent at its sample nearest to that, with the normal towards its inside."""
    for row in range(len(arcs)):
        samples, x, y = arcs[row, :SAMPLES], 0.0, 0.0
        for index in samples:
            x, y = x + points[index, X] / SAMPLES, y + points[index, Y] / SAMPLES
        nearest, least = samples[0], math.inf
        for index in samples:
            distance = (points[index, X] - x) ** 2 + (points[index, Y] - y) ** 2
            if distance < least:
                nearest, least = index, distance
        # The centroid lies inside every tangent, and furthest inside those at the ends.
        normal_x, normal_y, inward = points[nearest, NORMAL_X], points[nearest, NORMAL_Y], 0.0
        for index in samples:
            depth = (x - points[index, X]) * points[index, NORMAL_X] + (y - points[index, Y]) * points[index, NORMAL_Y]
            inward += depth * (points[index, NORMAL_X] * normal_x + points[index, NORMAL_Y] * normal_y)
        sign, side = math.copysign(1.0, inward), sides[row]
        side[CENTROID_X], side[CENTROID_Y], side[INWARD_X], side[INWARD_Y] = x, y, sign * normal_x, sign * normal_y
        side[TANGENT_DISTANCE] = sign * (normal_x * points[nearest, X] + normal_y * points[nearest, Y])


@kernel
def _try_arcs(
    grid: Grid,
    limits: Limits,
    arcs: U32_2D,
    sides: F32_2D,
    by_height: I64_1D,
    places: I64_1D,
    samples: U32_1D,
    owners: I32_1D,
    conics: F64_2D,
) -> int:
    """Try each arc alone, and then with each shorter one that is near, and on whose inner side it lies.

    `sides` are in the order `by_height`, where each arc has its place.
    """
    found = 0
    for first in range(len(arcs)):
        if found < len(conics):
            found += _try_pair(grid, limits, arcs[first], arcs[first], samples, owners, conics, found)
    for first in range(len(arcs)):
        own, length = sides[places[first]], arcs[first, LENGTH]
        reach = 0 if owners[arcs[first, MIDDLE]] == EXPLAINED else 2 * FARTHEST * length
        for step in (-1, 1):
            for place in range(places[first] + step, -1 if step < 0 else len(arcs), step):
                other = sides[place]
                dx, dy = other[CENTROID_X] - own[CENTROID_X], other[CENTROID_Y] - own[CENTROID_Y]
                if abs(dy) >= reach or found == len(conics):
                    break
                if abs(dx) < reach:
                    second = by_height[place]
                    is_shorter = (arcs[second, LENGTH], first) < (length, second)
                    is_shorter &= LENGTH_RATIO * arcs[second, LENGTH] >= length
                    is_near = dx * dx + dy * dy < (FARTHEST * (length + arcs[second, LENGTH])) ** 2
                    if is_shorter & is_near & _is_inside(own, other) & _is_inside(other, own):
                        found += _try_pair(grid, limits, arcs[first], arcs[second], samples, owners, conics, found)
    return found


@subkernel
def _is_inside(side: Any, other: Any) -> bool:
    """Whether one arc's centroid lies on the inner side of another's tangent, as on any convex curve."""
    return (
        side[CENTROID_X] * other[INWARD_X] + side[CENTROID_Y] * other[INWARD_Y]
        > other[TANGENT_DISTANCE] - CONVEXITY_SLACK
    )


@subkernel
def _try_pair(
    grid: Grid, limits: Limits, first: Any, second: Any, samples: Any, owners: Any, conics: Any, found: int
) -> bool:
    """Whether the ellipse through two arcs stands, and fills row `found`. Two arcs of one owner would repeat it."""
    one, other, result = owners[first[MIDDLE]], owners[second[MIDDLE]], conics[found]
    if max(one, other) == EXPLAINED or FREE < one == other:
        return False
    for sample in range(SAMPLES):
        samples[sample], samples[SAMPLES + sample] = first[sample], second[sample]
    size = float(first[LENGTH] + second[LENGTH])
    conic = conic_through(grid, limits, samples, size)
    if not (semi_axes(conic)[0] < size and follows(grid.points, first, conic) and follows(grid.points, second, conic)):
        return False
    count = refine_and_validate(grid, limits, conic, ELLIPSE, 0, ARC_SLACK, result)
    count = count or propose_dot(grid, limits, conic, int(size) // 2, result)
    _take(grid, count, result, found + 1, owners)
    return count > 0
