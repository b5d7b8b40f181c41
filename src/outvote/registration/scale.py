"""A rigid motion is wrong between scans of different scales, however much of them it lays on each other."""

import math

import numpy as np

from outvote.numerics.probability import gaussian_quantile
from outvote.registration.icp import LEAST_COSINE, RIGID, SIMILAR, align, step_covariance
from outvote.registration.scans import Scan

# The scale is fitted to this many samples,
SAMPLES = 800
# in steps with this reach and this scale of the loss, in voxels.
STEPS = [(2.5, 1.0), (2.0, 0.6), *[(1.5, 0.35)] * 3, *[(1.5, 0.2)] * 5]
# It differs from one at this many standard errors, and if it moves the samples by as many sigmas of their misfit.
# The second is needed because a scanner's warp is in part a change of scale.
SIGMAS = 3.5
# Scales that differ by less than this share are one, whatever exact data show.
LEAST_DIFFERENCE = 1e-3


def scale_between(source: Scan, target: Scan, pose: np.ndarray, voxel: float) -> float:
    """Return the factor that the source needs to fit the target, which is one unless the scans show otherwise."""
    stride, surface = len(source.points) // SAMPLES + 1, target.surface
    points, normals = source.points[::stride].copy(), source.normals[::stride].copy()
    steps = [(reach * voxel, scale * voxel) for reach, scale in STEPS]
    pose, contact = align(points, normals, surface, pose, steps, SIMILAR)
    used, factor = np.abs(contact.cosines) > LEAST_COSINE, float(np.linalg.norm(pose[0, :3]))
    if np.count_nonzero(used) <= SIMILAR:
        return 1.0
    variance = step_covariance(contact, steps[-1][1], points, voxel, SIMILAR)[RIGID, RIGID]
    warp = (
        np.median(np.abs(contact.heights[used])) / gaussian_quantile(1, 0.5) / np.linalg.norm(points[used].std(axis=0))
    )
    return factor if abs(math.log(factor)) > max(SIGMAS * math.sqrt(max(variance, warp**2)), LEAST_DIFFERENCE) else 1.0
