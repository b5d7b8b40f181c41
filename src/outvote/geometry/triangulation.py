"""The point that several cameras see."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote.geometry.cameras import Camera, as_camera
from outvote.geometry.points import as_points

REWEIGHTINGS = 2
PARALLEL = 1e-14  # the squared angle between rays below which rounding hides where they meet


def triangulate(cameras: Any, poses: Sequence[Any], pixels: Sequence[Any]) -> np.ndarray:
    """The world points (N, 3) whose directions from the cameras best match `pixels`.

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
    rays = [rotation.T @ c.rays(x).reshape(-1, 3).T for c, rotation, x in zip(cameras, rotations, pixels, strict=True)]
    sharpness = np.array([camera.intrinsics[0] * camera.intrinsics[3] for camera in cameras])
    with np.errstate(all="ignore"):
        points = _meet(centers - centers[0], np.array(rays), sharpness / sharpness.max())
    return (points.T + centers[0]).reshape(*pixels[0].shape[:-1], 3)


def _as_pose(pose: Any) -> tuple[np.ndarray, np.ndarray]:
    if pose is None:
        return np.eye(3), np.zeros(3)
    rotation, translation = (pose.rotation, pose.translation) if hasattr(pose, "rotation") else pose[:2]
    if np.shape(rotation) != (3, 3) or np.size(translation) != 3:
        raise ValueError("A pose must be a fitted pose, None, or a 3×3 rotation and a translation of 3 numbers.")
    return np.asarray(rotation, dtype=float), np.asarray(translation, dtype=float).ravel()


def _meet(centers: np.ndarray, rays: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """From the point nearest to all rays (views, 3, N), Gauss-Newton steps on the angles to them."""
    seen = np.isfinite(rays).all(axis=1)
    rays, weights = np.where(seen[:, None], rays, 0.0), seen * sharpness[:, None]
    feet = centers[:, :, None] - rays * np.einsum("vi,vin->vn", centers, rays)[:, None]
    points = _solve(rays, weights, np.einsum("vn,vin->in", weights, feet))
    for _ in range(REWEIGHTINGS):
        offsets = points - centers[:, :, None]
        ranges = np.sqrt(np.einsum("vin,vin->vn", offsets, offsets))
        towards = offsets / ranges[:, None]
        misses = rays - towards * np.einsum("vin,vin->vn", rays, towards)[:, None]
        points = points + _solve(towards, weights / ranges**2, np.einsum("vn,vin->in", weights / ranges, misses))
    ahead = np.einsum("vin,vin->vn", points - centers[:, :, None], rays) > 0
    return np.where((ahead | ~seen).all(axis=0) & (seen.sum(axis=0) >= 2), points, np.nan)


def _solve(directions: np.ndarray, weights: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve Σ w (I − d dᵀ) x = right for each point, by Cramer's rule, which a singular one cannot stop."""
    total = weights.sum(axis=0)
    normal = np.eye(3)[:, :, None] * total - np.einsum("vin,vjn->ijn", directions * weights[:, None], directions)
    adjugate = cofactors(normal)
    determinant = np.einsum("in,in->n", adjugate[0], normal[0])
    return np.einsum("ijn,jn->in", adjugate, right) / np.where(determinant > PARALLEL * total**3, determinant, np.nan)


def cofactors(matrices: np.ndarray) -> np.ndarray:
    """Of 3×3 matrices that are stacked along the last axis."""
    after, before = matrices[[1, 2, 0]], matrices[[2, 0, 1]]
    return after[:, [1, 2, 0]] * before[:, [2, 0, 1]] - after[:, [2, 0, 1]] * before[:, [1, 2, 0]]
