"""Highlight reconstruction. A sky that one photo clipped would turn gray when that photo is darkened.

Its colour is known only to be at least what the photo shows. So it is raised to that of the bright places nearby that
some photo did not clip.
"""

from collections.abc import Sequence

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_3D
from outvote.io import require
from outvote.panorama.layers import Layer, grid_shape, normalized, smooth, weighted
from outvote.panorama.tone import Color

NEAR_WHITE = 0.98  # of white; JPEG leaves a clipped area about so bright
HIGHLIGHTS = 0.8  # of white; above it, cameras compress values, which are then trusted less and less
CLIPPED_AREA = 9  # cells across; a smaller one is a glint, which may as well be darkened
PREFERENCE = 8  # the power of its brightness by which a place counts: sky then outweighs a roof
COARSE = 4  # cells across a cell of the colour field, which is smooth
REACHES = 3, 9, 27, 81  # coarse cells over which colours are averaged
FARTHER = 0.5  # the weight of each reach against the last


def reconstruct_highlights(layers: Sequence[Layer], white: float, closed: bool) -> list[np.ndarray]:
    """Raise the highlights of developed layers, and return for each the field with which `raised` does so.

    A field has a colour for each cell, as shares of `white`, and how much of the cell's surroundings is clipped.
    """
    cv2, ceiling = require("cv2", "photos"), white / layers[0].level
    areas = [cv2.blur((each.peaks >= NEAR_WHITE * ceiling).astype(np.float32), (CLIPPED_AREA,) * 2) for each in layers]
    if not any(area.any() for area in areas):
        return [np.zeros((*area.shape, 4), np.float32) for area in areas]
    colors = _bright_colors(layers, ceiling, closed)
    shares = [np.minimum(2 * area, 1) for area in areas]  # so that an area counts in full up to its rim
    fields = [cv2.merge([colors[layer.window], share]) for layer, share in zip(layers, shares, strict=True)]
    for layer, field in zip(layers, fields, strict=True):
        _raise_layer(layer.colors, layer.originals, field, np.float32(ceiling))
    return fields


def _bright_colors(layers: Sequence[Layer], ceiling: float, closed: bool) -> np.ndarray:
    """Return for the whole grid a mean of the unclipped colours nearby, in which the brightest count most."""
    cv2, (height, width) = require("cv2", "photos"), grid_shape(layers)
    sums = np.zeros((height, width, 4), np.float32)
    for layer in layers:
        trust = np.clip((NEAR_WHITE - layer.peaks / ceiling) / (NEAR_WHITE - HIGHLIGHTS), 0, 1) * (layer.inside > 0)
        colors = layer.colors / ceiling
        sums[layer.window] += weighted(colors, trust * cv2.pow(cv2.cvtColor(colors, cv2.COLOR_RGB2GRAY), PREFERENCE))
    sums = cv2.resize(sums, (-(-width // COARSE), -(-height // COARSE)), interpolation=cv2.INTER_AREA)
    spread = np.sum([smooth(sums, reach, closed) * FARTHER**step for step, reach in enumerate(REACHES)], axis=0)
    return cv2.resize(normalized(spread), (width, height))


@subkernel
def raised(color: Color, pixel: np.ndarray, highlight: F32_1D, white: np.float32) -> Color:
    """Return the developed `color` of a photo's pixel, raised towards the highlight's if the pixel is near white."""
    zero, (r, g, b) = np.float32(0), color
    red, green, blue = np.float32(pixel[0]), np.float32(pixel[1]), np.float32(pixel[2])
    nearness = (max(red, green, blue) / white - np.float32(HIGHLIGHTS)) * np.float32(1 / (1 - HIGHLIGHTS))
    share = highlight[3] * max(nearness, zero)
    return (
        r + share * max(red * highlight[0] - r, zero),
        g + share * max(green * highlight[1] - g, zero),
        b + share * max(blue * highlight[2] - b, zero),
    )


@kernel
def _raise_layer(colors: F32_3D, originals: F32_3D, field: F32_3D, white: np.float32) -> None:
    for y in range(colors.shape[0]):
        for x in range(colors.shape[1]):
            cell = colors[y, x]
            cell[0], cell[1], cell[2] = raised((cell[0], cell[1], cell[2]), originals[y, x], field[y, x], white)
