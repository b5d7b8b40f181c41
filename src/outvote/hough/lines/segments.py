"""`segments`: edge points start segments in the order of their lines' votes, and each grows while it finds support."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, F64_1D, F64_2D, I16_1D, I64_1D
from outvote.hough.detection import Detection, Segment, in_bulk
from outvote.hough.edgels.evidence import AGREEMENT, BAND, BLIND_REACH, REACH, contrast_evidence, weigh
from outvote.hough.edgels.extraction import as_edges, filled_as_image
from outvote.hough.edgels.grid import ACROSS, ALONG, WEIGHT, Grid, grid_of, mean_strength
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.scales import NATIVE_LEVEL
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, STRENGTH, X, Y
from outvote.hough.lines.accumulator import HoughSpace, cast_votes, cell_of
from outvote.hough.lines.bands import (
    BLUR,
    FIELDS,
    HIGH,
    LOW,
    SCORE,
    LineFrame,
    best_band,
    fit_and_claim,
    gather,
    move,
    other_edge,
    regress,
)
from outvote.hough.lines.detector import DISTANCE_STEP
from outvote.hough.lines.search import detections, search_scales
from outvote.hough.lines.strokes import join_wide_strokes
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
LEAST_OF_EDGE = 8
# Points from which an edge is tested against chance. Shorter ones must stand out by their contrast.
LEAST_BY_CHANCE = 13
# Times the threshold: the gradient from which they can.
STRONG = 3.0
# Pixels from an edge, within which its own points and those of its rounded corners lie.
CORNER_REACH = 1.5
# Pixels on each side, in which the texture is measured: short of the far side of the smallest square.
TEXTURE_REACH = 9.5
# The error of a length, in widths of the blur or in pixels. Each end lies somewhere in its last pixel and a half.
LENGTH_ERROR = 0.8
# Pixels on each side of a seed: about the shortest segment.
FIRST_REACH = 7.0
# Pixels between the points of an unbroken diagonal edge.
SPACING = 1.5
# Rounds of growth. Each can double the length.
MOST_ROUNDS = 16
# Pixels past the last point. Nearer to an end, the operator turns the gradient away.
OVERHANG = 1.25
# Points from one seed to the next, at the most: about the shortest edge that counts in a busy photo.
SEED_STRIDE = 13
# Pixels for each edge point, from which all can be seeds, so that no short edge is passed over.
SPARSE_AREA = 100
# Pixels for each seed of a busy photo, and so for each segment that is tried.
SEED_AREA = 40


class SegmentLimits(NamedTuple):
    """What the search of one level accepts, in its pixels."""

    gap: float
    shortest: float
    stroke_width: float
    places: int  # the segments that it could try
    grain: float  # how much coarser its texture is than a sharp photo's


def segments(
    image: Any, *, min_length: float = 0.0, max_gap: float | None = None, stroke_width: float | None = None
) -> list[Detection[Segment]]:
    """Find the straight segments of an image, best first. A score is minus the log of the false alarms expected.

    Args:
        image: A grey or colour image, a boolean edge map, (n, 2) points, or `Edges`.
        min_length: The least distance between the ends. Chance alone sets it by default.
        max_gap: The longest gap to bridge: by default 8 pixels, and more between sparse points.
        stroke_width: Two opposite edges up to this far apart give one centre line; 0 keeps them apart. By default
            that is 5 pixels, and any distance for an evenly drawn stroke that is four times as long as it is wide.
    """
    found = as_edges(filled_as_image(image) if stroke_width is None else image)
    shortest = as_pixels("min_length", min_length, found) * found.unit
    gap = None if max_gap is None else as_pixels("max_gap", max_gap, found) * found.unit
    width = as_pixels("stroke_width", stroke_width, found, STROKE_WIDTH)
    table, supports = search_scales(found, width, functools.partial(_search, shortest, gap), has_ends=True)
    if stroke_width is None and found._picture:
        table, supports = join_wide_strokes(found._picture.planes, table, supports, shortest)
    starts, ends, errors = np.empty((len(table), 2)), np.empty((len(table), 2)), np.empty(len(table))
    _note_ends(table, found.unit, starts, ends, errors)
    return detections(in_bulk(Segment, start=starts, end=ends), table, supports, size_error=errors.tolist())


@kernel
def _note_ends(table: F64_2D, pixel: float, starts: F64_2D, ends: F64_2D, errors: F64_1D) -> None:
    for index, row in enumerate(table):
        for place, points in (row[LOW], starts), (row[HIGH], ends):
            points[index, X], points[index, Y] = row[X] - place * row[NORMAL_Y], row[Y] + place * row[NORMAL_X]
        errors[index] = LENGTH_ERROR * math.hypot(row[BLUR], pixel)


def _search(min_length: float, max_gap: float | None, level: Edges, stroke_width: float) -> tuple[Grid, np.ndarray]:
    grid, area, gap = grid_of(level, level.has_gradients), math.prod(level.shape), MAX_GAP
    if max_gap is not None:
        gap = max_gap / level.unit
    elif not grid.oriented:
        free_path = area / (2 * BAND * max(len(level), 1))  # chance puts a point in the band once in this distance
        gap = min(max(free_path / 3, MAX_GAP), WIDEST_GAP)
    space = cast_votes(level, grid.points, grid.oriented, 0.0, 180.0, 2.0 if grid.oriented else 1.0, DISTANCE_STEP)
    seeds = np.arange(0, len(level), min(1 + SPARSE_AREA * len(level) // area, SEED_STRIDE) if grid.oriented else 1)
    turns, keys = np.empty(len(level), np.int16), np.empty(len(seeds), np.int16)
    count = _best_cells(grid.points, space, seeds, turns, keys)
    seeds = seeds.take(keys.argsort(kind="stable")[:count])
    results = np.empty((len(level) // LEAST_POINTS + 1, FIELDS))
    slots = np.empty(int(8 * (math.hypot(*level.shape) + gap)) + 64, np.float32)
    limits = SegmentLimits(
        float(gap),
        min_length / level.unit,
        float(stroke_width),
        int(area // SEED_AREA + 1 if grid.oriented else area),
        max(level.blur / NATIVE_LEVEL, 1.0),
    )
    return grid, results[: _grow_seeds(grid, limits, space.normals, seeds, turns, slots, results)]


@kernel
def _best_cells(points: F32_2D, space: HoughSpace, seeds: I64_1D, turns: I16_1D, keys: I16_1D) -> int:
    """Find the turn, and minus the votes, of the fullest cell of each seed. Returns how many have enough."""
    count = 0
    for place, seed in enumerate(seeds):
        x, y, best = points[seed, X], points[seed, Y], 0
        for step in range(space.width):
            turn = np.uint64(space.firsts[seed] + step)
            best = max(best, space.cells[cell_of(space.normals, space.middles, turn, x, y)] * 256 + np.int64(turn))
        keys[place], turns[seed] = -min(best >> 8, 2**15 - 1), best & 255
        count += best >> 8 >= LEAST_POINTS
    return count


@kernel
def _grow_seeds(
    grid: Grid, limits: SegmentLimits, normals: F64_2D, seeds: I64_1D, turns: I16_1D, slots: F32_1D, results: F64_2D
) -> int:
    points, accepted, claimed = grid.points, 0, 0
    reach = max(REACH, limits.stroke_width + BAND) if grid.oriented else BLIND_REACH
    for seed in seeds:
        if turns[seed] < 0 or points[seed, STRENGTH] == 0 or accepted == len(results):
            continue
        normal_x, normal_y = normals[turns[seed], 0] * DISTANCE_STEP, normals[turns[seed], 1] * DISTANCE_STEP
        sign = -1.0 if normal_x * points[seed, NORMAL_X] + normal_y * points[seed, NORMAL_Y] < 0 else 1.0
        tangent = np.float64(points[seed, X]), np.float64(points[seed, Y]), sign * normal_x, sign * normal_y
        is_strong = points[seed, STRENGTH] > STRONG * grid.threshold
        line, low, high, count, support = _grow(grid, tangent, slots, limits.gap, is_strong)
        for place in range(count if support or not grid.oriented else 0):
            if grid.measures[WEIGHT, place] > 0:
                turns[grid.near[place]] = -1  # as a seed, it would lead here again
        overhang = OVERHANG if grid.oriented else 0.5
        if support < LEAST_POINTS or high - low + 2 * overhang < limits.shortest:
            continue
        score, band, strength = 0.0, BAND, mean_strength(grid, count)
        if support >= LEAST_BY_CHANCE or not grid.oriented:
            count = gather(grid, line, low - 0.5, high + 0.5, reach)
            score, band = best_band(grid, count, reach, limits.places)
        is_whole = support * SPACING > high - low
        if score <= 0 and grid.oriented and is_whole and strength > STRONG * grid.threshold:
            count = gather(grid, line, low - SPACING, high + SPACING, max(reach, TEXTURE_REACH))
            score, band = _minus_log_nfa_by_contrast(grid, limits, count, line, low, high), BAND
        if score > 0:
            result, start_x, start_y = results[accepted], line[0] - low * line[3], line[1] + low * line[2]
            claimed = fit_and_claim(grid, count, line, band, limits.stroke_width, claimed, result)
            start = (start_y - result[Y]) * result[NORMAL_X] - (start_x - result[X]) * result[NORMAL_Y]
            result[LOW], result[HIGH], result[SCORE] = start - overhang, start + high - low + overhang, score
            accepted += 1
    return accepted


@subkernel
def _minus_log_nfa_by_contrast(
    grid: Grid, limits: SegmentLimits, count: int, line: LineFrame, low: float, high: float
) -> float:
    """Test a segment that has few points by how far it stands out from the texture beside it."""
    partner = other_edge(grid, count, limits.stroke_width) if limits.stroke_width > 0 else 0.0
    energy = 0.0
    for place in range(count):
        across, point = grid.measures[ACROSS, place], grid.points[grid.near[place]]
        cosine = point[NORMAL_X] * line[2] + point[NORMAL_Y] * line[3]
        if CORNER_REACH < abs(across) < TEXTURE_REACH and abs(across - partner) > CORNER_REACH:
            # The next sides of a polygon begin at the ends.
            energy += point[STRENGTH] ** 2 * (low + 0.5 < grid.measures[ALONG, place] < high - 0.5)
        elif abs(across) < BAND and not point[STRENGTH] and cosine > AGREEMENT:
            return 0.0  # it is the rest of an edge that another segment has claimed
    weigh(grid, count, 0.0, BAND, 1)
    area = 2 * (high - low) * (TEXTURE_REACH - CORNER_REACH)
    # A coarser texture has fewer edges for the same gradients, and fewer of those are independent.
    evidence = contrast_evidence(grid, mean_strength(grid, count), energy, area / limits.grain**2)
    return evidence - math.log(limits.places)


@subkernel
def _grow(grid: Grid, line: LineFrame, slots: Any, gap: float, is_strong: bool) -> Any:
    """Extend and refit in turns. Returns the line, its ends, the number of near points, and that of its supporters."""
    low = high = 0.0
    ahead = behind = max(FIRST_REACH, gap - 1) if grid.oriented else 2 * gap
    count = support = 0
    shortest = max(int(LEAST_OF_EDGE * max(abs(line[2]), abs(line[3])) + 0.5), LEAST_POINTS)  # diagonals have fewer
    for attempt in range(MOST_ROUNDS):
        least = shortest if is_strong else LEAST_BY_CHANCE if attempt else LEAST_OF_EDGE
        least = least if grid.oriented else LEAST_POINTS - 1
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
