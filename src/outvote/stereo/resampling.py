"""Reading an image between its pixels, at places that a smooth map gives."""

from collections.abc import Callable

import numpy as np

from outvote._jit import kernel

SPACING = 8  # pixels over which a lens and a rotation are linear to about a hundredth of a pixel


def on_every_pixel(function: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The planes (k, height, width) of a smooth `function` from pixels (..., 2) to values (..., k)."""
    rows, columns = (np.arange(0.0, size + SPACING, SPACING) for size in shape[:2])
    values = np.moveaxis(function(np.stack(np.meshgrid(columns, rows), axis=-1)), -1, 0).astype(np.float32)
    wide = _stretch_rows(values.swapaxes(1, 2), shape[1]).swapaxes(1, 2)
    return _stretch_rows(np.ascontiguousarray(wide), shape[0])


def _stretch_rows(planes: np.ndarray, count: int) -> np.ndarray:
    between = np.diff(planes, axis=1)[:, :, None] * (np.arange(SPACING, dtype=np.float32) / SPACING)[:, None]
    between += planes[:, :-1, None]
    return between.reshape(len(planes), -1, planes.shape[2])[:, :count]


def sample(image: np.ndarray, x: np.ndarray, y: np.ndarray, cliff: float = np.inf) -> np.ndarray:
    """Bilinear values, NaN outside. Across a step higher than `cliff`, or next to a NaN, the nearest pixel's."""
    values = np.empty(x.shape, np.float32)
    _sample(np.pad(image.astype(np.float32, copy=False), 1, mode="edge"), x.ravel(), y.ravel(), cliff, values.ravel())
    return values


@kernel
def _sample(padded: np.ndarray, xs: np.ndarray, ys: np.ndarray, cliff: float, values: np.ndarray) -> None:
    height, width = padded.shape
    for index in range(len(values)):
        x, y = xs[index] + 1.0, ys[index] + 1.0
        if not (0.5 <= x <= width - 1.5 and 0.5 <= y <= height - 1.5):
            values[index] = np.nan
            continue
        column, row = np.uint32(x), np.uint32(y)
        a, b, c, d = padded[row, column], padded[row, column + 1], padded[row + 1, column], padded[row + 1, column + 1]
        upper, lower = a + (b - a) * (x - column), c + (d - c) * (x - column)
        smooth = abs(a - d) + abs(b - c) <= 2 * cliff
        values[index] = (
            upper + (lower - upper) * (y - row) if smooth else padded[np.uint32(y + 0.5), np.uint32(x + 0.5)]
        )
