"""From proposed conics to outlines, level by level of the pyramid: each edge point belongs to one."""

import math
from collections.abc import Callable

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F64_1D, F64_2D, I64_1D
from outvote.hough.conics.dots import dot_minus_log_nfa
from outvote.hough.conics.measurement import (
    BLUR,
    CENTER_ERROR,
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
        grid, limits = grid_with_normals(level, level.has_gradients), limits_for(level, ring, largest / zoom, dot)
        # The half of a sharp image would cost more than all the rest. It is needed only for small, soft blobs.
        if len(proposals := propose(level, grid, limits, zoom == 2 and edges.blur < SHARP_LEVEL)):
            table, taken = _outlines_of(level, grid, limits, proposals, finer_is_sharp)
            tables.append(table)
            supports += taken
            clear = np.flatnonzero(table[:, OUTLINE_COVERAGE] > WHOLE_COVERAGE).tolist()
            explained += [np.concatenate([taken[index] for index in clear])] if clear else []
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
    conics = proposals.take(np.argsort(-proposals[:, COVERAGE] * np.sqrt(proposals[:, SCORE]), kind="stable"), axis=0)
    table, starts = np.zeros((len(conics), FIELDS)), np.zeros(len(conics) + 1, np.int64)
    _claim_in_order(grid, limits, conics, np.empty(len(conics)), table, starts)
    stands = table[:, OUTLINE_SCORE] > 0
    if finer_is_sharp:
        # The finer level has judged a sharp edge already, unless it is too rough there.
        rough = (table[:, SHORTER] >= SMALLEST_SHARP) & (table[:, OUTLINE_COVERAGE] > CLEAR_COVERAGE)
        stands &= rough | (table[:, BLUR] >= SOFT)
    table, points = table[stands], claimed_points(level, grid, 0, starts[-1])
    table[:, : UNIT + 1] *= level.unit
    table[:, :2] += level.origin
    return table, [
        points[start:stop]
        for start, stop in zip(starts[:-1][stands].tolist(), starts[1:][stands].tolist(), strict=True)
    ]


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
