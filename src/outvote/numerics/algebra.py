"""This module computes with vectors and matrices whose entries are floats or traced expressions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote._jit.expression import Expression, Scalar, sqrt, where

Vector = np.ndarray

# This length keeps the Householder reflection of an all-zero row defined, and changes no other.
TINY = 1e-100


def vector(*entries: Scalar) -> Vector:
    """Return an array that can hold expressions."""
    return np.array(entries, dtype=object)


def is_traced(value: Any) -> bool:
    """Return whether this is an array that holds an expression."""
    return getattr(value, "dtype", None) == "O" and any(isinstance(entry, Expression) for entry in value.flat)


def unit(direction: Vector) -> Vector:
    """Return `direction`, or a matrix, scaled to length one."""
    flat = direction.ravel()
    return direction * (1 / sqrt(flat @ flat))


def cross(a: Vector, b: Vector) -> Vector:
    """Return the cross product."""
    return vector(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def cofactors(matrix: Any) -> Vector:
    """Return the transposed inverse of a 3×3 matrix, times its determinant."""
    a, b, c = matrix
    return np.array([cross(b, c), cross(c, a), cross(a, b)])


def determinant(matrix: Any) -> Scalar:
    """Return the determinant of a 3×3 matrix."""
    return matrix[0] @ cross(matrix[1], matrix[2])


def only_if(condition: Scalar, model: Vector) -> Vector:
    """Return `model` where `condition` holds, and elsewhere NaN, which marks a model as impossible."""
    return where(condition, model, math.nan)


def null_space(rows: Vector | Sequence[Vector]) -> Vector:
    """Return orthonormal rows that are orthogonal to `rows`. Householder reflections need no pivoting."""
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
