"""`circles`: points vote for centres, one shell of radii at a time, and each peak's distances propose its radii."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.hough.arithmetic import clear
from outvote.hough.detection import Detection, best_first
from outvote.hough.edgels.evidence import AGREEMENT
from outvote.hough.edgels.gradients import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.edgels.grid import Grid, points_between, rows_between
from outvote.hough.edgels.points import SPREAD, edges
from outvote.hough.edgels.tangents import grid_with_normals
from outvote.hough.options import STROKE_WIDTH, Voting, as_pixels, as_radii, uses_gradients
from outvote.hough.ovals.outlines import outlines
from outvote.hough.ovals.rings import (
    CIRCLE,
    COLUMNS,
    COVERAGE,
    ELLIPSE,
    POLARITY,
    Rules,
    examine,
    oval_in,
    rules_for,
    semi_axes,
)
from outvote.hough.peaks import local_maxima, mean_around
from outvote.models.circle import Circle

# Shares of a circumference. A peak that sharp gradients build holds the first; noisy ones scatter their votes, so a few
# of the highest peaks are followed even if they hold only the second. The third must then lie at one radius.
CLEAR_SHARE, FAINT_SHARE, RADIUS_SHARE = 0.25, 0.08, 0.2
CLEAR_LEAD = 0.7  # of a clear peak's votes, above its background, to which its own rays add
FAINT_PEAKS = 8  # in a shell, for each quarter of a megapixel
SAMPLED_RADIUS, LONGEST_STRIDE = 16, 3  # a large circle has points to spare, so only every second or third votes
SCATTERED_RADIUS = 12  # the votes for a smaller circle stay in their cells
LEAST_POINTS = 8
BACKGROUND_CELLS = 3  # how far from a peak its background is measured
CELL_FACTOR, LEAST_CELL_SHARE = 0.45, 0.05  # of the radius's root, as a longer arc is smoother, and of the radius
ROUNDNESS = math.cos(math.radians(30))  # the ratio of the axes of a circle that is tilted by so much
# Coverages: of a circle that may be part of an ellipse, what that ellipse must add, and what it must reach.
LEAST_PART, LEAST_GAIN, OVAL_COVERAGE = 0.25, 0.2, 0.5
OVAL_DOUBT = 0.1  # of the radius, by which that ellipse may stray from the circle
CELL_PER_DEGREE = 0.009  # a further share, where gradients are rough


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
    grid, rules = grid_with_normals(found, found.has_gradients), rules_for(found, smallest, largest)
    proposals = [
        _propose(grid, rules, gradients, *shell) for shell in _shells(smallest, largest, gradients, found.spread)
    ]
    return best_first(
        Detection(Circle(np.array(one.center), (one.longer + one.shorter) / 2), one.score, one.support)
        for one in outlines(found, grid, rules, np.concatenate([np.empty((0, COLUMNS)), *proposals]), width)
    )


def _shells(smallest: float, largest: float, gradients: bool, spread: float) -> Iterator[tuple[float, float, float]]:
    """Ranges of radii, and the size of a cell for each: an error in a gradient's direction grows with the radius."""
    low = smallest
    while low <= largest:
        cell = max(
            CELL_FACTOR * math.sqrt(low),
            (LEAST_CELL_SHARE + gradients * CELL_PER_DEGREE * (spread - SPREAD)) * low,
            1.0,
        )
        high = 2 * low if gradients else low + cell
        yield low, min(high, largest), cell
        low = high if high != largest else math.inf


def _propose(grid: Grid, rules: Rules, gradients: bool, low: float, high: float, cell: float) -> np.ndarray:
    """The ovals that stand on their own, from one shell."""
    margin = high + 2 * cell  # the plane has room for every vote, so a centre may lie outside the image
    rows, columns = (int((extent + 2 * margin) / cell) + 1 for extent in (rules.height, rules.width))
    votes, stride, faint_peaks = np.zeros((rows, columns), np.int32), 1, 0.0
    if gradients:
        stride = min(max(int(low / SAMPLED_RADIUS), 1), LONGEST_STRIDE)
        _vote_along_gradients(grid.points, stride, low / cell, high / cell, 1 / cell, margin, votes)
        least = 2 * CLEAR_SHARE * 2 * math.pi * low / stride  # a ray crosses the four cells of a peak in two steps
        faint_peaks = FAINT_PEAKS * max(rules.width * rules.height / 250_000, 1) * (low > SCATTERED_RADIUS)
    else:
        offsets, least = _ring_offsets((low + high) / 2 / cell, columns), 2 * LEAST_POINTS
        _vote_fully(grid.points, offsets, 1 / cell, margin, votes.ravel(), columns)
    _sum_squares(votes)
    peaks = _prominent_peaks(votes, least, faint_peaks)
    counts, ovals = np.empty((2, int(high + 4 * cell) + 8), np.int32), np.empty((2 * len(peaks) + 64, COLUMNS))
    return ovals[: _follow_peaks(grid, rules, peaks, stride, low, high, cell, margin, counts, ovals)]


def _ring_offsets(radius: float, columns: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, math.ceil(2 * np.pi * radius), endpoint=False)
    return (np.rint(radius * np.sin(angles)) * columns + np.rint(radius * np.cos(angles))).astype(np.int64)


@kernel
def _vote_along_gradients(
    points: Any, stride: int, low: float, high: float, scale: float, margin: float, votes: Any
) -> None:
    """Positions advance in fixed point, with 16 bits of fraction."""
    steps = int(high - low) + 2
    for index in range(0, len(points), stride):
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


def _prominent_peaks(votes: np.ndarray, clear: float, faint_peaks: float) -> np.ndarray:
    """The peaks that stand out from their surroundings, as those of straight edges do not."""
    peaks = local_maxima(votes, clear * FAINT_SHARE / CLEAR_SHARE if faint_peaks else clear)
    lags = np.empty(len(peaks))
    count = _measure_leads(votes, peaks, CLEAR_LEAD * clear, int(faint_peaks), lags)
    return peaks.take(lags.argsort(kind="stable")[:count], axis=0)


@kernel
def _measure_leads(votes: Any, peaks: Any, clear: float, faint_peaks: int, lags: Any) -> int:
    """Fill in minus each peak's lead over its background. Returns how many to follow."""
    leading = beyond_doubt = 0
    for index, (row, column, height) in enumerate(peaks):
        background = mean_around(votes, row, column, BACKGROUND_CELLS)
        lead = height - background
        leads = lead > math.sqrt(18 * background)  # three deviations, where votes come in twos
        lags[index], leading, beyond_doubt = -lead * leads, leading + leads, beyond_doubt + (lead * leads >= clear)
    return min(beyond_doubt + faint_peaks, leading)


@kernel
def _follow_peaks(
    grid: Grid,
    rules: Rules,
    peaks: Any,
    stride: int,
    low: float,
    high: float,
    cell: float,
    margin: float,
    counts: Any,
    ovals: Any,
) -> int:
    found, window = 0, int(cell / 2 + 1)
    for row, column, _ in peaks:
        x, y = (column + 1) * cell - margin, (row + 1) * cell - margin
        _count_distances(grid, x, y, high + cell + 1, stride, counts)
        for side in range(2):
            for radius in range(max(int(low - cell / 2), window + 1), int(high + cell / 2) + 2):
                total = _crest(counts[side], radius, window)
                enough = total >= max(LEAST_POINTS, grid.oriented * RADIUS_SHARE * 2 * math.pi * radius)
                if enough and found + 1 < len(ovals) and not _is_known(ovals[:found], x, y, radius, 1 - 2 * side, cell):
                    found += _try_circle(grid, rules, x, y, radius, 1 - 2 * side, cell / 2, ovals[found:])
    return found


@subkernel
def _try_circle(
    grid: Grid, rules: Rules, x: float, y: float, radius: int, polarity: int, doubt: float, ovals: Any
) -> bool:
    """Whether a proposal stands, and fills the first row of `ovals`.

    A circle fits only a part of an outline that is a little tilted or out of round, and lies off its middle. So where
    a nearly round ellipse covers clearly more, that stands for the circle.
    """
    circle, ellipse = ovals[0], ovals[1]
    stands = examine(grid, rules, (x, y, 1 / radius**2, 0.0, 1 / radius**2), CIRCLE, polarity, doubt, circle) > 0
    if LEAST_PART < circle[COVERAGE] < 1 - LEAST_GAIN:
        fits = examine(grid, rules, oval_in(circle), ELLIPSE, polarity, OVAL_DOUBT * radius, ellipse) > 0
        longer, shorter = semi_axes(oval_in(ellipse))
        if (
            fits
            and shorter > ROUNDNESS * longer
            and ellipse[COVERAGE] > max(circle[COVERAGE] + LEAST_GAIN, OVAL_COVERAGE)
        ):
            for column in range(COLUMNS):
                circle[column] = ellipse[column]
            return True
    return stands


@subkernel
def _is_known(ovals: Any, x: float, y: float, radius: float, polarity: int, cell: float) -> bool:
    """Whether a proposal would only lead to one of these circles again."""
    for oval in ovals:
        near = abs(oval[0] - x) < cell and abs(oval[1] - y) < cell
        if near and abs(math.sqrt(2 / (oval[2] + oval[4])) - radius) < cell / 2 + 0.5 and oval[POLARITY] * polarity > 0:
            return True
    return False


@subkernel
def _count_distances(grid: Grid, x: float, y: float, reach: float, stride: int, counts: Any) -> None:
    """Count the points at each distance from a centre: those that face away from it, and those that face it."""
    points, center_x, center_y, last = grid.points, np.float32(x), np.float32(y), np.float32(counts.shape[1] - 1)
    clear(counts)
    for row in range(*rows_between(grid, y - reach, y + reach)):
        half = math.sqrt(max(reach**2 - max(abs((row + 0.5) * grid.cell - y) - grid.cell / 2, 0.0) ** 2, 0.0))
        first, stop = points_between(grid, row, x - half, x + half)
        for index in range(first, stop, np.uint32(stride)):
            dx, dy = points[index, X] - center_x, points[index, Y] - center_y
            distance = math.sqrt(dx * dx + dy * dy)
            outward = points[index, NORMAL_X] * dx + points[index, NORMAL_Y] * dy if grid.oriented else distance
            agrees = abs(outward) > np.float32(AGREEMENT) * distance
            counts[np.uint32(outward < 0), np.uint32(min(distance + np.float32(0.5), last))] += stride * agrees


@subkernel
def _crest(counts: Any, radius: int, window: int) -> float:
    """The points within `window` of a radius, if no radius among them has more; otherwise 0."""
    total = 0.0
    for other in range(radius - window, radius + window + 1):
        if counts[other] + (other < radius) > counts[radius]:
            return 0.0
        total += counts[other]
    return total
