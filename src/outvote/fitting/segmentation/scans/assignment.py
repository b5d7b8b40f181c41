"""Each point takes the likeliest of its neighbours' regions, or none."""

import math

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F64_1D, F64_2D, I32_1D
from outvote.fitting.parallel import map_in_order
from outvote.fitting.segmentation.scans.growing import FREE, Region
from outvote.fitting.segmentation.scans.levels import Level
from outvote.fitting.segmentation.scans.shapes import SIZE, distance_and_normal
from outvote.spatial.cloud_tree import nearest_in

# A member is within this many sigmas of its shape,
REACH = 4.0
# and within this many radii of a member's neighbourhood.
WIDEST_GAP = 1.5
# Each neighbour in a region makes it likelier by this many nats, which smooths borders where two shapes touch.
NEIGHBOUR_WEIGHT = 0.25
# A thread labels this many points at a time.
CHUNK = 1 << 15


def compete(level: Level, labels: np.ndarray, regions: list[Region]) -> np.ndarray:
    """Return new labels for the points of a level."""
    return _assigned(level, labels, regions, level.points, level.tree.rows)


def spread(level: Level, labels: np.ndarray, regions: list[Region], points: np.ndarray) -> np.ndarray:
    """Return labels for other points."""
    return _assigned(level, labels, regions, points, None)


def _assigned(
    level: Level, labels: np.ndarray, regions: list[Region], points: np.ndarray, nearest: np.ndarray | None
) -> np.ndarray:
    shapes, sigmas = np.array([each.shape for each in regions]), np.array([each.sigma for each in regions])
    chosen = np.empty(len(points), np.int32)

    def assign(start: int) -> None:
        part = slice(start, start + CHUNK)
        near = nearest_in(level.tree, points[part], 1)[1][:, 0] if nearest is None else nearest[part]
        _assign(level, labels, shapes.reshape(-1, SIZE), sigmas, points[part], near, chosen[part])

    list(map_in_order(assign, range(0, len(points), CHUNK)))
    return chosen


@kernel
def _assign(
    level: Level,
    labels: I32_1D,
    shapes: F64_2D,
    sigmas: F64_1D,
    points: F64_2D,
    nearest: I32_1D,
    chosen: I32_1D,
) -> None:
    for row in range(len(points)):
        near, point, best, least, tried = level.graph[nearest[row]], points[row], FREE, math.inf, FREE
        for other in near:
            label, place = labels[other], level.points[other]
            if label in (FREE, best, tried):
                continue
            gap = (point[0] - place[0]) ** 2 + (point[1] - place[1]) ** 2 + (point[2] - place[2]) ** 2
            if gap > (WIDEST_GAP * level.radii[other]) ** 2:
                continue
            distance, tried = distance_and_normal(shapes[label], point)[0], label
            if not abs(distance) < REACH * sigmas[label]:
                continue
            cost = 0.5 * (distance / sigmas[label]) ** 2 + math.log(sigmas[label])
            for voter in near:
                cost -= NEIGHBOUR_WEIGHT * (labels[voter] == label)
            if cost < least:
                best, least = label, cost
        chosen[row] = best
