"""This module builds rotation matrices, in arithmetic that can be traced into formulas."""

import numpy as np

from outvote.numerics import Vector, cross, unit


def cross_matrix(axis: Vector) -> Vector:
    """Return the matrix that takes `b` to `cross(axis, b)`."""
    x, y, z = axis
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])


def triad(first: Vector, second: Vector) -> Vector:
    """Return the rotation whose first row is along `first`, and whose second leans towards `second`."""
    along, normal = unit(first), unit(cross(first, second))
    return np.array([along, cross(normal, along), normal])


def turned(rotation: Vector, delta: Vector) -> Vector:
    """Return `rotation` followed by a turn of about `delta` radians (Cayley's map). No rounding errors build up."""
    half, rotation = cross_matrix(delta * 0.5), triad(rotation[0], rotation[1])
    return (np.eye(3) + (half + half @ half) * (2 / (1 + 0.25 * (delta @ delta)))) @ rotation


def mirror(normal: Vector) -> Vector:
    """Return the Householder reflection along `normal`. Two of them make a rotation."""
    return np.eye(3) - np.outer(normal, normal * (2 / (normal @ normal)))


def aligning(sources: Vector, targets: Vector) -> Vector:
    """Return the rotation that takes two directions nearest to two others."""
    (a, b), (c, d) = map(unit, sources), map(unit, targets)
    return triad(c + d, c - d).T @ triad(a + b, a - b)
