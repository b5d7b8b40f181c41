"""The pose of a camera, from world points or from a second view."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from outvote.adapters.opencv.arguments import USAC, Options, as_rows, as_view, filled, usac_params
from outvote.adapters.opencv.epipolar import View, find_essential
from outvote.adapters.opencv.estimation import estimate
from outvote.adapters.opencv.flags import LMEDS, RANSAC
from outvote.fitting.arguments import as_numbers
from outvote.geometry.cameras import Camera
from outvote.geometry.decompositions import poses_of_essential
from outvote.models.poses.absolute_pose import AbsolutePose

# Pixels, as in OpenCV.
REPROJECTION_THRESHOLD = 8.0
# Baselines, as in OpenCV. A farther point may fall on either side of the cameras.
FARTHEST_POINT = 50.0


def solvePnPRansac(
    objectPoints: Any,
    imagePoints: Any,
    cameraMatrix: Any,
    distCoeffs: Any,
    rvec: Any = None,
    tvec: Any = None,
    useExtrinsicGuess: Any = False,
    iterationsCount: Any = None,
    reprojectionError: float | None = None,
    confidence: float = 0.99,
    inliers: Any = None,
    flags: int = 0,
    *,
    params: Any = None,
) -> tuple[Any, ...]:
    """Return whether there is a pose, its rotation vector and its translation as columns, and the inliers' indices.

    With `params`, the camera matrix is returned after the first of these.
    """
    world, params = as_rows(objectPoints, 3), usac_params((iterationsCount, params), {})
    if params is None:
        options = Options.of(flags if flags in USAC else RANSAC, reprojectionError, iterationsCount, confidence)
    else:
        options, useExtrinsicGuess = Options.of_usac(params), False
    if params is not None and cameraMatrix is None:
        raise ValueError(
            "cameraMatrix is needed. To estimate a focal length, fit AbsolutePose.given(principal_point=)."
        )
    pixels, camera = as_view(imagePoints, cameraMatrix, distCoeffs)
    family, with_camera = AbsolutePose.given(camera), () if params is None else (np.array(cameraMatrix, float),)

    def errors(model: AbsolutePose) -> np.ndarray:
        return np.hypot(*(camera.project(world @ model.rotation.T + model.translation) - pixels).T)

    model, within, twin = estimate(family, (pixels, world), errors, options, REPROJECTION_THRESHOLD, as_residuals=True)
    if model is None or len(world) <= family.sample_size:
        return False, *with_camera, np.zeros((3, 1)), np.zeros((3, 1)), None
    if twin is not None and useExtrinsicGuess and rvec is not None:
        guess = Rotation.from_rotvec(np.array(rvec, float).ravel()).as_matrix()
        model = max(model, twin, key=lambda pose: np.sum(pose.rotation * guess))
        within = errors(model) <= (options.threshold or REPROJECTION_THRESHOLD)
    turn, shift = Rotation.from_matrix(model.rotation.copy()).as_rotvec()[:, None], model.translation[:, None].copy()
    return True, *with_camera, filled(rvec, turn), filled(tvec, shift), np.flatnonzero(within).astype(np.int32)[:, None]


def recoverPose(*args: Any, **keywords: Any) -> tuple[Any, ...]:
    """Return the number of points in front of both cameras, the rotation, the unit translation, and their mask.

    The arguments are `E, points1, points2`, and `cameraMatrix` or `focal=, pp=`. With `distanceThresh=`, the points
    follow as a 4×N array. With `points1, points2, cameraMatrix1, distCoeffs1, cameraMatrix2, distCoeffs2` and the
    options of `findEssentialMat`, E is estimated, and returned after the number.
    """
    if "cameraMatrix2" in keywords or len(args) > 4 and np.shape(args[2]) == (3, 3):
        return _from_matches(*args, **keywords)
    if "cameraMatrix" in keywords or len(args) > 3 and np.shape(args[3]) == (3, 3) and "focal" not in keywords:
        return _from_essential(*args, **keywords)
    return _with_focal_length(*args, **keywords)


def _from_essential(
    E: Any,
    points1: Any,
    points2: Any,
    cameraMatrix: Any,
    R: Any = None,
    t: Any = None,
    mask: Any = None,
    *,
    distanceThresh: float | None = None,
    triangulatedPoints: Any = None,
) -> tuple[Any, ...]:
    views = as_view(points1, cameraMatrix), as_view(points2, cameraMatrix)
    count, rotation, translation, kept, points = _check_cheirality(E, *views, mask, distanceThresh or FARTHEST_POINT)
    found = count, filled(R, rotation), filled(t, translation), filled(mask, kept)
    return found if distanceThresh is None else (*found, filled(triangulatedPoints, points))


def _with_focal_length(
    E: Any,
    points1: Any,
    points2: Any,
    R: Any = None,
    t: Any = None,
    focal: float = 1.0,
    pp: Any = (0, 0),
    mask: Any = None,
) -> tuple[Any, ...]:
    return _from_essential(E, points1, points2, Camera.pinhole(focal, pp).matrix, R, t, mask)


def _from_matches(
    points1: Any,
    points2: Any,
    cameraMatrix1: Any,
    distCoeffs1: Any,
    cameraMatrix2: Any,
    distCoeffs2: Any,
    E: Any = None,
    R: Any = None,
    t: Any = None,
    method: int = RANSAC,
    prob: float = 0.999,
    threshold: float | None = None,
    mask: Any = None,
) -> tuple[Any, ...]:
    views = as_view(points1, cameraMatrix1, distCoeffs1), as_view(points2, cameraMatrix2, distCoeffs2)
    essential, inliers = find_essential(*views, Options.of(method or LMEDS, threshold, None, prob))
    if essential is None:
        return 0, None, np.eye(3), np.zeros((3, 1)), inliers
    count, rotation, translation, kept, _ = _check_cheirality(essential, *views, inliers, FARTHEST_POINT)
    return count, filled(E, essential), filled(R, rotation), filled(t, translation), filled(mask, kept)


def _check_cheirality(essential: Any, first: View, second: View, mask: Any, farthest: float) -> tuple[Any, ...]:
    """Choose the one of the four poses that has most points in front of both cameras."""
    if (
        essential is None
        or (essential := as_numbers("E", essential)).shape != (3, 3)
        or not np.isfinite(essential).all()
    ):
        raise ValueError("E must be a finite 3×3 matrix.")
    rays1, rays2 = (camera.rays(pixels) for pixels, camera in (first, second))
    marks = np.full(len(rays1), 255, np.uint8) if mask is None else np.ravel(mask).astype(np.uint8)
    if not len(rays1) == len(rays2) == len(marks):
        raise ValueError(f"There are {len(rays1)} and {len(rays2)} points, and the mask has {len(marks)} entries.")
    candidates = []
    for rotation, translation in poses_of_essential(essential)[::2]:
        points = _triangulate_linearly(rays1, rays2, np.column_stack([rotation, translation]))
        for sign in 1, -1:  # the opposite translation has the opposite points
            signed = points * np.array([[1], [1], [1], [sign]])
            with np.errstate(all="ignore"):
                depths = np.array([points[2], rotation[2] @ points[:3] + translation[2] * points[3]]) / signed[3]
            kept = marks * ((depths > 0) & (depths < farthest)).all(axis=0)
            candidates.append(
                (int(np.count_nonzero(kept)), rotation, sign * translation[:, None], kept[:, None], signed)
            )
    return max(candidates, key=lambda candidate: candidate[0])


def _triangulate_linearly(rays1: np.ndarray, rays2: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Give homogeneous points (4, N). Unlike `geometry.triangulate`, this places those behind a camera too."""
    views = (rays1, np.eye(3, 4)), (rays2, pose)
    rows = np.concatenate([rays[:, :2, None] / rays[:, 2:, None] * view[2] - view[:2] for rays, view in views], axis=1)
    return np.linalg.eigh(np.nan_to_num(rows.swapaxes(1, 2) @ rows))[1][:, :, 0].T
