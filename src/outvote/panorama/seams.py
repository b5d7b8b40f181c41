"""Which photo shows each cell. Seams go around whatever moved, through places where the photos agree."""

from collections.abc import Sequence

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import I64_1D, I64_2D, U8_1D
from outvote.imaging.smoothing import blur
from outvote.panorama.layers import Layer, grid_shape

LEVELS = 256  # steps of cost, each half a gray level; the watershed has a queue for each
BORDER_COST = 30  # gray levels at a photo's very edge, where it is aligned worst; it fades towards the middle
SPREAD = 1.5  # cells: a seam keeps this far from a difference
OPEN, OLD, NEW, OUTSIDE = range(4)


def seam_labels(layers: Sequence[Layer]) -> np.ndarray:
    """Return the index of each cell's photo, or -1. The photos are cut into the mosaic one by one."""
    shape = grid_shape(layers)
    owner, colors, inside = np.full(shape, -1), np.zeros((*shape, 3), np.float32), np.zeros(shape, np.float32)
    for index, layer in enumerate(layers):
        window = layer.window
        old, new = inside[window] > 0, layer.inside > 0
        sides = np.array([OUTSIDE, OLD, NEW, OPEN], np.uint8)[old + 2 * new]
        if (overlap := old & new).any():
            difference = abs(colors[window] - layer.colors) @ np.full(3, 1 / 3, np.float32) * overlap
            costs = blur(difference, SPREAD) + BORDER_COST * (1 - np.minimum(inside[window], layer.inside)) ** 4
            costs = np.minimum(2 * costs, LEVELS - 1).astype(np.uint8)
            queues = np.full((2, LEVELS), -1), np.empty(costs.size, np.int64)
            _watershed(costs.ravel(), sides.ravel(), costs.shape[1], *queues)
        taken = sides == NEW
        owner[window][taken] = index
        np.copyto(colors[window], layer.colors, where=taken[..., None])
        np.copyto(inside[window], layer.inside, where=taken)
    return owner


@kernel
def _watershed(costs: U8_1D, sides: U8_1D, width: int, ends: I64_2D, following: I64_1D) -> None:
    """A watershed (Gracias et al. 2009): both sides claim the costliest open cells first, and meet in the valleys.

    Each cost has a queue: `ends` holds its first and last cell, and `following` the next one of each cell.
    """
    level = LEVELS - 1
    for cell in range(len(sides)):
        if sides[cell] == OLD or sides[cell] == NEW:
            _enqueue(cell, level, ends, following)
    while level >= 0:
        cell = ends[0, level]
        if cell < 0:
            level -= 1
            continue
        ends[0, level] = following[cell]
        # The rim of a layer is outside its photo, so no open cell lies there and a step cannot wrap around.
        for neighbour in (cell - 1, cell + 1, cell - width, cell + width):
            if 0 <= neighbour < len(sides) and sides[neighbour] == OPEN:
                sides[neighbour] = sides[cell]
                _enqueue(neighbour, int(costs[neighbour]), ends, following)
                level = max(level, costs[neighbour])


@subkernel
def _enqueue(cell: int, level: int, ends: np.ndarray, following: np.ndarray) -> None:
    if ends[0, level] < 0:
        ends[0, level] = cell
    else:
        following[ends[1, level]] = cell
    ends[1, level], following[cell] = cell, -1
