"""Images as the detectors need them."""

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


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian filter for float32 images, with the border repeated."""
    radius = round(3 * sigma)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    line, result = np.empty(image.shape[1] + 2 * radius, np.float32), np.zeros_like(image)
    _convolve(image, (weights / weights.sum()).astype(np.float32), line, result)
    return result


@kernel
def _convolve(image: np.ndarray, weights: np.ndarray, line: np.ndarray, result: np.ndarray) -> None:
    (height, width), radius = image.shape, len(weights) // 2
    inner = line[radius:]
    for y in range(height):
        line[:] = 0
        for tap, weight in enumerate(weights):
            _add_scaled(inner, weight, image[min(max(y + tap - radius, 0), height - 1)], width)
        line[:radius] = inner[0]
        inner[width:] = inner[width - 1]
        for tap, weight in enumerate(weights):
            _add_scaled(result[y], weight, line[tap:], width)


@subkernel
def _add_scaled(total: np.ndarray, weight: float, values: np.ndarray, count: int) -> None:
    for x in range(count):
        total[x] += weight * values[x]
