"""Semi-global matching (Hirschmüller 2008): the cheapest path to each pixel from the left, right, top and bottom."""

from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.stereo.cost import MOST_COST, ODD_ROW, RADIUS, byte, describe, difference, is_blank, mismatch, run_of
from outvote.stereo.fronts import REGISTER, aligned, to_fronts

STEP_PENALTY = 12  # for a change of one pixel in disparity, as on a slanted surface
JUMP_PENALTY = 255 // 4 - MOST_COST  # for any larger change: as much as lets four paths add up in a byte
STEPPING_PATHS = 3  # of the four, as a rule
RUN_IN = 16  # pixels, after which a path has forgotten where it began
PARTS, BLANK = 128, -128  # of a pixel, in a fraction; and the fraction of a pixel that shows nothing
STRETCH = 160  # fronts whose totals are held at a time


class Views(NamedTuple):
    """Both images, by plane, front and lane."""

    left: np.ndarray
    right: np.ndarray
    jumps: np.ndarray  # the penalty from the left neighbour, and from the upper one; each plane is flat
    first: int  # the index of front 0
    most: int  # the largest disparity. Tables of disparities run down from it.


class Paths(NamedTuple):
    """The cheapest paths in one direction: first those along the rows, then those across."""

    costs: np.ndarray  # by disparity and lane. A ring, in which each front overwrites the last while it is in cache.
    lowest: np.ndarray  # by the front's parity and lane. The lanes of both have a margin.
    matching: np.ndarray  # for both, by disparity and lane: a running mean of the matching costs along the row


class Choices(NamedTuple):
    """The best total so far of each left and each right pixel, by front and lane, and its index in the table."""

    left_totals: np.ndarray
    left_indices: np.ndarray
    right_totals: np.ndarray
    right_indices: np.ndarray  # modulo 256, which is enough to compare them
    fractions: np.ndarray  # of `PARTS`, to add to the left indices


def semi_global(left: np.ndarray, right: np.ndarray, least: int, most: int) -> np.ndarray:
    """The sub-pixel disparities of two gray images, with NaN where the right image prefers another match."""
    left, right = np.pad(left, RADIUS, mode="edge"), np.pad(right, RADIUS, mode="edge")
    views, count, length = _as_views(left, right, least, most), most - least + 1, left.shape[1] - 1
    lanes = views.left.shape[2]
    choices = Choices(*(aligned((length + count, lanes), kind) for kind in (byte, np.uint16, byte, byte, np.int8)))
    choices.left_totals[:] = choices.right_totals[:] = 255
    forward, totals = _new_paths(count, lanes), aligned((STRETCH + 1, count, lanes), make=np.empty)
    for start in range(0, length, STRETCH):
        _match_stretch(views, forward, _new_paths(count, lanes), start, min(start + STRETCH, length), totals, choices)
    # The right pixels past the last front are the first ones of the next lane.
    ends, starts, (best, indices) = np.s_[length:, :-1], np.s_[:count, 1:], choices[2:4]
    indices[ends] = indices[starts] = np.where(best[ends] < best[starts], indices[ends], indices[starts])
    choices.fractions[:length][is_blank(views.left[:, views.first : views.first + length])] = BLANK
    disparity = np.empty(left.shape, np.float32)
    _keep_mutual(choices, length, most, disparity.reshape(-1))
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
    return Views(planes[0], planes[1], jumps.reshape(2, -1), -start, most)


def _new_paths(count: int, lanes: int) -> Paths:
    return Paths(
        aligned((2, count + 2, lanes + 2 * REGISTER)), aligned((2, 2, lanes + 2 * REGISTER)), aligned((count, lanes))
    )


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
    views: Views, forward: Paths, backward: Paths, start: int, stop: int, totals: np.ndarray, choices: Choices
) -> None:
    """Sum all four paths for some fronts, and choose from the sums. Those of a run-in go to the spare last place."""
    for front in range(stop + RUN_IN - 1, start - 1, -1):
        _advance(views, backward, front, -1, totals[front - start if front < stop else STRETCH])
    for front in range(start if start else -RUN_IN, stop):
        _advance(views, forward, front, 1, totals[front - start if front >= 0 else STRETCH])
        if front >= 0:
            _choose(totals[front - start], front, choices)


@subkernel
def _match(views: Views, front: int, matching: np.ndarray) -> None:
    left, first = run_of(views.left, views.first + front), views.first + front - views.most
    for index in range(len(matching)):
        right, mean = run_of(views.right, np.uint64(first + index)), matching[index]
        for lane in range(len(mean)):
            mean[lane] = byte(mean[lane] + mismatch(left, right, lane, lane) + 1) >> 1


@subkernel
def _advance(views: Views, paths: Paths, front: int, direction: int, totals: np.ndarray) -> None:
    """Extend both paths of one direction onto `front`. Backward paths set `totals`, and forward ones add to it."""
    _match(views, front, paths.matching)
    (count, lanes), now, back = totals.shape, front & 1, int(direction < 0)
    for across in range(2):
        ring, origin = paths.costs[across], np.uint64(REGISTER - direction * across)
        floor, lowest = paths.lowest[across, 1 - now, origin:], paths.lowest[across, now, REGISTER:]
        jump = views.jumps[across, (views.first + front + back) * lanes + back * across :]
        kept = byte(255 if across or not back else 0)
        for lane in range(lanes):
            lowest[lane] = 255
        slot = np.uint64(-2 * direction * front % len(ring))  # of the new costs. The old ones are two slots further.
        for index in range(count):
            below = _after(slot, len(ring))
            level = _after(below, len(ring))
            fewer, more = (
                ring[below if index else level],
                ring[_after(level, len(ring)) if index < count - 1 else level],
            )
            same, costs, matching, total = ring[level], ring[slot], paths.matching[index], totals[index]
            for lane in range(lanes):
                old = origin + np.uint64(lane)
                cheapest = min(same[old], byte(min(fewer[old], more[old]) + STEP_PENALTY))
                cost = byte(matching[lane] + min(byte(cheapest - floor[lane]), jump[lane]))
                costs[REGISTER + lane], lowest[lane] = cost, min(lowest[lane], cost)
                total[lane] = byte(total[lane] & kept) + cost
            slot = below


@subkernel
def _after(slot: np.uint64, size: int) -> np.uint64:
    return slot + np.uint64(1) if slot < np.uint64(size - 1) else np.uint64(0)


@subkernel
def _choose(totals: np.ndarray, front: int, choices: Choices) -> None:
    """Offer each total to both its pixels. They meet disparities in opposite orders, and so break ties differently."""
    for index in range(len(totals)):
        _offer(totals[index], np.uint16(index), choices.left_totals[front], choices.left_indices[front])
        other = np.uint64(front + index)
        _offer(totals[index], byte(index), choices.right_totals[other], choices.right_indices[other])
    _interpolate(totals, choices.left_indices[front], choices.fractions[front])


@subkernel
def _offer(totals: np.ndarray, index: np.unsignedinteger, best: np.ndarray, indices: np.ndarray) -> None:
    for lane in range(len(totals)):
        earlier = indices[lane]
        indices[lane] = index if totals[lane] <= best[lane] else earlier
        best[lane] = min(best[lane], totals[lane])


@subkernel
def _interpolate(totals: np.ndarray, winners: np.ndarray, fractions: np.ndarray) -> None:
    """Place each minimum between whole disparities, at the tip of a symmetric V."""
    last = len(totals) - 1
    for lane in range(len(winners)):
        index = np.int64(winners[lane])
        best = np.float32(totals[np.uint64(index), lane])
        before = _without_penalties(np.float32(totals[np.uint64(abs(index - 1)), lane]) - best)
        after = _without_penalties(np.float32(totals[np.uint64(last - abs(last - 1 - index)), lane]) - best)
        fractions[lane] = np.int8(np.float32(PARTS // 2) * (before - after) / max(before, after, np.float32(1)))


@subkernel
def _without_penalties(excess: np.float32) -> np.float32:
    """Most paths reach a neighbouring disparity by a step, whose penalty would pull the result to whole pixels."""
    return max(excess - np.float32(STEPPING_PATHS * STEP_PENALTY), excess * np.float32(0.25))


@kernel
def _keep_mutual(choices: Choices, length: int, most: int, disparity: np.ndarray) -> None:
    """Undo the fronts, and keep each disparity that the pixel it leads to agrees with."""
    for lane in range(choices.fractions.shape[1]):
        run = disparity[lane * length : (lane + 1) * length]
        for front in range(len(run)):
            index = np.int64(choices.left_indices[front, lane])
            mutual = byte(choices.right_indices[np.uint64(front + index), lane] - index + 1) <= 2
            fraction = choices.fractions[front, lane]
            run[front] = most - index - fraction * (1 / PARTS) if mutual & (fraction != BLANK) else np.nan
