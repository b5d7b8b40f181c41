"""Bent chains of linked edge points, each represented by a few samples."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, stage, subkernel
from outvote._jit.signatures import F32_2D, F64_1D, I32_1D, I64_1D, U32_1D, U32_2D
from outvote.hough.conics.dots import propose_dot
from outvote.hough.conics.rings import ELLIPSE, Conic, Limits, fit_conic, measure, refine_and_validate, semi_axes
from outvote.hough.edgels.grid import Grid
from outvote.hough.edgels.linking import agreement
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.spatial.components import flatten, unite

# How chains end: a contour only with its edge, a curve also at corners, and a quarter also where it passes an axis.
CONTOURS, CURVES, QUARTERS = range(3)
# Neighbours that turn more are at a corner.
SMOOTH_AGREEMENT = math.cos(math.radians(20))
# Points of an arc. Fewer do not show how it bends, and the smallest dot has as many.
LEAST_POINTS = 8
# The turn of an arc that proposes. A flatter one may be a straight edge.
LEAST_TURN = math.radians(20)
# Points that stand for an arc: twice what a conic needs.
SAMPLES = 12
MIDDLE, LENGTH = SAMPLES // 2, SAMPLES  # columns of a table of arcs
# Pixels, as a root mean square. The samples must lie about within the band.
LARGEST_MISFIT = 1.1
# The samples' normals must on average be well within the tolerance.
MEAN_AGREEMENT = math.cos(math.radians(12))
# The length of the mean normal of an outline that lacks a quarter.
MOST_IMBALANCE = 0.3
EVEN_WEIGHTS = np.ones(2 * SAMPLES, np.float32)


def bent_chains(grid: Grid, successors: np.ndarray, members: np.ndarray, kind: int) -> tuple[np.ndarray, np.ndarray]:
    """List the chains among the points `members`, longest first: the indices of their samples, and their length.

    Also returns the members that are in one. The array that was passed is overwritten.
    """
    room = np.empty((3, len(grid.points) + 1), np.int32)
    labels, places, counts = room[0], room[1], room[2]
    _label(grid, successors, members, kind, places, counts, labels[: len(members)])
    arcs = np.empty((len(members) // LEAST_POINTS, SAMPLES + 1), np.uint32)
    sums = np.empty((len(members), 2), np.float32)
    found, kept = _sample_bent_chains(grid.points, members, labels, counts, sums, places, arcs)
    arcs = arcs[:found] if found < 2 else arcs.take((~arcs[:found, LENGTH]).argsort(kind="stable"), axis=0)
    return arcs, members[:kept]


@kernel
def _label(
    grid: Grid, successors: U32_2D, members: I64_1D, kind: int, places: I32_1D, nexts: I32_1D, labels: I32_1D
) -> None:
    """Give the members of a chain one label, which is its first place among them."""
    places[:] = -1
    for place in range(len(members)):
        places[np.uint64(members[place])], labels[place] = place, -1
    _find_links(grid, successors[0], members, kind, places, nexts)
    for start in range(len(members)):  # walking is several times as fast as uniting neighbours
        if labels[start] < 0:
            step = np.uint32(start)
            while labels[step] < 0:
                labels[step], step = start, np.uint32(nexts[step])
            labels[start] = labels[step]
    for way in range(1, len(successors)):
        _find_links(grid, successors[way], members, kind, places, nexts)
        for place in range(len(members)):
            unite(labels, place, nexts[place])
    flatten(labels)


@subkernel
def _find_links(grid: Grid, successors: Any, members: Any, kind: int, places: Any, nexts: Any) -> None:
    """Note the place of each member's successor, or its own where a chain of this kind ends."""
    points = grid.points
    for place in range(len(members)):
        index = np.uint64(members[place])
        other = successors[index]
        following = places[other]
        linked = following >= 0
        if kind != CONTOURS:
            linked &= agreement(grid, index, other) > SMOOTH_AGREEMENT
        if kind == QUARTERS:
            rising = points[index, NORMAL_X] * points[index, NORMAL_Y] > 0
            linked &= rising == (points[other, NORMAL_X] * points[other, NORMAL_Y] > 0)
        nexts[place] = following if linked else place


@kernel
def _sample_bent_chains(
    points: F32_2D, members: I64_1D, labels: I32_1D, counts: I32_1D, sums: F32_2D, rows: I32_1D, arcs: U32_2D
) -> tuple[int, int]:
    """Normals spread evenly over a turn t have doubled angles whose mean has the length sin(t) / t."""
    for place in range(len(members)):
        label, index = np.uint32(labels[place]), np.uint64(members[place])
        normal_x, normal_y = points[index, NORMAL_X], points[index, NORMAL_Y]
        counts[place] = sums[place, 0] = sums[place, 1] = 0  # a label is its chain's first place
        counts[label] += 1
        sums[label, 0] += normal_x * normal_x - normal_y * normal_y
        sums[label, 1] += (normal_x + normal_x) * normal_y
    found, kept, flattest = 0, 0, math.sin(LEAST_TURN) / LEAST_TURN
    for place in range(len(members)):
        label, size = np.uint32(labels[place]), counts[place]
        if size:
            bent = size >= LEAST_POINTS and sums[place, 0] ** 2 + sums[place, 1] ** 2 < (flattest * size) ** 2
            rows[place], counts[place] = found if bent else -1, 0
            if bent:
                arcs[found, LENGTH], sums[place, 0], found = size, SAMPLES / size, found + 1
        if rows[label] >= 0:
            # The last point written to a sample stays. Chains shorter than the samples fill two with some points.
            arc, position = arcs[np.uint32(rows[label])], np.float32(counts[label]) * sums[label, 0]
            arc[np.uint32(position)] = members[place]
            if sums[label, 0] > 1:
                arc[min(int(position + sums[label, 0] * np.float32(0.99)), SAMPLES - 1)] = members[place]
            counts[label] += 1
            members[np.uint64(kept)], kept = members[place], kept + 1
    return found, kept


@stage
def try_contour(grid: Grid, limits: Limits, contour: U32_1D, result: F64_1D) -> int:
    """Fill `result` if a contour is most of an ellipse, or a dot. Returns how many points are near."""
    conic = conic_through(grid, limits, contour[:SAMPLES], float(contour[LENGTH]))
    longer, shorter = semi_axes(conic)
    # Thinning leaves 4√(a² + b²) points on a whole outline.
    length, count = int(contour[LENGTH]), 0
    if length > 3 * math.hypot(longer, shorter) and follows(grid.points, contour, conic):
        count = refine_and_validate(grid, limits, conic, ELLIPSE, 0, 0.0, result)
        count = count or propose_dot(grid, limits, conic, length, result)
    # One stray point can spoil the fit to a dot, but hardly moves its centroid.
    return count or propose_dot(grid, limits, _circle_about_centroid(grid.points, contour), length, result)


@subkernel
def _circle_about_centroid(points: Any, contour: Any) -> Conic:
    """The circle at the samples' mean distance from their centroid, or NaN unless their normals go all round."""
    x = y = normal_x = normal_y = radius = 0.0
    for index in contour[:SAMPLES]:
        x, y = x + points[index, X] / SAMPLES, y + points[index, Y] / SAMPLES
        normal_x, normal_y = normal_x + points[index, NORMAL_X], normal_y + points[index, NORMAL_Y]
    for index in contour[:SAMPLES]:
        radius += math.sqrt((points[index, X] - x) ** 2 + (points[index, Y] - y) ** 2) / SAMPLES
    curvature = 1 / radius**2 if normal_x**2 + normal_y**2 < (MOST_IMBALANCE * SAMPLES) ** 2 else math.nan
    return x, y, curvature, 0.0, curvature


@subkernel
def conic_through(grid: Grid, limits: Limits, samples: Any, length: float) -> Conic:
    """Fit an ellipse to the samples of arcs with `length` points in all."""
    frame = np.float64(grid.points[samples[MIDDLE], X]), np.float64(grid.points[samples[MIDDLE], Y]), length
    xs, ys = limits.sectors[0], limits.sectors[1]
    for place, index in enumerate(samples):
        xs[place], ys[place] = grid.points[index, X], grid.points[index, Y]
    return fit_conic(xs, ys, EVEN_WEIGHTS[: len(samples)], frame, ELLIPSE, limits.system)


@subkernel
def follows(points: Any, arc: Any, conic: Conic) -> bool:
    """Whether an arc's samples lie on the conic and run along it."""
    squares = cosines = 0.0
    for index in arc[:SAMPLES]:
        point = points[index]
        across, facing = measure(point[X], point[Y], point[NORMAL_X], point[NORMAL_Y], conic)
        squares, cosines = squares + across * across, cosines + abs(facing)
    return squares < SAMPLES * LARGEST_MISFIT**2 and cosines > SAMPLES * MEAN_AGREEMENT
