"""The last refinement works on the clouds' own points, and measures every row of the source."""

from typing import NamedTuple

import numpy as np

from outvote.fitting.parallel import map_in_order
from outvote.geometry.rotations import cross_matrix
from outvote.numerics.probability import CAUCHY_SCALE, INLIER_SHARE, gaussian_quantile
from outvote.registration.icp import LEAST_COSINE, Surface, align, step_covariance
from outvote.registration.scans import Cloud, Scan
from outvote.spatial.cloud_tree import build_tree, nearest_in
from outvote.spatial.voxels import centroids, firsts, voxel_labels

# At most this many points of the source are moved, one from each voxel of
MOVED = 4000
# this share of the samples' size. The spot beneath a scanner then counts no more than the rest.
FINER = 0.5
# A partner is at most this many voxels away.
REACH = 1.0
# A round takes two steps on every so manieth of those points, and estimates the noise. Few points bring the pose near.
STRIDES = 4, 4, 1
# Rounding leaves this much noise, in voxels.
LEAST_SIGMA = 1e-9
# This many rows are measured at a time.
CHUNK = 1 << 16


class Refined(NamedTuple):
    """The pose is between the centred clouds. The covariance is that of a `Rigid` between the given ones."""

    pose: np.ndarray
    sigma: float
    threshold: float
    covariance: np.ndarray
    residuals: np.ndarray
    partners: np.ndarray


def refine(clouds: tuple[Cloud, Cloud], source: Scan, target: Scan, pose: np.ndarray, voxel: float) -> Refined:
    """Refine a pose that is right to within a fraction of a voxel."""
    moving, fixed = clouds
    points = moving.points[firsts(voxel_labels(moving.points, FINER * voxel))]
    points = points[:: len(points) // MOVED + 1].copy()
    normals, reach = _normals_at(points, source, voxel), REACH * voxel
    surface = Surface(fixed.points, _normals_at(fixed.points, target, voxel), build_tree(fixed.points))
    sigma = voxel / 8
    for stride in STRIDES:
        some = points[::stride].copy(), normals[::stride].copy()
        pose, contact = align(*some, surface, pose, [(reach, CAUCHY_SCALE * sigma)] * 2)
        if len(heights := np.abs(contact.heights[np.abs(contact.cosines) > LEAST_COSINE])):
            sigma = max(float(np.median(heights)) / gaussian_quantile(1, 0.5), LEAST_SIGMA * voxel)
    covariance = step_covariance(contact, CAUCHY_SCALE * sigma, points, voxel)
    slopes = _parameter_slopes(pose, moving.center)
    residuals, partners = _measure(moving, surface, pose, reach)
    threshold = gaussian_quantile(1, INLIER_SHARE) * sigma
    return Refined(pose, sigma, threshold, slopes @ covariance @ slopes.T, residuals, fixed.rows[partners])


def _normals_at(points: np.ndarray, scan: Scan, voxel: float) -> np.ndarray:
    """Give the points of each voxel the normal of the sample that is nearest to their middle."""
    labels = voxel_labels(points, voxel)
    return scan.normals[nearest_in(scan.tree, centroids(points, labels), 1)[1][:, 0]][labels]


def _parameter_slopes(pose: np.ndarray, center: np.ndarray) -> np.ndarray:
    """Return how the rotation and translation of the given clouds follow a turn and a shift of the centred ones."""
    whole = np.column_stack([pose[:, :3], pose[:, 3] - pose[:, :3] @ center])
    turns = [cross_matrix(axis) @ whole for axis in np.eye(3)]
    return np.column_stack([np.append(turn[:, :3], turn[:, 3]) for turn in turns] + [np.eye(12)[:, 9:]])


def _measure(cloud: Cloud, surface: Surface, pose: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each given row's distance to the surface, and its nearest point there. NaN is near nothing."""
    residuals, partners = np.empty(len(cloud.given)), np.empty(len(cloud.given), np.int32)

    def measure_from(start: int) -> None:
        points = np.ascontiguousarray(cloud.given[start : start + CHUNK] - cloud.center)
        contact = align(points, points, surface, pose, [(reach, 0.0)])[1]
        residuals[start : start + CHUNK], partners[start : start + CHUNK] = abs(contact.heights), contact.nearest[:, 0]

    starts = range(0, len(residuals), CHUNK)
    list(map_in_order(measure_from, starts))
    return residuals, partners
