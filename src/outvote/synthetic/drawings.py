"""Grey pictures of known shapes, with exact, smooth edges."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from outvote.hough.detection import Segment
from outvote.models.curved.circle import Circle
from outvote.models.curved.ellipse import Ellipse
from outvote.models.flats.line import Line

SOFTNESS = 0.6  # pixels over which an edge rises, as through a sharp lens
STROKE_WIDTH = 2.0  # pixels, as from a fine pen


def drawing(shapes: Iterable[Any], size: tuple[int, int] = (640, 480), noise: float = 4.0, seed: int = 0) -> np.ndarray:
    """Draw an 8-bit image of this width and height, with Gaussian `noise` in grey levels.

    A `Line` parts a lighter side from a darker one, and a `Segment` is a dark stroke. A `Circle`, an `Ellipse` or a
    polygon, given as (n, 2) corners, is filled, each with another grey, over the shapes before it.
    """
    pixels = np.arange(size[0]) + 1j * np.arange(size[1])[:, None]
    image = np.full(pixels.shape, 128.0)
    for index, shape in enumerate(shapes):
        inside = (1 - np.tanh(_distance(shape, pixels) / SOFTNESS)) / 2
        if isinstance(shape, Line):
            image += (inside - 0.5) * 40
        else:
            image += inside * ((20 if isinstance(shape, Segment) else (220, 40, 175, 80)[index % 4]) - image)
    return np.clip(np.rint(image + np.random.default_rng(seed).normal(0, noise, image.shape)), 0, 255).astype(np.uint8)


def _distance(shape: Any, pixels: np.ndarray) -> np.ndarray:
    """Give the distance from each pixel, as a complex number, to the shape's outline. It is negative inside."""
    if isinstance(shape, Line):
        return pixels.real * shape.normal[0] + pixels.imag * shape.normal[1] + shape.offset
    if isinstance(shape, Circle):
        return abs(pixels - complex(*shape.center)) - shape.radius
    if isinstance(shape, Segment):
        return _to_segment(complex(*shape.start), complex(*shape.end), pixels) - STROKE_WIDTH / 2
    if isinstance(shape, Ellipse):
        local, (a, b) = (pixels - complex(*shape.center)) * np.exp(-1j * np.radians(shape.angle)) + 1e-9, shape.radii
        level = np.hypot(local.real / a, local.imag / b)
        return (level - 1) * level / np.hypot(local.real / a**2, local.imag / b**2)
    corners = np.asarray(shape, float) @ (1, 1j)
    distance, inside = np.full(pixels.shape, np.inf), np.zeros(pixels.shape, bool)
    for start, end in zip(corners, np.roll(corners, 1), strict=True):
        distance = np.minimum(distance, _to_segment(start, end, pixels))
        crosses = (start.imag > pixels.imag) != (end.imag > pixels.imag)
        inside ^= crosses & ((((pixels - start) / (end - start)).imag > 0) == (end.imag > start.imag))
    return np.where(inside, -distance, distance)


def _to_segment(start: complex, end: complex, pixels: np.ndarray) -> np.ndarray:
    return abs(pixels - start - np.clip(((pixels - start) / (end - start)).real, 0, 1) * (end - start))
