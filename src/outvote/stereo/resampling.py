"""Reading an image between its pixels, at places that a smooth map gives."""

from collections.abc import Callable, Iterator

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.hough.arithmetic import clamp

STRIP, CHUNK = 32768, 1024  # pixels: what is computed from so many stays in the second and the first cache
SPACING = 8  # pixels over which a lens and a rotation are linear to about a hundredth of a pixel


def in_strips(
    function: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]
) -> Iterator[tuple[slice, np.ndarray]]:
    """A smooth `function` from pixels (..., 2) to values (..., k), as some rows and their planes (k, rows, width)."""
    rows, columns = (np.arange(0.0, size + SPACING, SPACING) for size in shape[:2])
    knots = np.moveaxis(function(np.stack(np.meshgrid(columns, rows), axis=-1)), -1, 0).astype(np.float32)
    count, lines = STRIP // (SPACING * shape[1]) + 1, np.empty((2, shape[1]), np.float32)
    for top in range(0, shape[0], count * SPACING):
        planes = np.empty((len(knots), min(count * SPACING, shape[0] - top), shape[1]), np.float32)
        _interpolate(knots[:, top // SPACING :][:, : count + 1].copy(), lines, planes)
        yield slice(top, top + planes.shape[1]), planes


@kernel
def _interpolate(values: np.ndarray, lines: np.ndarray, planes: np.ndarray) -> None:
    for plane in range(len(planes)):
        for row in range(values.shape[1]):
            knots, upper, lower = values[plane, row], lines[1 - row % 2], lines[row % 2]
            for x in range(len(lower)):
                lower[x] = _between(knots[x // SPACING], knots[x // SPACING + 1], np.float32(x % SPACING / SPACING))
            for y in range(max(row - 1, 0) * SPACING, min(row * SPACING, planes.shape[1])):
                result, share = planes[plane, y], np.float32(y % SPACING / SPACING)
                for x in range(len(result)):
                    result[x] = _between(upper[x], lower[x], share)


@subkernel
def _between(first: np.float32, second: np.float32, share: np.float32) -> np.float32:
    return first + (second - first) * share


def sample(image: np.ndarray, x: np.ndarray, y: np.ndarray, cliff: float = np.inf) -> np.ndarray:
    """Bilinear values, NaN outside. Across a step higher than `cliff`, or next to a NaN, the nearest pixel's."""
    values, pixels = np.empty(x.shape, np.float32), np.ascontiguousarray(image, np.float32)
    _sample(pixels, x.ravel(), y.ravel(), np.float32(cliff), np.empty((4, CHUNK), np.float32), values.ravel())
    return values


@kernel
def _sample(
    image: np.ndarray, xs: np.ndarray, ys: np.ndarray, cliff: np.float32, corners: np.ndarray, values: np.ndarray
) -> None:
    """Looking the corners up has a loop of its own, so that the arithmetic is vectorized."""
    last_x, last_y, half = np.float32(image.shape[1] - 1), np.float32(len(image) - 1), np.float32(0.5)
    flat, width, a, b, c, d = image.flat, image.shape[1], corners[0], corners[1], corners[2], corners[3]
    for first in range(0, len(values), CHUNK):
        across, down, results = xs[first:], ys[first:], values[first : first + CHUNK]
        for index in range(len(results)):
            x, y = clamp(across[index], last_x), clamp(down[index], last_y)
            place, right, below = (
                np.uint64(int(y) * width + int(x)),
                np.uint64(x < last_x),
                np.uint64((y < last_y) * width),
            )
            a[index], b[index] = flat[place], flat[place + right]
            c[index], d[index] = flat[place + below], flat[place + below + right]
        for index in range(len(results)):
            x, y = clamp(across[index], last_x), clamp(down[index], last_y)
            inside = (abs(x - across[index]) <= half) & (abs(y - down[index]) <= half)
            x, y, p, q, r, s = x - np.floor(x), y - np.floor(y), a[index], b[index], c[index], d[index]
            nearest = (p if x < half else q) if y < half else (r if x < half else s)
            blend = _between(_between(p, q, x), _between(r, s, x), y)
            value = blend if (abs(p - s) + abs(q - r)) * half <= cliff else nearest
            results[index] = value if inside else np.float32(np.nan)
