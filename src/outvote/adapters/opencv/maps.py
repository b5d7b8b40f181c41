"""Maps from points to points. The threshold is on the distance in the second set."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from outvote.adapters.opencv.arguments import Options, as_mask, as_rows, filled, taking_usac_params
from outvote.adapters.opencv.estimation import Answer, Estimate, estimate
from outvote.adapters.opencv.flags import RANSAC
from outvote.geometry.procrustes import nearest_rotation
from outvote.models.transforms.affine import Affine
from outvote.models.transforms.similarity import Similarity
from outvote.models.views.homography import Homography

DEFAULT_THRESHOLD = 3.0  # pixels, as in OpenCV
# As a share of their length. Points within this width lie on one line but for the rounding of float32.
COLLINEAR = 1e-6
# Samples of coplanar points. With half of them wrong, all are spoilt once in 100,000 times.
FLAT_SAMPLES = 200


@taking_usac_params
def findHomography(
    srcPoints: Any,
    dstPoints: Any,
    method: int = 0,
    ransacReprojThreshold: float | None = None,
    mask: Any = None,
    maxIters: int | None = None,
    confidence: float = 0.995,
) -> Estimate:
    """Return the 3×3 matrix and the mask. As in OpenCV, the default method is least squares on all points."""
    points = as_rows(srcPoints, 2, projective=True), as_rows(dstPoints, 2, projective=True)
    model, inliers, _ = _find(Homography, *points, Options.of(method, ransacReprojThreshold, maxIters, confidence))
    return model and model.matrix.copy(), as_mask(inliers, mask)


@taking_usac_params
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
    """Return the 2×3 matrix and the mask."""
    options = Options.of(method, ransacReprojThreshold, maxIters, confidence)
    return _find_affine(Affine, from_, to, inliers, options, refineIters)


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
    """Return the 2×3 matrix of a similarity, and the mask."""
    options = Options.of(method, ransacReprojThreshold, maxIters, confidence)
    return _find_affine(Similarity, from_, to, inliers, options, refineIters)


def estimateAffine3D(
    src: Any,
    dst: Any,
    out: Any = None,
    inliers: Any = None,
    ransacThreshold: float | None = None,
    confidence: float = 0.99,
    *,
    force_rotation: bool | None = None,
) -> tuple[Any, ...]:
    """Return whether there is a map, its 3×4 matrix, and the mask.

    With `force_rotation`, return `[R | t]` and the scale of the similarity that fits all points by least squares.
    """
    source, target = as_rows(src, 3), as_rows(dst, 3)
    if force_rotation is not None:
        return _umeyama(source, target, force_rotation)
    options = Options.of(RANSAC, ransacThreshold, None, confidence)
    model, within, _ = _find(Affine, source, target, options, _flat_solutions(source, target))
    return (
        (False, None, None) if model is None else (True, filled(out, model.matrix[:3].copy()), as_mask(within, inliers))
    )


def _find_affine(kind: Any, source: Any, target: Any, mask: Any, options: Options, refinements: int) -> Estimate:
    if not refinements:
        warnings.warn("refineIters=0 is ignored: the model is always refined.", stacklevel=3)
    model, inliers, _ = _find(kind, as_rows(source, 2), as_rows(target, 2), options)
    return model and model.matrix[:2].copy(), as_mask(inliers, mask)


def _find(kind: Any, source: np.ndarray, target: np.ndarray, options: Options, others: Any = ()) -> Answer:
    def errors(model: Any) -> np.ndarray:
        return np.sqrt(np.square(model(source) - target) @ np.ones(target.shape[1]))

    if kind is not Similarity and source.shape[1] == 2 and len(source) == len(target) and _is_collinear(source):
        return Answer(None, np.zeros(len(source), bool))
    return estimate(kind, (source, target), errors, options, DEFAULT_THRESHOLD, others)


def _is_collinear(points: np.ndarray) -> bool:
    with np.errstate(all="ignore"):
        offsets = np.subtract(points, points[:1], dtype=float)
        (xx, xy), (_, yy) = (offsets.T @ offsets).tolist()
    return xx * yy - xy * xy <= COLLINEAR**2 * (xx + yy) * (xx + yy)


def _flat_solutions(source: np.ndarray, target: np.ndarray) -> Iterator[Affine]:
    """Coplanar points leave the map open off their plane, so no sample solves it. Yield maps of the least norm."""
    usable = np.flatnonzero(np.isfinite(source + target).all(axis=1))
    random = np.random.default_rng(0)
    for rows in [usable, *(random.choice(usable, 4) for _ in range(FLAT_SAMPLES))] if len(usable) else []:
        solution = np.linalg.lstsq(np.insert(source[rows], 3, 1, axis=1), target[rows])[0].T
        yield Affine.from_parts(solution[:, :3], solution[:, 3])


def _umeyama(source: np.ndarray, target: np.ndarray, force_rotation: bool) -> tuple[np.ndarray, float]:
    """Unlike a `Similarity`, this may reflect, and it puts all the noise in the target."""
    if not len(source) == len(target) >= 3 or not np.isfinite(source + target).all() or not np.ptp(source, 0).any():
        raise ValueError("src and dst must hold the same number of finite points, at least three that differ.")
    middle, target_middle = source.mean(axis=0, dtype=float), target.mean(axis=0, dtype=float)
    products = (target - target_middle).T @ (source - middle)
    rotation = nearest_rotation(products, may_mirror=not force_rotation)
    scale = float(np.sum(rotation * products) / np.square(source - middle).sum())
    return np.column_stack([rotation, target_middle - scale * rotation @ middle]), scale
