"""Matching the edges that cross the rows of a rectified pair."""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.registers import LANES, add_lanes, load, where
from outvote._jit.signatures import F32_2D, F64_3D, I64_1D, U8_3D, U32_1D
from outvote.hough.edgels.extraction import as_edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.stereo.cost import RADIUS, describe, description, mismatch
from outvote.stereo.layout import pad

LEAST_CROSSING = 0.5  # the sine of an edge's angle to the rows; a flatter one has no clear place along them
LEAST_AGREEMENT = math.cos(math.radians(30))  # between the two views of an edge
WINDOW_RADIUS = 2  # pixels on each side over which costs are summed
SIDE = 2 * WINDOW_RADIUS + 1
IN_WINDOW = (np.arange(LANES) < SIDE**2).astype(np.uint8)
MOST_MEAN_COST = 8  # census bits for each pixel of a window; unrelated ones cost about 12
NO_MATCH = 2**20  # a cost
RATIO = 0.8  # of the best candidate's cost to the second best's, as in Lowe's ratio test


class Crossings(NamedTuple):
    """Where an image's edges cross the middles of its rows."""

    table: F32_2D  # an edge table, in reading order
    starts: I64_1D  # of each row in it
    planes: U8_3D  # the image's description, with a margin of `RADIUS`


def matched_edges(left: np.ndarray, right: np.ndarray, least: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the edge points that are each other's clear best match, and whose edge goes on alike in the next row."""
    ours, theirs = _crossings(left), _crossings(right)
    partners, offers = np.full(len(ours.table), -1), np.full(len(theirs.table), NO_MATCH << 32)
    _find_best_matches(
        ours, theirs, least, most, np.zeros((3, 2, SIDE * left.shape[1] + LANES), np.uint8), partners, offers
    )
    matches, shifts = np.empty((2, len(partners), 2)), np.full(left.shape, np.nan, np.float32)
    count = _keep_continued(ours.table, theirs.table, partners, offers.astype(np.uint32), shifts, matches)
    return matches[0, :count], matches[1, :count]


def _crossings(image: np.ndarray) -> Crossings:
    (height, width), table = image.shape, as_edges(image[..., None]).table
    starts, padded = np.zeros(height + 1, np.int64), np.empty((height + 2 * RADIUS + 1, width + LANES), np.uint8)
    _move_onto_rows(table, width, starts)
    pad(image, RADIUS, padded)
    planes = np.zeros((4, *padded.shape), np.uint8)
    describe(padded, padded.shape[1], 1, planes)
    return Crossings(table[: starts[-1]], starts, planes)


@kernel
def _move_onto_rows(table: F32_2D, width: int, starts: I64_1D) -> None:
    """Slide each point along its edge onto a row. That keeps the reading order, since the nearest row is taken."""
    count, last_x, last_row = 0, 0.0, 0
    for index in range(len(table)):
        normal_x, normal_y, row = table[index, NORMAL_X], table[index, NORMAL_Y], math.ceil(table[index, Y] - 0.5)
        x = table[index, X] - (row - table[index, Y]) * normal_y / normal_x
        inside = (
            (min(x, row) >= WINDOW_RADIUS) & (x <= width - WINDOW_RADIUS - 1) & (row < len(starts) - WINDOW_RADIUS - 1)
        )
        if inside & (abs(normal_x) >= LEAST_CROSSING) & ((row > last_row) | ((row == last_row) & (x > last_x + 1))):
            table[count, X], table[count, Y] = x, row
            table[count, NORMAL_X], table[count, NORMAL_Y] = normal_x, normal_y
            count, last_x, last_row = count + 1, x, row
            starts[row + 1] = count
    for row in range(1, len(starts)):
        starts[row] = max(starts[row], starts[row - 1])


@kernel
def _find_best_matches(
    left: Crossings,
    right: Crossings,
    least: int,
    most: int,
    windows: U8_3D,
    partners: I64_1D,
    offers: I64_1D,
) -> None:
    """Note each left point's clear best match, and each right point's best offer: a cost, and below it whose it is."""
    ours, theirs, in_window = left.table, right.table, load(IN_WINDOW, 0) > 0
    for y in range(-WINDOW_RADIUS, len(left.starts) - 1 - WINDOW_RADIUS):
        _interleave_row(left.planes, y + WINDOW_RADIUS, windows, 0)
        _interleave_row(right.planes, y + WINDOW_RADIUS, windows, 1)
        first, stop = right.starts[max(y, 0)], right.starts[max(y + 1, 0)]
        for index in range(left.starts[max(y, 0)], left.starts[max(y + 1, 0)]):
            x, normal_x, normal_y = ours[index, X], ours[index, NORMAL_X], ours[index, NORMAL_Y]
            window = description(windows, 0, SIDE * (int(x + 0.5) - WINDOW_RADIUS))
            best, second, partner = NO_MATCH, NO_MATCH, -1
            while first < stop and x - theirs[first, X] >= most + 1:
                first += 1
            for other in range(first, stop):
                if x - theirs[other, X] <= least - 1:
                    break
                costs = mismatch(window, description(windows, 1, SIDE * (int(theirs[other, X] + 0.5) - WINDOW_RADIUS)))
                turned = normal_x * theirs[other, NORMAL_X] + normal_y * theirs[other, NORMAL_Y] < LEAST_AGREEMENT
                cost = add_lanes(where(in_window, costs, 0)) + turned * NO_MATCH
                offers[other], partner = min(offers[other], cost << 32 | index), other if cost < best else partner
                second, best = min(second, max(best, cost)), min(best, cost)
            if best < RATIO * second and best <= MOST_MEAN_COST * SIDE**2:
                partners[index] = partner


@subkernel
def _interleave_row(planes: np.ndarray, y: int, windows: np.ndarray, image: int) -> None:
    """`windows` holds the last rows column by column, so that the window about a pixel is one run of bytes."""
    for plane in range(3):
        row, interleaved = planes[plane, y + RADIUS, RADIUS:], windows[plane, image, y % SIDE :]
        for x in range((windows.shape[2] - LANES) // SIDE):
            interleaved[np.uint64(SIDE * x)] = row[x]


@kernel
def _keep_continued(
    ours: F32_2D,
    theirs: F32_2D,
    partners: I64_1D,
    reverse: U32_1D,
    shifts: F32_2D,
    matches: F64_3D,
) -> int:
    """List the mutual matches that have one with a like shift in a neighbouring row. Returns their number."""
    for index, partner in enumerate(partners):
        if partner >= 0 and reverse[partner] == index:
            shifts[int(ours[index, Y]), int(ours[index, X] + 0.5)] = ours[index, X] - theirs[partner, X]
    count = 0
    for index, partner in enumerate(partners):
        if partner >= 0 and reverse[partner] == index:
            y, x, continued = int(ours[index, Y]), int(ours[index, X] + 0.5), False
            for near in range(x - WINDOW_RADIUS, x + WINDOW_RADIUS + 1):
                for row in (y - 1, y + 1):
                    continued |= abs(shifts[row, near] - shifts[y, x]) <= 1
            matches[0, count, X], matches[1, count, X] = ours[index, X], theirs[partner, X]
            matches[0, count, Y] = matches[1, count, Y] = y
            count += continued
    return count
