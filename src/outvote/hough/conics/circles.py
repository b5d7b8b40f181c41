"""`circles`: points vote for centres, and their distances from each peak propose its radii."""

import functools
import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_2D, I32_2D, U32_2D
from outvote.hough.conics.arcs import CONTOURS, LEAST_POINTS, bent_chains, try_contour
from outvote.hough.conics.centers import Shell, likely_centers, shells
from outvote.hough.conics.dots import LARGEST_DOT
from outvote.hough.conics.measurement import LONGER, SHORTER
from outvote.hough.conics.outlines import detections, find_outlines
from outvote.hough.conics.rings import (
    CIRCLE,
    COLUMNS,
    COVERAGE,
    ELLIPSE,
    POLARITY,
    Limits,
    conic_in,
    refine_and_validate,
    semi_axes,
)
from outvote.hough.detection import Detection, in_bulk
from outvote.hough.edgels.evidence import AGREEMENT
from outvote.hough.edgels.extraction import as_edges
from outvote.hough.edgels.grid import Grid, points_between, rows_between
from outvote.hough.edgels.linking import link
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.least_squares import clear
from outvote.hough.options import STROKE_WIDTH, Voting, uses_gradients
from outvote.models.curved.circle import Circle

# The share of a circumference that must lie at one distance from a centre: the least arc that may show.
RADIUS_SHARE = 0.2
# The ratio of the axes of a circle that is tilted by so much.
LEAST_ROUNDNESS = math.cos(math.radians(30))
# The coverage from which a circle may be part of an ellipse.
LEAST_PART = 0.25
# The coverage that this ellipse must add, since it has two more parameters.
LEAST_GAIN = 0.2
# The coverage that it must reach. A shorter arc does not fix an ellipse.
ELLIPSE_COVERAGE = 0.5
# The share of the radius by which it may stray from the circle, as a tilt of 30 degrees does.
ELLIPSE_SLACK = 0.1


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
        radii: The least and the greatest radius. By default, from 2 pixels to half the image's longer side.
        voting: "gradient", the default where there are gradients, or "full".
        stroke_width: Two opposite edges up to this far apart give one circle between them; 0 keeps them apart.
    """
    found = as_edges(image)
    propose = functools.partial(_propose, uses_gradients(found, voting))
    table, supports = find_outlines(found, radii, stroke_width, propose)
    models = in_bulk(Circle, center=table[:, :2].copy(), radius=((table[:, LONGER] + table[:, SHORTER]) / 2).tolist())
    return detections(models, table, supports)


def _propose(gradients: bool, edges: Edges, grid: Grid, limits: Limits, only_whole: bool) -> np.ndarray:
    """The conics that stand on their own: those that the votes of each shell lead to, and round contours."""
    proposals = [np.empty((0, COLUMNS))]
    if not only_whole:
        widest = len(edges) / (RADIUS_SHARE * 2 * math.pi) if grid.oriented else math.inf  # that has enough points
        searched = shells(limits.smallest, limits.largest, gradients, edges.spread)
        proposals += [_propose_in_shell(grid, limits, shell) for shell in searched if shell.low <= widest]
    if only_whole or limits.smallest_dot < min(LARGEST_DOT, limits.largest + 1):
        contours, _ = bent_chains(grid, link(grid), np.arange(len(edges)), CONTOURS)
        conics = np.empty((len(contours), COLUMNS))
        sizes = limits if only_whole else limits._replace(smallest=math.inf)  # the votes have found all but the dots
        proposals.append(conics[: _try_contours(grid, sizes, contours, conics)])
    return np.concatenate(proposals)


def _propose_in_shell(grid: Grid, limits: Limits, shell: Shell) -> np.ndarray:
    peaks = likely_centers(grid, (limits.height, limits.width), shell)
    if not len(peaks):
        return np.empty((0, COLUMNS))
    counts, room = np.empty((2, int(shell.high + 4 * shell.cell) + 8), np.int32), 2 * len(peaks) + 64
    while True:
        conics = np.empty((room, COLUMNS))
        if (found := _follow_peaks(grid, limits, shell, peaks, counts, conics)) < room - 1:
            return conics[:found]
        room *= 4


@kernel
def _try_contours(grid: Grid, limits: Limits, contours: U32_2D, conics: F64_2D) -> int:
    """Keep the contours that are nearly round."""
    found = 0
    for index in range(len(contours)):
        if try_contour(grid, limits, contours[index], conics[found]):
            longer, shorter = semi_axes(conic_in(conics[found]))
            found += shorter > LEAST_ROUNDNESS * longer
    return found


@kernel
def _follow_peaks(grid: Grid, limits: Limits, shell: Shell, peaks: I32_2D, counts: I32_2D, conics: F64_2D) -> int:
    low, high, cell, margin, _, stride = shell
    found, window = 0, int(cell / 2 + 1)
    for row, column, _ in peaks:
        x, y = (column + 1) * cell - margin, (row + 1) * cell - margin
        _count_distances(grid, x, y, high + cell + 1, stride, counts)
        for side in range(2):
            for radius in range(max(int(low - cell / 2), window + 1), int(high + cell / 2) + 2):
                least = max(LEAST_POINTS, grid.oriented * RADIUS_SHARE * 2 * math.pi * radius)
                enough = _peak_support(counts[side], radius, window) >= least and found + 1 < len(conics)
                if enough and not _is_known(conics[:found], x, y, radius, 1 - 2 * side, cell):
                    found += _try_circle(grid, limits, x, y, radius, 1 - 2 * side, cell / 2, conics[found:])
    return found


@subkernel
def _try_circle(
    grid: Grid, limits: Limits, x: float, y: float, radius: int, polarity: int, slack: float, conics: Any
) -> bool:
    """Whether a proposal stands, and fills the first row of `conics`.

    A circle fits only a part of an outline that is a little tilted or out of round, and lies off its middle. So where
    a nearly round ellipse covers clearly more, that stands for the circle.
    """
    circle, ellipse = conics[0], conics[1]
    stands = (
        refine_and_validate(grid, limits, (x, y, 1 / radius**2, 0.0, 1 / radius**2), CIRCLE, polarity, slack, circle)
        > 0
    )
    if LEAST_PART < circle[COVERAGE] < 1 - LEAST_GAIN:
        fits = (
            refine_and_validate(grid, limits, conic_in(circle), ELLIPSE, polarity, ELLIPSE_SLACK * radius, ellipse) > 0
        )
        longer, shorter = semi_axes(conic_in(ellipse))
        if (
            fits
            and shorter > LEAST_ROUNDNESS * longer
            and ellipse[COVERAGE] > max(circle[COVERAGE] + LEAST_GAIN, ELLIPSE_COVERAGE)
        ):
            for column in range(COLUMNS):
                circle[column] = ellipse[column]
            return True
    return stands


@subkernel
def _is_known(conics: Any, x: float, y: float, radius: float, polarity: int, cell: float) -> bool:
    """Whether a proposal would only lead to one of these circles again."""
    for conic in conics:
        near = abs(conic[0] - x) < cell and abs(conic[1] - y) < cell
        if (
            near
            and abs(math.sqrt(2 / (conic[2] + conic[4])) - radius) < cell / 2 + 0.5
            and conic[POLARITY] * polarity > 0
        ):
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
def _peak_support(counts: Any, radius: int, window: int) -> float:
    """The points within `window` of a radius, if no radius among them has more; otherwise 0."""
    total = 0.0
    for other in range(radius - window, radius + window + 1):
        if counts[other] + (other < radius) > counts[radius]:
            return 0.0
        total += counts[other]
    return total
