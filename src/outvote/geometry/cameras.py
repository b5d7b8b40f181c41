"""A camera projects directions to pixels, and back-projects pixels to directions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.geometry.lenses import LENSES
from outvote.geometry.points import as_points


@dataclass(frozen=True, init=False)
class Camera:
    """A calibrated camera looks along z, with x to the right and y down.

    `Camera(matrix)` is a pinhole. `Camera(matrix, distortion)` takes OpenCV's coefficients
    `(k1, k2, p1, p2[, k3[, k4, k5, k6[, s1, s2, s3, s4]]])`. See also `fisheye` and `equirectangular`.
    """

    intrinsics: tuple[float, float, float, float, float]  # fx, skew, cx, fy, cy
    distortion: tuple[float, ...] = ()
    lens: str = "perspective"

    def __init__(self, matrix: Any, distortion: Any = None) -> None:
        vars(self)["intrinsics"] = _intrinsics(matrix)
        if distortion is not None:
            given = _coefficients(distortion, (0, 4, 5, 8, 12, 14))
            if any(given[12:]):
                raise ValueError("A tilted sensor is not supported: the last two of 14 coefficients must be zero.")
            vars(self)["distortion"] = (*given, *[0.0] * 12)[:12] if any(given) else ()

    @classmethod
    def pinhole(cls, focal_length: float, principal_point: Any) -> "Camera":
        """Return a pinhole camera with square pixels. Both arguments are in pixels."""
        x, y = as_principal_point(principal_point)
        return cls([[focal_length, 0, x], [0, focal_length, y], [0, 0, 1]])

    @classmethod
    def fisheye(cls, matrix: Any, distortion: Any = (0, 0, 0, 0)) -> "Camera":
        """Return a camera with the model of `cv2.fisheye` and its `(k1, k2, k3, k4)`. It may see more than 180°."""
        camera = cls(matrix)
        vars(camera).update(distortion=_coefficients(distortion, (4,)), lens="fisheye")
        return camera

    @classmethod
    def equirectangular(cls, width: int, height: int) -> "Camera":
        """Return the camera of a panorama of 360° by 180°, whose centre looks along z."""
        camera = cls([[width / math.tau, 0, (width - 1) / 2], [0, height / math.pi, (height - 1) / 2], [0, 0, 1]])
        vars(camera)["lens"] = "equirectangular"
        return camera

    @property
    def matrix(self) -> np.ndarray:
        """Return the 3×3 intrinsic matrix K."""
        fx, skew, cx, fy, cy = self.intrinsics
        return np.array([[fx, skew, cx], [0, fy, cy], [0, 0, 1]])

    @property
    def is_pinhole(self) -> bool:
        """Return whether `matrix` describes the camera fully, so that straight lines stay straight."""
        return not self.distortion and self.lens == "perspective"

    def project(self, points: Any) -> np.ndarray:
        """Project points (..., 3) in the camera's frame to pixels. Those behind a perspective camera give NaN."""
        fx, skew, cx, fy, cy = self.intrinsics
        with np.errstate(all="ignore"):
            u, v = LENSES[self.lens](self.distortion).flatten(*np.moveaxis(as_points(points, 3), -1, 0))
            return np.stack([fx * u + skew * v + cx, fy * v + cy], axis=-1)

    def rays(self, pixels: Any) -> np.ndarray:
        """Return the unit directions that pixels (..., 2) see, or NaN for those that the lens cannot produce."""
        pixels = as_points(pixels, 2)
        with np.errstate(all="ignore"):
            return self._lift(*self._unscale(pixels.reshape(-1, 2))).T.reshape(*pixels.shape[:-1], 3)

    def unproject(self, depth: Any) -> np.ndarray:
        """Return a point for each pixel of a depth image, row by row, in the image's units. Depth is along z.

        A pixel without one gives NaN: it is zero, not finite, or the largest number of an integer type.
        """
        if (depth := np.asarray(depth)).ndim != 2 or depth.dtype.kind not in "fiu":
            raise ValueError(f"A depth image has one number a pixel, not shape {depth.shape} of {depth.dtype}.")
        is_known = (depth > 0) & (depth < (np.inf if depth.dtype.kind == "f" else np.iinfo(depth.dtype).max))
        rays = self.rays(np.indices(depth.shape)[::-1].reshape(2, -1).T)
        forward = np.where(is_known.ravel() & (rays[:, 2] > 0), rays[:, 2], np.nan)
        return rays / forward[:, None] * depth.reshape(-1, 1)

    def tangents(self, pixels: Any) -> np.ndarray:
        """Return matrices A (N, 3, 3) such that, near each pixel (N, 2), the ray is `A @ inv(K) @ (x, y, 1)`."""
        with np.errstate(all="ignore"):
            return LENSES[self.lens](self.distortion).tangents(*self._unscale(as_points(pixels, 2))).transpose(2, 0, 1)

    def _unscale(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fx, skew, cx, fy, cy = self.intrinsics
        v = (pixels[:, 1] - cy) / fy
        return (pixels[:, 0] - cx - skew * v) / fx, v

    def _lift(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return np.array(LENSES[self.lens](self.distortion).lift(u, v))


def as_camera(camera: Any) -> Camera:
    """Return a `Camera`, given one or its 3×3 matrix."""
    return camera if isinstance(camera, Camera) else Camera(camera)


def as_principal_point(point: Any) -> tuple[float, float]:
    """Return the point as two finite floats, or raise `ValueError`."""
    try:
        x, y = map(float, point)
    except (TypeError, ValueError):
        x = y = math.nan
    if not math.isfinite(x + y):
        raise ValueError(f"principal_point must be two finite numbers (x, y), not {point!r:.60}.")
    return x, y


def _intrinsics(matrix: Any) -> tuple[float, float, float, float, float]:
    try:
        rows = matrix.tolist() if type(matrix) is np.ndarray else np.asarray(matrix, dtype=float).tolist()
        (fx, skew, cx), (zero, fy, cy), last = rows
        valid = fx > 0 < fy and zero == 0 and last == [0, 0, 1] and math.isfinite(fx + skew + cx + fy + cy)
    except (TypeError, ValueError):
        raise ValueError(f"A camera must be an outvote.Camera or a 3×3 matrix, not {matrix!r:.60}.") from None
    if not valid:
        form = "[[fx, skew, cx], [0, fy, cy], [0, 0, 1]], finite and with positive fx and fy"
        raise ValueError(f"A camera matrix must be {form}, not {rows}.")
    return fx, skew, cx, fy, cy


def _coefficients(distortion: Any, counts: tuple[int, ...]) -> tuple[float, ...]:
    values = np.asarray(distortion, dtype=float).ravel()
    if len(values) not in counts or not np.isfinite(values).all():
        allowed = " or ".join(str(count) for count in counts if count)
        raise ValueError(f"distortion must hold {allowed} finite numbers, not {values.tolist()}.")
    return tuple(values.tolist())
