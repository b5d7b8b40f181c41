"""Two-band blending (Brown and Lowe 2003): detail changes photo sharply at a seam, and brightness slowly.

The low band is worked out on small layers, and the canvas is drawn tile by tile, so little else takes memory.
"""

import itertools
import math
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_1D, F32_2D, F32_3D, U8_3D
from outvote.io import progress, require
from outvote.panorama.canvas import Canvas
from outvote.panorama.layers import Layer, exposure_gains
from outvote.panorama.photos import Photo
from outvote.panorama.seams import seam_labels

LAYER_CELLS = 60_000  # the most cells of one photo, so that seams take the same time at any resolution
SMALLEST_CELL = 4  # pixels across; a seam need not be placed more finely
FADE = 0.15  # of a photo's radius: the distance over which brightness passes to the next photo
LOW_BAND = 5  # cells that are averaged for the low frequencies
LARGEST_CORRECTION = 24  # gray levels; a larger difference is an object that moved, and must leave no halo
TILE = 256  # pixels across; a tile and its maps stay in the second-level cache


def draw(photos: Sequence[Photo], canvas: Canvas, pool: Executor) -> tuple[np.ndarray, np.ndarray]:
    """Return the RGB image, and the mask of the pixels that a photo covers."""
    cv2 = require("cv2", "photos")
    cell = max(SMALLEST_CELL, math.ceil(math.sqrt(np.median([photo.size.prod() for photo in photos]) / LAYER_CELLS)))
    layers = list(pool.map(lambda index: Layer.of(canvas, index, photos[index], cell), range(len(photos))))
    gains = exposure_gains(layers)
    for layer, gain in zip(layers, gains, strict=True):
        layer.colors = np.minimum(cv2.transform(layer.colors, np.diag(gain)), 255)
    fields = _fields(layers, max(round(FADE * np.median([photo.radius for photo in photos]) / cell), 1))
    width, height = canvas.size.astype(int)
    image, mask = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), bool)

    def draw_tile(corner: tuple[int, int]) -> None:
        top, left = corner
        ys, xs = np.arange(top, min(top + TILE, height)), np.arange(left, min(left + TILE, width))
        tile, totals = image[top : top + TILE], np.zeros((len(ys), len(xs)), np.float32)
        cells = np.array(corner) // cell - 1, (np.array(corner) + TILE) // cell + 4
        for index, (layer, field) in enumerate(zip(layers, fields, strict=True)):
            if field[layer.part(*cells)][..., 3].any():
                colors, inside = canvas.warp(index, photos[index], xs, ys, sharp=True)
                row, column = (np.array(corner) + 0.5) / cell + 0.5 - layer.start
                to_cells = np.array([[1 / cell, 0, column], [0, 1 / cell, row]])
                enlarged = cv2.warpAffine(
                    field, to_cells, totals.shape[::-1], flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
                )
                _blend(colors, inside, gains[index], enlarged, left, tile, totals)
        mask[top : top + TILE, left : left + TILE] = totals > 0

    corners = list(itertools.product(range(0, height, TILE), range(0, width, TILE)))
    list(progress(pool.map(draw_tile, corners), "Blending", len(corners)))
    return image, mask


def _fields(layers: Sequence[Layer], fade: int) -> list[np.ndarray]:
    """Return for each layer four numbers a cell: what to add to red, green and blue, and the weight of its detail."""
    cv2, owner = require("cv2", "photos"), seam_labels(layers)

    def smooth(values: np.ndarray, cells: int) -> np.ndarray:
        return cv2.blur(cv2.blur(values, (cells | 1, cells | 1)), (cells | 1, cells | 1))

    def weighted(colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return cv2.merge([*(plane * weights for plane in cv2.split(colors)), weights])

    def mean(sums: np.ndarray) -> np.ndarray:
        *planes, weights = cv2.split(sums)
        return cv2.merge([plane / np.maximum(weights, 1e-6) for plane in planes])

    owned = [(owner[layer.window] == index).astype(np.float32) for index, layer in enumerate(layers)]
    sums = np.zeros((*owner.shape, 4), np.float32)
    for layer, own in zip(layers, owned, strict=True):
        sums[layer.window] += weighted(layer.colors, smooth(own, fade) * np.sqrt(layer.inside))
    faded, fields = mean(sums), []
    for layer, own in zip(layers, owned, strict=True):
        difference = np.clip(faded[layer.window] - layer.colors, -LARGEST_CORRECTION, LARGEST_CORRECTION)
        covered = ((layer.inside > 0) & (sums[layer.window][..., 3] > 1e-6)).astype(np.float32)
        fields.append(cv2.merge([mean(smooth(weighted(difference, covered), LOW_BAND)), cv2.blur(own, (3, 3)) ** 3]))
    return fields


@kernel
def _blend(
    colors: U8_3D,
    inside: F32_2D,
    gains: F32_1D,
    field: F32_3D,
    left: int,
    rows: U8_3D,
    totals: F32_2D,
) -> None:
    """Add a photo to the running weighted mean of a tile. At the rim, a photo fills what its owner just misses."""
    for y in range(inside.shape[0]):
        row = rows[y, left:]
        for x in range(inside.shape[1]):
            if inside[y, x] > 0:
                weight = field[y, x, 3] + np.float32(1e-6)
                totals[y, x] += weight
                share = weight / totals[y, x]
                for channel in range(3):
                    value = min(colors[y, x, channel] * gains[channel], np.float32(255)) + field[y, x, channel]
                    value = row[x, channel] + share * (value - row[x, channel])
                    row[x, channel] = min(max(value + np.float32(0.5), np.float32(0)), np.float32(255))
