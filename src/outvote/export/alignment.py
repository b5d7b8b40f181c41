"""One photo, laid over another."""

from typing import Any

import numpy as np
from PIL import Image

CORNER_FROM_CENTER = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # Pillow counts from a pixel's corner


def aligned(image2: np.ndarray, model: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Image 2 in the pixels of image 1, which has this `shape`, for a map with `x2 ~ matrix x1`. The rest is black."""
    matrix = CORNER_FROM_CENTER @ model.matrix @ np.linalg.inv(CORNER_FROM_CENTER)
    coefficients, size = (matrix / matrix[2, 2]).ravel()[:8].tolist(), (shape[1], shape[0])
    warped = Image.fromarray(image2).transform(
        size, Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BICUBIC
    )
    return np.array(warped)
