"""Points that fill a volume can pass for a surface, as a whole or in slices."""

import numpy as np

from outvote.fitting.segmentation.scans.growing import BAND, THICKEST_SEED, Region, spread_out
from outvote.fitting.segmentation.scans.levels import NEIGHBOURS, Level
from outvote.fitting.segmentation.scans.shapes import measure
from outvote.spatial.cloud_tree import nearest_in

# The space beside a region is probed at this many of its members,
PROBES = 32
# in the middle of three bands on either side. The first is the region's own.
MIDDLES = np.arange(6) - 2.5
# A side band is filled if it may hold this share as many of the probes' neighbours as the own one on its side.
FILLED = 0.7


def is_volume(level: Level, region: Region, points: np.ndarray) -> bool:
    """Say whether a region with these members is a whole clump, or a slice with filled space beside it."""
    distances, normals = measure(region.shape, points)
    if np.median(np.abs(distances)) > THICKEST_SEED * _half_length(points):
        return True
    feet, normals = spread_out(points - distances[:, None] * normals, PROBES), spread_out(normals, PROBES)
    probes = feet + (BAND * region.sigma * MIDDLES)[:, None, None] * normals
    near = level.points[np.unique(nearest_in(level.tree, probes.reshape(-1, 3), NEIGHBOURS)[1])]
    counts = np.histogram(measure(region.shape, near)[0] / (BAND * region.sigma), len(MIDDLES), (-3, 3))[0]
    own, sides = counts[[2, 2, 3, 3]], counts[[0, 1, 4, 5]]
    # A second surface close by fills one band.
    return bool(np.sum(sides + np.sqrt(sides) > FILLED * own) > 1)


def _half_length(points: np.ndarray) -> float:
    """Return the points' median distance from their middle, along the principal axis where it is largest."""
    offsets = points - np.median(points, axis=0)
    return float(np.median(np.abs(offsets @ np.linalg.eigh(offsets.T @ offsets)[1]), axis=0).max())
