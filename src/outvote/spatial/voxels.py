"""A voxel grid of any extent, as a hash table."""

import math

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F64_2D, I32_1D, I64_2D, ReadOnly

# Large odd numbers spread neighbouring voxels over the table.
X_FACTOR, Y_FACTOR, Z_FACTOR = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x14057B7EF767814F
# Voxels beyond this index, which an integer still holds, are one.
FARTHEST = 1e15


def voxel_labels(points: np.ndarray, size: float) -> np.ndarray:
    """Number the voxels in the order in which finite points of shape (N, 3) reach them, and label each point."""
    slots = np.full(2 << len(points).bit_length(), -1, np.int32)
    labels, voxels = np.empty(len(points), np.int32), np.empty((len(points), 3), np.int64)
    _label(np.ascontiguousarray(points, float), 1 / size, slots, voxels, labels)
    return labels


def firsts(labels: np.ndarray) -> np.ndarray:
    """Return the first row in each voxel, given the `voxel_labels`."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(labels), prepend=-1))


def centroids(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the mean of the points that have each label."""
    return np.column_stack([np.bincount(labels, column) for column in points.T]) / np.bincount(labels)[:, None]


@kernel
def _label(points: ReadOnly[F64_2D], factor: float, slots: I32_1D, voxels: I64_2D, labels: I32_1D) -> None:
    count, mask = 0, len(slots) - 1
    for row in range(len(points)):
        for axis in range(3):
            voxels[count, axis] = math.floor(min(max(points[row, axis] * factor, -FARTHEST), FARTHEST))
        x, y, z = voxels[count, 0], voxels[count, 1], voxels[count, 2]
        slot = (x * X_FACTOR + y * Y_FACTOR + z * Z_FACTOR) >> 32 & mask
        while slots[slot] >= 0:
            held = slots[slot]
            if voxels[held, 0] == x and voxels[held, 1] == y and voxels[held, 2] == z:
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], count = count, count + 1
        labels[row] = slots[slot]
