"""Points that fill a volume can pass for a surface, as a whole or in slices."""

import numpy as np

from outvote.fitting.segmentation.scans.growing import BAND, THICKEST_SEED, Region, spread_out
from outvote.fitting.segmentation.scans.levels import Level
from outvote.fitting.segmentation.scans.shapes import measure
from outvote.spatial.cloud_tree import nearest_in

# The space beside a region is probed at this many of its members.
PROBES = 40
# It is filled if this share of the probes are nearer to a point in it than to the region.
FILLED = 0.5


def is_volume(level: Level, region: Region, points: np.ndarray) -> bool:
    """Say whether a region with these members is a whole clump, or has filled space on both sides."""
    distances, normals = measure(region.shape, points)
    if np.median(np.abs(distances)) > THICKEST_SEED * _half_length(points):
        return True
    feet, normals = spread_out(points - distances[:, None] * normals, PROBES), spread_out(normals, PROBES)
    for band in (-BAND * region.sigma, BAND * region.sigma):
        nearest = level.points[nearest_in(level.tree, feet + 1.5 * band * normals, 1)[1][:, 0]]
        if np.mean(measure(region.shape, nearest)[0] / band > 1) < FILLED:
            return False
    return True


def _half_length(points: np.ndarray) -> float:
    """Return the points' median distance from their middle, along the principal axis where it is largest."""
    offsets = points - np.median(points, axis=0)
    return float(np.median(np.abs(offsets @ np.linalg.eigh(offsets.T @ offsets)[1]), axis=0).max())
