"""The frame says where the middle of the data is, and what counts as their extent (Hartley normalization)."""

import math
from collections.abc import Sequence

import numpy as np

from outvote._jit import stage, subkernel
from outvote._jit.signatures import F64_1D, I64_1D, Given
from outvote.consensus.contract import Frame
from outvote.consensus.data.subsets import pad
from outvote.consensus.state import Workspace

# This many points place and size the frame to within about a tenth.
FRAME_POINTS = 32
# A tenth of the distances being this share of a typical one shows a crowd at a far smaller scale.
LOPSIDED = 1e-3
# This many points are compared in looking for such a crowd.
CROWD_POINTS = 64
# A search cannot see among a fifth of the points if they lie within this many frame units.
DOT = 1 / 300
# Nor does it see the points that lie this many frame units away.
FAR_OUTSIDE = 6.0
# A place that may have its own scale spans at most this many times the smallest. A distance in their joint space is
# then within 0.2% of what it is at any greater ratio: the distance in the smallest place alone.
MOST_RATIO = 16.0


@subkernel
def choose_frame(space: Workspace, rows: int) -> None:
    """Centre each column on its median. Columns in one unit share a scale, which is that of the smallest place.

    The origins of `space.data` list `rows` usable columns of the source, in random order.
    """
    family, order, values = space.family, space.data.origins, space.data.scratch.values
    count, extents = min(rows, FRAME_POINTS), space.data.scratch.column_values[0]
    for row in range(family.width):
        for index in range(count):
            values[index] = space.source.coordinates[row, order[index]]
        space.center[row] = quantile(values, count, 0.5) if family.units[row] >= 0 else 0.0
        space.scale[row] = 1.0
    for unit in range(family.width):
        smallest = np.inf
        for place, (start, stop) in enumerate(family.places):
            extents[place] = extent = _place_extent(space, count, start, stop, unit)
            smallest = min(smallest, extent) if extent > 0 else smallest
        if smallest == np.inf:
            smallest = 1.0
        elif family.is_cluster:
            smallest = min(max(smallest, _box_radius(space, rows)), 100 * smallest)
        for row in range(family.width):
            if family.units[row] == unit:
                space.scale[row] = smallest
        for place in range(len(family.places) if family.has_own_scales and unit == 0 else 0):
            space.scale[family.places[place, 0] : family.places[place, 1]] = max(smallest, extents[place] / MOST_RATIO)


@stage
def residual_unit(scale: Given[F64_1D], units: I64_1D) -> float:
    """Return the length of a residual of one frame unit, in the data's units."""
    unit = math.inf
    for row in range(len(units)):
        unit = min(unit, scale[row]) if units[row] == 0 else unit
    return unit


@subkernel
def _place_extent(space: Workspace, count: int, start: int, stop: int, unit: int) -> float:
    """Return about half the side of a square that the points fill, whatever a few wild ones do. Zero if none differ."""
    coordinates, order, distances, found = space.source.coordinates, space.data.origins, space.data.scratch.values, 0
    for index in range(count):
        here, there, squared = order[index], order[(index + 1) % count], 0.0
        for row in range(start, stop):
            if space.family.units[row] == unit:
                squared += (coordinates[row, here] - coordinates[row, there]) ** 2
        distances[found] = squared
        found += 0 < squared < np.inf
    typical = quantile(distances, found, 0.7)
    if quantile(distances, found, 0.1) < LOPSIDED**2 * typical:
        space.progress.is_lopsided = True
    return 0.75 * math.sqrt(typical)


@subkernel
def _box_radius(space: Workspace, count: int) -> float:
    """Return the radius of a ball as large as the bounding box. A cluster has no other extent to stand out from."""
    width, order = space.family.width, space.data.origins
    radius = 2 * math.gamma(width / 2 + 1) ** (1 / width) / math.sqrt(math.pi)
    for values in space.source.coordinates:
        low, high = np.inf, -np.inf
        for index in range(count):
            low, high = min(low, values[order[index]]), max(high, values[order[index]])
        radius *= ((high - low) / 2) ** (1 / width)
    return radius


@subkernel
def quantile(values: np.ndarray, count: int, share: float) -> float:
    """Return a quantile of the first `count` values. For a few dozen, counting in registers beats sorting."""
    wanted, result = int(share * (count - 1)), -np.inf
    for index in range(count):
        below = 0
        for other in range(count):
            below += values[other] < values[index]
        result = max(result, values[index] if below <= wanted else -np.inf)
    return result if count else 0.0


@subkernel
def normalize(space: Workspace) -> None:
    """Bring the source into the frame."""
    source, count = space.source, space.source.count
    for row in range(space.family.width):
        values, center, factor = source.coordinates[row], space.center[row], 1 / space.scale[row]
        for column in range(count):
            values[column] = (values[column] - center) * factor
        pad(values, count)
    source.prior_weights[:count] = 1.0


def second_frame(points: np.ndarray, frame: Frame, units: Sequence[int]) -> Frame | None:
    """Return another frame that is worth a search, if the columns of `points` live on two very different scales.

    Absurdly far outliers shrink the inliers to a dot. And a dense blob fills the frame, leaving the rest outside.
    """
    if points.shape[1] < 10:
        return None
    scaled = np.asarray(units) >= 0
    rows = points[:, :CROWD_POINTS].T * scaled
    distances = np.sort(np.linalg.norm(rows[:, None] - rows, axis=2))
    crowded = distances[:, len(rows) // 5].argmin()
    inner, outer = distances[crowded, len(rows) // 5], distances[crowded, -1 - len(rows) // 16]
    zoom = 4 * inner if 0 < inner < DOT else outer if outer > FAR_OUTSIDE else None
    return zoom and Frame(frame.center + frame.scale * rows[crowded], np.where(scaled, frame.scale * zoom, 1.0))
