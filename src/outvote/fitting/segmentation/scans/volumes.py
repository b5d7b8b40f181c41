"""Points that fill a volume can pass for a surface, as a whole or in slices."""

import numpy as np

from outvote.fitting.segmentation.scans.growing import BAND, THICKEST_SEED, Region, spread_out
from outvote.fitting.segmentation.scans.levels import Level
from outvote.fitting.segmentation.scans.shapes import measure
from outvote.spatial.cloud_tree import nearest_in

# The space beside a region is probed at this many of its members,
PROBES = 32
# in the middle of two bands on either side.
SIDE_BANDS = np.array([-2.5, -1.5, 1.5, 2.5])
# A band is filled if this share of its probes have their nearest point in it.
FILLED = 0.75


def is_volume(level: Level, region: Region, points: np.ndarray) -> bool:
    """Say whether a region with these members is a whole clump, or a slice with filled space beside it."""
    distances, normals = measure(region.shape, points)
    if np.median(np.abs(distances)) > THICKEST_SEED * _half_length(points):
        return True
    feet, normals = spread_out(points - distances[:, None] * normals, PROBES), spread_out(normals, PROBES)
    probes = feet + (BAND * region.sigma * SIDE_BANDS)[:, None, None] * normals
    nearest = level.points[nearest_in(level.tree, probes.reshape(-1, 3), 1)[1][:, 0]]
    bands = measure(region.shape, nearest)[0].reshape(len(SIDE_BANDS), -1) / (BAND * region.sigma)
    # A second surface close by fills one band.
    return bool(np.sum((np.abs(bands - SIDE_BANDS[:, None]) < 0.5).mean(axis=1) > FILLED) > 1)


def _half_length(points: np.ndarray) -> float:
    """Return the points' median distance from their middle, along the principal axis where it is largest."""
    offsets = points - np.median(points, axis=0)
    return float(np.median(np.abs(offsets @ np.linalg.eigh(offsets.T @ offsets)[1]), axis=0).max())
