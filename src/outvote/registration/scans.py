"""Two clouds are sampled on one voxel grid, whose size follows from how much surface they show."""

import math
from typing import NamedTuple

import numpy as np

from outvote.registration.icp import Surface
from outvote.spatial.cloud_tree import CloudTree, build_tree, neighbour_graph
from outvote.spatial.normals import local_planes
from outvote.spatial.voxels import centroids, voxel_labels

# The search and the refinement see at most this many points of a cloud.
MOST_KEPT = 200_000
# A coordinate beyond this marks a missing point, as the largest float32 does.
FARTHEST = 1e30
# A cloud is reduced to about this many samples, which show a room's furniture or a street's cars.
SAMPLES = 2500
# The larger of two unequal clouds may have this many.
MOST_SAMPLES = 24_000
# This many points show how many voxels a cloud fills.
PROBES = 16_000
# The voxel's size settles within this many steps.
SIZING_STEPS = 8
# A normal rests on this many samples: a sample and the ring around it.
NEIGHBOURS = 10
# A sample whose neighbours spread over more voxels than this is a stray point.
LONELY = 3.0


class Cloud(NamedTuple):
    """It holds a caller's array, and a random subset of its finite rows."""

    given: np.ndarray
    rows: np.ndarray
    center: np.ndarray
    points: np.ndarray  # the subset, shuffled, less the centre


class Scan(NamedTuple):
    """It holds the centroids of the voxels that a cloud fills."""

    points: np.ndarray
    normals: np.ndarray  # each faces the middle of the cloud
    spreads: np.ndarray  # of each sample's neighbours; see `local_planes`
    tree: CloudTree

    @property
    def surface(self) -> Surface:
        return Surface(self.points, self.normals, self.tree)


def thin(given: np.ndarray, generator: np.random.Generator) -> Cloud:
    """Return the cloud to work on."""
    rows = generator.choice(len(given), min(len(given), MOST_KEPT), replace=False)
    points = given.take(rows, axis=0).astype(float, copy=False)
    if not (usable := np.abs(points) < FARTHEST).all():
        rows, points = rows[usable.all(axis=1)], points[usable.all(axis=1)]
    center = np.median(points[:SAMPLES], axis=0) if len(rows) else np.zeros(given.shape[1])
    return Cloud(given, rows, center, points - center)


def voxel_size(source: np.ndarray, target: np.ndarray) -> float:
    """Return the size for two shuffled, centred clouds. It is zero if either is a single spot."""
    (small, few), (large, many) = sorted(_own_size(cloud[:PROBES]) for cloud in (source, target))
    coarsest = max(small * (few < SAMPLES / 2), large * (many < SAMPLES / 2))  # a sparse cloud shows nothing finer
    return small and max(math.sqrt(small * min(large, 2 * small)), large * math.sqrt(many / MOST_SAMPLES), coarsest)


def _own_size(points: np.ndarray) -> tuple[float, int]:
    """Shrink the voxels until there are enough, and count them. Stray points, each alone in its voxel, do not count."""
    lengths = np.linalg.norm(points[:SAMPLES], axis=1)
    if not lengths.any():
        return 0.0, 0
    size, wanted, best = float(np.median(lengths[lengths > 0])) / 4, min(SAMPLES, len(points) / 3), (0.0, -1)
    for _ in range(SIZING_STEPS):
        count = int(np.count_nonzero(np.bincount(voxel_labels(points, size)) > 1))
        if count <= best[1]:
            break
        best = size, count
        if count > 0.9 * wanted:
            return size * math.sqrt(count / wanted), int(wanted)
        size *= max(math.sqrt(count / wanted), 0.4)
    return best


def sample(cloud: np.ndarray, voxel: float) -> Scan | None:
    """Return the scan of a centred cloud, or None if it fills too few voxels."""
    points = centroids(cloud, voxel_labels(cloud, voxel))
    if len(points) < 2 * NEIGHBOURS:
        return None
    tree = build_tree(points)
    normals, spreads = local_planes(points, neighbour_graph(tree, NEIGHBOURS))
    kept = tree.rows[spreads[tree.rows, 2] < LONELY * voxel]
    if len(kept) < 2 * NEIGHBOURS:
        return None
    points, normals = points[kept], normals[kept]
    normals[np.einsum("ij,ij->i", normals, points - points.mean(axis=0)) > 0] *= -1
    return Scan(points, normals, spreads[kept], build_tree(points))
