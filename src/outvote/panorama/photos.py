"""A photo to be stitched, and its coordinates.

Geometry is done in *units*: from the middle of the photo, in half diagonals. They do not depend on its resolution.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from outvote.io import require

HEADROOM = 1000  # times the highest measurement: beyond what any gain reaches


@dataclass(frozen=True, eq=False)
class Photo:
    """RGB pixels: uint8, uint16, or finite float32."""

    pixels: np.ndarray

    @cached_property
    def size(self) -> np.ndarray:
        return np.array(self.pixels.shape[1::-1])

    @cached_property
    def radius(self) -> float:
        """Pixels in a unit."""
        return float(np.hypot(*self.size)) / 2

    @cached_property
    def extent(self) -> np.ndarray:
        """The lower right corner, in units."""
        return self.size / (2 * self.radius)

    def outline(self) -> np.ndarray:
        """Return points around the border, in units."""
        side = np.column_stack([np.linspace(-1, 1, 33), np.ones(33)])
        return np.vstack([side, -side, side[:, ::-1], -side[:, ::-1]]) * self.extent

    def reduced(self, factor: float) -> "Photo":
        """Return the photo at `factor` times the width and height, if that is less."""
        cv2, pixels = require("cv2", "photos"), self.pixels
        if factor >= 1:
            return self
        width, height = np.maximum(np.rint(self.size * factor), 1).astype(int).tolist()
        # Averaging areas is quick only for whole ratios, and interpolation is safe for those under two.
        while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
            pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
        return Photo(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR))


def on_one_scale(photos: Sequence[Photo]) -> tuple[list[Photo], float, float]:
    """Return the photos in their deepest type, with black at 0, the value that black had, and that of white.

    Floats have a white only if they lie from 0 to 1. Others are measurements, which nothing clips.
    """
    dtype, black = np.result_type(*{photo.pixels.dtype for photo in photos}), 0.0
    if floats := [photo.pixels for photo in photos if photo.pixels.dtype.kind == "f"]:
        black, top = min(0.0, *(float(each.min()) for each in floats)), max(float(each.max()) for each in floats)
        if black < 0 or top > 1:
            white = HEADROOM * (max(float(photo.pixels.max()) for photo in photos) - black)
            return [Photo(np.subtract(photo.pixels, black, dtype=dtype)) for photo in photos], black, white
    white = _white(dtype)
    factors = (dtype.type(white / _white(photo.pixels.dtype)) for photo in photos)
    return [photo if by == 1 else Photo(photo.pixels * by) for photo, by in zip(photos, factors, strict=True)], 0, white


def _white(dtype: np.dtype) -> float:
    return 1.0 if dtype.kind == "f" else np.iinfo(dtype).max


def to_units(pixels: Any, size: np.ndarray) -> np.ndarray:
    """Convert to units the pixels of a photo of this width and height."""
    return (2 * np.asarray(pixels) - (size - 1)) / np.hypot(*size)


def undistort(points: np.ndarray, distortion: float) -> np.ndarray:
    """Return the homogeneous points of an ideal lens, by the division model (Fitzgibbon 2001)."""
    return np.concatenate([points, 1 + distortion * np.sum(points * points, axis=-1, keepdims=True)], axis=-1)
