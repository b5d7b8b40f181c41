"""From a caller's array to the gray values that detectors and matchers work on."""

import math
from typing import Any

import numpy as np
from PIL import Image


def as_numbers(image: Any, name: str = "image") -> np.ndarray:
    """The argument as an array, if it holds real numbers."""
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        kind = array.dtype if isinstance(image, np.ndarray) else type(image).__name__
        raise TypeError(f"{name} must be an array of numbers, not {kind}; ov.io.read_image reads files.")
    return array


def as_channels(image: Any, name: str = "image") -> np.ndarray:
    """A checked image as (height, width, channels). A second or fourth channel is opacity."""
    array = as_numbers(image, name)
    if array.ndim not in (2, 3) or (array.ndim == 3 and not 1 <= array.shape[2] <= 4):
        raise ValueError(f"{name} must have the shape (height, width) or (height, width, 1 to 4), not {array.shape}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}.")
    return array[..., None] if array.ndim == 2 else array


def as_bytes(image: Any, name: str = "image") -> np.ndarray:
    """Eight-bit gray or RGB, without opacity. Any other depth is stretched from its darkest to its brightest."""
    channels = as_channels(image, name)
    colours = channels[..., 0] if channels.shape[2] < 3 else channels[..., :3]
    if colours.dtype != np.uint8:
        low, span = _value_range(colours, name)
        colours = np.rint((colours - low) * (255 / span)).astype(np.uint8)
    return np.ascontiguousarray(colours)


def as_gray(image: Any, name: str = "image") -> np.ndarray:
    """Eight-bit brightness."""
    colours = as_bytes(image, name)
    return colours if colours.ndim == 2 else np.array(Image.fromarray(colours).convert("L"))


def as_planes(image: Any, name: str = "image") -> tuple[np.ndarray, float]:
    """An image as (channels, height, width), in bytes or floats from 0 to 1, and how many levels 1 stands for."""
    planes, level = np.moveaxis(as_channels(image, name), 2, 0), 1.0
    if len(planes) in (2, 4):
        # What lies under transparent pixels is not seen, and the outline of the opaque ones is.
        colours, alpha = planes[:-1], planes[-1:]
        opaque = alpha.min() == alpha.max()
        planes = colours if opaque else np.concatenate([colours * (alpha / alpha.max()), alpha])
    if planes.dtype != np.uint8:
        low, level = _value_range(planes, name)
        planes = ((planes - low) / level).astype(np.float32, order="C")
    return np.ascontiguousarray(planes), level


def as_unit_gray(image: Any, name: str = "image") -> np.ndarray:
    """The mean of the channels, stretched to floats from 0 to 1."""
    gray = as_planes(image, name)[0].mean(axis=0, dtype=np.float32)
    return (gray - gray.min()) / (np.ptp(gray) or 1)


def _value_range(values: np.ndarray, name: str) -> tuple[float, float]:
    """The lowest value and the span, which is 1 for a blank image."""
    low, high = float(values.min()), float(values.max())
    if not math.isfinite(high - low):
        raise ValueError(f"{name} has NaN or infinite pixels; fill them first.")
    return low, (high - low) or 1.0
