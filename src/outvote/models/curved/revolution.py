"""Cones and tori share an axis, which the quadratic part of their equation gives away."""

import numpy as np

from outvote.models.curved.round import length
from outvote.numerics import Scalar, Vector, determinant, null_space, sqrt, unit, vector, where


def quadric_terms(point: Vector) -> Vector:
    """Return the ten monomials of a point up to the second degree, the highest first."""
    x, y, z = point
    return vector(x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z, x, y, z, 1.0)


def quadratic_part(coefficients: Vector) -> Vector:
    """Return the symmetric matrix that the coefficients of `quadric_terms` begin with."""
    return coefficients[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


def axis_of(matrix: Vector) -> tuple[Vector, Scalar]:
    """Return the axis of a symmetric matrix with two equal eigenvalues, and that eigenvalue."""
    mean = np.trace(matrix) * (1 / 3)
    traceless = matrix - np.eye(3) * mean
    size = sqrt(np.sum(traceless * traceless) * (1 / 6))
    double = where(determinant(traceless) > 0, -size, size)
    rank_one = traceless - np.eye(3) * double
    column = rank_one[0]
    for other in rank_one[1:]:
        column = where(other @ other > column @ column, other, column)
    return unit(rank_one @ (rank_one @ column)), mean + double


def meridian(point: Vector, origin: Vector, axis: Vector) -> tuple[Scalar, Scalar]:
    """Return a point's distance from the axis, and its height along it."""
    across = null_space([axis])
    return length(across @ point - across @ origin), axis @ point - axis @ origin
