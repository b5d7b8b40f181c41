"""Removing from a disparity map what no surface would produce."""

import numpy as np

from outvote._jit import kernel, subkernel

LEAST_PATCH = 100  # pixels: a few times the area that one matching cost sees, over which chance is coherent
MOST_RISE = 2  # pixels from one row to the next within a surface: a floor seen at a grazing angle is that steep
UNKNOWN = np.float32(-1e9)


def clean(disparity: np.ndarray) -> None:
    """In place: take medians of 3×3 neighbourhoods, and forget small islands and matches beyond the image."""
    padded = np.empty(np.add(disparity.shape, 2), np.float32)
    _pad_what_is_seen(disparity, padded)
    _take_medians(padded, disparity)
    _drop_islands(disparity, padded.reshape(-1).view(np.int32))


@kernel
def _pad_what_is_seen(disparity: np.ndarray, padded: np.ndarray) -> None:
    height, width = disparity.shape
    for y in range(height + 2):
        values, row = disparity[min(max(y - 1, 0), height - 1)], padded[y]
        for x in range(width):
            partner = np.float32(x) - values[x]
            row[x + 1] = values[x] if (partner >= -0.5) & (partner <= width - 0.5) else UNKNOWN
        row[0], row[width + 1] = row[1], row[width]


@kernel
def _take_medians(padded: np.ndarray, result: np.ndarray) -> None:
    for y in range(len(padded) - 2):
        above, here, below, medians = padded[y], padded[y + 1], padded[y + 2], result[y]
        for x in range(len(here) - 2):
            a, b = _in_order(above[x], here[x], below[x]), _in_order(above[x + 1], here[x + 1], below[x + 1])
            c = _in_order(above[x + 2], here[x + 2], below[x + 2])
            low, high = max(a[0], b[0], c[0]), min(a[2], b[2], c[2])
            median = _in_order(low, _in_order(a[1], b[1], c[1])[1], high)[1]
            medians[x] = median if median > UNKNOWN else np.float32(np.nan)


@subkernel
def _in_order(a: float, b: float, c: float) -> tuple[float, float, float]:
    low, high = min(a, b), max(a, b)
    return min(low, c), max(low, min(high, c)), max(high, c)


@kernel
def _drop_islands(disparity: np.ndarray, parents: np.ndarray) -> None:
    """Unite runs of values that change by a pixel at most. A root's entry in `parents` is minus its patch's size."""
    height, width = disparity.shape
    for y in range(height):
        here, above, start = disparity[y], disparity[max(y - 1, 0)], 0
        while start < width:
            stop, root, touching = _end_of_run(here, start), y * width + start, False
            for x in range(start + 1, stop):
                parents[np.uint64(y * width + x)] = root
            parents[root] = start - stop
            for x in range(start, stop if y else 0):
                same_run = touching and abs(above[np.uint64(x)] - above[np.uint64(x - 1)]) <= 1
                touching = abs(here[np.uint64(x)] - above[np.uint64(x)]) <= MOST_RISE
                if touching and not same_run:
                    root = _unite(parents, root, _root(parents, (y - 1) * width + x))
            start = stop
    for y in range(height):
        start = 0
        while start < width:
            stop = _end_of_run(disparity[y], start)
            for x in range(start, stop if parents[_root(parents, y * width + start)] > -LEAST_PATCH else 0):
                disparity[y, x] = np.nan
            start = stop


@subkernel
def _end_of_run(values: np.ndarray, start: int) -> int:
    for stop in range(start + 1, len(values)):
        if not abs(values[np.uint64(stop)] - values[np.uint64(stop - 1)]) <= 1:
            return stop
    return len(values)


@subkernel
def _unite(parents: np.ndarray, first: int, second: int) -> int:
    larger, smaller = (first, second) if parents[first] < parents[second] else (second, first)
    if larger != smaller:
        parents[larger] += parents[smaller]
        parents[smaller] = larger
    return larger


@subkernel
def _root(parents: np.ndarray, pixel: int) -> int:
    root = pixel
    while parents[root] >= 0:
        root = parents[root]
    return root
