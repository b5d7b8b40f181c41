"""Gradients, by the 5×5 Sobel operator or by central differences, and their directions."""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import stage, subkernel
from outvote._jit.registers import LANES
from outvote._jit.signatures import F32_2D, F32_3D, I16_2D, U8_2D, U8_3D, ReadOnly

# The Sobel operator's response to a slope of one level per pixel.
GAIN = 128
# Square pixels. The operator smooths as much as a Gaussian of this variance.
BLUR_VARIANCE = 1.0
# Pixels, by which the operator reaches out.
MARGIN = 2
ONE, TWO, FOUR, SIX = map(np.int16, (1, 2, 4, 6))  # a type that leaves bytes whole and floats narrow
ARCTANGENT = tuple(map(np.float32, (0.995354, -0.288679, 0.079331)))  # its odd polynomial from -1 to 1


class ByteSobel(NamedTuple):
    """An 8-bit image on its way through the operator: the gradients of three rows."""

    planes: ReadOnly[U8_3D]
    halves: I16_2D  # the two vertical halves of the operator, with a margin
    along_x: I16_2D
    along_y: I16_2D
    energies: F32_2D  # squared magnitudes, with a register to spare
    sideways: U8_2D  # 1 where the gradient is nearer to the x axis


class FloatSobel(NamedTuple):
    """The same for an image of floats."""

    planes: ReadOnly[F32_3D]
    halves: F32_2D
    along_x: F32_2D
    along_y: F32_2D
    energies: F32_2D
    sideways: U8_2D


Sobel = ByteSobel | FloatSobel


def sobel_of(planes: np.ndarray) -> Sobel:
    """Make room to stream what `as_planes` gives through `sobel_row`."""
    record, kind = (ByteSobel, np.int16) if planes.dtype == np.uint8 else (FloatSobel, np.float32)
    width, frozen = planes.shape[2], planes.view()
    frozen.setflags(write=False)
    halves, parts = np.empty((2, width + 2 * MARGIN), kind), np.empty((2, 3, width), kind)
    energies, sideways = np.zeros((3, width + LANES), np.float32), np.zeros((3, width + LANES), np.uint8)
    return record(frozen, halves, parts[0], parts[1], energies, sideways)


@subkernel
def _filter_down(plane: Any, y: int, smooth: Any, slope: Any) -> None:
    """The image's border pixels repeat outwards."""
    last, width = len(plane) - 1, plane.shape[1]
    top, upper, middle = plane[max(y - 2, 0)], plane[max(y - 1, 0)], plane[y]
    lower, bottom = plane[min(y + 1, last)], plane[min(y + 2, last)]
    for x in range(width):
        sides = ONE * upper[x] + ONE * lower[x]
        smooth[x + MARGIN] = ONE * top[x] + ONE * bottom[x] + FOUR * sides + SIX * middle[x]
    for x in range(width):  # in one loop, the compiler would work on 64 bits
        slope[x + MARGIN] = ONE * bottom[x] - ONE * top[x] + TWO * lower[x] - TWO * upper[x]
    for x in range(MARGIN):
        smooth[x], smooth[width + MARGIN + x] = smooth[MARGIN], smooth[width + 1]
        slope[x], slope[width + MARGIN + x] = slope[MARGIN], slope[width + 1]


@subkernel
def _gradient(smooth: Any, slope: Any, x: int) -> tuple[Any, Any, np.float32]:
    narrow = smooth.dtype.type
    gx = narrow(smooth[x + 4] - smooth[x] + TWO * (smooth[x + 3] - smooth[x + 1]))
    gy = narrow(slope[x] + slope[x + 4] + FOUR * (slope[x + 1] + slope[x + 3]) + SIX * slope[x + 2])
    return gx, gy, np.float32(gx) ** 2 + np.float32(gy) ** 2


@subkernel
def _filter_across(smooth: Any, slope: Any, along_x: Any, along_y: Any, energy: Any) -> None:
    for x in range(len(along_x)):
        along_x[x], along_y[x], _ = _gradient(smooth, slope, x)
    for x in range(len(along_x)):  # in one loop, the whole numbers would fill only half a register
        energy[x] = np.float32(along_x[x]) ** 2 + np.float32(along_y[x]) ** 2


@subkernel
def _keep_stronger(smooth: Any, slope: Any, along_x: Any, along_y: Any, energy: Any) -> None:
    for x in range(len(along_x)):
        old, new = (along_x[x], along_y[x], energy[x]), _gradient(smooth, slope, x)
        along_x[x], along_y[x], energy[x] = new if new[2] > old[2] else old


@stage
def sobel_row(rows: Sobel, y: int) -> None:
    """Put the gradients of row `y` in place `y % 3` of `rows`.

    Each pixel takes the channel that changes most, so that colours of equal brightness have an edge.
    """
    along_x, along_y, energy = rows.along_x[y % 3], rows.along_y[y % 3], rows.energies[y % 3]
    for channel in range(len(rows.planes)):
        _filter_down(rows.planes[channel], y, rows.halves[0], rows.halves[1])
        if channel:
            _keep_stronger(rows.halves[0], rows.halves[1], along_x, along_y, energy)
        else:
            _filter_across(rows.halves[0], rows.halves[1], along_x, along_y, energy)
    sideways, narrow = rows.sideways[y % 3], along_x.dtype.type
    for x in range(len(along_x)):
        sideways[x] = narrow(abs(along_x[x])) >= narrow(abs(along_y[x]))


@subkernel
def central_differences(above: Any, row: Any, below: Any, x: int) -> tuple[np.float32, np.float32]:
    """Twice the gradient at column `x + 1` of the middle one of three rows."""
    return row[x + 2] - row[x], below[x + 1] - above[x + 1]


@subkernel
def half_turn_angle(x: Any, y: Any) -> float:
    """The direction of a line along (x, y), from 0 to π, within 0.04°. `atan2` takes ten times as long."""
    across, down = np.float32(abs(x)), np.float32(abs(y))
    ratio = (down - across) / (down + across + np.float32(1e-30))
    turn = ratio * (ARCTANGENT[0] + ratio**2 * (ARCTANGENT[1] + ratio**2 * ARCTANGENT[2]))
    angle = max(np.float32(math.pi / 4) + turn, np.float32(0))
    mirrored = np.float32(math.pi) - angle
    return float(angle if x * y >= 0 else mirrored)


@subkernel
def full_turn_share(x: np.float32, y: np.float32) -> np.float32:
    """The angle as a share of a full turn, to a quarter of a degree. Unlike `atan2`, this is vectorized."""
    ratio = (abs(y) - abs(x)) / (abs(y) + abs(x) + np.float32(1e-20))  # the tangent of the angle from the diagonal
    turn = np.float32(0.125) + ratio * (np.float32(0.16845) - np.float32(0.04345) * abs(ratio))
    turn = np.float32(0.5) - turn if x < 0 else turn
    return np.float32(1) - turn if y < 0 else turn
