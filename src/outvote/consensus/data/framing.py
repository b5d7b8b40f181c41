"""The frame: where the data's middle is, and what counts as their extent."""

import math
from collections.abc import Sequence

import numpy as np

from outvote._jit import subkernel
from outvote.consensus.contract import Frame
from outvote.consensus.workspace import VOTE, Job, Workspace, pad

FRAME_POINTS = 32  # enough to place and size the frame within about a tenth
LOPSIDED = 1e-3  # of typical distances: so short a tenth of them shows a crowd at a far smaller scale
CROWD_SAMPLE = 64
DOT = 1 / 300  # frame units: the radius around a fifth of the points, below which a search cannot see among them
FAR_OUTSIDE = 6.0  # frame units


@subkernel
def choose_frame(job: Job, rows: int) -> None:
    """Centre each column on its median. Columns in one unit share a scale: that of the smallest place."""
    family, values, count = job.family, job.scratch[0], min(rows, FRAME_POINTS)
    for row in range(family.width):
        for index in range(count):
            values[index] = job.source[row, job.order[index]]
        job.center[row] = quantile(job, count, 0.5) if family.units[row] >= 0 else 0.0
        job.scale[row] = 1.0
    for unit in range(family.width):
        smallest = np.inf
        for place in range(family.place_count):
            extent = place_extent(job, count, family.places[place, 0], family.places[place, 1], unit)
            smallest = min(smallest, extent) if extent > 0 else smallest
        if smallest == np.inf:
            smallest = 1.0
        elif family.codimension == family.width:
            smallest = min(max(smallest, box_radius(job, rows)), 100 * smallest)
        for row in range(family.width):
            if family.units[row] == unit:
                job.scale[row] = smallest


@subkernel
def place_extent(job: Job, count: int, start: int, stop: int, unit: int) -> float:
    """About half the side of a square that the points fill, whatever a few wild ones do. Zero if none differ."""
    distances, found = job.scratch[0], 0
    for index in range(count):
        here, there, squared = job.order[index], job.order[(index + 1) % count], 0.0
        for row in range(start, stop):
            if job.family.units[row] == unit:
                squared += (job.source[row, here] - job.source[row, there]) ** 2
        distances[found] = squared
        found += 0 < squared < np.inf
    typical = quantile(job, found, 0.7)
    if quantile(job, found, 0.1) < LOPSIDED**2 * typical:
        job.progress.lopsided = 1.0
    return 0.75 * math.sqrt(typical)


@subkernel
def box_radius(job: Job, count: int) -> float:
    """Of a ball as large as the points' bounding box. A cluster has no extent but this to stand out from."""
    radius = 2 * math.gamma(job.family.width / 2 + 1) ** (1 / job.family.width) / math.sqrt(math.pi)
    for row in range(job.family.width):
        low, high = np.inf, -np.inf
        for index in range(count):
            low, high = min(low, job.source[row, job.order[index]]), max(high, job.source[row, job.order[index]])
        radius *= ((high - low) / 2) ** (1 / job.family.width)
    return radius


@subkernel
def quantile(job: Job, count: int, share: float) -> float:
    """Of the first row of `scratch`. For a few dozen values, counting in registers beats sorting."""
    values, wanted, result = job.scratch[0], int(share * (count - 1)), -np.inf
    for index in range(count):
        below = 0
        for other in range(count):
            below += values[other] < values[index]
        result = max(result, values[index] if below <= wanted else -np.inf)
    return result if count else 0.0


@subkernel
def normalize(job: Job, rows: int) -> None:
    """Bring the first `rows` columns of `source` into the frame."""
    for row in range(job.family.width):
        center, factor = job.center[row], 1 / job.scale[row]
        for column in range(rows):
            job.source[row, column] = (job.source[row, column] - center) * factor
        pad(job.source[row], rows)
    for column in range(rows):
        job.source[VOTE, column] = 1.0


def second_frame(space: Workspace, count: int, frame: Frame, units: Sequence[int]) -> Frame | None:
    """Another frame worth a search, where the points live on two very different scales.

    Absurdly far outliers shrink the inliers to a dot. And a dense blob fills the frame, leaving the rest outside.
    """
    if count < 10:
        return None
    scaled = np.asarray(units) >= 0
    points = space.table[: len(scaled), : min(count, CROWD_SAMPLE)].T * scaled
    distances = np.sort(np.linalg.norm(points[:, None] - points, axis=2))
    crowded = distances[:, len(points) // 5].argmin()
    inner, outer = distances[crowded, len(points) // 5], distances[crowded, -1 - len(points) // 16]
    zoom = 4 * inner if 0 < inner < DOT else outer if outer > FAR_OUTSIDE else None
    return zoom and Frame(frame.center + frame.scale * points[crowded], np.where(scaled, frame.scale * zoom, 1.0))
