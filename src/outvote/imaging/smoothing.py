"""Gaussian smoothing, of a whole image or band by band."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, U8_2D, ReadOnly

# Pixels. These serve sigmas up to 3.3, and each is compiled apart. Wider filters take a slower loop.
UNROLLED_RADII = 2, 4, 6, 8, 10
Tap = np.float32
Weights = (
    tuple[Tap, Tap, Tap]
    | tuple[Tap, Tap, Tap, Tap, Tap]
    | tuple[Tap, Tap, Tap, Tap, Tap, Tap, Tap]
    | tuple[Tap, Tap, Tap, Tap, Tap, Tap, Tap, Tap, Tap]
    | tuple[Tap, Tap, Tap, Tap, Tap, Tap, Tap, Tap, Tap, Tap, Tap]
    | F32_1D
)


def bands(height: int, rows: int, halo: int) -> Iterator[tuple[slice, slice]]:
    """Split an image's rows into bands that overlap by a `halo`. Yields each band, and its own `rows` within it."""
    for top in range(0, height, rows):
        start, stop = max(top - halo, 0), min(top + rows + halo, height)
        yield slice(start, stop), slice(top - start, min(top + rows, height) - start)


def blur(image: np.ndarray, sigma: float, out: np.ndarray | None = None) -> np.ndarray:
    """A Gaussian filter into float32, with the border repeated. `out` must be another array."""
    weights, out = _gaussian(sigma), np.empty(image.shape, np.float32) if out is None else out
    line = np.empty(image.shape[1] + 2 * len(weights), np.float32)
    if image.dtype == np.uint8 and len(weights) == 3:  # so narrow a filter costs no more than a copy as floats
        _convolve_bytes(np.ascontiguousarray(image), weights, line, out)
    else:
        _convolve_floats(np.ascontiguousarray(image, np.float32), weights, line, out)
    return out


@functools.lru_cache
def _gaussian(sigma: float) -> Any:
    """The weights from the middle out to about three sigmas."""
    radius = max(2 * math.ceil(round(3 * sigma) / 2), UNROLLED_RADII[0])
    weights = np.exp(-0.5 * (np.arange(radius + 1) / sigma) ** 2)
    weights = (weights / (2 * weights.sum() - weights[0])).astype(np.float32)
    return tuple(weights) if radius in UNROLLED_RADII else weights


@kernel
def _convolve_bytes(image: ReadOnly[U8_2D], weights: tuple[Tap, Tap, Tap], line: F32_1D, out: F32_2D) -> None:
    _convolve(image, weights, line, out)


@kernel
def _convolve_floats(image: ReadOnly[F32_2D], weights: Weights, line: F32_1D, out: F32_2D) -> None:
    _convolve(image, weights, line, out)


@subkernel
def _convolve(image: np.ndarray, weights: Any, line: np.ndarray, out: np.ndarray) -> None:
    """A tuple's length is known when compiling, so the loops over taps unroll, and those over x are vectorized."""
    (height, width), radius = image.shape, len(weights) - 1
    for y in range(height):
        for x in range(width):
            total = weights[0] * Tap(image[y, x])
            for k in range(1, len(weights)):
                total += weights[k] * (Tap(image[max(y - k, 0), x]) + Tap(image[min(y + k, height - 1), x]))
            line[x + radius] = total
        for k in range(radius):
            line[k], line[radius + width + k] = line[radius], line[radius + width - 1]
        for x in range(width):
            total = weights[0] * line[x + radius]
            for k in range(1, len(weights)):
                total += weights[k] * (line[x + radius - k] + line[x + radius + k])
            out[y, x] = total
