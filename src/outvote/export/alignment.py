"""One photo, laid over another."""

from typing import Any

import numpy as np
from PIL import Image

CORNER_FROM_CENTER = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # Pillow counts from a pixel's corner


def aligned(image2: np.ndarray, model: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Image 2 in the pixels of image 1, which has this `shape`, for a map with `x2 ~ matrix x1`. The rest is black."""
    matrix = CORNER_FROM_CENTER @ model.matrix @ np.linalg.inv(CORNER_FROM_CENTER)
    coefficients, size = (matrix / matrix[2, 2]).ravel()[:8].tolist(), (shape[1], shape[0])

    def warp(pixels: np.ndarray) -> np.ndarray:
        kind, interpolation = Image.Transform.PERSPECTIVE, Image.Resampling.BICUBIC
        return np.array(Image.fromarray(pixels).transform(size, kind, coefficients, interpolation))

    if image2.dtype in (np.uint8, bool):
        return warp(image2)
    # Pillow holds deeper pixels only as one channel of floats.
    planes = [warp(plane.astype(np.float32)) for plane in np.moveaxis(np.atleast_3d(image2), 2, 0)]
    warped = np.dstack(planes).reshape(*shape[:2], *image2.shape[2:])
    if image2.dtype.kind != "f":
        warped = np.rint(warped, dtype=float).clip(np.iinfo(image2.dtype).min, np.iinfo(image2.dtype).max)
    return warped.astype(image2.dtype)
