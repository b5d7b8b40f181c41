"""This module triangulates points from their pixels in several views."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_1D, F64_2D, F64_3D
from outvote.geometry.cameras import Camera, as_camera
from outvote.geometry.points import as_points
from outvote.numerics.triples import Vector, along, dot, minus, row_of

# Gauss-Newton steps. The start is within the noise, so a third would change little.
REFINEMENTS = 2
# About the squared angle between rays, in radians, below which rounding hides where they meet.
PARALLEL = 1e-15


def triangulate(cameras: Any, poses: Sequence[Any], pixels: Sequence[Any]) -> np.ndarray:
    """Return the world points (N, 3) whose directions from the cameras best match `pixels`.

    Args:
        cameras: A `Camera` or a 3×3 matrix for each view, or one for all.
        poses: For each view, a fitted pose or a pair `(rotation, translation)`, with `X_camera = R X + t`.
            None is the camera at the origin.
        pixels: For each view, an array (N, 2), with NaN where it does not see a point.

    A point is NaN if fewer than two views see it, if its rays are parallel, or if they meet behind a camera.
    """
    shared = isinstance(cameras, Camera) or (len(cameras) == 3 and np.ndim(cameras[0]) == 1)
    cameras = [as_camera(camera) for camera in ([cameras] * len(poses) if shared else cameras)]
    if not len(cameras) == len(poses) == len(pixels) >= 2:
        counts = f"{len(cameras)} cameras, {len(poses)} poses and {len(pixels)} arrays of pixels"
        raise ValueError(f"Give a camera, a pose and pixels for each of two or more views, not {counts}.")
    pixels = [as_points(view, 2) for view in pixels]
    if len({view.shape for view in pixels}) > 1:
        raise ValueError(f"pixels must have one shape in all views, not {[view.shape for view in pixels]}.")
    rotations, translations = zip(*map(_as_pose, poses), strict=True)
    centers = np.array([-t @ rotation for rotation, t in zip(rotations, translations, strict=True)])
    rays = [c.rays(x).reshape(-1, 3) @ rotation for c, rotation, x in zip(cameras, rotations, pixels, strict=True)]
    weights = np.array([camera.intrinsics[0] * camera.intrinsics[3] for camera in cameras], dtype=float)
    points = np.empty((len(rays[0]), 3))
    _meet(centers - centers[0], np.array(rays), weights, points)
    return (points + centers[0]).reshape(*pixels[0].shape[:-1], 3)


def _as_pose(pose: Any) -> tuple[np.ndarray, np.ndarray]:
    if pose is None:
        return np.eye(3), np.zeros(3)
    rotation, translation = (pose.rotation, pose.translation) if hasattr(pose, "rotation") else pose[:2]
    if np.shape(rotation) != (3, 3) or np.size(translation) != 3:
        raise ValueError("A pose must be a fitted pose, None, or a 3×3 rotation and a translation of 3 numbers.")
    return np.asarray(rotation, dtype=float), np.asarray(translation, dtype=float).ravel()


@kernel
def _meet(centers: F64_2D, rays: F64_3D, weights: F64_1D, points: F64_2D) -> None:
    """Start at the point nearest to all rays (views, N, 3), and take Gauss-Newton steps on the angles to them."""
    for index in range(len(points)):
        point, valid = (0.0, 0.0, 0.0), True
        for stage in range(1 + REFINEMENTS):
            diagonal = off_diagonal = pull = (0.0, 0.0, 0.0)
            for view in range(len(rays)):
                ray = rays[view, index, 0], rays[view, index, 1], rays[view, index, 2]
                if math.isnan(ray[0]):
                    continue
                offset = minus(point, row_of(centers, view))
                depth, squared = dot(offset, ray), dot(offset, offset)
                if stage == 0:
                    weight, (x, y, z), miss = weights[view], ray, along(offset, ray, -depth)
                else:
                    distance, valid = math.sqrt(squared), valid and depth > 0
                    weight, (x, y, z) = weights[view] / squared, along((0.0, 0.0, 0.0), offset, 1 / distance)
                    miss = along((depth * x, depth * y, depth * z), ray, -distance)
                diagonal = along(diagonal, (1 - x * x, 1 - y * y, 1 - z * z), weight)
                off_diagonal = along(off_diagonal, (y * z, x * z, x * y), -weight)
                pull = along(pull, miss, weight)
            point = minus(point, _solve(diagonal, off_diagonal, pull))
        for axis in range(3):
            points[index, axis] = point[axis] if valid else math.nan


@subkernel
def _solve(diagonal: Vector, off_diagonal: Vector, right: Vector) -> Vector:
    """Solve a symmetric system by Cramer's rule; NaN if it is singular. Cholesky's three roots are slower."""
    (xx, yy, zz), (yz, xz, xy) = diagonal, off_diagonal
    first = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    second = first[1], xx * zz - xz * xz, xy * xz - xx * yz
    third = first[2], second[2], xx * yy - xy * xy
    determinant = dot(first, (xx, xy, xz))
    factor = 1 / determinant if determinant > PARALLEL * (xx + yy + zz) ** 3 else math.nan
    return factor * dot(first, right), factor * dot(second, right), factor * dot(third, right)
