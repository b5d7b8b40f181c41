"""Each row by itself: the cheapest order-keeping match of its pixels, in which some may be hidden from one view.

Matched edges anchor the path, as the ground control points of Bobick and Intille (1999) do.
"""

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.stereo.cost import UNSEEN_COST, described, is_blank, mismatch, run_of
from outvote.stereo.edge_matching import matched_edges

# A path's state at a left pixel and a disparity. Skipping left pixels raises the disparity, and right ones lower it.
MATCHED, SKIPPING_LEFT, SKIPPING_RIGHT = range(3)

ROWS = 5  # over which matching costs are summed, since nothing else ties the rows together
SLANT_COST = 10 * ROWS  # of a change by one pixel within a surface
OCCLUSION_COST = 20 * ROWS  # of beginning to skip
SKIP_COSTS = (0, 7 * ROWS, 1 * ROWS)  # of each pixel. A skipped left one also spares its matching cost.
ANCHOR_COST = 30 * ROWS  # of passing a matched edge at another disparity
IMPOSSIBLE = 1 << 30


def scanline(left: np.ndarray, right: np.ndarray, least: int, most: int) -> np.ndarray:
    """The whole disparities of two gray images, with NaN where the right one does not see a pixel."""
    (x1, x2), anchors = matched_edges(left, right, least, most), np.full(left.shape, np.nan, np.float32)
    columns, rows = np.rint(x1).astype(int).T
    anchors[rows, columns] = x1[:, 0] - x2[:, 0] - least
    ours, theirs, count, width = described(left), described(right), most - least + 1, left.shape[1]
    costs, totals = np.empty((count, width), np.uint8), np.full((width + 1, 3, count + 2), IMPOSSIBLE, np.int32)
    totals[0, MATCHED, 1:-1] = 0
    disparity = np.empty(left.shape, np.float32)
    for row in range(len(left)):
        _match_row(ours, theirs, row, least, anchors[row], costs, totals, disparity[row])
    disparity[is_blank(ours)] = np.nan
    return disparity + np.float32(least)


@kernel
def _match_row(
    left: np.ndarray,
    right: np.ndarray,
    row: int,
    least: int,
    anchors: np.ndarray,
    costs: np.ndarray,
    totals: np.ndarray,
    levels: np.ndarray,
) -> None:
    _sum_costs(left, right, row, least, costs)
    for x in range(len(anchors)):
        _extend(totals[x], totals[x + 1], costs[:, x], anchors[x])
    _trace_back(totals, levels)


@subkernel
def _sum_costs(left: np.ndarray, right: np.ndarray, row: int, least: int, costs: np.ndarray) -> None:
    height, width = left.shape[1:]
    for level in range(len(costs)):
        shift = least + level
        start, stop = max(shift, 0), min(width + shift, width)
        for x in range(width):
            costs[level, x] = 0 if start <= x < stop else ROWS * UNSEEN_COST
        for near in range(row - ROWS // 2, row + ROWS // 2 + 1):
            ours, theirs = run_of(left, min(max(near, 0), height - 1)), run_of(right, min(max(near, 0), height - 1))
            seen, first, second = costs[level, start:stop], np.uint64(start), np.uint64(start - shift)
            for x in range(len(seen)):
                seen[x] += mismatch(ours, theirs, first + np.uint64(x), second + np.uint64(x))


@subkernel
def _extend(before: np.ndarray, after: np.ndarray, costs: np.ndarray, anchor: float) -> None:
    """From the totals at one left pixel to those at the next. Both have a margin of one disparity."""
    for level in range(len(costs), 0, -1):
        off_anchor = ANCHOR_COST if abs(level - 1 - anchor) > 1 else 0
        after[MATCHED, level] = _best_origin(before, MATCHED, level)[0] + costs[level - 1] + off_anchor
        after[SKIPPING_LEFT, level] = (
            _best_origin(before, SKIPPING_LEFT, level)[0] + SKIP_COSTS[SKIPPING_LEFT] + off_anchor
        )
        after[SKIPPING_RIGHT, level] = _best_origin(after, SKIPPING_RIGHT, level)[0] + SKIP_COSTS[SKIPPING_RIGHT]


@subkernel
def _best_origin(totals: np.ndarray, state: int, level: int) -> tuple[int, int, int]:
    """The cheapest way into a state: its total, and the state and level that it comes from."""
    if state != MATCHED:
        origin = level - 1 if state == SKIPPING_LEFT else level + 1
        going_on, beginning = int(totals[state, origin]), int(totals[MATCHED, origin]) + OCCLUSION_COST
        return min(going_on, beginning, IMPOSSIBLE), state if going_on < beginning else MATCHED, origin
    best = int(totals[MATCHED, level]), MATCHED, level
    for origin, cost in ((level - 1, SLANT_COST), (level + 1, SLANT_COST)):
        best = (totals[MATCHED, origin] + cost, MATCHED, origin) if totals[MATCHED, origin] + cost < best[0] else best
    for skipping in (SKIPPING_LEFT, SKIPPING_RIGHT):
        best = (int(totals[skipping, level]), skipping, level) if totals[skipping, level] < best[0] else best
    return best


@subkernel
def _trace_back(totals: np.ndarray, levels: np.ndarray) -> None:
    x, state, level = len(levels), MATCHED, 1
    for other in range(totals.shape[2]):
        level = other if totals[x, MATCHED, other] < totals[x, MATCHED, level] else level
    while x > 0:
        if state != SKIPPING_RIGHT:
            x -= 1
            levels[x] = level - 1 if state == MATCHED else np.nan
        _, state, level = _best_origin(totals[x], state, level)
