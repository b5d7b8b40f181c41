"""Removing from a disparity map what no surface would produce."""

import numpy as np

from outvote._jit import kernel, subkernel

LEAST_PATCH = 100  # pixels: a few times the area that one matching cost sees, over which chance is coherent
UNKNOWN = np.float32(-1e9)


def cleaned(disparity: np.ndarray) -> np.ndarray:
    """The medians of 3×3 neighbourhoods, with NaN for small islands and unseen matches."""
    columns = np.arange(disparity.shape[1], dtype=np.float32)
    seen = (disparity <= columns + 0.5) & (disparity >= columns - (len(columns) - 0.5))
    padded = np.pad(np.where(seen, disparity, UNKNOWN), 1, mode="edge")
    result = np.full(padded.shape, np.nan, np.float32)
    _take_medians(padded, result)
    _drop_islands(result.reshape(-1), len(result[0]), np.empty(result.size, np.int32))
    return result[1:-1, 1:-1].copy()


@kernel
def _take_medians(padded: np.ndarray, result: np.ndarray) -> None:
    for y in range(len(padded) - 2):
        above, here, below, medians = padded[y], padded[y + 1], padded[y + 2], result[y + 1]
        for x in range(len(here) - 2):
            a, b = _in_order(above[x], here[x], below[x]), _in_order(above[x + 1], here[x + 1], below[x + 1])
            c = _in_order(above[x + 2], here[x + 2], below[x + 2])
            low, high = max(a[0], b[0], c[0]), min(a[2], b[2], c[2])
            median = _in_order(low, _in_order(a[1], b[1], c[1])[1], high)[1]
            medians[x + 1] = median if median > UNKNOWN else np.float32(np.nan)


@subkernel
def _in_order(a: float, b: float, c: float) -> tuple[float, float, float]:
    low, high = min(a, b), max(a, b)
    return min(low, c), max(low, min(high, c)), max(high, c)


@kernel
def _drop_islands(values: np.ndarray, width: int, parents: np.ndarray) -> None:
    """Unite neighbours that differ by a pixel at most. A root's entry in `parents` is minus its patch's size."""
    root = 0
    for pixel in range(width, len(values)):
        value = values[pixel]
        if abs(value - values[pixel - 1]) <= 1:
            parents[pixel] = root
            parents[root] -= 1
        else:
            root, parents[pixel] = pixel, -1
        other = _root(parents, pixel - width) if abs(value - values[pixel - width]) <= 1 else root
        if other != root:
            root, other = (root, other) if parents[root] < parents[other] else (other, root)
            parents[root] += parents[other]
            parents[other] = root
    for pixel in range(width, len(values)):
        if parents[_root(parents, pixel)] > -LEAST_PATCH:
            values[pixel] = np.nan


@subkernel
def _root(parents: np.ndarray, pixel: int) -> int:
    root = pixel
    while parents[root] >= 0:
        root = parents[root]
    return root
