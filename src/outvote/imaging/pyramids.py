"""An image at other sizes. Pixel u of an image that is reduced by a factor f shows f (u + 1/2) - 1/2."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_1D, F32_2D, F32_3D, U8_2D, U8_3D, ReadOnly


def reduce(image: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each square of `factor` pixels, for gray or RGB bytes and for gray floats."""
    from PIL import Image

    return np.array(Image.fromarray(image).reduce(factor))


def resize(image: np.ndarray, size: Sequence[int], method: Literal["bilinear", "bicubic"] = "bicubic") -> np.ndarray:
    """Resample to a (width, height), without aliasing. It takes what `reduce` takes."""
    from PIL import Image

    return np.array(Image.fromarray(image).resize((int(size[0]), int(size[1])), Image.Resampling[method.upper()]))


def halve(planes: np.ndarray) -> np.ndarray:
    """Reduce (channels, height, width) by 2, many times as fast as `reduce`. An odd last row or column is left out."""
    halved = np.empty((len(planes), planes.shape[1] // 2, planes.shape[2] // 2), planes.dtype)
    (_halve_bytes if planes.dtype == np.uint8 else _halve_floats)(planes, halved)
    return halved


@kernel
def _halve_bytes(planes: ReadOnly[U8_3D], halved: U8_3D) -> None:
    for channel, y in np.ndindex(halved.shape[:2]):
        upper, lower, row = planes[channel, 2 * y], planes[channel, 2 * y + 1], halved[channel, y]
        for x in range(len(row)):
            row[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + np.uint8(2)) >> np.uint8(2)


@kernel
def _halve_floats(planes: ReadOnly[F32_3D], halved: F32_3D) -> None:
    for channel, y in np.ndindex(halved.shape[:2]):
        upper, lower, row = planes[channel, 2 * y], planes[channel, 2 * y + 1], halved[channel, y]
        for x in range(len(row)):
            row[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) * np.float32(0.25)


def double(gray: np.ndarray, out: np.ndarray) -> None:
    """Enlarge twice into the float32 `out`, by bilinear interpolation with the border repeated."""
    _double(gray, np.empty(gray.shape[1] + 2, np.float32), out)


@kernel
def _double(gray: ReadOnly[U8_2D] | ReadOnly[F32_2D], line: F32_1D, doubled: F32_2D) -> None:
    (height, width), near, far = gray.shape, np.float32(0.75), np.float32(0.25)
    for y in range(2 * height):
        nearer, farther, row = gray[y // 2], gray[min(max(y // 2 + 2 * (y % 2) - 1, 0), height - 1)], doubled[y]
        for x in range(width):
            line[x + 1] = near * nearer[x] + far * farther[x]
        line[0], line[width + 1] = line[1], line[width]
        for x in range(width):
            row[2 * x], row[2 * x + 1] = near * line[x + 1] + far * line[x], near * line[x + 1] + far * line[x + 2]
