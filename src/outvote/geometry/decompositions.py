"""This module decomposes essential, homography and fundamental matrices into poses and focal lengths."""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote.geometry.cameras import as_camera, as_principal_point
from outvote.geometry.points import homogeneous
from outvote.geometry.rotations import cross_matrix

# The cheirality test needs this share of the points in front. Noise puts a few near the horizon beyond it.
IN_FRONT = 0.9
# A relative difference below this is taken for rounding error.
ROUNDING = 1e-9


class PlanarPose(NamedTuple):
    """The motion is `X2 = rotation @ X1 + translation`, and the plane is `normal @ X1 = 1`.

    The plane's distance from the first camera is the unit of length.
    """

    rotation: np.ndarray
    translation: np.ndarray
    normal: np.ndarray


def poses_of_essential(matrix: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """Decompose an essential matrix into its four pairs `(rotation, translation)`.

    Only one passes the cheirality test, which is to have the scene in front of both cameras.
    """
    left, _, right = np.linalg.svd(_as_matrix(matrix))
    quarter = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]) * np.linalg.det(left @ right)
    return [(left @ turn @ right, sign * left[:, 2]) for turn in (quarter, quarter.T) for sign in (1, -1)]


def poses_of_homography(homography: Any, camera1: Any, camera2: Any = None, *, points: Any = None) -> list[PlanarPose]:
    """Decompose a homography into the motions of a pinhole camera and their planes (Ma et al. 2004, chapter 5).

    There are four. Given `points`, which are inliers in image 1, the cheirality test leaves only one or two.
    A camera that only turned gives one, with no translation and a normal of zeros.
    """
    first = _pinhole_matrix(camera1)
    matrix = np.linalg.solve(first if camera2 is None else _pinhole_matrix(camera2), _as_matrix(homography) @ first)
    # A positive determinant has both cameras on the same side of the plane.
    left, stretches, axes = np.linalg.svd(matrix * np.sign(np.linalg.det(matrix)))
    if not stretches[2] > ROUNDING * stretches[0]:
        raise ValueError("The homography is singular, so no pose gives it.")
    most, _, least = stretches = stretches / stretches[1]
    matrix = (left * stretches) @ axes
    if most - least < ROUNDING:
        return [PlanarPose(left @ axes, np.zeros(3), np.zeros(3))]
    poses = []
    # Directions within the plane keep their length. One is the middle axis; the other lies between the outer two.
    a, b = math.sqrt(1 - least**2), math.sqrt(most**2 - 1)
    for kept in (a * axes[0] + b * axes[2], a * axes[0] - b * axes[2])[: 2 if min(a, b) ** 2 > ROUNDING else 1]:
        within = np.array([axes[1], kept / np.linalg.norm(kept)])
        normal, mapped = np.cross(*within), within @ matrix.T
        rotation = mapped.T @ within + np.outer(np.cross(*mapped), normal)
        poses += [PlanarPose(rotation, (matrix - rotation) @ side, side) for side in (normal, -normal)]
    if points is None:
        return poses
    rays = homogeneous(points).reshape(-1, 3) @ np.linalg.inv(first).T
    return [pose for pose in poses if np.count_nonzero(rays @ pose.normal > 0) >= IN_FRONT * len(rays)]


def focal_lengths(
    fundamental: Any, principal_point1: Any, principal_point2: Any = None, *, shared: bool = False
) -> tuple[float, float]:
    """Return both focal lengths in pixels from a fundamental matrix, or NaN if there are none. Pixels are square.

    Two different ones (Bougnoux 1998) are undetermined when the optical axes meet or are parallel, and
    unreliable near that. A `shared` one fails only if the axes are parallel, or meet equally far from both cameras.
    """
    centers = [as_principal_point(principal_point1)]
    centers.append(centers[0] if principal_point2 is None else as_principal_point(principal_point2))
    first, second = (np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) for x, y in centers)
    matrix = second.T @ _as_matrix(fundamental) @ first
    with np.errstate(all="ignore"):
        if shared:
            return (_shared_focal_length(matrix),) * 2
        return _first_focal_length(matrix), _first_focal_length(matrix.T)


def _first_focal_length(matrix: np.ndarray) -> float:
    epipole = np.linalg.svd(matrix)[0][:, 2]
    line = cross_matrix(epipole)[2, :2] @ matrix[:2]
    terms = line[:2] * matrix[2, :2]
    # The principal point's distance to its epipolar line is zero when the axes meet.
    apart = abs(matrix[2, 2]) > ROUNDING * np.linalg.norm(matrix[2, :2]) + 1e-13 * np.linalg.norm(matrix)
    return float(np.sqrt(-line[2] * matrix[2, 2] / terms.sum())) if apart else math.nan


def _shared_focal_length(matrix: np.ndarray) -> float:
    """Return the focal length that brings the two singular values of the essential matrix closest together."""
    squared = np.polynomial.Polynomial([0, 1])
    unit = np.linalg.norm([matrix[2, :2], matrix[:2, 2]]) / np.linalg.norm(matrix[:2, :2])
    if not ROUNDING < unit < 1 / ROUNDING:
        return math.nan
    scaled = matrix * np.outer([unit, unit, 1], [unit, unit, 1])
    weights = np.array([squared, squared, squared**0], dtype=object)
    gram = (scaled * weights) @ scaled.T * weights  # similar to E Eᵀ
    total, squares = np.trace(gram), np.sum(gram * gram.T)
    roots = (squares.deriv() * total - 2 * squares * total.deriv()).cutdeg(4).roots()
    roots = roots.real[(roots.imag == 0) & (roots.real > 0)]
    if not len(roots):
        return math.nan
    best = min(roots, key=lambda root: squares(root) / total(root) ** 2)
    here, *beside = (squares(best * factor) / total(best * factor) ** 2 for factor in (1, 0.25, 4))
    return unit * math.sqrt(best) if min(beside) - here > ROUNDING else math.nan


def _as_matrix(model: Any) -> np.ndarray:
    matrix = np.asarray(getattr(model, "matrix", model), dtype=float)
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all():
        raise ValueError(f"Expected a finite 3×3 matrix, or a model that has one, not {model!r:.60}.")
    return matrix


def _pinhole_matrix(camera: Any) -> np.ndarray:
    if not as_camera(camera).is_pinhole:
        raise ValueError("A homography relates pinhole cameras only: undistort the points first.")
    return as_camera(camera).matrix
