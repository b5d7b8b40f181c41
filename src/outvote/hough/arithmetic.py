"""Angles and small least-squares problems inside kernels."""

import math
from typing import Any

import numpy as np

from outvote._jit import subkernel

ARCTANGENT = tuple(map(np.float32, (0.995354, -0.288679, 0.079331)))  # its odd polynomial from -1 to 1


@subkernel
def half_turn_angle(x: float, y: float) -> float:
    """The direction of a line along (x, y), from 0 to π, within 0.04°. `atan2` takes ten times as long."""
    across, down = np.float32(abs(x)), np.float32(abs(y))
    ratio = (down - across) / (down + across + np.float32(1e-30))
    turn = ratio * (ARCTANGENT[0] + ratio**2 * (ARCTANGENT[1] + ratio**2 * ARCTANGENT[2]))
    angle = max(np.float32(math.pi / 4) + turn, np.float32(0))
    mirrored = np.float32(math.pi) - angle
    return float(angle if x * y >= 0 else mirrored)


@subkernel
def clamp(value: Any, last: Any) -> Any:
    """From 0 to `last`, and 0 for NaN. It takes two instructions, where `min` and `max` take many."""
    value = value if value > 0 else last - last
    return value if value < last else last


@subkernel
def solve_in_place(system: Any, size: int) -> float:
    """Reduce normal equations, with their right side in column `size`, so that this column is the solution.

    They are positive definite, so no pivot is needed; singular ones give NaN. Returns the determinant.
    """
    determinant = 1.0
    for pivot in range(size):
        determinant, inverse = determinant * system[pivot, pivot], 1 / system[pivot, pivot]
        for column in range(pivot, size + 1):
            system[pivot, column] *= inverse
        for row in range(size):
            factor = system[row, pivot] if row != pivot else 0.0
            for column in range(pivot, size + 1):
                system[row, column] -= factor * system[pivot, column]
    return determinant


@subkernel
def add_equation(system: Any, terms: Any, weight: float) -> None:
    """Add one equation, a tuple of its coefficients and then its right side, to normal equations."""
    for row in range(len(terms)):
        weighted = weight * terms[row]
        for column in range(len(terms)):
            system[row, column] += weighted * terms[column]


@subkernel
def clear(array: Any) -> None:
    for index in range(array.size):
        array.flat[index] = 0
