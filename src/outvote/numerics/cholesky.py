"""This module solves small symmetric positive definite systems in kernels, by Cholesky factorization (A = L Lᵀ).

A matrix is the first `size` rows and columns of a 2D array, and only its lower triangle is read or written.
The factor holds the reciprocals of its diagonal, since that is only ever divided by.
"""

import math

import numpy as np

from outvote._jit import subkernel

# With this as the least pivot, a matrix that is not positive definite gives NaN.
UNBOUNDED = -math.inf


@subkernel
def factorize(matrix: np.ndarray, size: int, damping: float, ridge: float, least_pivot: float) -> float:
    """Replace a matrix by its Cholesky factor, and return the smallest pivot's share of its diagonal entry.

    That share is 1 for independent unknowns, and 0 if the matrix is singular, indefinite or NaN. Each diagonal entry
    first grows by `damping` times itself (Marquardt) and by `ridge` (Levenberg). No pivot is less than `least_pivot`.
    """
    smallest = 1.0
    for row in range(size):
        for column in range(row):
            entry = matrix[row, column]
            for inner in range(column):
                entry -= matrix[row, inner] * matrix[column, inner]
            matrix[row, column] = entry * matrix[column, column]
        diagonal = matrix[row, row]
        pivot = diagonal * (1 + damping) + ridge
        for inner in range(row):
            pivot -= matrix[row, inner] * matrix[row, inner]
        matrix[row, row] = 1 / math.sqrt(least_pivot if pivot < least_pivot else pivot)
        share = pivot / diagonal
        smallest = min(smallest, share) if pivot > 0 and share > 0 else 0.0
    return smallest


@subkernel
def forward_substitute(factor: np.ndarray, size: int, values: np.ndarray) -> None:
    """Replace the vector b by L⁻¹ b."""
    for row in range(size):
        value = values[row]
        for column in range(row):
            value -= factor[row, column] * values[column]
        values[row] = value * factor[row, row]


@subkernel
def back_substitute(factor: np.ndarray, size: int, values: np.ndarray) -> None:
    """Replace the vector b by L⁻ᵀ b."""
    for row in range(size - 1, -1, -1):
        values[row] *= factor[row, row]
        for column in range(row):
            values[column] -= factor[row, column] * values[row]


@subkernel
def substitute(factor: np.ndarray, size: int, values: np.ndarray) -> None:
    """Replace the vector b by the x with A x = b, given the factor of A."""
    forward_substitute(factor, size, values)
    back_substitute(factor, size, values)


@subkernel
def solve(matrix: np.ndarray, size: int, values: np.ndarray) -> None:
    """Replace the vector b by the x with A x = b, and the matrix A by its factor. A singular one may give NaN."""
    factorize(matrix, size, 0.0, 0.0, UNBOUNDED)
    substitute(matrix, size, values)


@subkernel
def determinant(factor: np.ndarray, size: int) -> float:
    """Return the determinant of A, given its factor."""
    product = 1.0
    for row in range(size):
        product *= factor[row, row]
    return 1 / (product * product)
