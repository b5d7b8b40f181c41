"""Points, cameras, options and output arrays, in all the forms that OpenCV takes."""

import numbers
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from outvote.adapters.opencv import flags
from outvote.fitting.arguments import as_numbers
from outvote.geometry.cameras import Camera
from outvote.geometry.points import homogeneous

LEAST_SQUARES = 0
USAC = range(flags.USAC_DEFAULT, flags.USAC_MAGSAC + 1)
METHODS = LEAST_SQUARES, flags.LMEDS, flags.RANSAC, flags.RHO, *USAC


class Options(NamedTuple):
    """This is what the caller asks of the search. OpenCV reads a number that is out of range as "the default"."""

    method: int
    threshold: float | None
    samples: int | None
    confidence: float

    @classmethod
    def of(cls, method: Any, threshold: Any, samples: Any, confidence: float) -> "Options":
        if not isinstance(method, numbers.Integral):
            raise TypeError(f"method must be one of OpenCV's integer flags, not {method!r:.60}.")
        if method not in METHODS:
            raise ValueError(f"method must be one of OpenCV's flags, such as RANSAC or USAC_MAGSAC, not {method}.")
        return cls(
            int(method),
            float(threshold) if threshold is not None and threshold > 0 and method != flags.LMEDS else None,
            samples if samples is not None and samples > 0 else None,
            min(confidence, 1 - 1e-9) if 0 < confidence <= 1 else 0.99,
        )

    @classmethod
    def of_usac(cls, params: Any) -> "Options":
        method = flags.USAC_PROSAC if params.sampler == flags.SAMPLING_PROSAC else flags.USAC_DEFAULT
        return cls.of(method, params.threshold, params.maxIterations, params.confidence)


def usac_params(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Find `UsacParams`, ours or OpenCV's, among the arguments of a call."""
    return next((each for each in (*arguments, *keywords.values()) if hasattr(each, "maxIterations")), None)


def taking_usac_params(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the overload `function(points1, points2, params)`."""

    @wraps(function)
    def overloaded(*arguments: Any, **keywords: Any) -> Any:
        if (params := usac_params(arguments, keywords)) is None:
            return function(*arguments, **keywords)
        named = [keywords[name] for name in sorted(keywords, key=_is_second) if name not in ("mask", "inliers")]
        first, second, *_ = (each for each in (*arguments, *named) if each is not params)
        method, threshold, samples, confidence = Options.of_usac(params)
        settings = {"ransacReprojThreshold": threshold, "maxIters": samples, "confidence": confidence}
        return function(first, second, method=method, **settings)

    return overloaded


def _is_second(name: str) -> bool:
    return name in ("dstPoints", "points2", "pts2")


def as_rows(points: Any, width: int, projective: bool = False) -> np.ndarray:
    """Give shape (N, width), whatever axes of length 1 it had. `projective` points may have a last coordinate more."""
    array = as_numbers("points", points)
    last = next((length for length in reversed(array.shape) if length != 1), 0)
    if projective and last == width + 1:
        rows = array.reshape(-1, last)
        return rows[:, :-1] / np.where(rows[:, -1:] == 0, 1, rows[:, -1:])
    if array.size and last != width:
        raise ValueError(f"points must have shape (N, {width}), (N, 1, {width}) or (1, N, {width}), not {array.shape}.")
    return array.reshape(-1, width)


def as_view(pixels: Any, matrix: Any, distortion: Any = None) -> tuple[np.ndarray, Camera]:
    """Give the pixels and their camera. A negative focal length and a tilted sensor are taken out of the pixels."""
    pixels, matrix = as_rows(pixels, 2), as_numbers("cameraMatrix", matrix)
    if matrix.shape != (3, 3):
        raise ValueError(f"cameraMatrix must have shape (3, 3), not {matrix.shape}.")
    (fx, _, cx), (_, fy, cy), _ = matrix.tolist()  # OpenCV reads no other entry
    coefficients = np.zeros(0) if distortion is None else as_numbers("distCoeffs", np.ravel(distortion))
    coefficients = np.zeros(0) if len(coefficients) < 4 and not coefficients.any() else coefficients
    has_tilt = len(coefficients) == 14
    camera = Camera([[abs(fx), 0, cx], [0, abs(fy), cy], [0, 0, 1]], coefficients[:12] if has_tilt else coefficients)
    if min(fx, fy) < 0 or (has_tilt and coefficients[12:].any()):
        stored = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]) @ _tilt(*coefficients[12:])
        moved = homogeneous(pixels) @ (camera.matrix @ np.linalg.inv(stored)).T
        pixels = moved[:, :2] / moved[:, 2:]
    return pixels, camera


def _tilt(about_x: float = 0.0, about_y: float = 0.0) -> np.ndarray:
    """Give the homography onto a tilted sensor (Louhichi et al. 2007)."""
    (cx, cy), (sx, sy) = np.cos([about_x, about_y]), np.sin([about_x, about_y])
    turn = np.array([[cy, sy * sx, -sy * cx], [0, cx, sx], [sy, -cy * sx, cy * cx]])
    return np.array([[turn[2, 2], 0, -turn[0, 2]], [0, turn[2, 2], -turn[1, 2]], [0, 0, 1]]) @ turn


def filled(output: Any, values: np.ndarray) -> np.ndarray:
    """Write into an output argument that has the right shape and type, as OpenCV does, and give the result."""
    fits = isinstance(output, np.ndarray) and output.shape == values.shape and output.dtype.kind == values.dtype.kind
    if not fits or not output.flags.writeable:
        return values
    output[...] = values
    return output


def as_mask(inliers: np.ndarray, output: Any = None) -> np.ndarray:
    """Give a column of 0 and 1."""
    return filled(output, inliers.astype(np.uint8)[:, None])
