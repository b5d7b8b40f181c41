"""`lines`: each peak of the accumulator proposes a line, and an accepted line takes its points' votes back."""

import functools
import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_2D, I32_2D
from outvote.hough.detection import Detection, in_bulk
from outvote.hough.edgels.evidence import BAND, BLIND_REACH, REACH, oriented_minus_log_nfa, weigh
from outvote.hough.edgels.extraction import as_edges
from outvote.hough.edgels.grid import ACROSS, ALONG, CELL, FACING, WEIGHT, Grid, grid_of
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y
from outvote.hough.lines.accumulator import HoughSpace, cast_votes, vote
from outvote.hough.lines.bands import (
    FIELDS,
    SCORE,
    LineFrame,
    best_band,
    extent,
    fit_and_claim,
    gather,
    move,
    polarity_within,
    refit,
    regress,
)
from outvote.hough.lines.search import detections, search_scales
from outvote.hough.options import STROKE_WIDTH, Voting, as_arc, as_pixels, uses_gradients
from outvote.hough.peaks import find_peaks
from outvote.imaging.gray import as_numbers
from outvote.models.flats.line import Line

# Pixels. A peak only has to lead to its line.
DISTANCE_STEP = 2.0
# The share of the diagonal that a line's edge points must cover by default. Shorter edges are segments.
LEAST_SHARE = 0.04
# Points on a line. Fewer cannot pass the test against chance.
LEAST_POINTS = 5.0
# The share of a line's points that vote for its peak, even if it falls between two cells.
VOTING_SHARE = 0.5
# Degrees by which noise may turn a line out of the range.
ANGLE_SLACK = 0.25
# Voters on the shortest line. In a large image, a sample of the points gives as clear a peak.
ENOUGH_VOTERS = 32
# Pixels. The votes of such a line share a cell even in rows two degrees apart.
SHORT_LINE = 60
# For lines of at least this length, the pixels between the points that are used.
SPACINGS = (96, 3), (32, 2)
# Pixels. Lines that are all this long are found as well in a soft image of half the size.
LONG_LINE = 128
# Cells along a line that tell how dense its background is, to about 15%.
PROBES = 48
# Refits that follow a line from the stretch that voted for it.
MOST_ROUNDS = 8
# Parts of a line, each of which may propose another. One lies on a single edge even if the line slants across several.
PARTS = 5
# Chance explains about one point's share of a variance, and hardly ever that of so many.
STEADY_POINTS = 12
# From end to end. A lens bends a line less, and the flank of a circle turns more.
MOST_TURN = math.radians(6)


def lines(
    image: Any,
    *,
    angles: tuple[float, float] = (0, 180),
    voting: Voting | None = None,
    min_length: float | None = None,
    stroke_width: float = STROKE_WIDTH,
) -> list[Detection[Line]]:
    """Find the straight lines of an image, best first. A score is minus the log of the false alarms expected.

    Args:
        image: A grey or colour image, a boolean edge map, (n, 2) points, or `Edges`.
        angles: The range of θ, the direction of a line's normal, in degrees: (170, 10) gives the near-vertical lines.
        voting: "gradient", the default where there are gradients, or "full".
        min_length: The least number of edge points on a line. By default, 4% of an image's diagonal.
        stroke_width: Two opposite edges up to this far apart give one centre line; 0 keeps them apart.
    """
    image = image if isinstance(image, Edges) else as_numbers(image)
    start, span = as_arc(angles, 180)
    wanted = LEAST_SHARE * math.hypot(*image.shape[:2]) if min_length is None else min_length
    found = as_edges(image, None, _spacing(wanted), may_halve=wanted >= LONG_LINE and stroke_width > 0)
    shortest = as_pixels("min_length", min_length, found, LEAST_SHARE * math.hypot(*found.shape) * found.has_gradients)
    search = functools.partial(_search, uses_gradients(found, voting), start, span, shortest * found.unit)
    table, supports = search_scales(found, as_pixels("stroke_width", stroke_width, found), search, has_ends=False)
    points, normals = table[:, :2], table[:, 2:4]
    directions = normals[:, ::-1] * (1, -1)
    # As `fit` gives them: the point nearest the origin, and the direction's larger entry positive.
    directions *= np.sign(directions.sum(axis=1, keepdims=True) + 1e-12)
    models = in_bulk(Line, point=normals * (normals * points).sum(axis=1, keepdims=True), direction=directions)
    every = detections(models, table, supports)
    if span == 180:
        return every
    return [one for one in every if (polar(one.model)[0] - start + ANGLE_SLACK) % 180 <= span + 2 * ANGLE_SLACK]


def polar(line: Line) -> tuple[float, float]:
    """The line's θ, in degrees from 0 to 180, and its ρ."""
    angle = math.degrees(math.atan2(line.normal[1], line.normal[0])) % 360
    return (angle, -line.offset) if angle < 180 else (angle - 180, line.offset)


def _spacing(shortest: float) -> int:
    """Neighbouring edge points say much the same, so long lines need only every second or third."""
    return next((spacing for length, spacing in SPACINGS if shortest >= length), 1)


def _search(
    gradients: bool, start: float, span: float, min_length: float, level: Edges, stroke_width: float
) -> tuple[Grid, np.ndarray]:
    grid, shortest = grid_of(level, level.has_gradients, max(2, level.spacing) * CELL), min_length / level.unit
    least = max(shortest / level.spacing, LEAST_POINTS)
    if len(level) < least:
        return grid, np.empty((0, FIELDS))
    sample_share = min(ENOUGH_VOTERS / least, 1.0) if gradients else 1.0
    angle_step = 2.0 if gradients and shortest <= SHORT_LINE and not level.noisy else 1.0
    space = cast_votes(level, grid.points, gradients, start, span, angle_step, DISTANCE_STEP, sample_share)
    least_votes = max(VOTING_SHARE * least * sample_share, 0 if gradients else _above_background(space.votes))
    peaks = find_peaks(space.votes, least_votes, 1, len(space.votes) == space.period)
    results, diagonal = np.empty((2 * len(peaks), FIELDS)), math.hypot(*level.shape)
    count = _follow_peaks(grid, space, gradients, peaks, least, least_votes, diagonal, stroke_width, results)
    return grid, results[:count]


def _above_background(votes: np.ndarray) -> float:
    """With full voting every cell gets votes. Those that do not stand out from the usual are not worth a look."""
    usual = votes.sum() / max(np.count_nonzero(votes), 1)
    return float(usual + 2 * math.sqrt(usual))


@kernel
def _follow_peaks(
    grid: Grid,
    space: HoughSpace,
    gradients: bool,
    peaks: I32_2D,
    least: float,
    least_votes: float,
    diagonal: float,
    stroke_width: float,
    results: F64_2D,
) -> int:
    reach = max(REACH, stroke_width + BAND) if grid.oriented else BLIND_REACH
    places, accepted, claimed = int(diagonal * diagonal / 100) + 1, 0, 0
    peak, again = 0, False
    while peak < len(peaks) and accepted < len(results):
        row, column = peaks[peak, 0], peaks[peak, 1]
        if again:
            # A close parallel may have shared the peak of the line just accepted.
            for other in range(max(column - 1, 0), min(column + 2, space.votes.shape[1])):
                column = other if space.votes[row, other] > space.votes[row, column] else column
        peak, again = peak + 1, False
        if space.votes[row, column] < least_votes:
            continue
        normal_x, normal_y = space.normals[row, 0] * DISTANCE_STEP, space.normals[row, 1] * DISTANCE_STEP
        distance = (column - space.votes.shape[1] // 2) * DISTANCE_STEP
        line = distance * normal_x, distance * normal_y, normal_x, normal_y
        if gradients and _cannot_be_significant(
            grid, line, space.votes[row, column] * least / least_votes, reach, places
        ):
            continue
        line, count = _follow(grid, line, diagonal, reach)
        if best_band(grid, count, reach, places)[0] <= 0:
            continue
        line, count = _follow_parts(grid, line, count, least, diagonal, reach)
        score, band = best_band(grid, count, reach, places)
        if (
            score <= 0
            or weigh(grid, count, 0.0, band, polarity_within(band)) < least
            or _is_curved(grid, count, line, band)
        ):
            continue
        before = claimed
        claimed = fit_and_claim(grid, count, line, band, stroke_width, claimed, results[accepted])
        results[accepted, SCORE] = score
        vote(space, grid.points, grid.claimed[before:claimed], -1)
        accepted += 1
        if gradients:
            peak, again = peak - 1, True
    return accepted


@subkernel
def _cannot_be_significant(grid: Grid, line: LineFrame, support: float, reach: float, places: int) -> bool:
    """Whether even `support` points are too few for the texture that a line crosses, judging by some cells on it."""
    x, y, normal_x, normal_y = line
    upright = abs(normal_x) > abs(normal_y)
    extent = (grid.rows if upright else grid.columns) * grid.cell
    points = 0
    for probe in range(PROBES):
        place = (probe + 0.5) * extent / PROBES
        across = x - (place - y) * normal_y / normal_x if upright else y - (place - x) * normal_x / normal_y
        column, row = (across / grid.cell, place / grid.cell) if upright else (place / grid.cell, across / grid.cell)
        if 0 <= column < grid.columns and 0 <= row < grid.rows:
            cell = int(row) * grid.columns + int(column)
            points += grid.starts[cell + 1] - grid.starts[cell]
    background = int(points / (PROBES * grid.cell**2) * extent / max(abs(normal_x), abs(normal_y)) * 2 * reach)
    return oriented_minus_log_nfa(grid, int(support), max(background, int(support)), BAND / reach, 2, places) <= 0


@subkernel
def _follow(grid: Grid, line: LineFrame, diagonal: float, reach: float) -> tuple[LineFrame, int]:
    """Refit a line while it gains points. It keeps to one polarity, or it could settle across a stroke's two edges."""
    count = gather(grid, line, -diagonal, diagonal, reach)
    if weigh(grid, count, 0.0, BAND, -1) > weigh(grid, count, 0.0, BAND, 1):
        line = line[0], line[1], -line[2], -line[3]
        _flip(grid, count)
    support, gathered = 0, line
    for attempt in range(MOST_ROUNDS):
        before, support = support, weigh(grid, count, 0.0, 1.5 * BAND if support == 0 else BAND, 1)
        line = refit(grid, count, line)
        if abs(line[2] * gathered[3] - line[3] * gathered[2]) * diagonal > reach:
            count, gathered = gather(grid, line, -diagonal, diagonal, reach), line
        if support == before or (before > support and attempt > 1):
            break
    return line, count


@subkernel
def _follow_parts(
    grid: Grid, line: LineFrame, count: int, least: float, diagonal: float, reach: float
) -> tuple[LineFrame, int]:
    """A long line may slant across close parallels, and take a stretch of each. A part of it then leads to more."""
    for part in range(PARTS):
        support, along = weigh(grid, count, 0.0, BAND, 1), grid.measures[ALONG]
        if support < least:
            break
        length = extent(grid, count)
        for place in range(count):
            grid.measures[WEIGHT, place] *= part <= (along[place] / length + 1) * PARTS / 2 < part + 1
        center, offset, slope = regress(grid, count)
        if abs(slope) * length > BAND:
            other, near = _follow(grid, move(grid, 0, line, center, offset, slope), diagonal, reach)
            if weigh(grid, near, 0.0, BAND, 1) > support:
                line, count = other, near
            else:
                count = gather(grid, line, -diagonal, diagonal, reach)
    return line, count


@subkernel
def _flip(grid: Grid, count: int) -> None:
    """Measure the near points from the line that faces the other way."""
    for row in range(WEIGHT):
        values = grid.measures[row]
        for place in range(count):
            values[place] = -values[place]


@subkernel
def _is_curved(grid: Grid, count: int, line: LineFrame, band: float) -> bool:
    """Whether the line's points turn too far from end to end, by their places or by their normals."""
    total = second = fourth = mean = bend = twist = tilts = 1e-30
    weigh(grid, count, 0.0, band, 1)  # a curved stroke's other edge would fill in the bend
    limit = extent(grid, count)
    for place in range(count):
        if grid.measures[WEIGHT, place] > 0 and abs(grid.measures[ALONG, place]) < limit:
            across, along, point = grid.measures[ACROSS, place], grid.measures[ALONG, place], grid.near[place]
            tilt = grid.points[point, NORMAL_Y] * line[2] - grid.points[point, NORMAL_X] * line[3]
            tilt, square = tilt * grid.measures[FACING, place], np.float64(along) ** 2
            total, second, fourth = total + 1, second + square, fourth + square * square
            mean, bend, twist, tilts = mean + across, bend + square * across, twist + tilt * along, tilts + tilt * tilt
    length = math.sqrt(12 * second / total)
    curvature = 2 * (bend - second * mean / total) / (fourth - second * second / total)
    # Noise tilts normals too, but not in step with their places.
    steady = twist * twist > second * tilts * min(0.5, STEADY_POINTS / total)
    return max(abs(curvature), steady * abs(twist / second)) * length > MOST_TURN
