"""Semi-global matching (Hirschmüller 2008): the cheapest path to each pixel from the left, right, top and bottom."""

from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.stereo.cost import MOST_COST, ODD_ROW, RADIUS, byte, describe, difference, is_blank, mismatch, run_of
from outvote.stereo.fronts import REGISTER, aligned, to_fronts

STEP_PENALTY = 12  # for a change of one pixel in disparity, as on a slanted surface
JUMP_PENALTY = 255 // 4 - MOST_COST  # for any larger change: as much as lets four paths add up in a byte
UNREACHABLE = 128
RUN_IN = 16  # pixels, after which a path has forgotten where it began
STRETCH = 96  # fronts whose totals are held at a time


class Views(NamedTuple):
    """Both images, by plane, front and lane."""

    left: np.ndarray
    right: np.ndarray
    jumps: np.ndarray  # the penalty from the left neighbour, and from the upper one
    first: int  # the index of front 0
    most: int  # the largest disparity. Tables of disparities run down from it.


class Paths(NamedTuple):
    """The cheapest paths in one direction. The first two indices are the front's parity, and along or across rows."""

    costs: np.ndarray  # then by disparity and lane, with a margin around both
    lowest: np.ndarray  # then by lane, with a margin
    matching: np.ndarray  # only by disparity and lane: a running mean of the matching costs along the row


def semi_global(left: np.ndarray, right: np.ndarray, least: int, most: int) -> np.ndarray:
    """The sub-pixel disparities of two gray images, with NaN where the right image prefers another match."""
    left, right = np.pad(left, RADIUS, mode="edge"), np.pad(right, RADIUS, mode="edge")
    views, count, length = _as_views(left, right, least, most), most - least + 1, left.shape[1] - 1
    lanes = views.left.shape[2]
    lowest, winners = aligned((2, length + count, lanes)), aligned((2, length + count, lanes), np.uint16)
    lowest[:] = 255
    fractions, totals = np.empty((length, lanes), np.float32), aligned((STRETCH + 1, count, lanes))
    forward, backward = _new_paths(count, lanes), _new_paths(count, lanes)
    for start in range(0, length, STRETCH):
        stop = min(start + STRETCH, length)
        _match_stretch(views, forward, backward, start, stop, totals, lowest, winners, fractions)
    # The right pixels past the last front are the first ones of the next lane.
    ends, starts = np.s_[1, length:, :-1], np.s_[1, :count, 1:]
    winners[ends] = winners[starts] = np.where(lowest[ends] < lowest[starts], winners[ends], winners[starts])
    fractions[is_blank(views.left[:, views.first : views.first + length])] = np.nan
    disparity = np.empty(left.shape, np.float32)
    _keep_mutual(views, winners, fractions, disparity.reshape(-1))
    return disparity[RADIUS:-RADIUS, RADIUS:-RADIUS]


def _as_views(left: np.ndarray, right: np.ndarray, least: int, most: int) -> Views:
    margin = RUN_IN + 2 * RADIUS + 1
    start, stop = -margin - max(most, 0), left.shape[1] + margin - min(least, 0)
    odd_rows = np.zeros_like(left)
    odd_rows[1::2] = ODD_ROW
    grays, odd_rows = [to_fronts(image, start, stop) for image in (left, right)], to_fronts(odd_rows, start, stop)
    planes, lanes = aligned((2, 4, *odd_rows.shape)), odd_rows.shape[1]
    for gray, description in zip(grays, planes, strict=True):
        describe(gray.reshape(-1), lanes + 1, lanes, description.reshape(4, -1))
        description[2] |= odd_rows
    jumps = aligned((2, *odd_rows.shape))
    _set_jumps(grays[0].reshape(-1), lanes, jumps.reshape(2, -1))
    jumps[0, 1:] *= odd_rows[1:] == odd_rows[:-1]  # a path along a row begins afresh at its start
    return Views(planes[0], planes[1], jumps, -start, most)


def _new_paths(count: int, lanes: int) -> Paths:
    costs = aligned((2, 2, count + 2, lanes + 2 * REGISTER))
    costs[:, :, [0, -1]] = UNREACHABLE
    return Paths(costs, aligned((2, 2, lanes + 2 * REGISTER)), aligned((count, lanes)))


@kernel
def _set_jumps(gray: np.ndarray, lanes: int, jumps: np.ndarray) -> None:
    """Depth jumps where brightness does, so each gray level between neighbours takes one off the penalty."""
    for across in range(2):
        here, penalties = gray[lanes + across :], jumps[across, lanes + across :]
        for index in range(len(here)):
            contrast = difference(here[index], gray[index])
            penalties[index] = JUMP_PENALTY - min(contrast, byte(JUMP_PENALTY - STEP_PENALTY))


@kernel
def _match_stretch(
    views: Views,
    forward: Paths,
    backward: Paths,
    start: int,
    stop: int,
    totals: np.ndarray,
    lowest: np.ndarray,
    winners: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """Sum all four paths for some fronts, and choose from the sums. Those of a run-in go to the spare last place."""
    for front in range(stop + RUN_IN - 1, start - 1, -1):
        _advance(views, backward, views.first + front, -1, totals[front - start if front < stop else STRETCH])
    for front in range(start if start else -RUN_IN, stop):
        table = totals[front - start if front >= 0 else STRETCH]
        _advance(views, forward, views.first + front, 1, table)
        if front >= 0:
            _offer(table, front, lowest, winners)
            _interpolate(table, winners[0, front], fractions[front])


@subkernel
def _advance(views: Views, paths: Paths, front: int, direction: int, totals: np.ndarray) -> None:
    """Extend both paths of one direction onto `front`. Backward paths set `totals`, and forward ones add to it."""
    now, before, back, lanes = front & 1, ~front & 1, int(direction < 0), totals.shape[1]
    for across in range(2):
        for lane in range(lanes):
            paths.lowest[now, across, REGISTER + lane] = 255
    for index in range(len(totals)):
        _blend_in(views, front, front - views.most + index, paths.matching[index])
        for across in range(2):
            origin, earlier = REGISTER - direction * across, paths.costs[before, across]
            fewer, same, more = earlier[index, origin:], earlier[index + 1, origin:], earlier[index + 2, origin:]
            floor, jump = paths.lowest[before, across, origin:], views.jumps[across, front + back, back * across :]
            costs, lowest = paths.costs[now, across, index + 1, REGISTER:], paths.lowest[now, across, REGISTER:]
            matching, total, kept = paths.matching[index], totals[index], byte(0 if back and not across else 255)
            for lane in range(lanes):
                cheapest = min(same[lane], byte(min(fewer[lane], more[lane]) + STEP_PENALTY))
                cost = byte(matching[lane] + min(byte(cheapest - floor[lane]), jump[lane]))
                costs[lane], lowest[lane] = cost, min(lowest[lane], cost)
                total[lane] = byte(total[lane] & kept) + cost


@subkernel
def _blend_in(views: Views, ours: int, theirs: int, matching: np.ndarray) -> None:
    left, right = run_of(views.left, ours), run_of(views.right, theirs)
    for lane in range(len(matching)):
        matching[lane] = byte(matching[lane] + mismatch(left, right, lane, lane) + 1) >> 1


@subkernel
def _offer(totals: np.ndarray, front: int, lowest: np.ndarray, winners: np.ndarray) -> None:
    """Offer each total to its left pixel and to its right pixel."""
    for index in range(len(totals)):
        for side in range(2):
            offered, place = totals[index], front + side * index
            best, winner = lowest[side, place], winners[side, place]
            for lane in range(len(offered)):
                # The sides meet disparities in opposite orders, so they disagree where the images say nothing.
                winner[lane] = np.uint16(index) if offered[lane] <= best[lane] else winner[lane]
                best[lane] = min(best[lane], offered[lane])


@subkernel
def _interpolate(totals: np.ndarray, winners: np.ndarray, fractions: np.ndarray) -> None:
    """Place each minimum between whole disparities, at the tip of a symmetric V."""
    last = len(totals) - 1
    for lane in range(len(winners)):
        index = np.int64(winners[lane])
        before = np.float32(totals[np.uint64(abs(index - 1)), lane])
        after = np.float32(totals[np.uint64(last - abs(last - 1 - index)), lane])
        rise = max(before, after) - np.float32(totals[np.uint64(index), lane])
        fractions[lane] = (before - after) / max(rise + rise, np.float32(1))


@kernel
def _keep_mutual(views: Views, winners: np.ndarray, fractions: np.ndarray, disparity: np.ndarray) -> None:
    """Undo the fronts, and keep each disparity that the pixel it leads to agrees with."""
    length, lanes = fractions.shape
    for lane in range(lanes):
        run = disparity[lane * length : (lane + 1) * length]
        for front in range(len(run)):
            index = np.int64(winners[0, front, lane])
            mutual = abs(np.int64(winners[1, np.uint64(front + index), lane]) - index) <= 1
            run[front] = np.float32(views.most - index) - fractions[front, lane] if mutual else np.float32(np.nan)
