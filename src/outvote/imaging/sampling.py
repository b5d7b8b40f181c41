"""Bilinear sampling: reading an image between its pixels."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, F32_3D, U32_1D, ReadOnly

# Pixels. What is computed from so many stays in the second-level cache.
STRIP = 32768
# Pixels. What is computed from so many stays in the first-level cache.
CHUNK = 1024
# Pixels, over which a lens and a rotation are linear to about a hundredth of a pixel.
SPACING = 8

Corners = tuple[np.float32, np.float32, np.float32, np.float32]  # in reading order


@subkernel
def clamp(value: Any, last: Any) -> Any:
    """Limit a value to the range from 0 to `last`; NaN gives 0. `min` and `max` would take many more instructions."""
    value = value if value > 0 else last - last
    return value if value < last else last


@subkernel
def locate(x: np.float32, y: np.float32, width: int, height: int) -> tuple[np.uint32, np.float32, np.float32]:
    """The flat index of the first of the four pixels around a point, and how far right and down the point lies.

    A point outside the image moves to its border. This is vectorized in a loop that looks no pixel up.
    """
    x, y = clamp(x, np.float32(width - 1)), clamp(y, np.float32(height - 1))
    column, row = clamp(np.floor(x), np.float32(max(width - 2, 0))), clamp(np.floor(y), np.float32(max(height - 2, 0)))
    return np.uint32(np.uint32(row) * np.uint32(width) + np.uint32(column)), x - column, y - row


@subkernel
def corners_at(pixels: np.ndarray, index: np.uint32, width: int, height: int) -> Corners:
    """The four pixels of a flat image that begin at an index from `locate`."""
    right, above = np.uint64(width > 1), np.uint64(index)
    below = above + np.uint64(width * (height > 1))
    upper = np.float32(pixels[above]), np.float32(pixels[above + right])
    return upper[0], upper[1], np.float32(pixels[below]), np.float32(pixels[below + right])


@subkernel
def bilinear(corners: Corners, right: np.float32, down: np.float32) -> np.float32:
    """Interpolate between four pixels."""
    return _between(_between(corners[0], corners[1], right), _between(corners[2], corners[3], right), down)


@subkernel
def _between(first: np.float32, second: np.float32, share: np.float32) -> np.float32:
    return first + (second - first) * share


def sample(image: np.ndarray, x: np.ndarray, y: np.ndarray, cliff: float = np.inf) -> np.ndarray:
    """Bilinear values, NaN outside. Across a step higher than `cliff`, or next to a NaN, the nearest pixel's."""
    pixels, xs, ys = (np.ascontiguousarray(each, np.float32).ravel() for each in (image, x, y))
    values, indices, room = np.empty(x.shape, np.float32), np.empty(CHUNK, np.uint32), np.empty((6, CHUNK), np.float32)
    _sample(pixels, image.shape[1], xs, ys, np.float32(cliff), indices, room, values.ravel())
    return values


@kernel
def _sample(
    pixels: ReadOnly[F32_1D],
    width: int,
    xs: ReadOnly[F32_1D],
    ys: ReadOnly[F32_1D],
    cliff: np.float32,
    indices: U32_1D,
    room: F32_2D,
    values: F32_1D,
) -> None:
    """Looking the corners up has a loop of its own, so that the arithmetic is vectorized."""
    height, half = len(pixels) // width, np.float32(0.5)
    a, b, c, d, rights, downs = room[0], room[1], room[2], room[3], room[4], room[5]
    for first in range(0, len(values), CHUNK):
        across, along, results = xs[first:], ys[first:], values[first : first + CHUNK]
        for k in range(len(results)):
            indices[k], rights[k], downs[k] = locate(across[k], along[k], width, height)
        for k in range(len(results)):
            a[k], b[k], c[k], d[k] = corners_at(pixels, indices[k], width, height)
        for k in range(len(results)):
            x, y, right, down, p, q, r, s = across[k], along[k], rights[k], downs[k], a[k], b[k], c[k], d[k]
            inside = (x >= -half) & (x <= np.float32(width) - half) & (y >= -half) & (y <= np.float32(height) - half)
            nearest = (p if right < half else q) if down < half else (r if right < half else s)
            value = bilinear((p, q, r, s), right, down) if (abs(p - s) + abs(q - r)) * half <= cliff else nearest
            results[k] = value if inside else np.float32(np.nan)


def in_strips(
    function: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]
) -> Iterator[tuple[slice, np.ndarray]]:
    """Evaluate a smooth `function` from pixels (..., 2) to values (..., k) on a coarse lattice, and interpolate it.

    Yields some rows of the image at a time, and their planes of values, (k, rows, width).
    """
    lattice = np.arange(0, shape[1] + SPACING, SPACING) + 1j * np.arange(0, shape[0] + SPACING, SPACING)[:, None]
    knots = function(lattice[..., None].view(float)).transpose(2, 0, 1).astype(np.float32)
    count, lines = STRIP // (SPACING * shape[1]) + 1, np.empty((2, shape[1]), np.float32)
    for top in range(0, shape[0], count * SPACING):
        planes = np.empty((len(knots), min(count * SPACING, shape[0] - top), shape[1]), np.float32)
        _interpolate(knots[:, top // SPACING :][:, : count + 1].copy(), lines, planes)
        yield slice(top, top + planes.shape[1]), planes


@kernel
def _interpolate(values: F32_3D, lines: F32_2D, planes: F32_3D) -> None:
    for plane in range(len(planes)):
        for row in range(values.shape[1]):
            knots, upper, lower = values[plane, row], lines[1 - row % 2], lines[row % 2]
            for x in range(len(lower)):
                lower[x] = _between(knots[x // SPACING], knots[x // SPACING + 1], np.float32(x % SPACING / SPACING))
            for y in range(max(row - 1, 0) * SPACING, min(row * SPACING, planes.shape[1])):
                result, share = planes[plane, y], np.float32(y % SPACING / SPACING)
                for x in range(len(result)):
                    result[x] = _between(upper[x], lower[x], share)
