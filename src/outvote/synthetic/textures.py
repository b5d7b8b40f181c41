"""Weathered masonry that never repeats, as a function of the place on a surface."""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import subkernel

JOINT_WIDTH = 0.012  # metres on either side of a block's edge
COARSEST_STAIN = 0.7  # metres, about the size of a block
OCTAVES = 5  # each is 2.3 times finer, down to 2.5 cm, or about a pixel


class Masonry(NamedTuple):
    """Masonry is rows of blocks of one size, each with its own tint."""

    color: tuple[float, float, float]  # linear RGB
    block: tuple[float, float]  # metres
    variety: float  # of the tints
    joints: float  # how much darker they are; negative for lighter

    def numbers(self) -> tuple[float, ...]:
        """Give the row that `paint` reads."""
        return *self.color, *self.block, self.variety, self.joints


@subkernel
def paint(material: np.ndarray, pattern: int, u: float, v: float, footprint: float) -> tuple[float, float, float]:
    """Give the color at (u, v). Detail finer than a pixel's `footprint` fades, or it would flicker between views."""
    red, green, blue, width, height, variety, joints = material
    row = math.floor(v / height)
    along = u / width + _random(row, 0, pattern)
    column = math.floor(along)
    to_edge = min((0.5 - abs(along - column - 0.5)) * width, (0.5 - abs(v / height - row - 0.5)) * height)
    blurred = max(JOINT_WIDTH, footprint)
    joint = max(1 - to_edge / blurred, 0.0) * JOINT_WIDTH / blurred
    variety *= min(height / footprint / 2, 1.0) * min(0.5 + to_edge / footprint, 1.0)
    shade, warmth = variety * _random(column, row, pattern + 1), 0.45 * variety * _random(column, row, pattern + 2)
    stain, size = 0.0, COARSEST_STAIN
    for octave in range(OCTAVES):
        if size <= footprint:
            break
        stain += min(size / footprint - 1, 1.0) * _smooth_noise(u / size, v / size, pattern + 3 + octave)
        size *= 1 / 2.3
    light = (1 + shade) * (1 - joints * joint) * max(1 + 0.42 * stain, 0.1)
    return red * light * (1 + warmth), green * light, blue * light * (1 - warmth)


@subkernel
def _smooth_noise(u: float, v: float, pattern: int) -> float:
    column, row = math.floor(u), math.floor(v)
    right, up = u - column, v - row
    right, up = right * right * (3 - 2 * right), up * up * (3 - 2 * up)
    lower = _random(column, row, pattern) * (1 - right) + _random(column + 1, row, pattern) * right
    upper = _random(column, row + 1, pattern) * (1 - right) + _random(column + 1, row + 1, pattern) * right
    return lower + up * (upper - lower)


@subkernel
def _random(column: int, row: int, pattern: int) -> float:
    """Hash to a number between -0.5 and 0.5."""
    bits = (column * 0x2545F491 + row * 0x4F6CDD1D + pattern * 0x6C078965) & 0xFFFFFFFF
    bits = (bits ^ (bits >> 15)) * 0x2C1B3C6D & 0xFFFFFFFF
    bits = (bits ^ (bits >> 13)) * 0x297A2D39 & 0xFFFFFFFF
    return bits * 2.0**-32 - 0.5
