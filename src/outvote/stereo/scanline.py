"""Dynamic programming along each row: the cheapest match of its pixels under the ordering constraint, with occlusions.

Matched edges anchor the path, as the ground control points of Bobick and Intille (1999) do. Each lane of a register
follows one row.
"""

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.registers import LANES, Register, convert, load, store, where
from outvote._jit.signatures import F32_2D, I64_1D, U8_2D, U8_3D, U16_2D, U16_3D
from outvote.imaging.memory import aligned, whole_registers
from outvote.stereo.cost import BLANK, CONTRAST, RADIUS, UNSEEN_COST, describe, description, difference, mismatch
from outvote.stereo.edge_matching import matched_edges
from outvote.stereo.layout import pad, transpose

# A path's state at a left pixel and a disparity. Skipping left pixels raises the disparity, and right ones lower it.
MATCHED, SKIPPING_LEFT, SKIPPING_RIGHT = range(3)
# The bits of a move say where the cheapest way into each state comes from. Into a match, the highest one counts.
FROM_BELOW, FROM_ABOVE, FROM_LEFT_SKIP, FROM_RIGHT_SKIP, LEFT_SKIP_GOES_ON, RIGHT_SKIP_GOES_ON = 1, 2, 4, 8, 16, 32

ROWS = 5  # over which matching costs are summed, since nothing else ties the rows together
# These costs are in census bits.
SLANT_COST = 10 * ROWS  # of a change by one pixel within a surface
OCCLUSION_COST = 20 * ROWS  # of beginning to skip
LEFT_SKIP_COST = 15 * ROWS // 2  # of each pixel, which spares its matching cost: between a right and a wrong match's
RIGHT_SKIP_COST = 1 * ROWS  # of each pixel, which spares nothing
ANCHOR_COST = 30 * ROWS  # of passing a matched edge at another disparity
IMPOSSIBLE = 2**16 - 1
FINISHED = LANES - ROWS + 1  # rows of a register that have all their neighbours in it
MARGIN = RADIUS + ROWS // 2


def scanline(left: np.ndarray, right: np.ndarray, least: int, most: int) -> np.ndarray:
    """Return the whole disparities of two gray images, with NaN where the right one does not see a pixel."""
    (height, width), count = left.shape, most - least + 1
    x1, x2 = matched_edges(left, right, least, most)
    rows, columns = whole_registers(height + LANES + MARGIN), whole_registers(width + 2 * MARGIN)
    (ours, theirs), padded, gray, anchors, costs, totals, moves, disparity = aligned(
        ((2, 4, columns, rows), np.uint8),
        ((rows, columns), np.uint8),
        ((columns, rows), np.uint8),
        ((width, rows), np.uint16),
        ((count, 2 * LANES), np.uint8),
        ((3, count + 2, LANES), np.uint16),
        ((width, count, LANES), np.uint8),
        (left.shape, np.float32),
    )
    for image, planes in (left, ours), (right, theirs):
        pad(image, MARGIN, padded)
        transpose(padded.reshape(-1), columns, gray)
        describe(gray, 1, rows, planes)
    x, y = np.rint(x1).astype(int).T
    anchors[x, y] = np.rint(x1[:, 0] - x2[:, 0]) - least + 2
    for top in range(0, height, FINISHED):
        totals[:], totals[MATCHED, 1:-1] = IMPOSSIBLE, 0
        _find_moves(ours, theirs, top, least, anchors, costs, totals, moves)
        ends = totals[MATCHED, 1:-1].argmin(axis=0)
        _trace_back(moves, ends, np.zeros_like(ends), ours[CONTRAST], top, least, disparity)
    return disparity


@kernel
def _find_moves(
    left: U8_3D,
    right: U8_3D,
    top: int,
    least: int,
    anchors: U16_2D,
    costs: U8_2D,
    totals: U16_3D,
    moves: U8_3D,
) -> None:
    """Run the forward pass for the rows from `top` on. `anchors` count levels from 2, and are 0 where there is none."""
    floor = convert(0, np.uint16)
    for x in range(len(moves)):
        ours = description(left, x + MARGIN, top + RADIUS)
        for level in range(len(costs)):
            partner, cost = x - least - level, convert(UNSEEN_COST, np.uint8)
            if 0 <= partner < len(moves):
                cost = mismatch(ours, description(right, partner + MARGIN, top + RADIUS))
            store(costs, (level, 0), cost)
        floor = _extend(costs, load(anchors, (x, top)), floor, totals, moves[x])


@subkernel
def _extend(costs: np.ndarray, anchor: Register, floor: Register, totals: np.ndarray, moves: np.ndarray) -> Register:
    """Advance the totals from one left pixel to the next, less the old `floor`, and return the new one.

    Totals have a margin of one level on each side.
    """
    above = new_above = skipping_right = lowest = convert(IMPOSSIBLE, np.uint16)
    off_anchor = where(anchor > 0, convert(ANCHOR_COST, np.uint16), 0)
    for level in range(len(costs) - 1, -1, -1):
        cost = load(costs, (level, 0))
        for row in range(1, ROWS):
            cost = cost + load(costs, (level, row))
        surcharge = where(difference(anchor, convert(level + 2, np.uint16)) > 1, off_anchor, 0)
        same, below = load(totals, (MATCHED, level + 1, 0)), load(totals, (MATCHED, level, 0))
        best, move = _cheaper(same, convert(0, np.uint8), below + SLANT_COST, FROM_BELOW)
        best, move = _cheaper(best, move, above + SLANT_COST, FROM_ABOVE)
        best, move = _cheaper(best, move, load(totals, (SKIPPING_LEFT, level + 1, 0)), FROM_LEFT_SKIP)
        best, move = _cheaper(best, move, load(totals, (SKIPPING_RIGHT, level + 1, 0)), FROM_RIGHT_SKIP)
        going_on = load(totals, (SKIPPING_LEFT, level, 0))
        skipping_left, move = _cheaper(below + OCCLUSION_COST, move, going_on, LEFT_SKIP_GOES_ON)
        skipping_right, move = _cheaper(new_above + OCCLUSION_COST, move, skipping_right, RIGHT_SKIP_GOES_ON)
        above, new_above = same, best - floor + convert(cost, np.uint16) + surcharge
        skipping_left = skipping_left - floor + LEFT_SKIP_COST + surcharge
        skipping_right = skipping_right + RIGHT_SKIP_COST
        store(totals, (MATCHED, level + 1, 0), new_above)
        store(totals, (SKIPPING_LEFT, level + 1, 0), skipping_left)
        store(totals, (SKIPPING_RIGHT, level + 1, 0), skipping_right)
        store(moves, (level, 0), move)
        lowest = min(lowest, min(new_above, skipping_left))
    return lowest


@subkernel
def _cheaper(best: Register, move: Register, offer: Register, bit: int) -> tuple[Register, Register]:
    return min(best, offer), where(offer < best, move | bit, move)


@kernel
def _trace_back(
    moves: U8_3D,
    levels: I64_1D,
    states: I64_1D,
    contrast: U8_2D,
    top: int,
    least: int,
    disparity: F32_2D,
) -> None:
    """Follow all rows together from their last `levels`, so that none waits for memory."""
    for x in range(len(moves) - 1, -1, -1):
        for lane in range(min(FINISHED, len(disparity) - top)):
            level, state = levels[lane], states[lane]
            while state == SKIPPING_RIGHT:
                state = state if moves[x, level, lane] & RIGHT_SKIP_GOES_ON else MATCHED
                level += 1
            move, seen = moves[x, np.uint64(level), lane], contrast[x + MARGIN, np.uint64(top + lane + MARGIN)] > BLANK
            disparity[np.uint64(top + lane), np.uint64(x)] = least + level if seen & (state == MATCHED) else np.nan
            if state == SKIPPING_LEFT:
                level, state = level - 1, state if move & LEFT_SKIP_GOES_ON else MATCHED
            elif move & (FROM_LEFT_SKIP | FROM_RIGHT_SKIP):
                state = SKIPPING_RIGHT if move & FROM_RIGHT_SKIP else SKIPPING_LEFT
            else:
                level += 1 if move & FROM_ABOVE else -(move & FROM_BELOW)
            levels[lane], states[lane] = level, state
