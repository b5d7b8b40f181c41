"""Two-band blending (Brown and Lowe 2003): detail changes photo sharply at a seam, and brightness slowly.

The low band is worked out on small layers, and the canvas is drawn tile by tile, so little else takes memory.
"""

import itertools
import math
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_1D, F32_2D, F32_3D, U8_3D, U16_3D
from outvote.features.sources import BULK
from outvote.io import progress, require
from outvote.panorama.canvas import Canvas
from outvote.panorama.exposure import estimate_exposure
from outvote.panorama.highlights import raised, reconstruct_highlights
from outvote.panorama.layers import Layer, normalized, smooth, weighted
from outvote.panorama.photos import Photo, on_one_scale
from outvote.panorama.seams import seam_labels
from outvote.panorama.tone import WHITE, Tone, develop, map_tones

LAYER_CELLS = 60_000  # the most cells of one photo, so that seams take the same time at any resolution
SMALLEST_CELL = 4  # pixels across; a seam need not be placed more finely
FADE = 0.15  # of a photo's radius: the distance over which brightness passes to the next photo
LOW_BAND = 5  # cells that are averaged for the low frequencies
LARGEST_CORRECTION = 24  # gray levels; a larger difference is an object that moved, and must leave no halo
LAMP = 4  # times the top of a photo's bulk; what is brighter is a light or a glint
TILE = 256  # pixels across; a tile and its maps stay in the second-level cache
UNCLIPPED = np.empty((0, 0, 4), np.float32)  # in place of the highlights of a tile without any


class _Plan(NamedTuple):
    """What is worked out for one photo on its layer. `field` is from `_fields`."""

    layer: Layer
    tone: Tone
    highlights: np.ndarray
    field: np.ndarray


def draw(photos: Sequence[Photo], canvas: Canvas, pool: Executor) -> tuple[np.ndarray, np.ndarray]:
    """Return the RGB image, as deep as the deepest photo, and the mask of the pixels that a photo covers."""
    photos, black, white = on_one_scale(photos)
    plans, (width, height), dtype = _plan(photos, white, canvas, pool), canvas.size.astype(int), photos[0].pixels.dtype
    rounding = np.float32(0 if dtype.kind == "f" else 0.5)
    image, mask = np.zeros((height, width, 3), dtype), np.zeros((height, width), bool)

    def draw_tile(corner: tuple[int, int]) -> None:
        top, left = corner
        ys, xs = np.arange(top, min(top + TILE, height)), np.arange(left, min(left + TILE, width))
        tile, totals = image[top : top + TILE], np.zeros((len(ys), len(xs)), np.float32)
        cells = np.array(corner) // plans[0].layer.cell - 1, (np.array(corner) + TILE) // plans[0].layer.cell + 4
        for index, (layer, tone, highlights, field) in enumerate(plans):
            if field[part := layer.part(*cells)][..., 3].any():
                colors, maps = canvas.warp(index, photos[index], xs, ys, sharp=True)
                factors, enlarged = layer.enlarged(tone.factors, xs, ys), layer.enlarged(field, xs, ys)
                clipped = layer.enlarged(highlights, xs, ys) if highlights[part][..., 3].any() else UNCLIPPED
                _blend((colors, tile), maps[2], factors, tone.curve, clipped, enlarged, rounding, left, totals)
        mask[top : top + TILE, left : left + TILE] = totals > 0

    corners = list(itertools.product(range(0, height, TILE), range(0, width, TILE)))
    list(progress(pool.map(draw_tile, corners), "Blending", len(corners)))
    if black:
        np.add(image, black, out=image, where=mask[..., None])
    return image, mask


def _plan(photos: Sequence[Photo], white: float, canvas: Canvas, pool: Executor) -> list[_Plan]:
    cell = max(SMALLEST_CELL, math.ceil(math.sqrt(np.median([photo.size.prod() for photo in photos]) / LAYER_CELLS)))
    smalls = list(pool.map(lambda photo: photo.reduced(1 / cell), photos))
    level, closed = max(map(_gray_level, smalls)) or white / 255, canvas.period is not None
    layers = list(pool.map(lambda index: Layer.of(canvas, index, smalls[index], cell, level), range(len(photos))))
    tones = map_tones(layers, estimate_exposure(layers), canvas, white)
    highlights = reconstruct_highlights(layers, white, closed)
    fields = _fields(layers, max(round(FADE * np.median([photo.radius for photo in photos]) / cell), 1), closed)
    return list(map(_Plan, layers, tones, highlights, fields))


def _gray_level(photo: Photo) -> float:
    """Return a 255th of the values in use. Sixteen bits may hold only twelve, and a lamp must not count."""
    if photo.pixels.dtype == np.uint8:
        return 1.0
    return min(float(photo.pixels.max()), LAMP * float(np.quantile(photo.pixels[::4, ::4], BULK))) / 255


def _fields(layers: Sequence[Layer], fade: int, closed: bool) -> list[np.ndarray]:
    """Return for each layer four numbers a cell: what to add to red, green and blue, and the weight of its detail."""
    cv2, owner = require("cv2", "photos"), seam_labels(layers)
    owned = [(owner[layer.window] == index).astype(np.float32) for index, layer in enumerate(layers)]
    rings = [closed and own.shape[1] == owner.shape[1] for own in owned]
    sums = np.zeros((*owner.shape, 4), np.float32)
    for layer, own, ring in zip(layers, owned, rings, strict=True):
        sums[layer.window] += weighted(layer.colors, smooth(own, fade, ring) * np.sqrt(layer.inside))
    faded, fields = normalized(sums), []
    for layer, own, ring in zip(layers, owned, rings, strict=True):
        difference = np.clip(faded[layer.window] - layer.colors, -LARGEST_CORRECTION, LARGEST_CORRECTION)
        covered = ((layer.inside > 0) & (sums[layer.window][..., 3] > 1e-6)).astype(np.float32)
        low_band = normalized(smooth(weighted(difference * np.float32(layer.level), covered), LOW_BAND, ring))
        fields.append(cv2.merge([low_band, cv2.blur(own, (3, 3)) ** 3]))
    return fields


@kernel
def _blend(
    pixels: tuple[U8_3D, U8_3D] | tuple[U16_3D, U16_3D] | tuple[F32_3D, F32_3D],
    inside: F32_2D,
    factors: F32_2D,
    curve: F32_1D,
    highlights: F32_3D,
    field: F32_3D,
    rounding: np.float32,
    left: int,
    totals: F32_2D,
) -> None:
    """Add a photo to the running weighted mean of a tile. At the rim, a photo fills what its owner just misses."""
    colors, rows = pixels
    for y in range(inside.shape[0]):
        row = rows[y, left:]
        for x in range(inside.shape[1]):
            if inside[y, x] > 0:
                weight = field[y, x, 3] + np.float32(1e-6)
                totals[y, x] += weight
                share = weight / totals[y, x]
                developed = develop(colors[y, x], factors[y, x], curve)
                if len(highlights):
                    developed = raised(developed, colors[y, x], highlights[y, x], curve[WHITE])
                for channel in range(3):
                    value = row[x, channel] + share * (developed[channel] + field[y, x, channel] - row[x, channel])
                    row[x, channel] = min(max(value + rounding, np.float32(0)), curve[WHITE])
