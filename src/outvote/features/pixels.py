"""Images as the detectors need them."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from outvote._jit import kernel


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


def bands(height: int, rows: int, halo: int) -> Iterator[tuple[slice, slice]]:
    """An image's rows in bands that overlap by a `halo` on either side, and within each, its own `rows`."""
    for top in range(0, height, rows):
        start, stop = max(top - halo, 0), min(top + rows + halo, height)
        yield slice(start, stop), slice(top - start, min(top + rows, height) - start)


def blur(image: np.ndarray, sigma: float, out: np.ndarray | None = None) -> np.ndarray:
    """A Gaussian filter into float32, with the border repeated. `out` must be another array."""
    weights, out = _gaussian(sigma), np.empty(image.shape, np.float32) if out is None else out
    line = np.empty(image.shape[1] + 2 * len(weights), np.float32)
    _convolve(np.ascontiguousarray(image), weights, line, out)
    return out


@functools.lru_cache
def _gaussian(sigma: float) -> tuple[np.float32, ...]:
    """The weights from the middle out to three sigmas. Each length is compiled anew, so the radius is even."""
    weights = np.exp(-0.5 * (np.arange(2 * math.ceil(1.5 * sigma) + 1) / sigma) ** 2)
    return tuple((weights / (2 * weights.sum() - weights[0])).astype(np.float32))


@kernel
def _convolve(image: np.ndarray, weights: tuple, line: np.ndarray, out: np.ndarray) -> None:
    """A tuple's length is known when compiling, so the loops over taps unroll, and those over x are vectorized."""
    (height, width), radius = image.shape, len(weights) - 1
    for y in range(height):
        for x in range(width):
            total = weights[0] * image[y, x]
            for k in range(1, len(weights)):
                total += weights[k] * (np.float32(image[max(y - k, 0), x]) + image[min(y + k, height - 1), x])
            line[x + radius] = total
        for k in range(radius):
            line[k], line[radius + width + k] = line[radius], line[radius + width - 1]
        for x in range(width):
            total = weights[0] * line[x + radius]
            for k in range(1, len(weights)):
                total += weights[k] * (line[x + radius - k] + line[x + radius + k])
            out[y, x] = total
