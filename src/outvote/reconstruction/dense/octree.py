"""An octree whose leaves are small where a depth map shows fine detail, and large where the scene is far or empty.

A block is the eight children of a cube. Cell `8 * block + octant` is on the high side of the axes whose bits are set.
"""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, I32_1D
from outvote.numerics.triples import Vector, row_of, set_row
from outvote.reconstruction.dense.depth_maps import DepthMap, point_at, tolerance

MOST_LEVELS = 22  # below the root; float32 tells no smaller cells apart
NOISE_SHARE = 0.5  # of a depth's tolerance: a smaller leaf would only resolve its noise
STRIDE = 2  # pixels between those that are inserted; the leaves around each cover the rest


class Octree(NamedTuple):
    """Block 0 is the root's."""

    children: I32_1D  # for each cell, the block that it is split into, or 0 for a leaf
    cubes: F32_2D  # for each block, its centre and the side of its cells

    @classmethod
    def around(cls, center: np.ndarray, side: float, capacity: int) -> "Octree":
        """Return a tree of one block, with room for `capacity`. Memory that is never written costs nothing."""
        tree = cls(np.zeros(8 * capacity, np.int32), np.zeros((capacity, 4), np.float32))
        tree.cubes[0] = *center, side / 2
        return tree


@subkernel
def cell_center(tree: Octree, cell: int) -> Vector:
    (x, y, z), side = row_of(tree.cubes, cell >> 3), tree.cubes[cell >> 3, 3]
    return x + side * ((cell & 1) - 0.5), y + side * ((cell >> 1 & 1) - 0.5), z + side * ((cell >> 2 & 1) - 0.5)


@subkernel
def leaf_side(depths: DepthMap, depth: float, pixels: float) -> float:
    """Return the side of a leaf that is so many pixels wide, or as fine as the depth is precise."""
    return max(pixels * depth / depths.projector.focal, NOISE_SHARE * tolerance(depths, depth))


@kernel
def leaf_sides(depths: DepthMap, pixels: float, values: F32_1D) -> None:
    """Replace depths by their `leaf_side`."""
    for index in range(len(values)):
        values[index] = leaf_side(depths, values[index], pixels)


@kernel
def refine(tree: Octree, count: int, depths: DepthMap, pixels: float) -> int:
    """Split the cells around a map's surface. Takes and returns the number of blocks, which is 0 if they ran out."""
    (left, low, front), half = row_of(tree.cubes, 0), np.float64(tree.cubes[0, 3])
    last = 0, 0, 0, 0
    for y in range(0, len(depths.depth), STRIDE):
        for x in range(0, depths.depth.shape[1], STRIDE):
            point = point_at(depths, x, y)
            if math.isnan(point[0]):
                continue
            # The eight cubes of this level that are nearest to the point become blocks.
            level = min(max(round(math.log2(half / leaf_side(depths, depths.depth[y, x], pixels))), 1), MOST_LEVELS)
            scale, middle = (1 << level) / (2 * half), (1 << level) / 2 - 0.5
            i, j = int((point[0] - left) * scale + middle), int((point[1] - low) * scale + middle)
            k = int((point[2] - front) * scale + middle)
            if (level, i, j, k) == last or min(i, j, k) < 0 or max(i, j, k) + 1 >= 1 << level:
                continue
            if count + 8 * level > len(tree.cubes):
                return 0
            last = level, i, j, k
            for corner in range(8):
                count = _split_down_to(tree, count, level, i + (corner & 1), j + (corner >> 1 & 1), k + (corner >> 2))
    return count


@subkernel
def _split_down_to(tree: Octree, count: int, level: int, i: int, j: int, k: int) -> int:
    block = 0
    for bit in range(level - 1, -1, -1):
        cell = 8 * block + (i >> bit & 1) + 2 * (j >> bit & 1) + 4 * (k >> bit & 1)
        if not tree.children[cell]:
            set_row(tree.cubes, count, cell_center(tree, cell))
            tree.cubes[count, 3] = tree.cubes[block, 3] / 2
            tree.children[cell], count = count, count + 1
        block = tree.children[cell]
    return count
