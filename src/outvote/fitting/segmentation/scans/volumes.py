"""Points that fill a volume can pass for a surface, as a whole or in slices."""

import math

import numpy as np

from outvote.fitting.segmentation.scans.growing import BAND, THICKEST_SEED, Region, spread_out
from outvote.fitting.segmentation.scans.levels import NEIGHBOURS
from outvote.fitting.segmentation.scans.shapes import measure
from outvote.spatial.cloud_tree import CloudTree, nearest_in

# The space about a region is probed in the middle of three bands on either side. The first is the region's own.
MIDDLES = np.arange(6) - 2.5
# A side band is filled if it is this share as dense as the own one. Regions grow where chance has put more points.
FILLED = 0.4
# Probes at this many members show that most regions have not even a third of that beside them.
FIRST_PROBES = 12


def is_volume(cloud: np.ndarray, tree: CloudTree, region: Region, points: np.ndarray) -> bool:
    """Say whether a region with these members is a whole clump, or a slice with filled space beside it.

    The cloud must not be thinned, since that keeps more of a volume's outside than of its inside.
    """
    # The thicker a slice of a clump, the less is left beside it.
    thickness = np.median(np.abs(measure(region.shape, points)[0])) / (_half_length(points) + 1e-150)
    most = FILLED * (1 - (thickness / THICKEST_SEED) ** 2)
    if _clutter(cloud, tree, region, np.ascontiguousarray(spread_out(points, FIRST_PROBES))) < most / 3:
        return False
    # Chernoff's bound on the chance of so many members in that clutter must outweigh all planes through three points.
    share = _clutter(cloud, tree, region, points) + 1e-150
    return bool(share > most or len(points) * (share - 1 - math.log(share)) < 3 * math.log(len(cloud)))


def _clutter(cloud: np.ndarray, tree: CloudTree, region: Region, points: np.ndarray) -> float:
    """Return the density beside these members, as a share of their own band's on that side."""
    (distances, normals), width = measure(region.shape, points), BAND * region.sigma
    probes = points + (width * MIDDLES[:, None] - distances)[..., None] * normals
    squares, near = nearest_in(tree, probes.reshape(-1, 3), NEIGHBOURS)
    heights = measure(region.shape, cloud[near.ravel()])[0].reshape(len(MIDDLES), -1) / width
    counts = np.count_nonzero(np.abs(heights - MIDDLES[:, None]) < 0.5, axis=1)
    # Each probe has searched the part of a ball that lies within its band.
    squares = squares[:, -1].reshape(len(MIDDLES), -1)
    depths = np.minimum(width, 2 * np.sqrt(squares))
    densities = counts / np.sum(depths * (squares - depths**2 / 12), axis=1)
    # A second surface close by fills one band, and a volume at least two.
    return float(np.sort(densities[[0, 1, 4, 5]] / (densities[[2, 2, 3, 3]] + 1e-150))[-2])


def _half_length(points: np.ndarray) -> float:
    """Return the points' median distance from their middle, along the principal axis where it is largest."""
    offsets = points - np.median(points, axis=0)
    return float(np.median(np.abs(offsets @ np.linalg.eigh(offsets.T @ offsets)[1]), axis=0).max())
