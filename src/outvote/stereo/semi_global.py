"""Semi-global matching (Hirschmüller 2008): the cheapest path to each pixel from the left, right, top and bottom.

The image is cut into diagonal fronts. A pixel's left and upper neighbours both lie on the front before its own, so the
pixels of a front are independent, and fill whole registers. Lane `y` of front `t` is pixel `y * (width - 1) + t` of the
flattened image: a front wraps around the sides. The spare bit of a description tells odd rows from even ones.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.registers import LANES, Register, convert, load, store, where
from outvote._jit.signatures import F32_2D, U8_1D, U8_2D, U8_3D, U16_2D, Array
from outvote.imaging.memory import aligned, whole_registers
from outvote.stereo.cost import (
    BLANK,
    CONTRAST,
    RADIUS,
    SLOPE,
    SPARE_BIT,
    describe,
    description,
    difference,
    may_match,
    mismatch,
)
from outvote.stereo.layout import pad, transpose

U8_4D = Annotated[np.ndarray, Array(np.uint8, 4)]

STEP_PENALTY = 16  # P1, in census bits, for a change of one pixel in disparity, as on a slanted surface
JUMP_PENALTY = 60  # P2, for any larger change. Totals stop at 255, which only hopeless ones reach.
MEAN_RELIEF = 11  # taken off P2 at an image's mean contrast, so that four times that contrast is an edge
SAMPLED_ROWS = 16  # one row in so many is enough to know the mean contrast
STEPPING_PATHS = 3  # of the four, as a rule
RUN_IN = 16  # pixels, after which a path has forgotten where it began
MARGIN = RUN_IN + 2 * RADIUS + 1  # fronts before and after those of the image
STRETCH = 48  # fronts whose totals are held at a time: three times the run-in, and still within the cache
ALONG, ACROSS, MEAN = range(3)  # planes of `paths`: costs along the rows and across, and a mean of matching costs


class Views(NamedTuple):
    """Both images' descriptions by plane, front and lane, and the left one's brightness."""

    left: U8_3D
    right: U8_3D
    gray: U8_1D  # flat
    first: int  # the index of front 0
    most: int  # the largest disparity. Tables of disparities run down from it.
    relief: int  # what each gray level between neighbours takes off the jump penalty


class Winners(NamedTuple):
    """Each left pixel's best place in the table and each right pixel's best so far, by front and lane."""

    disparities: F32_2D
    left_indices: U16_2D
    right_indices: U8_2D  # modulo 256, which is enough to compare them
    right_totals: U8_2D


def semi_global(left: np.ndarray, right: np.ndarray, least: int, most: int, relief: int = MEAN_RELIEF) -> np.ndarray:
    """Return the sub-pixel disparities of two gray images, with NaN where the right image prefers another match."""
    (height, width), count = (side + 2 * RADIUS for side in left.shape), most - least + 1
    length, lanes = width - 1, whole_registers(height * width // (width - 1) + 1)
    first, table = MARGIN + max(most, 0), (whole_registers(length) + count, lanes)
    fronts = whole_registers(first + width + MARGIN - min(least, 0))
    planes, paths, totals, rows, *tables = aligned(
        ((10, fronts, lanes), np.uint8),
        # By direction, plane, disparity and lane. Past the disparities come a sentinel and the lowest cost.
        ((2, 3, count + 2, LANES + lanes + LANES), np.uint8),
        ((STRETCH + 1, lanes // LANES, count, LANES), np.uint8),
        ((lanes, whole_registers(length)), np.float32),
        *((table, kind) for kind in (np.float32, np.uint16, np.uint8, np.uint8)),
    )
    views, winners = _as_views(left, right, (height, width), first, most, relief, planes), Winners(*tables)
    winners.right_totals[:] = paths[:, :, count] = 255
    for start in range(0, length, STRETCH):
        paths[1, :, :count] = paths[1, :, -1] = 0
        _aggregate(views, paths, start, min(start + STRETCH, length), totals, winners)
    _check_left_right(winners, length, count)
    transpose(winners.disparities.reshape(-1), lanes, rows)
    return rows[:, :length].reshape(-1)[: height * width].reshape(height, width)[RADIUS:-RADIUS, RADIUS:-RADIUS]


def _as_views(
    left: np.ndarray, right: np.ndarray, shape: tuple[int, int], first: int, most: int, relief: int, planes: np.ndarray
) -> Views:
    (height, width), (_, fronts, lanes) = shape, planes.shape
    ours, theirs, (gray, odd_rows) = planes[:4], planes[4:8], planes[8:]
    flat = np.zeros(lanes * width + fronts, np.uint8)
    image = flat[first : first + height * width].reshape(shape)
    image[1::2] = SPARE_BIT
    transpose(flat, width - 1, odd_rows)
    for source, target in (right, theirs), (left, ours):
        pad(source, RADIUS, image)
        transpose(flat, width - 1, gray)
        describe(gray, lanes + 1, lanes, target)
        target[SLOPE] |= odd_rows
    # An edge is strong or weak only beside the rest of its image, which may be dim, blurred or grainy.
    rows = left[::SAMPLED_ROWS].astype(np.int16)
    contrast = max(np.abs(rows[:, 1:] - rows[:, :-1]).sum() / rows.size, 1)
    return Views(ours, theirs, gray.reshape(-1), first, most, math.ceil(relief / contrast))


@kernel
def _aggregate(views: Views, paths: U8_4D, start: int, stop: int, totals: U8_4D, winners: Winners) -> None:
    """Sum all four paths for some fronts, and choose from the sums. Those of a run-in go to the spare last place."""
    blocks, spare = totals.shape[1], len(totals) - 1
    # Blocks come in the order in which each still finds its neighbour's old costs.
    for front in range(stop + RUN_IN - 1, start - 1, -1):
        for block in range(blocks):
            sums = totals[front - start if front < stop else spare, block]
            _advance(views, paths[1], views.first + front, block * LANES, -1, sums)
    for front in range(start if start else -RUN_IN, stop):
        for block in range(blocks - 1, -1, -1):
            sums = totals[front - start if front >= 0 else spare, block]
            _advance(views, paths[0], views.first + front, block * LANES, 1, sums)
            if front >= 0:
                _winner_takes_all(views, sums, front, block * LANES, winners)


@subkernel
def _advance(views: Views, paths: np.ndarray, front: int, lane: int, direction: int, totals: np.ndarray) -> None:
    """Extend both paths of one direction onto a register of pixels. Backward paths set `totals`; forward ones add."""
    count, ours, lanes = len(totals), description(views.left, front, lane), views.left.shape[2]
    place, here, beside = front * lanes + lane, LANES + lane, LANES + lane - direction
    same_row = may_match(ours[SLOPE], load(views.left, (SLOPE, front - direction, lane)))
    jump_along = where(same_row, _jump_penalty(views, place, direction * lanes), 0)
    jump_across = _jump_penalty(views, place, direction * (lanes + 1))
    floor_along, floor_across = load(paths, (ALONG, count + 1, here)), load(paths, (ACROSS, count + 1, beside))
    along, across = load(paths, (ALONG, 0, here)), load(paths, (ACROSS, 0, beside))
    lowest_along = lowest_across = along_before = across_before = convert(255, np.uint8)
    for index in range(count):
        cost = mismatch(ours, description(views.right, front - views.most + index, lane))
        # A running mean over both neighbours calms noise. It begins afresh at an edge, which it would smear.
        mean_along = where(jump_along > STEP_PENALTY, load(paths, (MEAN, index, here)), cost)
        mean_across = where(jump_across > STEP_PENALTY, load(paths, (MEAN, index, beside)), cost)
        cost = (((mean_along + mean_across) >> 1) + cost + 1) >> 1
        along_after, across_after = load(paths, (ALONG, index + 1, here)), load(paths, (ACROSS, index + 1, beside))
        new_along = cost + _cheapest(along_before, along, along_after, floor_along, jump_along)
        new_across = cost + _cheapest(across_before, across, across_after, floor_across, jump_across)
        store(paths, (MEAN, index, here), cost)
        store(paths, (ALONG, index, here), new_along)
        store(paths, (ACROSS, index, here), new_across)
        total = new_along + new_across
        store(totals, (index, 0), total + load(totals, (index, 0)) if direction > 0 else total)
        lowest_along, lowest_across = min(lowest_along, new_along), min(lowest_across, new_across)
        along_before, along, across_before, across = along, along_after, across, across_after
    store(paths, (ALONG, count + 1, here), lowest_along)
    store(paths, (ACROSS, count + 1, here), lowest_across)


@subkernel
def _jump_penalty(views: Views, place: int, step: int) -> Register:
    """Depth jumps where brightness does, so the contrast between neighbours lowers the penalty."""
    contrast = min(difference(load(views.gray, place), load(views.gray, place - step)), 255 // views.relief)
    return max(convert(JUMP_PENALTY, np.uint8) - contrast * views.relief, STEP_PENALTY)


@subkernel
def _cheapest(before: Register, same: Register, after: Register, floor: Register, jump: Register) -> Register:
    """Return the least cost of arriving at a disparity, above the `floor` of the pixel that the path comes from."""
    return min(min(same, min(before, after) + STEP_PENALTY) - floor, jump)


@subkernel
def _winner_takes_all(views: Views, totals: np.ndarray, front: int, lane: int, winners: Winners) -> None:
    """Offer each total to both its pixels. They meet disparities in opposite orders, and so break ties differently."""
    best, winner, last = convert(255, np.uint8), convert(0, np.uint16), len(totals) - 1
    before, after, ours = best, best, load(views.left, (SLOPE, views.first + front, lane))
    for index in range(len(totals)):
        total, other = load(totals, (index, 0)), (front + index, lane)
        wins = total <= best
        best, winner = min(best, total), where(wins, index, winner)
        before = where(wins, load(totals, (abs(index - 1), 0)), before)
        after = where(wins, load(totals, (last - abs(last - 1 - index), 0)), after)
        theirs = load(views.right, (SLOPE, views.first + front - views.most + index, lane))
        total, so_far = where(may_match(ours, theirs), total, 255), load(winners.right_totals, other)
        store(winners.right_indices, other, where(total <= so_far, index, load(winners.right_indices, other)))
        store(winners.right_totals, other, min(total, so_far))
    # The minimum lies between whole disparities, at the tip of a symmetric V.
    fall, rise = _without_penalties(before - best), _without_penalties(after - best)
    fraction = (rise - fall) / max(max(fall, rise), 1) * 0.5
    disparity = fraction + views.most - convert(winner, np.float32)
    blank = load(views.left, (CONTRAST, views.first + front, lane)) <= BLANK
    store(winners.disparities, (front, lane), where(blank, np.nan, disparity))
    store(winners.left_indices, (front, lane), winner)


@subkernel
def _without_penalties(excess: Register) -> Register:
    """Most paths reach a neighbouring disparity by a step, whose penalty would pull the result to whole pixels."""
    return max(convert(excess - STEPPING_PATHS * STEP_PENALTY, np.float32), convert(excess, np.float32) * 0.25)


@kernel
def _check_left_right(winners: Winners, length: int, count: int) -> None:
    """Keep each disparity that the pixel it leads to agrees with."""
    indices, totals, lanes = winners.right_indices, winners.right_totals, winners.disparities.shape[1]
    # The right pixels past the last front are the first ones of the next lane.
    for front in range(count):
        ends, end_totals = indices[length + front], totals[length + front]
        starts, start_totals = indices[front], totals[front]
        for lane in range(lanes - 1):
            end, start = ends[lane], starts[lane + 1]
            ends[lane] = starts[lane + 1] = end if end_totals[lane] < start_totals[lane + 1] else start
    for front in range(length):
        for lane in range(0, lanes, LANES):
            winner, answer = load(winners.left_indices, (front, lane)), convert(0, np.uint8)
            for index in range(count):
                answer = where(winner == index, load(indices, (front + index, lane)), answer)
            agrees = ((convert(answer, np.uint16) + 257 - (winner & 255)) & 255) <= 2  # within one, modulo 256
            store(winners.disparities, (front, lane), where(agrees, load(winners.disparities, (front, lane)), np.nan))
