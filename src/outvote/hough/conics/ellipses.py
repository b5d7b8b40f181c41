"""`ellipses`: five dimensions are too many for an accumulator, so arcs propose ellipses and the edge points vote."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import BOOL_1D, F32_2D, F64_2D, I64_1D, I64_2D
from outvote.hough.conics.outlines import outlines
from outvote.hough.conics.rings import (
    COLUMNS,
    COVERAGE,
    ELLIPSE,
    Limits,
    add_point,
    limits_for,
    measure,
    refine_and_validate,
    semi_axes,
    solve_conic,
)
from outvote.hough.detection import Detection, best_first
from outvote.hough.edgels.grid import WEIGHT, Grid, points_between, rows_between
from outvote.hough.edgels.points import edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.edgels.tangents import grid_with_normals
from outvote.hough.least_squares import clear
from outvote.hough.options import STROKE_WIDTH, as_pixels, as_radii
from outvote.models.curved.ellipse import Ellipse
from outvote.spatial.components import flatten, unite

# Pixels. An arc survives one missing point.
LINK_DISTANCE = 2.3
# Neighbours that turn more are at a corner.
LINK_AGREEMENT = math.cos(math.radians(20))
# Points of an arc. Fewer do not show how it bends.
LEAST_POINTS = 8
# The turn of an arc that proposes. A flatter one may be a straight edge.
LEAST_TURN = math.radians(20)
# The longest arcs. Every pair is looked at.
MOST_ARCS = 3000
# Two arcs of one ellipse lie at most this times their lengths together apart.
FARTHEST = 2.5
# Points that stand for an arc: twice what a conic needs.
SAMPLES = 12
MIDDLE = SAMPLES // 2
# Pixels, as a root mean square. The samples must lie about within the band.
LARGEST_MISFIT = 1.1
# The samples' normals must on average be well within the tolerance.
MEAN_AGREEMENT = math.cos(math.radians(12))
# The coverage of an ellipse whose arcs need not propose again.
CLEAR_COVERAGE = 0.7
SIZE, COSINES, SINES, ARC = range(4)  # what is noted of each chain


def ellipses(
    image: Any, *, radii: tuple[float, float] | None = None, stroke_width: float = STROKE_WIDTH
) -> list[Detection[Ellipse]]:
    """Find the ellipses of an image, circles included, best first. A score is minus the log of the false alarms.

    Args:
        image: A grey or colour image, a boolean edge map, (n, 2) points along curves, or `Edges`.
        radii: The range of both semi-axes. By default, from 5 pixels to half the image's longer side.
        stroke_width: Two opposite edges up to this far apart give one ellipse between them; 0 keeps them apart.
    """
    found = edges(image)
    limits, width = limits_for(found, *as_radii(radii, found)), as_pixels("stroke_width", stroke_width, found)
    grid = grid_with_normals(found, found.has_gradients)
    arcs = _arcs(grid)
    conics = np.empty((4 * len(arcs) + 1, COLUMNS))
    proposals = conics[: _propose(grid, limits, arcs, np.zeros(len(found), bool), conics)]
    return best_first(
        Detection(Ellipse(np.array(one.center), np.array([one.longer, one.shorter]), one.angle), one.score, one.support)
        for one in outlines(found, grid, limits, proposals, width)
    )


def _arcs(grid: Grid) -> np.ndarray:
    """List the smooth, bent chains of points, longest first: the indices of their samples, and then their length.

    Whole curves come first. Their quarters help where a curve runs on smoothly into something else.
    """
    labels, parts = np.empty((2, len(grid.points)), np.int64), []
    _link(grid, labels[0], labels[1])
    for chains in labels:
        arcs = np.empty((len(chains) // LEAST_POINTS, SAMPLES + 1), np.int64)
        arcs = arcs[: _sample_bent_chains(grid.points, chains, np.zeros((len(chains), 4), np.float32), arcs)]
        parts.append(arcs[np.argsort(-arcs[:, -1], kind="stable")[:MOST_ARCS]])
    return np.concatenate(parts)


@kernel
def _sample_bent_chains(points: F32_2D, labels: I64_1D, sums: F32_2D, arcs: I64_2D) -> int:
    """Normals spread evenly over a turn t have doubled angles whose mean has the length sin(t) / t."""
    for index, label in enumerate(labels):
        normal_x, normal_y = points[index, NORMAL_X], points[index, NORMAL_Y]
        sums[label, SIZE] += 1
        sums[label, COSINES] += normal_x * normal_x - normal_y * normal_y
        sums[label, SINES] += 2 * normal_x * normal_y
    count = 0
    for chain in sums:
        size, straightness = chain[SIZE], math.sqrt(chain[COSINES] ** 2 + chain[SINES] ** 2)
        chain[SIZE], chain[ARC] = 0, -1
        if size >= LEAST_POINTS and straightness < size * math.sin(LEAST_TURN) / LEAST_TURN:
            chain[ARC], arcs[count, -1], count = count, size, count + 1
    for index, label in enumerate(labels):
        if sums[label, ARC] >= 0:
            arc, rank = arcs[int(sums[label, ARC])], sums[label, SIZE]
            sums[label, SIZE] += 1
            for sample in range(
                math.ceil(rank * SAMPLES / arc[-1] - 0.5), math.ceil((rank + 1) * SAMPLES / arc[-1] - 0.5)
            ):
                arc[sample] = index
    return count


@kernel
def _link(grid: Grid, curves: I64_1D, quarters: I64_1D) -> None:
    """Give one label to neighbours with like normals; in `quarters`, only within a quarter of a turn."""
    points = grid.points
    for index in range(len(points)):
        curves[index] = quarters[index] = index
    for index, (x, y, normal_x, normal_y, _) in enumerate(points):
        for row in range(*rows_between(grid, np.float64(y), y + LINK_DISTANCE)):  # earlier points have had their turn
            first, stop = points_between(grid, row, x - LINK_DISTANCE, x + LINK_DISTANCE)
            for other in range(max(int(np.int64(first)), index + 1), np.int64(stop)):
                other_x, other_y = points[other, NORMAL_X], points[other, NORMAL_Y]
                near = (points[other, X] - x) ** 2 + (points[other, Y] - y) ** 2 < LINK_DISTANCE**2
                facing = normal_x * other_x + normal_y * other_y
                if near & ((facing if grid.oriented else abs(facing)) > LINK_AGREEMENT):
                    unite(curves, index, other)
                    if (normal_x * normal_y > 0) == (other_x * other_y > 0):
                        unite(quarters, index, other)
    flatten(curves)
    flatten(quarters)


@kernel
def _propose(grid: Grid, limits: Limits, arcs: I64_2D, explained: BOOL_1D, conics: F64_2D) -> int:
    """Try each arc alone, and then each pair, unless an ellipse has explained them already."""
    found = 0
    for paired in (False, True):
        for first in range(len(arcs)):
            for second in range(first + 1 if paired else first, len(arcs) if paired else first + 1):
                if found < len(conics) and not (explained[arcs[first, MIDDLE]] or explained[arcs[second, MIDDLE]]):
                    found += _try_arcs(grid, limits, arcs[first], arcs[second], explained, conics[found])
    return found


@subkernel
def _try_arcs(grid: Grid, limits: Limits, first: Any, second: Any, explained: Any, result: Any) -> bool:
    """Whether the ellipse through two arcs stands, and fills `result`."""
    points, size = grid.points, float(first[-1] + second[-1])
    x, y = np.float64(points[first[MIDDLE], X]), np.float64(points[first[MIDDLE], Y])
    if (points[second[MIDDLE], X] - x) ** 2 + (points[second[MIDDLE], Y] - y) ** 2 > (FARTHEST * size) ** 2:
        return False
    clear(limits.system)
    for arc in (first, second):
        for index in arc[:SAMPLES]:
            add_point(limits.system, (points[index, X] - x) / size, (points[index, Y] - y) / size, 1.0, ELLIPSE)
    conic = solve_conic(limits.system, ELLIPSE, x, y, size)
    if not (semi_axes(conic)[0] < size and _follows(points, first, conic) and _follows(points, second, conic)):
        return False
    count = refine_and_validate(grid, limits, conic, ELLIPSE, 0, 1.0, result)
    for place in range(count if result[COVERAGE] > CLEAR_COVERAGE else 0):
        explained[grid.near[place]] |= grid.measures[WEIGHT, place] > 0
    return count > 0


@subkernel
def _follows(points: Any, arc: Any, conic: Any) -> bool:
    """Whether an arc's samples lie on the conic and run along it."""
    squares = agreement = 0.0
    for index in arc[:SAMPLES]:
        across, facing = measure(points, index, conic)
        squares, agreement = squares + across * across, agreement + abs(facing)
    return squares < SAMPLES * LARGEST_MISFIT**2 and agreement > SAMPLES * MEAN_AGREEMENT
