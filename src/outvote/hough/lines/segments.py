"""`segments`: edge points start segments in the order of their lines' votes, and each grows while it finds support."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, F64_2D, I16_1D, I64_1D
from outvote.hough.detection import Detection, Segment, in_bulk
from outvote.hough.edgels.evidence import BAND, BLIND_REACH, REACH, oriented_minus_log_nfa, weigh
from outvote.hough.edgels.grid import ALONG, WEIGHT, Grid, grid_of
from outvote.hough.edgels.points import edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, STRENGTH, X, Y
from outvote.hough.lines.accumulator import HoughSpace, cast_votes, cell_of
from outvote.hough.lines.bands import (
    LAST_CLAIM,
    SCORE,
    LineFrame,
    best_band,
    detections,
    fit_and_claim,
    gather,
    move,
    regress,
)
from outvote.hough.lines.detector import DISTANCE_STEP
from outvote.hough.options import STROKE_WIDTH, as_pixels

# Pixels. Where another stroke crosses, an edge is lost for about this far.
MAX_GAP = 8.0
# Pixels, by default, between sparse points.
WIDEST_GAP = 32.0
# Points that must follow the longest gap to be worth bridging it.
GAP_COST = 4.0
# Points on a segment. Fewer cannot pass the test against chance.
LEAST_POINTS = 6
# Points of an edge about its seed. Most seeds lie in texture, and are given up at once.
LEAST_AT_SEED = 8
# Points of an edge once it has grown. A photo's shorter edges do not pass the test.
LEAST_GROWN = 13
# Pixels on each side of a seed: about the shortest segment.
FIRST_REACH = 7.0
# Pixels between the points of an unbroken diagonal edge.
SPACING = 1.5
# Rounds of growth. Each can double the length.
MOST_ROUNDS = 16
# Pixels past the last point. Nearer to an end, the operator turns the gradient away.
OVERHANG = 1.25
# Points from one seed to the next. Neighbours lead to the same segment.
SEED_STRIDE = 5
# Pixels for each seed of a busy photo, and so for each segment that is tried.
SEED_AREA = 40


def segments(
    image: Any, *, min_length: float = 0.0, max_gap: float | None = None, stroke_width: float = STROKE_WIDTH
) -> list[Detection[Segment]]:
    """Find the straight segments of an image, best first. A score is minus the log of the false alarms expected.

    Args:
        image: A grey or colour image, a boolean edge map, (n, 2) points, or `Edges`.
        min_length: The least distance between the ends. Chance alone sets it by default.
        max_gap: The longest gap to bridge: by default 8 pixels, and more between sparse points.
        stroke_width: Two opposite edges up to this far apart give one centre line; 0 keeps them apart.
    """
    found = edges(image)
    grid, area = grid_of(found, found.has_gradients), math.prod(found.shape)
    # Chance puts a point in the band once in this distance.
    free_path = area / (2 * BAND * max(len(found), 1))
    gap = as_pixels(
        "max_gap", max_gap, found, MAX_GAP if grid.oriented else min(max(free_path / 3, MAX_GAP), WIDEST_GAP)
    )
    shortest, width = as_pixels("min_length", min_length, found), as_pixels("stroke_width", stroke_width, found)
    space = cast_votes(found, grid.points, grid.oriented, 0.0, 180.0, 2.0 if grid.oriented else 1.0, DISTANCE_STEP)
    seeds = np.arange(0, len(found), SEED_STRIDE if grid.oriented else 1)
    turns, votes = np.empty(len(found), np.int16), np.empty(len(seeds), np.int16)
    _best_cells(grid.points, space, seeds, turns, votes)
    seeds = seeds[np.argsort(-votes, kind="stable")[: np.count_nonzero(votes >= LEAST_POINTS)]]
    results = np.empty((len(found) // LEAST_POINTS + 1, 6))
    slots = np.empty(int(8 * (math.hypot(*found.shape) + gap)) + 64, np.float32)
    places = area // SEED_AREA + 1 if grid.oriented else area
    count = _grow_seeds(grid, space.normals, seeds, turns, slots, gap, shortest, width, places, results)
    starts, ends = found.from_canvas(results[:count, :2]), found.from_canvas(results[:count, 2:4])
    return detections(found, grid, results[:count], in_bulk(Segment, start=starts, end=ends))


@kernel
def _best_cells(points: F32_2D, space: HoughSpace, seeds: I64_1D, turns: I16_1D, votes: I16_1D) -> None:
    """Find the turn and the votes of the fullest cell that each seed voted for."""
    for place, seed in enumerate(seeds):
        x, y, best = points[seed, X], points[seed, Y], 0
        for step in range(space.width):
            turn = np.uint64(space.firsts[seed] + step)
            best = max(best, space.cells[cell_of(space.normals, space.middles, turn, x, y)] * 256 + np.int64(turn))
        votes[place], turns[seed] = min(best >> 8, 2**15 - 1), best & 255


@kernel
def _grow_seeds(
    grid: Grid,
    normals: F64_2D,
    seeds: I64_1D,
    turns: I16_1D,
    slots: F32_1D,
    gap: float,
    shortest: float,
    stroke_width: float,
    places: int,
    results: F64_2D,
) -> int:
    points, accepted, claimed = grid.points, 0, 0
    reach = max(REACH, stroke_width + BAND) if grid.oriented else BLIND_REACH
    for seed in seeds:
        if turns[seed] < 0 or points[seed, STRENGTH] == 0 or accepted == len(results):
            continue
        normal_x, normal_y = normals[turns[seed], 0] * DISTANCE_STEP, normals[turns[seed], 1] * DISTANCE_STEP
        sign = -1.0 if normal_x * points[seed, NORMAL_X] + normal_y * points[seed, NORMAL_Y] < 0 else 1.0
        tangent = np.float64(points[seed, X]), np.float64(points[seed, Y]), sign * normal_x, sign * normal_y
        line, low, high, count, support = _grow(grid, tangent, slots, gap)
        for place in range(count):
            if grid.measures[WEIGHT, place] > 0:
                turns[grid.near[place]] = -1  # as a seed, it would lead here again
        if support < LEAST_POINTS or high - low + 1 < shortest:
            continue
        if grid.oriented and oriented_minus_log_nfa(grid, support + 1, support + 1, BAND / reach, 2, places) <= 0:
            continue  # not even on a bare background
        count = gather(grid, line, low - 0.5, high + 0.5, reach)
        score, band = best_band(grid, count, reach, places)
        if score > 0:
            start_x, start_y = line[0] - low * line[3], line[1] + low * line[2]
            line, claimed = fit_and_claim(grid, count, line, band, stroke_width, claimed)
            x, y, normal_x, normal_y = line
            start = (start_y - y) * normal_x - (start_x - x) * normal_y
            overhang = OVERHANG if grid.oriented else 0.5
            for end, along in enumerate((start - overhang, start + high - low + overhang)):
                results[accepted, 2 * end], results[accepted, 2 * end + 1] = x - along * normal_y, y + along * normal_x
            results[accepted, SCORE], results[accepted, LAST_CLAIM] = score, claimed
            accepted += 1
    return accepted


@subkernel
def _grow(grid: Grid, line: LineFrame, slots: Any, gap: float) -> Any:
    """Extend and refit in turns. Returns the line, its ends, the number of near points, and that of its supporters."""
    low = high = 0.0
    ahead = behind = max(FIRST_REACH, gap - 1) if grid.oriented else 2 * gap
    count = support = 0
    for attempt in range(MOST_ROUNDS):
        least = LEAST_POINTS - 1 if not grid.oriented else LEAST_GROWN if attempt else LEAST_AT_SEED
        first, last = low - behind, high + ahead
        count = gather(grid, line, first, last, BAND)
        support = weigh(grid, count, 0.0, BAND, 1)
        if support < least:
            return line, low, high, count, 0
        low, high, support = _longest_run(grid, count, first, last, slots, gap)
        if support < least:
            return line, low, high, count, 0
        center, offset, slope = regress(grid, count)
        line = move(grid, 0, line, center, offset, slope)
        open_behind, open_ahead = low - first < gap + SPACING, last - high < gap + SPACING
        low, high = low - center, high - center
        if not (open_behind or open_ahead or abs(slope) * (high - low) > BAND / 2):
            break
        near, far = gap + 2 * SPACING, gap + 2 * SPACING + high - low
        behind, ahead = far if open_behind else near, far if open_ahead else near
    return line, low, high, count, support


@subkernel
def _longest_run(grid: Grid, count: int, first: float, last: float, slots: Any, gap: float) -> Any:
    """The ends and the size of the run of weighted points about place 0. The others lose their weight."""
    along, weights, size = grid.measures[ALONG], grid.measures[WEIGHT], min(int(last - first) + 2, len(slots) - 1)
    for slot in range(size):
        slots[slot] = np.nan
    for place in range(count):
        slots[min(int(along[place] - first), size) if weights[place] > 0 else size] = along[place]
    middle, cost = min(int(-first), size - 1), (GAP_COST if grid.oriented else 1.0) / (gap + 1)
    low, high = _run_end(slots, middle, -1, -1, gap, cost), _run_end(slots, middle, size, 1, gap, cost)
    support = 0
    for place in range(count):
        inside = (along[place] > low - 1) & (along[place] < high + 1) & (weights[place] > 0)
        weights[place] = weights[place] if inside else np.float32(0)
        support += inside
    return low, high, support


@subkernel
def _run_end(slots: Any, start: int, stop: int, step: int, gap: float, cost: float) -> float:
    """Walking one way, the place where the points passed outweigh the gaps crossed by the most."""
    previous = end = gain = best = 0.0
    for slot in range(start, stop, step):
        here = slots[slot]
        if here == here:
            missing = max(abs(here - previous) - SPACING, 0.0)
            if missing > gap:
                break
            previous, gain = here, gain + 1 - cost * missing
            if gain > best:
                best, end = gain, here
    return end
