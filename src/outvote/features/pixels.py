"""Images as the detectors need them."""

from typing import Any

import numpy as np
from PIL import Image


def as_gray(image: Any, name: str = "image") -> np.ndarray:
    """Eight-bit brightness, from gray, RGB or RGBA. Any other depth is stretched from its darkest to its brightest."""
    image = np.asarray(image)
    if image.dtype.kind not in "buif":
        raise TypeError(f"{name} must be an array of numbers, not of {image.dtype}. Files are read by io.read_image.")
    if not image.size or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
        raise ValueError(f"{name} must have shape (height, width) or (height, width, 3), not {image.shape}.")
    if image.ndim == 3:
        image = image[..., 0] if image.shape[2] == 1 else image[..., :3]
    if image.dtype != np.uint8:
        if not np.isfinite(image).all():
            raise ValueError(f"{name} contains NaN or infinity.")
        image = image - float(image.min())
        image = np.rint(image * (255 / (image.max() or 1))).astype(np.uint8)
    return np.ascontiguousarray(image if image.ndim == 2 else Image.fromarray(image).convert("L"))


def check_count(max_features: int) -> None:
    if not isinstance(max_features, (int, np.integer)) or max_features < 1:
        raise ValueError(f"max_features must be a positive integer, not {max_features!r}.")
