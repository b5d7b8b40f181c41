"""Vectors and matrices whose entries are floats or traced expressions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote._jit.expression import Expression, Scalar, sqrt, where

Vector = np.ndarray

TINY = 1e-100  # keeps the reflection of an all-zero row defined, and changes no other


def vector(*entries: Scalar) -> Vector:
    """An array that can hold expressions."""
    return np.array(entries, dtype=object)


def is_traced(value: Any) -> bool:
    """Whether this is an array that holds an expression."""
    return getattr(value, "dtype", None) == "O" and any(isinstance(entry, Expression) for entry in value.flat)


def unit(direction: Vector) -> Vector:
    """`direction`, or a matrix, scaled to length one."""
    flat = direction.ravel()
    return direction * (1 / sqrt(flat @ flat))


def cross(a: Vector, b: Vector) -> Vector:
    """The cross product."""
    return vector(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def cofactors(matrix: Any) -> Vector:
    """The transposed inverse of a 3×3 matrix, times its determinant."""
    a, b, c = matrix
    return np.array([cross(b, c), cross(c, a), cross(a, b)])


def determinant(matrix: Any) -> Scalar:
    """The determinant of a 3×3 matrix."""
    return matrix[0] @ cross(matrix[1], matrix[2])


def only_if(condition: Scalar, model: Vector) -> Vector:
    """`model` where `condition` holds, and elsewhere NaN, which marks a model as impossible."""
    return where(condition, model, math.nan)


def null_space(rows: Vector | Sequence[Vector]) -> Vector:
    """Orthonormal rows that are orthogonal to `rows`. Householder reflections need no pivoting."""
    work = np.array(rows, dtype=object)
    count, width = work.shape
    mirrors = []
    for index in range(count):
        mirror = work[index, index:].copy()
        length = sqrt(mirror @ mirror) + TINY
        weight = 1 / (length * (length + abs(mirror[0])))
        mirror[0] += where(mirror[0] < 0, -length, length)
        mirrors.append((mirror, weight))
        _reflect(work[index + 1 :, index:], mirror, weight)
    basis = np.eye(width)[count:].astype(object)
    for index in reversed(range(count)):
        _reflect(basis[:, index:], *mirrors[index])
    return basis


def _reflect(rows: Vector, mirror: Vector, weight: Scalar) -> None:
    for row in rows:
        row -= mirror * (weight * (row @ mirror))
