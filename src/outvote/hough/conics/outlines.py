"""From proposed conics to outlines, level by level of the pyramid: each edge point belongs to one."""

import math
from collections.abc import Callable
from itertools import compress

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F64_1D, F64_2D, I64_1D, I64_2D
from outvote.hough.conics.arcs import LEAST_POINTS
from outvote.hough.conics.dots import dot_minus_log_nfa
from outvote.hough.conics.measurement import (
    BLUR,
    CENTER_ERROR,
    CENTER_X,
    CENTER_Y,
    FIELDS,
    OUTLINE_COVERAGE,
    OUTLINE_SCORE,
    ROUNDNESS,
    SHORTER,
    SIZE_ERROR,
    UNIT,
    measure_outline,
)
from outvote.hough.conics.merging import merge
from outvote.hough.conics.rings import (
    COVERAGE,
    HALF_WIDTH,
    SCORE,
    SUPPORT,
    Limits,
    conic_in,
    freedoms_of,
    gather,
    limits_for,
    refine_and_validate,
)
from outvote.hough.detection import Detection, M, in_bulk
from outvote.hough.edgels.evidence import weigh
from outvote.hough.edgels.grid import Grid, claim, claimed_points, mean_strength
from outvote.hough.edgels.points import SHARP_LEVEL, Edges
from outvote.hough.edgels.scales import is_sharp, pyramid
from outvote.hough.edgels.tangents import grid_with_normals
from outvote.hough.options import SMALLEST_RADIUS, STROKE_WIDTH, as_pixels, as_radii

# Pixels. Unless the caller asks for smaller ones, only dots are found below it, since such rings abound in texture.
SMALLEST_RING = 5.0
# The coverage of an outline that is beyond doubt: twice the least.
CLEAR_COVERAGE = 0.7
# Pixels of a coarse level. Any polygon that is smaller looks round there, so it counts only if its edge is soft.
SMALLEST_SHARP = 14.0
# Pixels of a coarse level. An edge with this much blur had nearly two at the finer one, where it wavers.
SOFT = 0.9
# The coverage of an outline that a coarser level could not improve on.
WHOLE_COVERAGE = 0.85

# It takes a level, its grid and limits, and whether to try only whole contours. It returns a table of conics.
Proposer = Callable[[Edges, Grid, Limits, bool], np.ndarray]


def find_outlines(
    edges: Edges, radii: tuple[float, float] | None, stroke_width: float, propose: Proposer
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Search every scale. Returns a table of outlines in the input's coordinates, best first, and their supports."""
    (smallest, largest), width = as_radii(radii, edges), as_pixels("stroke_width", stroke_width, edges) * edges.unit
    finer_is_sharp = False
    tables, supports, explained = [np.empty((0, FIELDS))], [], list[np.ndarray]()
    for level in pyramid(edges, explained):
        zoom = level.unit / edges.unit
        if width and zoom > 1 and not finer_is_sharp:
            width = max(width, STROKE_WIDTH * level.unit)  # an enlarged photo has the strokes of the original
        ring = smallest if radii is not None and zoom == 1 else max(smallest / zoom, SMALLEST_RING)
        dot = max(smallest / zoom, SMALLEST_RADIUS) if edges.has_gradients else math.inf
        if len(level) >= LEAST_POINTS:
            grid, limits = grid_with_normals(level, level.has_gradients), limits_for(level, ring, largest / zoom, dot)
            # The half of a sharp image would cost more than all the rest. It is needed only for small, soft blobs.
            if len(proposals := propose(level, grid, limits, zoom == 2 and edges.blur < SHARP_LEVEL)):
                table, taken = _outlines_of(level, grid, limits, proposals, finer_is_sharp)
                tables.append(table)
                supports += taken
                if clear := list(compress(taken, (table[:, OUTLINE_COVERAGE] > WHOLE_COVERAGE).tolist())):
                    explained.append(np.concatenate(clear))
        finer_is_sharp |= is_sharp(level)
        if largest < 2 * zoom * SMALLEST_RADIUS:
            break
    return merge(np.concatenate(tables), supports, width, edges.unit)


def detections(
    models: list[M], table: np.ndarray, supports: list[np.ndarray], **more: list[float]
) -> list[Detection[M]]:
    """Pair the models with what their table of outlines says of them."""
    names = {"score": OUTLINE_SCORE, "center_error": CENTER_ERROR, "size_error": SIZE_ERROR, "roundness": ROUNDNESS}
    columns = {name: table[:, column].tolist() for name, column in names.items()}
    return in_bulk(Detection, model=models, support=supports, **columns, **more)


def _outlines_of(
    level: Edges, grid: Grid, limits: Limits, proposals: np.ndarray, finer_is_sharp: bool
) -> tuple[np.ndarray, list[np.ndarray]]:
    # The keys of dots are NaN, so they come last.
    conics = proposals.take((-proposals[:, COVERAGE] * np.sqrt(proposals[:, SCORE])).argsort(kind="stable"), axis=0)
    table, starts = np.zeros((len(conics), FIELDS)), np.zeros(len(conics) + 1, np.int64)
    _claim_in_order(grid, limits, conics, np.empty(len(conics)), table, starts)
    spans = np.empty((2, len(conics)), np.int64)
    count = _keep_standing(table, starts, finer_is_sharp, level.unit, *level.origin, spans)
    points = claimed_points(level, grid, 0, starts[-1])
    return table[:count], list(map(points.__getitem__, map(slice, *spans[:, :count].tolist())))


@kernel
def _keep_standing(
    table: F64_2D, starts: I64_1D, finer_is_sharp: bool, unit: float, x: float, y: float, spans: I64_2D
) -> int:
    """Move the outlines that stand to the top, in the input's coordinates, and note the span of each one's points."""
    count = 0
    for index in range(len(table)):
        row = table[index]
        # The finer level has judged a sharp edge already, unless it is too rough there.
        rough = row[SHORTER] >= SMALLEST_SHARP and row[OUTLINE_COVERAGE] > CLEAR_COVERAGE
        if row[OUTLINE_SCORE] > 0 and (rough or row[BLUR] >= SOFT or not finer_is_sharp):
            for column in range(FIELDS):
                table[count, column] = row[column] * (unit if column <= UNIT else 1.0)
            table[count, CENTER_X] += x
            table[count, CENTER_Y] += y
            spans[0, count], spans[1, count], count = starts[index], starts[index + 1], count + 1
    return count


@kernel
def _claim_in_order(
    grid: Grid, limits: Limits, conics: F64_2D, strengths: F64_1D, table: F64_2D, starts: I64_1D
) -> None:
    """Let each conic claim its points, and measure it. One that has lost some must stand on what is left."""
    for index in range(len(conics)):
        row = conics[index]  # iterating would give a strided array
        count = gather(grid, conic_in(row), row[HALF_WIDTH])
        if weigh(grid, count, 0.0, row[HALF_WIDTH], 0) < row[SUPPORT]:
            is_dot = math.isnan(row[SCORE])
            count = 0 if is_dot else refine_and_validate(grid, limits, conic_in(row), freedoms_of(row), 0, 0.0, row)
        if count:
            measure_outline(grid, limits, count, row, table[index])
            strengths[index] = mean_strength(grid, count) if math.isnan(row[SCORE]) else 0.0
        starts[index + 1] = claim(grid, count, starts[index])
    for index in range(len(conics)):
        if math.isnan(table[index, OUTLINE_SCORE]):
            table[index, OUTLINE_SCORE] = dot_minus_log_nfa(grid, limits, conics[index], strengths[index])
