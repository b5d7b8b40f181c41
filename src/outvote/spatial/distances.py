"""Squared distances in SIMD registers. A table has a row for each coordinate and a column for each point."""

import numpy as np

from outvote._jit import subkernel

AXES = 4  # coordinates compared in one pass, which then writes the sums a quarter as often
FARTHEST = 1e15  # coordinates are clipped here, so that float32 holds their squares


def as_table(points: np.ndarray) -> np.ndarray:
    """Return the float32 table of some rows, with zeros up to a multiple of `AXES` coordinates."""
    table = np.zeros((-(-points.shape[1] // AXES) * AXES, len(points)), np.float32)
    table[: points.shape[1]] = points.T.clip(-FARTHEST, FARTHEST)
    return table


@subkernel
def squared_distances(table: np.ndarray, point: int, queries: np.ndarray, start: int, distances: np.ndarray) -> None:
    """Fill `distances` with the squared distances from a column of `table` to those of `queries` from `start` on.

    All three are float32. Every row of `table` counts, so pass slices of rows to compare only some coordinates.
    """
    in_passes = len(table) // AXES * AXES
    for axis in range(0, in_passes, AXES):
        x, y, z, w = table[axis, point], table[axis + 1, point], table[axis + 2, point], table[axis + 3, point]
        for index in range(len(distances)):
            query = np.uint64(start + index)
            dx, dy = queries[axis, query] - x, queries[axis + 1, query] - y
            dz, dw = queries[axis + 2, query] - z, queries[axis + 3, query] - w
            distances[index] = dx * dx + dy * dy + dz * dz + dw * dw + (distances[index] if axis else np.float32(0))
    for axis in range(in_passes, len(table)):
        x = table[axis, point]
        for index in range(len(distances)):
            dx = queries[axis, np.uint64(start + index)] - x
            distances[index] = (distances[index] if axis else np.float32(0)) + dx * dx
