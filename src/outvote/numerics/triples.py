"""Vectors of three numbers inside kernels. As tuples they stay in registers."""

import math

import numpy as np

from outvote._jit import subkernel

Vector = tuple[float, float, float]


@subkernel
def row_of(array: np.ndarray, row: int) -> Vector:
    return np.float64(array[row, 0]), np.float64(array[row, 1]), np.float64(array[row, 2])


@subkernel
def column_of(table: np.ndarray, row: int, column: int | np.uint64) -> Vector:
    """Return three numbers from `row` down, in the table's own precision."""
    return table[row, column], table[row + 1, column], table[row + 2, column]


@subkernel
def set_row(array: np.ndarray, row: int, vector: Vector) -> None:
    array[row, 0], array[row, 1], array[row, 2] = vector


@subkernel
def along(start: Vector, step: Vector, times: float) -> Vector:
    return start[0] + times * step[0], start[1] + times * step[1], start[2] + times * step[2]


@subkernel
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@subkernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@subkernel
def product(matrix: np.ndarray, a: Vector) -> Vector:
    """Multiply by the top left 3x3 block of a matrix."""
    return dot(row_of(matrix, 0), a), dot(row_of(matrix, 1), a), dot(row_of(matrix, 2), a)


@subkernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@subkernel
def unit(a: Vector) -> Vector:
    scale = 1 / math.sqrt(dot(a, a))
    return scale * a[0], scale * a[1], scale * a[2]
