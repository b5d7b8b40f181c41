"""From outlines to objects: a stroke's two edges are one, and so are the copies of an outline at several scales."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import BOOL_1D, F64_2D, I64_1D
from outvote.hough.conics.measurement import (
    ANGLE,
    ANGLE_ERROR,
    BLUR,
    CENTER_ERROR,
    CENTER_X,
    CENTER_Y,
    LONGER,
    OUTLINE_COVERAGE,
    OUTLINE_POLARITY,
    OUTLINE_SCORE,
    ROUNDNESS,
    SHORTER,
    SIZE_ERROR,
    UNIT,
)
from outvote.hough.conics.rings import LEAST_COVERAGE, band_for
from outvote.hough.edgels.evidence import PARTNER_SHARE
from outvote.hough.options import STROKE_WIDTH

# Directions in which outlines are compared. An ellipse's extent changes little in 30 degrees.
DIRECTIONS = 12
# The mean sign of the gradients on each of a stroke's edges: nearly all point one way.
STROKE_POLARITY = 0.7
# Deviations of its blur, within which a soft edge has the shadows and bevels that a sharp one has within a stroke.
BLURS_IN_STROKE = 4.0
# The widest stroke, as a share of its inner radius. A thicker ring is a disc with a hole.
THICKEST = 0.7
ALONE, DROPPED = -1, -2  # in place of the index of an outline's other edge


def merge(
    table: np.ndarray, supports: list[np.ndarray], stroke_width: float, pixel: float
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Give each object once, best first. The table goes from fine to coarse, and a `pixel` is the finest level's."""
    # The score of a dot comes from its contrast, and says nothing of how exact it is.
    ranks = table[:, OUTLINE_COVERAGE] * np.sqrt(np.minimum(table[:, OUTLINE_SCORE], list(map(len, supports))))
    by_x, partners = table[:, CENTER_X].argsort(), np.empty(len(table), np.int64)
    by_rank = (-ranks).argsort(kind="stable")
    _pair(table, by_rank, by_x, by_x.argsort(), stroke_width, pixel, partners)
    if len(table) and table[0, UNIT] != table[-1, UNIT] and table[:, OUTLINE_COVERAGE].min() < 2 * LEAST_COVERAGE:
        starts = np.cumsum([0, *map(len, supports)])
        _drop_borrowers(table, by_rank, np.concatenate(supports), starts, np.empty(starts[-1], bool), partners)
    for index in (partners >= 0).nonzero()[0].tolist():
        supports[index] = np.concatenate([supports[index], supports[partners[index]]])
    order = (-table[:, OUTLINE_SCORE]).argsort(kind="stable")
    order = order[partners[order] != DROPPED]
    return table.take(order, axis=0), [supports[index] for index in order.tolist()]


@kernel
def _pair(
    table: F64_2D, order: I64_1D, by_x: I64_1D, places: I64_1D, stroke_width: float, pixel: float, partners: I64_1D
) -> None:
    """In their `order`, outlines stand alone, join a stroke, or are dropped as a copy beside a better one."""
    partners[:] = DROPPED
    for index in order:
        row, nearest, least = table[index], -1, math.inf
        for step in (-1, 1):
            for place in range(places[index] + step, -1 if step < 0 else len(table), step):
                other = by_x[place]
                if abs(table[other, CENTER_X] - row[CENTER_X]) > THICKEST * row[SHORTER]:
                    break
                if partners[other] != DROPPED:
                    gap = _gap(row, table[other], _widest_gap(row, table[other], stroke_width, pixel))
                    if gap < least:
                        nearest, least = other, gap
        if nearest < 0:
            partners[index] = ALONE
        elif stroke_width > 0 and partners[nearest] == ALONE and _same_stroke(table[nearest], row):
            partners[nearest] = index
    for index in order:
        if partners[index] >= 0:
            _move_to_centre_line(table[index], table[partners[index]])


@kernel
def _drop_borrowers(
    table: F64_2D, order: I64_1D, points: F64_2D, starts: I64_1D, shared: BOOL_1D, partners: I64_1D
) -> None:
    """Drop the outlines that would not stand without the edges of better ones, which other levels have found."""
    for place, index in enumerate(order):
        row, own = table[index], range(starts[index], starts[index + 1])
        if partners[index] != DROPPED and row[OUTLINE_COVERAGE] < 2 * LEAST_COVERAGE:
            shared[starts[index] : starts[index + 1]], free = False, len(own)
            for other in order[:place]:
                better = table[other]
                apart = max(abs(better[CENTER_X] - row[CENTER_X]), abs(better[CENTER_Y] - row[CENTER_Y]))
                if partners[other] != DROPPED and better[UNIT] != row[UNIT] and apart < better[LONGER] + row[LONGER]:
                    reach = band_for(better[SHORTER] / better[UNIT]) * better[UNIT] + row[UNIT]
                    turn = np.exp(-1j * better[ANGLE])
                    for point in own:
                        if not shared[point] and _distance(better, turn, points[point]) < reach:
                            shared[point], free = True, free - 1
            if row[OUTLINE_COVERAGE] * free < LEAST_COVERAGE * len(own):
                partners[index] = DROPPED


@subkernel
def _distance(outline: Any, turn: complex, point: Any) -> float:
    """A point's distance from an outline, along the line to its centre. The `turn` undoes the outline's angle."""
    offset = complex(point[0] - outline[CENTER_X], point[1] - outline[CENTER_Y]) * turn
    return abs(offset) * abs(1 - 1 / math.hypot(offset.real / outline[LONGER], offset.imag / outline[SHORTER]))


@subkernel
def _move_to_centre_line(first: Any, second: Any) -> None:
    """Average the maps from the unit circle to two outlines, which are a mean radius and a stretch in a direction."""
    radius, stretch = 0.0, 0j
    for outline in (first, second):
        radius += (outline[LONGER] + outline[SHORTER]) / 4
        stretch += (outline[LONGER] - outline[SHORTER]) / 4 * np.exp(2j * outline[ANGLE])
    first[LONGER], first[SHORTER] = radius + abs(stretch), radius - abs(stretch)
    first[ANGLE] = math.atan2(stretch.imag, stretch.real) / 2
    for column in (CENTER_X, CENTER_Y, ROUNDNESS):
        first[column] = (first[column] + second[column]) / 2
    for column in (CENTER_ERROR, SIZE_ERROR, ANGLE_ERROR):
        first[column] = math.hypot(first[column], second[column]) / 2


@subkernel
def _widest_gap(first: Any, second: Any, stroke_width: float, pixel: float) -> float:
    """How far apart two outlines of one object may run."""
    unit, widest = max(first[UNIT], second[UNIT]), stroke_width + pixel / 2
    if first[UNIT] != second[UNIT] or stroke_width > 0:
        widest = max(widest, (STROKE_WIDTH + 0.5) * unit * (unit > pixel))
    if stroke_width > 0:
        widest = max(widest, BLURS_IN_STROKE * min(first[BLUR], second[BLUR]))
    return min(widest, THICKEST * min(first[SHORTER], second[SHORTER]))


@subkernel
def _gap(first: Any, second: Any, limit: float) -> float:
    """The most by which two outlines' extents differ in any direction, or infinity if that is over `limit`."""
    gap = abs(first[CENTER_Y] - second[CENTER_Y])
    for direction in range(DIRECTIONS):
        if gap <= limit:
            angle = 2 * math.pi * direction / DIRECTIONS
            gap = max(gap, abs(_extent(first, angle) - _extent(second, angle)))
    return gap if gap <= limit else math.inf


@subkernel
def _extent(outline: Any, angle: float) -> float:
    turn = angle - outline[ANGLE]
    radius = math.hypot(outline[LONGER] * math.cos(turn), outline[SHORTER] * math.sin(turn))
    return outline[CENTER_X] * math.cos(angle) + outline[CENTER_Y] * math.sin(angle) + radius


@subkernel
def _same_stroke(first: Any, second: Any) -> bool:
    opposed = first[OUTLINE_POLARITY] * second[OUTLINE_POLARITY] < -(STROKE_POLARITY**2)
    whole = second[OUTLINE_COVERAGE] > PARTNER_SHARE * first[OUTLINE_COVERAGE]
    return opposed and whole and first[UNIT] == second[UNIT]
