"""A photo to be stitched, and its coordinates.

Geometry is done in *units*: from the middle of the photo, in half diagonals. They do not depend on its resolution.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from outvote.io import require


@dataclass(frozen=True, eq=False)
class Photo:
    """RGB pixels, uint8 or uint16."""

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

    def with_type(self, dtype: np.dtype) -> "Photo":
        """Return the photo with at least as many bits. White stays white."""
        return self if self.pixels.dtype == dtype else Photo(self.pixels * np.uint16(257))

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


def to_units(pixels: Any, size: np.ndarray) -> np.ndarray:
    """Convert to units the pixels of a photo of this width and height."""
    return (2 * np.asarray(pixels) - (size - 1)) / np.hypot(*size)


def undistort(points: np.ndarray, distortion: float) -> np.ndarray:
    """Return the homogeneous points of an ideal lens, by the division model (Fitzgibbon 2001)."""
    return np.concatenate([points, 1 + distortion * np.sum(points * points, axis=-1, keepdims=True)], axis=-1)
