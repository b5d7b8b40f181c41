"""Drawn strokes that are too wide for their two edges to be paired as they are found.

Each segment may be the side of one. The image then shows even ink beside it, and the same background beyond.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_2D, F64_1D, F64_2D, I64_1D, U8_2D, ReadOnly
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.lines.bands import (
    ANGLE_ERROR,
    BLUR,
    CENTER_ERROR,
    HIGH,
    IS_STROKE,
    LOW,
    SCORE,
    LineFrame,
    lies_along,
)
from outvote.hough.lines.crossings import bridge_crossings
from outvote.hough.options import STROKE_WIDTH
from outvote.imaging.sampling import bilinear, corners_at, locate

# A stroke's length over its width, at the least. A stouter shape is a rectangle, and has four sides.
LEAST_ELONGATION = 4.0
# Pixels: so many times the narrowest stroke that has come as two edges.
SHORTEST_SIDE = LEAST_ELONGATION * STROKE_WIDTH
# Pixels beyond twice its blur, at which an edge has reached the value of each side.
SETTLING = 2.0
# The share of the contrast by which the ink may vary on average. Faces and shadows in photos vary more.
INK_TOLERANCE = 0.08
# The share of the contrast by which the backgrounds on both sides may differ.
BACKGROUND_TOLERANCE = 0.15
# The share of its width by which a stroke may swell or taper, beyond a pixel.
WIDTH_TOLERANCE = 0.05
# Widths, for which a stroke may merge with another, as where one crosses it at 30 degrees.
LONGEST_CROSSING = 4.0
# Widths, for which its end may lie in another, as at a corner.
LONGEST_JOINT = 2.0
# Places along a stroke at which it is measured across.
STATIONS = 24
# Those of them at which it may have another width, as next to a crossing or at a cap.
MOST_MISFITS = 3
# The share of the width, off the middle, at which the end is probed too. A round cap is shorter there.
CAP_PROBE = 0.35
# Pixels from one sample to the next, for the background of the whole image.
BACKGROUND_STRIDE = 19


class Ink(NamedTuple):
    """One channel of an image, scaled so that a stroke is 1 and its background 0."""

    pixels: Any  # flat
    width: int
    background: float
    scale: float


def join_wide_strokes(
    planes: np.ndarray, table: np.ndarray, supports: list[np.ndarray], shortest: float
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Replace the sides and the caps of each wide stroke by its centre line, in a table of segments."""
    samples = planes[:, ::BACKGROUND_STRIDE, ::BACKGROUND_STRIDE].astype(float).reshape(len(planes), -1)
    samples.partition(samples.shape[1] // 2)
    owners, usual = np.empty(len(table), np.int64), samples[:, samples.shape[1] // 2].copy()
    order = (table[:, LOW] - table[:, HIGH]).argsort(kind="stable")
    flanks = table[:, IS_STROKE] * (STROKE_WIDTH / 2 + SETTLING)
    if not _join(planes.reshape(len(planes), -1), planes.shape[2], usual, order, table, owners, flanks):
        return table, supports
    for index in np.flatnonzero((owners >= 0) & (owners != np.arange(len(table)))).tolist():
        supports[owners[index]] = np.concatenate([supports[owners[index]], supports[index]])
        table[owners[index], SCORE] += table[index, SCORE]
    kept = np.flatnonzero(
        (owners < 0) | (owners == np.arange(len(table))) & (table[:, HIGH] - table[:, LOW] >= shortest)
    )
    return table[kept], [supports[index] for index in kept.tolist()]


@kernel
def _join(
    planes: ReadOnly[U8_2D] | ReadOnly[F32_2D],
    width: int,
    usual: F64_1D,
    order: I64_1D,
    table: F64_2D,
    owners: I64_1D,
    flanks: F64_1D,
) -> int:
    """Longest first, a segment that is a side becomes its stroke, and the owner of the others on that outline.

    Returns how many have an owner.
    """
    owners[:] = -1
    for index in order:
        row = table[index]
        if owners[index] >= 0 or row[IS_STROKE] or row[HIGH] - row[LOW] < SHORTEST_SIDE:
            continue
        margin = SETTLING + 2 * row[BLUR]
        ink, side = _ink_beside(planes, width, usual, row, margin)
        middle = _shifted(
            (row[X], row[Y], side * row[NORMAL_X], side * row[NORMAL_Y]), side * (row[LOW] + row[HIGH]) / 2, 0.0
        )
        length = row[HIGH] - row[LOW]
        thickness = _thickness(ink, middle, margin, length)
        if thickness < length and _trace(ink, _shifted(middle, 0.0, thickness / 2), length, thickness, margin, row):
            owners[index], flanks[index] = index, thickness / 2 + margin
            for other in range(len(table)):
                if owners[other] < 0 and lies_along(table[other], row, thickness / 2 + margin, thickness / 2 + margin):
                    owners[other] = index
    bridge_crossings(table, order, flanks, owners)
    joined = 0
    for owner in owners:
        joined += owner >= 0
    return joined


@subkernel
def _shifted(line: LineFrame, along: float, across: float) -> LineFrame:
    x, y, normal_x, normal_y = line
    return x - along * normal_y + across * normal_x, y + along * normal_x + across * normal_y, normal_x, normal_y


@subkernel
def _at(ink: Ink, line: LineFrame, along: float, across: float) -> float:
    """How much ink there is at a place, or NaN outside the image."""
    (x, y, _, _), height = _shifted(line, along, across), len(ink.pixels) // ink.width
    if not (-0.5 <= x <= ink.width - 0.5 and -0.5 <= y <= height - 0.5):
        return math.nan
    index, right, down = locate(np.float32(x), np.float32(y), ink.width, height)
    value = float(bilinear(corners_at(ink.pixels, index, ink.width, height), right, down))
    return (value - ink.background) * ink.scale


@subkernel
def _ink_beside(planes: Any, width: int, usual: Any, row: Any, margin: float) -> tuple[Ink, float]:
    """Take the channel that changes most across a segment. The ink is on the side less like its `usual` value."""
    line, best, most = (row[X], row[Y], row[NORMAL_X], row[NORMAL_Y]), (0, 0.0, 1.0, 1.0), 0.0
    for channel in range(len(planes)):
        raw, ahead, behind = Ink(planes[channel], width, 0.0, 1.0), 0.0, 0.0
        for share in (0.2, 0.4, 0.6, 0.8):
            along = row[LOW] + share * (row[HIGH] - row[LOW])
            ahead, behind = ahead + _at(raw, line, along, margin) / 4, behind + _at(raw, line, along, -margin) / 4
        if abs(ahead - behind) > most:
            is_ahead, most = abs(ahead - usual[channel]) > abs(behind - usual[channel]), abs(ahead - behind)
            best = (channel, behind, ahead, 1.0) if is_ahead else (channel, ahead, behind, -1.0)
    channel, background, value, side = best
    return Ink(planes[channel], width, background, 1 / (value - background)), side


@subkernel
def _reach(ink: Ink, line: LineFrame, along: float, across: float, limit: float) -> float:
    """After how many such steps from a line's origin the ink falls to a half; infinity if beyond `limit`."""
    before = _at(ink, line, 0.0, 0.0)
    for step in range(1, int(limit) + 2):
        value = _at(ink, line, step * along, step * across)
        if not value > 0.5:
            return step - ((0.5 - value) / (before - value) if before > 0.5 >= value else 1.0)
        before = value
    return math.inf


@subkernel
def _thickness(ink: Ink, side: LineFrame, margin: float, length: float) -> float:
    """The width of the ink beside a segment, or infinity unless the same background lies beyond it.

    Other strokes may cut a side into pieces, but each is longer than the stroke is wide.
    """
    thickness, place = math.inf, 0.0
    for along in (0.0, -length / 3, length / 3):  # another stroke may branch off at one or two of them
        across = margin + 2 * _reach(ink, _shifted(side, along, margin), 0.0, 2.0, min(length, thickness) / 2)
        thickness, place = (across, along) if across < thickness else (thickness, place)
    is_even = abs(_at(ink, side, place, thickness / 2) - 1) < 3 * INK_TOLERANCE
    return thickness if is_even and abs(_at(ink, side, place, thickness + margin)) < 0.5 else math.inf


@subkernel
def _is_bare(ink: Ink, line: LineFrame, along: float, flank: float) -> bool:
    return _at(ink, line, along, flank) < 0.5 and _at(ink, line, along, -flank) < 0.5


@subkernel
def _end(ink: Ink, line: LineFrame, way: float, thickness: float, margin: float) -> float:
    """Follow the middle of a stroke one way, through crossings. Returns the place of the centre of its cap."""
    flank, step, along, last_bare = thickness / 2 + margin, max(thickness / 4, 1.0), 0.0, 0.0
    while _at(ink, line, way * (along + step), 0.0) > 0.5:
        along += step
        if _is_bare(ink, line, way * along, flank):
            last_bare = along
        elif along - last_bare > LONGEST_CROSSING * thickness + 2 * margin:
            break
    if along - last_bare > LONGEST_JOINT * thickness + margin:
        return way * last_bare  # it runs into an area of the same ink
    back = max(along - thickness, 0.0)
    tip, shoulder = _reach(ink, _shifted(line, way * back, 0.0), way, 0.0, 3 * thickness), math.inf
    for across in (-CAP_PROBE * thickness, CAP_PROBE * thickness):
        shoulder = min(shoulder, _reach(ink, _shifted(line, way * back, across), way, 0.0, 3 * thickness))
    is_round = tip - shoulder > thickness * (0.5 - math.sqrt(0.25 - CAP_PROBE**2)) / 2
    return way * (back + tip - is_round * thickness / 2)


@subkernel
def _trace(ink: Ink, line: LineFrame, length: float, thickness: float, margin: float, result: Any) -> bool:
    """Whether an even stroke runs along a line, and fills `result` with its ends and the fit to its middles."""
    for along in (-length / 4, length / 4):  # most edges of a photo end here
        if not abs(_at(ink, line, along, 0.0) - 1) < 3 * INK_TOLERANCE:
            return False
    low, high = _end(ink, line, -1.0, thickness, margin), _end(ink, line, 1.0, thickness, margin)
    if not max(LEAST_ELONGATION * thickness, length - thickness - 2 * margin) <= high - low < math.inf:
        return False
    count = sum_t = sum_d = sum_tt = sum_td = sum_dd = blotches = imbalance = misfits = 0.0
    flank, slack = thickness / 2 + margin, 1 + WIDTH_TOLERANCE * thickness
    for station in range(STATIONS):
        along = low + (station + 0.5) / STATIONS * (high - low)
        here = _shifted(line, along, 0.0)
        left, right = _reach(ink, here, 0.0, -1.0, flank), _reach(ink, here, 0.0, 1.0, flank)
        is_bare = _is_bare(ink, here, 0.0, flank)
        misfits += is_bare and not abs(left + right - thickness) < slack
        if is_bare and abs(left + right - thickness) < slack:
            offset, aside = (right - left) / 2, max(thickness / 2 - margin, 0.0)
            count, sum_t, sum_d = count + 1, sum_t + along, sum_d + offset
            sum_tt, sum_td, sum_dd = sum_tt + along * along, sum_td + along * offset, sum_dd + offset * offset
            inks = (
                _at(ink, here, 0.0, -aside)
                + _at(ink, here, -1.0, 0.0)
                + _at(ink, here, 1.0, 0.0)
                + _at(ink, here, 0.0, aside)
            )
            blotches += abs(inks / 4 - 1)
            imbalance += _at(ink, here, 0.0, flank) - _at(ink, here, 0.0, -flank)
    if not (
        count >= STATIONS / 2 and blotches < INK_TOLERANCE * count and abs(imbalance) < BACKGROUND_TOLERANCE * count
    ):
        return False
    if misfits > MOST_MISFITS:
        return False
    center, offset = sum_t / count, sum_d / count
    leverage = sum_tt - count * center * center
    slope = (sum_td - count * center * offset) / leverage
    variance = max(sum_dd - count * offset * offset - slope * slope * leverage, 0.0) / (count - 2)
    if variance > (slack / 2) ** 2:
        return False  # it bends
    (x, y, normal_x, normal_y), norm = _shifted(line, center, offset), math.hypot(1.0, slope)
    result[X], result[Y] = x, y
    result[NORMAL_X], result[NORMAL_Y] = (normal_x + slope * normal_y) / norm, (normal_y - slope * normal_x) / norm
    result[LOW], result[HIGH] = low - center, high - center
    result[CENTER_ERROR], result[ANGLE_ERROR] = (
        math.sqrt(variance / count),
        math.degrees(math.sqrt(variance / leverage)),
    )
    return True
