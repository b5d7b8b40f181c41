"""What `lines` and `segments` share: the search across scales, and the detections that come of it."""

import math
from collections.abc import Callable
from itertools import compress

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import BOOL_1D, F64_2D, I64_1D
from outvote.hough.detection import Detection, M, best_first, in_bulk
from outvote.hough.edgels.grid import Grid, claimed_points
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.scales import is_sharp, pyramid, with_points
from outvote.hough.edgels.suppression import SHARPNESS, STEP_VARIANCE, X, Y
from outvote.hough.lines.bands import ANGLE_ERROR, BLUR, CENTER_ERROR, FIELDS, LAST_CLAIM, LOW, SCORE, UNIT, lies_along

# Pixels of blur. Noise moves the points of a softer edge out of the band, so a coarser level may see more of it.
SOFT_EDGE = 1.2
# Pixels of blur that a point must have at a level after a sharp one. Those of a sharp edge vary up to about this.
SOFT_POINT = 0.65
# Pixels of a coarse level. The Sobel operator does not resolve the edges of a narrower stroke.
NARROWEST_STROKE = 3.0
# Pixels of the coarser level, within which the ends of two results on one soft edge lie: across it, and along it.
SAME_EDGE, SAME_END = 2.0, 4.0

# It takes a level and the stroke width there, and returns its grid and its table of results.
Search = Callable[[Edges, float], tuple[Grid, np.ndarray]]


def search_scales(
    edges: Edges, stroke_width: float, search: Search, has_ends: bool
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Search each level for what the finer ones left. Returns a table in the input's coordinates, and its supports."""
    tables, supports, explained, finer_is_sharp = [np.empty((0, FIELDS))], [], list[np.ndarray](), False
    for level in pyramid(edges, explained, may_skip=True):
        if finer_is_sharp:
            level = with_points(level, level.table[:, SHARPNESS] < 1 / (STEP_VARIANCE + SOFT_POINT**2))
        finer_is_sharp |= is_sharp(level)
        width = stroke_width * edges.unit / level.unit
        if width and level.has_gradients and level.unit > 1:
            width = max(width, NARROWEST_STROKE)
        grid, table = search(level, width)
        if len(table):
            stops = table[:, LAST_CLAIM].astype(int).tolist()
            points = claimed_points(level, grid, 0, stops[-1])
            taken = [points[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]
            sharp = (table[:, BLUR] < SOFT_EDGE).tolist()
            explained.append(points if all(sharp) else np.concatenate([points[:0], *compress(taken, sharp)]))
            _to_input(table, level.unit, *level.origin)
            tables.append(table)
            supports += taken
    if len(tables) <= 2:
        return tables[-1], supports
    table = np.concatenate(tables)
    kept = np.ones(len(table), bool)
    lengths = np.array(list(map(len, supports))) * table[:, UNIT]
    _drop_copies(table, np.argsort(-lengths, kind="stable"), edges.unit, SAME_END if has_ends else math.inf, kept)
    return table[kept], list(compress(supports, kept.tolist()))


@kernel
def _to_input(table: F64_2D, unit: float, x: float, y: float) -> None:
    for row in table:
        row[X], row[Y] = row[X] * unit + x, row[Y] * unit + y
        for column in range(LOW, UNIT + 1):
            row[column] *= unit


@kernel
def _drop_copies(table: F64_2D, order: I64_1D, pixel: float, beyond: float, kept: BOOL_1D) -> None:
    """Keep the longest result on each soft edge, and drop the others along it. `order` is longest first."""
    soft = 0
    for index in order:
        if table[index, BLUR] >= SOFT_EDGE * pixel:
            for other in order[:soft]:
                unit = max(table[index, UNIT], table[other, UNIT])
                aside = max(SAME_EDGE * unit, table[other, BLUR])
                kept[index] &= not lies_along(table[index], table[other], aside, beyond * unit)
            order[soft] = index
            soft += kept[index]


def detections(
    models: list[M], table: np.ndarray, supports: list[np.ndarray], **more: list[float]
) -> list[Detection[M]]:
    """Pair the models with what their table of results says of them, best first."""
    names = {"score": SCORE, "center_error": CENTER_ERROR, "angle_error": ANGLE_ERROR}
    columns = {name: table[:, column].tolist() for name, column in names.items()}
    return best_first(in_bulk(Detection, model=models, support=supports, **columns, **more))
