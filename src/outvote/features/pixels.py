"""Images as the detectors need them."""

import functools
import math
from typing import Any

import numpy as np
from PIL import Image

from outvote._jit import kernel, subkernel


def as_gray(image: Any, name: str = "image") -> np.ndarray:
    """Eight-bit brightness, from what `as_bytes` takes."""
    image = as_bytes(image, name)
    return image if image.ndim == 2 else np.array(Image.fromarray(image).convert("L"))


def as_bytes(image: Any, name: str) -> np.ndarray:
    """Eight-bit gray or RGB, also from RGBA. Any other depth is stretched from its darkest to its brightest."""
    image = np.asarray(image)
    if image.dtype.kind not in "buif":
        raise TypeError(f"{name} must be an array of numbers, not of {image.dtype}. Files are read by io.read_image.")
    if not image.size or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
        raise ValueError(f"{name} must have shape (height, width) or (height, width, 3), not {image.shape}.")
    if image.ndim == 3:
        image = image[..., 0] if image.shape[2] == 1 else image[..., :3]
    if image.dtype != np.uint8:
        if not np.isfinite(image).all():
            raise ValueError(f"{name} contains NaN or infinity.")
        image = image - float(image.min())
        image = np.rint(image * (255 / (image.max() or 1))).astype(np.uint8)
    return np.ascontiguousarray(image)


def check_count(max_features: int) -> None:
    if not isinstance(max_features, (int, np.integer)) or max_features < 1:
        raise ValueError(f"max_features must be a positive integer, not {max_features!r}.")


def blur(image: np.ndarray, sigma: float, out: np.ndarray | None = None) -> np.ndarray:
    """A Gaussian filter for float32 images, with the border repeated. `out` must be another array."""
    weights, out = _gaussian(sigma), np.empty(image.shape, np.float32) if out is None else out
    line = np.empty(image.shape[1] + 2 * len(weights) - 2, np.float32)
    _convolve(np.ascontiguousarray(image), weights, line, out)
    return out


@functools.lru_cache
def _gaussian(sigma: float) -> np.ndarray:
    """The weights from the middle outwards, to three sigmas or more: `_add_pairs` takes four at a time."""
    weights = np.exp(-0.5 * (np.arange(4 * math.ceil(3 * sigma / 4) + 1) / sigma) ** 2)
    return (weights / (2 * weights.sum() - weights[0])).astype(np.float32)


@kernel
def _convolve(image: np.ndarray, weights: np.ndarray, line: np.ndarray, out: np.ndarray) -> None:
    (height, width), radius, last = image.shape, len(weights) - 1, len(image) - 1
    inner = line[radius : radius + width]
    for y in range(height):
        _scale(inner, weights[0], image[y])
        for k in range(1, radius, 4):
            above = image[max(y - k, 0)], image[max(y - k - 1, 0)], image[max(y - k - 2, 0)], image[max(y - k - 3, 0)]
            near = image[min(y + k, last)], image[min(y + k + 1, last)]
            _add_pairs(inner, weights[k:], above, (*near, image[min(y + k + 2, last)], image[min(y + k + 3, last)]))
        line[:radius] = inner[0]
        line[radius + width :] = inner[width - 1]
        _scale(out[y], weights[0], inner)
        for k in range(1, radius, 4):
            left, right = radius - k, radius + k
            before = line[left:], line[left - 1 :], line[left - 2 :], line[left - 3 :]
            _add_pairs(
                out[y], weights[k:], before, (line[right:], line[right + 1 :], line[right + 2 :], line[right + 3 :])
            )


@subkernel
def _scale(out: np.ndarray, weight: float, values: np.ndarray) -> None:
    for x in range(len(out)):
        out[x] = weight * values[x]


@subkernel
def _add_pairs(total: np.ndarray, weights: np.ndarray, before: tuple, after: tuple) -> None:
    """Eight taps for each load and store of the total, which otherwise take most of the time."""
    (a, b, c, d), (e, f, g, h), (p, q, r, s) = before, after, weights[:4]
    for x in range(len(total)):
        total[x] += p * (a[x] + e[x]) + q * (b[x] + f[x]) + r * (c[x] + g[x]) + s * (d[x] + h[x])
