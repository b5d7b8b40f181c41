"""Tone mapping. Once exposure is evened out, a scene may span more than the file can hold.

Bright parts are then exposed less, over distances as large as a photo, and a shoulder takes what still reaches beyond
white. If nothing would clip, all values stay in proportion.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, F32_3D
from outvote.io import require
from outvote.panorama.canvas import Canvas
from outvote.panorama.exposure import Exposure
from outvote.panorama.layers import Layer

BRIGHTEST = 0.995  # the quantile that counts as a photo's brightest part; the rest may be glints and lamps
ADAPTATION = 0.7  # radii of a photo: the standard deviation over which its exposure is felt, too wide for a halo
KNOTS = 12  # along each side of a layer, between which that exposure is interpolated
LOWEST_KNEE = 0.65  # of white; the shoulder leaves the midtones alone

# The entries of a photo's tone curve, after its three gains.
KNEE, BEND, WHITE = range(3, 6)

Color = tuple[np.float32, np.float32, np.float32]


class Tone(NamedTuple):
    """How a photo is developed: a factor for each cell of its layer, and its curve, in the photo's own values."""

    factors: np.ndarray
    curve: np.ndarray


def map_tones(layers: Sequence[Layer], exposure: Exposure, canvas: Canvas, white: float) -> list[Tone]:
    """Return each photo's tone, and develop its layer. `white` is the largest value that a pixel can have."""
    ceiling = white / layers[0].level
    factors = [exposure.devignetting(layer) for layer in layers]

    def brightest() -> np.ndarray:
        return np.array([_brightest(*each) for each in zip(layers, exposure.gains, factors, strict=True)]) / ceiling

    tops = brightest()
    if (stops := -np.log(np.maximum(tops, 1))).any():
        factors = [factor * _adaptation(layer, canvas, stops) for factor, layer in zip(factors, layers, strict=True)]
        tops = brightest()
    knee, bend = _shoulder(float(tops.max()))
    tones = []
    for layer, factor, gains in zip(layers, factors, exposure.gains, strict=True):
        curves = [np.array([*gains, knee * top, bend / top, top], np.float32) for top in (ceiling, white)]
        _develop_layer(layer.colors, factor, curves[0])
        tones.append(Tone(factor, curves[1]))
    return tones


def _brightest(layer: Layer, gains: np.ndarray, factors: np.ndarray) -> float:
    """Return a high quantile of a layer's brightest channel, from every other row and column."""
    red, green, blue = (layer.colors[::2, ::2, channel] * gain for channel, gain in enumerate(gains))
    values = (np.maximum(np.maximum(red, green), blue) * factors[::2, ::2])[layer.inside[::2, ::2] > 0]
    return float(np.partition(values, rank := int(BRIGHTEST * len(values)))[rank]) if len(values) else 0.0


def _adaptation(layer: Layer, canvas: Canvas, stops: np.ndarray) -> np.ndarray:
    """Return a factor for each cell: the mean of the photos' log exposures `stops`, with more weight on near ones."""
    cv2, (height, width) = require("cv2", "photos"), layer.inside.shape
    rows, columns = (max(size * KNOTS // min(height, width), 2) for size in (height, width))
    # These are the places that a resize interpolates between.
    ys, xs = ((np.arange(count) + 0.5) * size / count - 0.5 for count, size in ((rows, height), (columns, width)))
    squares = canvas.squared_distances(*layer.pixels(ys, xs))
    weights = np.exp((squares.min(axis=2, keepdims=True) - squares) / (2 * ADAPTATION**2))
    return cv2.resize(np.exp(weights @ stops / weights.sum(axis=2)).astype(np.float32), (width, height))


def _shoulder(top: float) -> tuple[float, float]:
    """Return the knee and the bend of Reinhard's curve that takes `top` to white, in units of white."""
    if top <= 1:
        return 1.0, 0.0
    knee = max(1 - 2 * (top - 1), LOWEST_KNEE)
    return knee, 1 / (1 - knee) - 1 / (top - knee)


@subkernel
def develop(pixel: np.ndarray, factor: np.float32, curve: F32_1D) -> Color:
    """Return a pixel's colour in the panorama. The shoulder acts on the brightest channel, which keeps the hue."""
    r, g, b = factor * curve[0] * pixel[0], factor * curve[1] * pixel[1], factor * curve[2] * pixel[2]
    peak = max(r, g, b, curve[KNEE])
    excess = peak - curve[KNEE]
    scale = min(curve[KNEE] + excess / (np.float32(1) + curve[BEND] * excess), curve[WHITE]) / peak
    return r * scale, g * scale, b * scale


@kernel
def _develop_layer(colors: F32_3D, factors: F32_2D, curve: F32_1D) -> None:
    for y in range(colors.shape[0]):
        for x in range(colors.shape[1]):
            cell = colors[y, x]
            cell[0], cell[1], cell[2] = develop(cell, factors[y, x], curve)
