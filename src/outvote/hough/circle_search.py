"""`circles`: points vote for centres, one shell of radii at a time, and each peak's distances propose its radii."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.hough.accumulator import find_peaks
from outvote.hough.detection import Detection, best_first
from outvote.hough.edge_points import NORMAL_X, NORMAL_Y, Edges, X, Y, edges
from outvote.hough.evidence import AGREEMENT
from outvote.hough.gradients import BLUR_VARIANCE
from outvote.hough.grid import ACROSS, FACING, Grid
from outvote.hough.linear import clear
from outvote.hough.options import STROKE_WIDTH, Voting, as_pixels, as_radii, uses_gradients
from outvote.hough.rings import CIRCLE, COLUMNS, Ring, Rules, award, examine, gather, outlines, rules_for
from outvote.hough.tangents import grid_with_normals
from outvote.models.circle import Circle

LEAST_SHARE = 0.25  # of a circumference, that must vote for a centre and then for a radius
LEAST_POINTS = 8
BACKGROUND_CELLS = 3  # how far from a peak its background is measured
EXCESS = 0.7
VISIBLE = 5.0
PRECISION = 0.45


def circles(
    image: Any,
    *,
    radii: tuple[float, float] | None = None,
    voting: Voting | None = None,
    stroke_width: float = STROKE_WIDTH,
) -> list[Detection[Circle]]:
    """Find the circles of an image, best first. A score is minus the log of the false alarms expected.

    Args:
        image: A grey or colour image, a boolean edge map, (n, 2) points, or `Edges`.
        radii: The least and the greatest radius. By default, from 5 pixels to half the image's longer side.
        voting: "gradient", the default where there are gradients, or "full".
        stroke_width: Two opposite edges up to this far apart give one circle between them; 0 keeps them apart.
    """
    found = edges(image)
    gradients, (smallest, largest) = uses_gradients(found, voting), as_radii(radii, found)
    width = as_pixels("stroke_width", stroke_width, found)
    grid, rules = grid_with_normals(found, found.has_gradients), rules_for(found, CIRCLE, smallest, largest)
    proposals = [_propose(grid, rules, gradients, *shell) for shell in _shells(smallest, largest, gradients)]
    rings = award(found, grid, rules, np.concatenate([np.empty((0, COLUMNS)), *proposals]))
    return best_first(_detection(found, group) for group in outlines(rings, width))


def _shells(smallest: float, largest: float, gradients: bool) -> Iterator[tuple[float, float, float]]:
    """Ranges of radii, and the size of a cell for each: an error in a gradient's direction grows with the radius."""
    low = smallest
    while low <= largest:
        cell = max(PRECISION * math.sqrt(low), low / 20, 1.0)
        high = 2 * low if gradients else low + cell
        yield low, min(high, largest), cell
        low = high if high != largest else math.inf


def _propose(grid: Grid, rules: Rules, gradients: bool, low: float, high: float, cell: float) -> np.ndarray:
    """The ovals that stand on their own, from one shell."""
    # Centres up to half a radius outside the image are searched. The plane has room for every vote.
    margin = high + 2 * cell
    votes = np.zeros(
        (int((rules.height + 2 * margin) / cell) + 1, int((rules.width + 2 * margin) / cell) + 1), np.int32
    )
    if gradients:
        _vote_along_gradients(grid.points, low / cell, high / cell, 1 / cell, margin, votes)
        least = 2 * LEAST_SHARE * 2 * math.pi * low  # a ray crosses the four cells of a peak in two steps
    else:
        _vote_fully(
            grid.points,
            _ring_offsets((low + high) / 2 / cell, votes.shape[1]),
            1 / cell,
            margin,
            votes.ravel(),
            votes.shape[1],
        )
        least = 2 * LEAST_POINTS
    _sum_squares(votes)
    peaks = find_peaks(votes, least)
    counts, ovals = np.empty((2, int(high + 4 * cell) + 8)), np.empty((2 * len(peaks) + 64, COLUMNS))
    return ovals[: _follow_peaks(grid, rules, votes, peaks, least, low, high, cell, margin, counts, ovals)]


def _ring_offsets(radius: float, columns: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, math.ceil(2 * np.pi * radius), endpoint=False)
    return (np.rint(radius * np.sin(angles)) * columns + np.rint(radius * np.cos(angles))).astype(np.int64)


@kernel
def _vote_along_gradients(points: Any, low: float, high: float, scale: float, margin: float, votes: Any) -> None:
    """Positions advance in fixed point, with 16 bits of fraction."""
    steps = int(high - low) + 2
    for index in range(len(points)):
        x, y = int((points[index, X] + margin) * scale * 65536), int((points[index, Y] + margin) * scale * 65536)
        step_x, step_y = int(points[index, NORMAL_X] * 65536), int(points[index, NORMAL_Y] * 65536)
        dx, dy = int(step_x * (low - 0.5)), int(step_y * (low - 0.5))
        for _ in range(steps):
            votes[np.uint64((y + dy) >> 16), np.uint64((x + dx) >> 16)] += 1
            votes[np.uint64((y - dy) >> 16), np.uint64((x - dx) >> 16)] += 1
            dx, dy = dx + step_x, dy + step_y


@kernel
def _vote_fully(points: Any, offsets: Any, scale: float, margin: float, votes: Any, columns: int) -> None:
    for index in range(len(points)):
        cell = int((points[index, Y] + margin) * scale) * columns + int((points[index, X] + margin) * scale)
        for offset in offsets:
            votes[np.uint64(cell + offset)] += 1


@kernel
def _sum_squares(votes: Any) -> None:
    """Give each cell the votes of the four that meet at its far corner, since a centre may fall between cells."""
    for row in range(len(votes)):
        here = votes[row]
        for column in range(len(here) - 1):
            here[column] += here[column + 1]
    for row in range(len(votes) - 1):
        here, below = votes[row], votes[row + 1]
        for column in range(len(here)):
            here[column] += below[column]


@subkernel
def _background(votes: Any, row: int, column: int) -> float:
    total = 0
    for down in (-BACKGROUND_CELLS, 0, BACKGROUND_CELLS):
        for right in (-BACKGROUND_CELLS, 0, BACKGROUND_CELLS):
            total += votes[min(max(row + down, 0), len(votes) - 1), min(max(column + right, 0), votes.shape[1] - 1)]
    return (total - votes[row, column]) / 8


@kernel
def _follow_peaks(
    grid: Grid,
    rules: Rules,
    votes: Any,
    peaks: Any,
    least: float,
    low: float,
    high: float,
    cell: float,
    margin: float,
    counts: Any,
    ovals: Any,
) -> int:
    found, middle, window = 0, (low + high) / 2, int(cell / 2 + 1)
    for row, column, height in peaks:
        background = _background(votes, row, column)
        if height - background < max(least * EXCESS, 3 * math.sqrt(2 * background)):
            continue
        x, y = (column + 1) * cell - margin, (row + 1) * cell - margin
        count = gather(grid, (x, y, 1 / middle**2, 0.0, 1 / middle**2), (high - low) / 2 + cell + 1)
        clear(counts)
        for place in range(count):
            facing = grid.measures[FACING, place]
            counts[int(facing < 0), int(max(middle + grid.measures[ACROSS, place] + 0.5, 0))] += abs(facing) > AGREEMENT
        for side in range(2):
            for radius in range(max(int(low - cell / 2), window + 1), int(high + cell / 2) + 2):
                total = _crest(counts[side], radius, window)
                if total >= max(LEAST_POINTS, grid.oriented * LEAST_SHARE * VISIBLE * radius) and found < len(ovals):
                    oval = x, y, 1 / radius**2, 0.0, 1 / radius**2
                    found += examine(grid, rules, oval, 1 - 2 * side, cell / 2, ovals[found]) > 0
    return found


@subkernel
def _crest(counts: Any, radius: int, window: int) -> float:
    """The points within `window` of a radius, if no radius among them has more; otherwise 0."""
    total = 0.0
    for other in range(radius - window, radius + window + 1):
        if counts[other] + (other < radius) > counts[radius]:
            return 0.0
        total += counts[other]
    return total


def _detection(found: Edges, group: list[Ring]) -> Detection[Circle]:
    x, y, radius = np.mean([(*ring.oval[:2], ring.oval[2] ** -0.5) for ring in group], axis=0).tolist()
    # Blur pulls a curved edge towards its centre.
    radius += found.has_gradients * BLUR_VARIANCE / (2 * radius)
    model = Circle(found.from_canvas(np.array([x, y])), radius * found.unit)
    return Detection(model, group[0].score, np.concatenate([ring.support for ring in group]))
