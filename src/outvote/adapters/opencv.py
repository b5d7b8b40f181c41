"""OpenCV's robust estimators by name, with its arguments, return values and meaning of thresholds.

It does not import OpenCV. Output arguments are accepted and not used. An option that it cannot obey gives a warning.
"""

import numbers
import warnings
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from outvote.fitting.arguments import as_numbers
from outvote.fitting.fit import fit
from outvote.fitting.result import Fit
from outvote.geometry.cameras import Camera
from outvote.geometry.points import homogeneous
from outvote.models.poses.absolute_pose import AbsolutePose
from outvote.models.poses.relative_pose import RelativePose
from outvote.models.transforms.affine import Affine
from outvote.models.transforms.similarity import Similarity
from outvote.models.views.fundamental import Fundamental
from outvote.models.views.homography import Homography

FM_7POINT, FM_8POINT = 1, 2
LMEDS = FM_LMEDS = 4
RANSAC = FM_RANSAC = 8
RHO = 16
USAC_DEFAULT, USAC_PARALLEL, USAC_FM_8PTS, USAC_FAST, USAC_ACCURATE, USAC_PROSAC, USAC_MAGSAC = _USAC = range(32, 39)
_LEAST_SQUARES = 0, FM_8POINT
_METHODS = *_LEAST_SQUARES, FM_7POINT, LMEDS, RANSAC, RHO, *_USAC

Array = np.ndarray
Estimate = tuple[Array | None, Array | None]


def findHomography(
    srcPoints: Any,
    dstPoints: Any,
    method: int = 0,
    ransacReprojThreshold: float | None = None,
    mask: Any = None,
    maxIters: int | None = None,
    confidence: float = 0.995,
) -> Estimate:
    """The 3×3 matrix and the mask. As in OpenCV, the default method is least squares on all points."""
    return _find_map(Homography, srcPoints, dstPoints, method, ransacReprojThreshold, maxIters, confidence, 3)


def estimateAffine2D(
    from_: Any,
    to: Any,
    inliers: Any = None,
    method: int = RANSAC,
    ransacReprojThreshold: float | None = None,
    maxIters: int | None = None,
    confidence: float = 0.99,
    refineIters: int = 10,
) -> Estimate:
    """The 2×3 matrix and the mask."""
    _warn_unless_refining(refineIters)
    return _find_map(Affine, from_, to, method, ransacReprojThreshold, maxIters, confidence, 2)


def estimateAffinePartial2D(
    from_: Any,
    to: Any,
    inliers: Any = None,
    method: int = RANSAC,
    ransacReprojThreshold: float | None = None,
    maxIters: int | None = None,
    confidence: float = 0.99,
    refineIters: int = 10,
) -> Estimate:
    """The 2×3 matrix of a similarity, and the mask."""
    _warn_unless_refining(refineIters)
    return _find_map(Similarity, from_, to, method, ransacReprojThreshold, maxIters, confidence, 2)


def findFundamentalMat(
    points1: Any,
    points2: Any,
    method: int = FM_RANSAC,
    ransacReprojThreshold: float | None = None,
    confidence: float = 0.99,
    maxIters: Any = None,
    mask: Any = None,
) -> Estimate:
    """The 3×3 matrix and the mask. The threshold is on both distances to epipolar lines; for USAC, on Sampson's."""
    x1, x2 = _rows(points1, 2), _rows(points2, 2)
    samples = None if isinstance(maxIters, np.ndarray) else maxIters  # another overload has the mask here
    result = _fit(Fundamental, x1, x2, method, ransacReprojThreshold, samples, confidence)
    if not _answers(result, when_degenerate=True):
        return None, _mask(result, False) if len(x1) >= Fundamental.family.sample_size else None
    model, errors = result.model, result.residuals
    if method not in _USAC:
        errors = np.maximum(_off_lines(model, x1, x2), _off_lines(model.inverse(), x2, x1))
    last = model.matrix[2, 2]
    matrix = model.matrix / (last if abs(last) > np.finfo(np.float32).eps else 1.0)
    return matrix, _mask(result, method in _LEAST_SQUARES or _within(result, errors, method, ransacReprojThreshold, 3))


def findEssentialMat(points1: Any, points2: Any, *args: Any, **keywords: Any) -> Estimate:
    """The 3×3 matrix and the mask. The threshold is on Sampson's distance in pixels.

    After the points comes one of `cameraMatrix`; `focal, pp`; or `cameraMatrix1, distCoeffs1, cameraMatrix2,
    distCoeffs2`. Then follow `method, prob, threshold`, and in the first two forms `maxIters`.
    """
    if "cameraMatrix2" in keywords or len(args) > 2 and np.shape(args[2]) == (3, 3):
        return _essential_of_two_cameras(points1, points2, *args, **keywords)
    if "cameraMatrix" in keywords or args and np.ndim(args[0]) == 2:
        return _essential(points1, points2, *args, **keywords)
    return _essential_of_focal_length(points1, points2, *args, **keywords)


def solvePnPRansac(
    objectPoints: Any,
    imagePoints: Any,
    cameraMatrix: Any,
    distCoeffs: Any,
    rvec: Any = None,
    tvec: Any = None,
    useExtrinsicGuess: bool = False,
    iterationsCount: int | None = None,
    reprojectionError: float | None = None,
    confidence: float = 0.99,
    inliers: Any = None,
    flags: int = 0,
) -> tuple[bool, Array, Array, Array | None]:
    """Whether there is a pose, its rotation vector and its translation as columns, and the inliers' indices."""
    if useExtrinsicGuess:
        warnings.warn("useExtrinsicGuess is ignored: rvec and tvec are neither read nor updated.", stacklevel=2)
    family, method = AbsolutePose.given(Camera(cameraMatrix, distCoeffs)), flags if flags in _USAC else RANSAC
    data = _rows(imagePoints, 2), _rows(objectPoints, 3)
    result = _fit(family, *data, method, reprojectionError, iterationsCount, confidence)
    if len(data[0]) <= family.sample_size or not _answers(result, when_degenerate=result.simpler is None):
        return False, np.zeros((3, 1)), np.zeros((3, 1)), None
    turn, shift = Rotation.from_matrix(result.model.rotation.copy()).as_rotvec(), result.model.translation.copy()
    indices = np.flatnonzero(_within(result, result.residuals, method, reprojectionError, 8)).astype(np.int32)
    return True, turn[:, None], shift[:, None], indices[:, None]


def _essential(
    points1: Any,
    points2: Any,
    cameraMatrix: Any,
    method: int = RANSAC,
    prob: float = 0.999,
    threshold: float | None = None,
    maxIters: int | None = None,
    mask: Any = None,
    *,
    second_camera: Camera | None = None,
) -> Estimate:
    family, x1 = RelativePose.given(cameraMatrix, second_camera), _rows(points1, 2)
    result = _fit(family, x1, _rows(points2, 2), method or RANSAC, threshold, maxIters, prob)
    if not _answers(result, when_degenerate=True):
        return None, _mask(result, False) if len(x1) >= family.sample_size else None
    return result.model.essential / np.sqrt(2), _mask(result, _within(result, result.residuals, method, threshold, 1))


def _essential_of_focal_length(
    points1: Any, points2: Any, focal: float = 1.0, pp: Any = (0, 0), *args: Any, **keywords: Any
) -> Estimate:
    return _essential(points1, points2, Camera.pinhole(focal, pp), *args, **keywords)


def _essential_of_two_cameras(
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
    first, second = Camera(cameraMatrix1, distCoeffs1), Camera(cameraMatrix2, distCoeffs2)
    return _essential(points1, points2, first, method, prob, threshold, second_camera=second)


def _find_map(
    kind: Any, source: Any, target: Any, method: int, threshold: Any, samples: Any, confidence: float, rows: int
) -> Estimate:
    """The threshold is on the distance in the second image, which is never less than the fit's residual."""
    x1, x2 = _rows(source, 2), _rows(target, 2)
    result = _fit(kind, x1, x2, method, threshold, samples, confidence)
    if not _answers(result, when_degenerate=False):
        return None, _mask(result, False)
    with np.errstate(all="ignore"):
        errors = np.hypot(*(result.model(x1) - x2).T)
    return result.model.matrix[:rows].copy(), _mask(result, _within(result, errors, method, threshold, 3))


def _fit(kind: Any, first: Array, second: Array, method: int, threshold: Any, samples: Any, confidence: float) -> Any:
    if not isinstance(method, numbers.Integral):
        raise TypeError(f"method must be one of OpenCV's integer flags (UsacParams are not supported), not {method!r}.")
    if method not in _METHODS:
        raise ValueError(f"method must be one of OpenCV's flags, such as RANSAC or USAC_MAGSAC, not {method}.")
    if method in _LEAST_SQUARES:
        return fit(kind, first, second, method="least_squares")
    quality = -np.arange(len(first)) if method in (RHO, USAC_PROSAC) else None  # these take the best matches first
    threshold = threshold if threshold and threshold > 0 and method != LMEDS else None
    confidence = min(confidence, 1 - 1e-9)  # OpenCV allows 1
    return fit(kind, first, second, quality=quality, threshold=threshold, max_iterations=samples, confidence=confidence)


def _warn_unless_refining(steps: int) -> None:
    if not steps:
        warnings.warn("refineIters=0 is ignored: the model is always refined.", stacklevel=3)


def _answers(result: Fit[Any], when_degenerate: bool) -> bool:
    """Whether to return the model. OpenCV has no way to say "one of several", so that becomes a warning."""
    if result.status == "degenerate" and when_degenerate:
        warnings.warn(result.reason, stacklevel=3)
    return result.model is not None and (when_degenerate or result.status != "degenerate")


def _within(result: Fit[Any], errors: Array, method: int, threshold: float | None, default: float) -> Array:
    return result.inliers if method == LMEDS else errors <= (threshold if threshold and threshold > 0 else default)


def _mask(result: Fit[Any], inliers: Any) -> Array:
    return np.full(len(result.residuals), inliers, np.uint8)[:, None]


def _off_lines(model: Fundamental, x1: Array, x2: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.abs(np.einsum("ni,ni->n", model.epipolar_lines(x1), homogeneous(x2)))


def _rows(points: Any, width: int) -> Array:
    array = as_numbers("points", points)
    if array.size and array.shape[-1] != width:
        raise ValueError(f"points must have shape (N, {width}), (N, 1, {width}) or (1, N, {width}), not {array.shape}.")
    return array.reshape(-1, width)
