"""The fundamental and the essential matrix."""

from typing import Any

import numpy as np

from outvote.adapters.opencv import arguments as given
from outvote.adapters.opencv.arguments import Options, as_mask, as_rows, as_view, taking_usac_params, usac_params
from outvote.adapters.opencv.estimation import Estimate, estimate
from outvote.adapters.opencv.flags import FM_7POINT, FM_8POINT, FM_RANSAC, LMEDS, RANSAC, RHO
from outvote.geometry.cameras import Camera
from outvote.geometry.points import homogeneous
from outvote.models.poses.relative_pose import RelativePose
from outvote.models.views.fundamental import Fundamental

# Pixels, as in OpenCV.
FUNDAMENTAL_THRESHOLD = 3.0
ESSENTIAL_THRESHOLD = 1.0

View = tuple[np.ndarray, Camera]


@taking_usac_params
def findFundamentalMat(
    points1: Any,
    points2: Any,
    method: int = FM_RANSAC,
    ransacReprojThreshold: float | None = None,
    confidence: float = 0.99,
    maxIters: Any = None,
    mask: Any = None,
) -> Estimate:
    """Return the 3×3 matrix and the mask. The threshold limits both epipolar distances; for USAC, Sampson's."""
    x1, x2 = as_rows(points1, 2, projective=True), as_rows(points2, 2, projective=True)
    if isinstance(maxIters, np.ndarray):  # another overload has the mask here
        maxIters, mask = None, maxIters
    if method == FM_8POINT:
        method = given.LEAST_SQUARES
    elif isinstance(method, int | np.integer) and method not in (RHO, *given.USAC):
        method = RANSAC if method & ~(FM_7POINT | FM_8POINT) == FM_RANSAC else LMEDS  # for any other flag, 0 too

    def errors(model: Fundamental) -> np.ndarray:
        return _distances(model.matrix, x1, x2, sampson=method in given.USAC)

    options = Options.of(method, ransacReprojThreshold, maxIters, confidence)
    model, inliers, _ = estimate(Fundamental, (x1, x2), errors, options, FUNDAMENTAL_THRESHOLD)
    if model is None:
        return None, as_mask(inliers, mask) if len(x1) >= Fundamental.family.sample_size else None
    last = model.matrix[2, 2]
    matrix = model.matrix / (last if abs(last) > np.finfo(np.float32).eps else 1.0)
    return matrix, as_mask(inliers | (method == given.LEAST_SQUARES), mask)


def findEssentialMat(points1: Any, points2: Any, *args: Any, **keywords: Any) -> Estimate:
    """Return the 3×3 matrix and the mask. The threshold is on Sampson's distance in pixels.

    After the points comes one of `cameraMatrix`; `focal, pp`; or `cameraMatrix1, distCoeffs1, cameraMatrix2,
    distCoeffs2`. Then follow `method, prob, threshold`, and in the first two forms `maxIters`. A fourth form is
    `cameraMatrix1, cameraMatrix2, dist_coeff1, dist_coeff2, params`.
    """
    if usac_params(args, keywords) is not None:
        return _with_usac_params(points1, points2, *args, **keywords)
    if "cameraMatrix2" in keywords or len(args) > 2 and np.shape(args[2]) == (3, 3):
        return _with_two_cameras(points1, points2, *args, **keywords)
    if "cameraMatrix" in keywords or args and np.ndim(args[0]) == 2:
        return _with_one_camera(points1, points2, *args, **keywords)
    return _with_focal_length(points1, points2, *args, **keywords)


def _with_one_camera(
    points1: Any,
    points2: Any,
    cameraMatrix: Any,
    method: int = RANSAC,
    prob: float = 0.999,
    threshold: float | None = None,
    maxIters: int | None = None,
    mask: Any = None,
) -> Estimate:
    views = as_view(points1, cameraMatrix), as_view(points2, cameraMatrix)
    return find_essential(*views, Options.of(method or LMEDS, threshold, maxIters, prob), mask)


def _with_focal_length(
    points1: Any, points2: Any, focal: float = 1.0, pp: Any = (0, 0), *args: Any, **keywords: Any
) -> Estimate:
    return _with_one_camera(points1, points2, Camera.pinhole(focal, pp).matrix, *args, **keywords)


def _with_two_cameras(
    points1: Any,
    points2: Any,
    cameraMatrix1: Any,
    distCoeffs1: Any,
    cameraMatrix2: Any,
    distCoeffs2: Any,
    method: int = RANSAC,
    prob: float = 0.999,
    threshold: float | None = None,
    mask: Any = None,
) -> Estimate:
    views = as_view(points1, cameraMatrix1, distCoeffs1), as_view(points2, cameraMatrix2, distCoeffs2)
    return find_essential(*views, Options.of(method or LMEDS, threshold, None, prob), mask)


def _with_usac_params(
    points1: Any,
    points2: Any,
    cameraMatrix1: Any,
    cameraMatrix2: Any,
    dist_coeff1: Any,
    dist_coeff2: Any,
    params: Any,
    mask: Any = None,
) -> Estimate:
    views = as_view(points1, cameraMatrix1, dist_coeff1), as_view(points2, cameraMatrix2, dist_coeff2)
    return find_essential(*views, Options.of_usac(params), mask)


def find_essential(first: View, second: View, options: Options, mask: Any = None) -> Estimate:
    """Return the essential matrix with OpenCV's scale, and the mask."""
    (x1, camera1), (x2, camera2) = first, second
    family = RelativePose.given(camera1, camera2)

    def errors(model: RelativePose) -> np.ndarray:
        ideal = [x if lens.is_pinhole else Camera(lens.matrix).project(lens.rays(x)) for x, lens in (first, second)]
        inverse1, inverse2 = np.linalg.inv([camera1.matrix, camera2.matrix])
        return _distances(inverse2.T @ model.essential @ inverse1, ideal[0], ideal[1], sampson=True)

    model, inliers, _ = estimate(family, (x1, x2), errors, options, ESSENTIAL_THRESHOLD, as_residuals=True)
    if model is None:
        return None, as_mask(inliers, mask) if len(x1) >= family.sample_size else None
    return model.essential / np.sqrt(2), as_mask(inliers, mask)


def _distances(matrix: np.ndarray, x1: np.ndarray, x2: np.ndarray, sampson: bool) -> np.ndarray:
    """Give Sampson's distance, or the larger of the two distances to epipolar lines."""
    h1, h2 = homogeneous(x1).T, homogeneous(x2).T
    lines1, lines2 = matrix.T @ h2, matrix @ h1
    slopes = lines1[0] ** 2 + lines1[1] ** 2, lines2[0] ** 2 + lines2[1] ** 2
    return np.abs((lines2 * h2).sum(axis=0)) / np.sqrt(np.add(*slopes) if sampson else np.minimum(*slopes))
