"""From a caller's array to the gray values that detectors and matchers work on."""

from typing import Any

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import U8_1D, U8_2D, U8_3D, U16_1D, ReadOnly
from outvote.imaging.contrast import LARGEST_READING, brightened, normalized
from outvote.imaging.pyramids import halve

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in Pillow and OpenCV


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


def as_bytes(image: Any, name: str = "image", brighten: bool = False) -> np.ndarray:
    """Eight-bit gray or RGB, without opacity. Any other depth is stretched over its `value_range`."""
    colours = without_opacity(image, name)
    if colours.dtype != np.uint8:
        levels = normalized(np.moveaxis(colours, 2, 0), name)[0]
        colours = np.rint(255 * np.moveaxis(brightened(levels) if brighten else levels.clip(0, 1), 0, 2))
    return np.ascontiguousarray(colours[..., 0] if colours.shape[2] == 1 else colours, np.uint8)


def as_brightness(image: Any, name: str = "image") -> np.ndarray:
    """Brightness from 0 to 255: bytes for an 8-bit image, and otherwise float32, which is `brightened` if dark."""
    colours = without_opacity(image, name)
    if colours.dtype != np.uint8:
        levels = normalized(np.moveaxis(colours, 2, 0), name)[0]
        return 255 * brightened(levels[0] if len(levels) == 1 else np.tensordot(LUMA, levels.clip(0, 1), 1))
    if colours.shape[2] == 1:
        return np.ascontiguousarray(colours[..., 0])
    from PIL import Image

    return np.array(Image.fromarray(np.ascontiguousarray(colours)).convert("L"))


def as_gray(image: Any, name: str = "image") -> np.ndarray:
    """Eight-bit brightness."""
    brightness = as_brightness(image, name)
    return brightness if brightness.dtype == np.uint8 else np.rint(brightness).astype(np.uint8)


def as_planes(image: Any, name: str = "image") -> tuple[np.ndarray, float]:
    """An image as (channels, height, width), in bytes or `normalized` floats, and how many levels 1 stands for."""
    channels = as_channels(image, name)
    if channels.shape[2] in (2, 4):
        # What lies under transparent pixels is not seen, and the outline of the opaque ones is.
        colours, alpha = channels[..., :-1], channels[..., -1:]
        if alpha.min() < alpha.max() and 0 < alpha.max() < LARGEST_READING:
            with np.errstate(over="ignore", invalid="ignore"):  # what is not finite is filled in below
                colours = np.dstack([colours * (alpha / alpha.max()), alpha])
        channels = colours
    if channels.dtype != np.uint8:
        return normalized(np.moveaxis(channels, 2, 0), name)
    if channels.shape[2] == 1:
        return np.ascontiguousarray(channels[None, ..., 0]), 1.0
    planes = np.empty((3, *channels.shape[:2]), np.uint8)
    is_coloured = _split_channels(np.ascontiguousarray(channels).ravel(), planes.reshape(3, -1))
    return planes if is_coloured else planes[:1], 1.0


def as_halved_planes(image: Any) -> tuple[np.ndarray, float]:
    """What `as_planes` gives, at half the size. A colour photo is read only once, which is most of the time."""
    channels = as_channels(image)
    if channels.dtype != np.uint8 or channels.shape[2] != 3:
        planes, level = as_planes(channels)
        return halve(planes), level
    rows, planes = (
        channels.reshape(len(channels), -1),
        np.empty((3, len(channels) // 2, channels.shape[1] // 2), np.uint8),
    )
    is_coloured = _halve_channels(np.ascontiguousarray(rows), np.empty(rows.shape[1], np.uint16), planes)
    return planes if is_coloured else planes[:1], 1.0


def as_unit_gray(image: Any, name: str = "image") -> np.ndarray:
    """The mean of the channels, stretched to floats from 0 to 1."""
    planes = as_planes(image, name)[0]
    gray = (planes if planes.dtype == np.uint8 else planes.clip(0, 1)).mean(axis=0, dtype=np.float32)
    return (gray - gray.min()) / (np.ptp(gray) or 1)


def without_opacity(image: Any, name: str) -> np.ndarray:
    """A checked image as (height, width, 1 or 3)."""
    channels = as_channels(image, name)
    return channels[..., : 1 if channels.shape[2] < 3 else 3]


@kernel
def _split_channels(pixels: ReadOnly[U8_1D], planes: U8_2D) -> bool:
    """Copy interleaved RGB into planes, several times as fast as NumPy does. Returns whether they differ."""
    reds, greens, blues, differences = planes[0], planes[1], planes[2], np.uint8(0)
    for index in range(len(reds)):
        red, green, blue = pixels[3 * index], pixels[3 * index + 1], pixels[3 * index + 2]
        reds[index], greens[index], blues[index] = red, green, blue
        differences |= (red ^ green) | (red ^ blue)
    return bool(differences)


@kernel
def _halve_channels(rows: ReadOnly[U8_2D], sums: U16_1D, planes: U8_3D) -> bool:
    """Average squares of four interleaved RGB pixels into planes. Returns whether those differ."""
    differences = np.uint8(0)
    for y in range(planes.shape[1]):
        upper, lower, reds, greens, blues = rows[2 * y], rows[2 * y + 1], planes[0, y], planes[1, y], planes[2, y]
        for x in range(len(sums)):
            sums[x] = upper[x] + lower[x] + 1  # which rounds
        for x in range(len(reds)):
            red = np.uint8(np.uint16(sums[6 * x] + sums[6 * x + 3]) >> 2)
            green = np.uint8(np.uint16(sums[6 * x + 1] + sums[6 * x + 4]) >> 2)
            blue = np.uint8(np.uint16(sums[6 * x + 2] + sums[6 * x + 5]) >> 2)
            reds[x], greens[x], blues[x] = red, green, blue
            differences |= (red ^ green) | (red ^ blue)
    return bool(differences)
