"""From proposed conics to objects: each point belongs to one, and a stroke's two edges are one outline."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_2D, I64_1D
from outvote.hough.conics.rings import CIRCLE, COVERAGE, ELLIPSE, POLARITY, SCORE, Limits, conic_in, refine_and_validate
from outvote.hough.edgels.evidence import PARTNER_SHARE
from outvote.hough.edgels.grid import Grid, claim, claimed_points
from outvote.hough.edgels.points import Edges
from outvote.imaging.gradients import BLUR_VARIANCE

# Directions in which outlines are compared. An ellipse's extent changes little in 30 degrees.
DIRECTIONS = 12
# The mean sign of the gradients on each of a stroke's edges: nearly all point one way.
STROKE_POLARITY = 0.7
ALONE, DROPPED = -1, -2  # in place of the index of a conic's other edge


class Outline(NamedTuple):
    """An ellipse in the input's coordinates, with its longer semi-axis at `angle` degrees."""

    center: tuple[float, float]
    longer: float
    shorter: float
    angle: float
    score: float
    support: np.ndarray


def outlines(edges: Edges, grid: Grid, limits: Limits, proposals: np.ndarray, stroke_width: float) -> Iterator[Outline]:
    """Let the proposed conics claim their points, best first, and give those that still stand on what is left."""
    conics = proposals.take(np.argsort(-proposals[:, COVERAGE] * np.sqrt(proposals[:, SCORE]), kind="stable"), axis=0)
    ranks = np.zeros((2, len(conics) + 1), np.int64)
    _claim_in_order(grid, limits, conics, stroke_width, np.empty((len(conics), DIRECTIONS)), ranks[0], ranks[1])
    (starts, partners), rows = ranks.tolist(), conics.tolist()
    points, blur = claimed_points(edges, grid, 0, starts[-1]), edges.has_gradients * BLUR_VARIANCE
    for index, (row, partner) in enumerate(zip(rows, partners, strict=False)):
        if partner != DROPPED:
            shape, support = _stretch(*row[:5]), points[starts[index] : starts[index + 1]]
            if partner != ALONE:
                shape = [(one + other) / 2 for one, other in zip(shape, _stretch(*rows[partner][:5]), strict=True)]
                support = np.concatenate([support, points[starts[partner] : starts[partner + 1]]])
            x, y, mean, difference, shear = shape
            longer, shorter = mean + math.hypot(difference, shear), mean - math.hypot(difference, shear)
            # Blur pulls an edge inwards in proportion to its curvature; a fit sees about the mean over the outline.
            radii = (longer + blur / (2 * shorter)) * edges.unit, (shorter + blur / (2 * longer)) * edges.unit
            center = x * edges.unit + edges.origin[0], y * edges.unit + edges.origin[1]
            yield Outline(center, *radii, math.degrees(math.atan2(shear, difference)) / 2, row[SCORE], support)


def _stretch(x: float, y: float, xx: float, xy: float, yy: float) -> list[float]:
    """The centre, and m, d and s of the map [[m + d, s], [s, m - d]] from the unit circle, which can be averaged."""
    root = math.sqrt(xx * yy - xy * xy)
    scale = 1 / (root * math.sqrt(xx + yy + 2 * root))
    return [x, y, ((xx + yy) / 2 + root) * scale, (yy - xx) / 2 * scale, -xy * scale]


@kernel
def _claim_in_order(
    grid: Grid, limits: Limits, conics: F64_2D, stroke_width: float, extents: F64_2D, starts: I64_1D, partners: I64_1D
) -> None:
    """Pair the two edges of each stroke, and drop the copies that shadows and bevels leave beside a better ring."""
    for index in range(len(conics)):
        row = conics[index]  # iterating would give a strided array
        count = refine_and_validate(grid, limits, conic_in(row), CIRCLE if row[2] == row[4] else ELLIPSE, 0, 0.0, row)
        starts[index + 1], partners[index] = claim(grid, count, starts[index]), DROPPED
        if count:
            _measure_extents(row, extents[index])
            nearest = _nearest(extents, partners, index, stroke_width + 0.5)
            if nearest == index:
                partners[index] = ALONE
            elif partners[nearest] == ALONE and _same_stroke(conics[nearest], row):
                partners[nearest] = index


@subkernel
def _measure_extents(row: Any, extents: Any) -> None:
    """How far the outline extends in each direction."""
    x, y, xx, xy, yy = conic_in(row)
    for direction in range(DIRECTIONS):
        u, v = math.cos(2 * math.pi * direction / DIRECTIONS), math.sin(2 * math.pi * direction / DIRECTIONS)
        extents[direction] = x * u + y * v + math.sqrt((yy * u * u - 2 * xy * u * v + xx * v * v) / (xx * yy - xy * xy))


@subkernel
def _nearest(extents: Any, partners: Any, index: int, limit: float) -> int:
    """The earlier outline that runs closest to one, and within `limit` all round; or else that one itself."""
    nearest = index
    for other in range(index):
        if partners[other] != DROPPED and abs(extents[other, 0] - extents[index, 0]) <= limit:
            gap = 0.0
            for direction in range(DIRECTIONS):
                gap = max(gap, abs(extents[other, direction] - extents[index, direction]))
            if gap <= limit:
                nearest, limit = other, gap
    return nearest


@subkernel
def _same_stroke(first: Any, second: Any) -> bool:
    opposed = first[POLARITY] * second[POLARITY] < -(STROKE_POLARITY**2)
    return opposed and second[COVERAGE] > PARTNER_SHARE * first[COVERAGE]
