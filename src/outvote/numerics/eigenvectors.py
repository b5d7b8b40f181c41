"""This module minimizes a small quadratic form in kernels, by inverse iteration."""

import math

import numpy as np

from outvote._jit import subkernel
from outvote.numerics import cholesky

# This share of the trace keeps a singular matrix positive definite, and turns no eigenvector.
RIDGE = 1e-15
# Each squaring doubles the number of iterations, so this many part any two eigenvalues that differ.
MOST_SQUARINGS = 60


@subkernel
def least_eigenvector(matrix: np.ndarray, size: int, weights: np.ndarray, work: np.ndarray, vector: np.ndarray) -> None:
    """Write the direction of the x with the least xᵀ A x, among those whose squares have a weighted sum of one.

    `work` is three more matrices. Only the lower triangle of A is read.
    """
    factor, power, squared, ridge = work[0], work[1], work[2], RIDGE * _trace(matrix, size)
    for row in range(size):
        for column in range(size):
            factor[row, column], power[row, column] = matrix[row, column], weights[row] * (row == column)
    cholesky.factorize(factor, size, 0.0, ridge, ridge)
    for row in range(size):
        cholesky.substitute(factor, size, power[row])
    for _ in range(MOST_SQUARINGS):
        _square(power, size, 1 / _trace(power, size) ** 2, squared)
        power, squared = squared, power
        if not _trace(power, size) < 1 - 1e-8:  # it had rank one to eight digits, and now has to sixteen
            break
    best, length = 0, 0.0
    for row in range(size):
        best = row if power[row, row] > power[best, best] else best
    for column in range(size):
        length += power[best, column] ** 2
    for column in range(size):
        vector[column] = power[best, column] / math.sqrt(length)


@subkernel
def _trace(matrix: np.ndarray, size: int) -> float:
    total = 0.0
    for row in range(size):
        total += matrix[row, row]
    return total


@subkernel
def _square(matrix: np.ndarray, size: int, factor: float, result: np.ndarray) -> None:
    for row in range(size):
        for column in range(size):
            total = 0.0
            for inner in range(size):
                total += matrix[row, inner] * matrix[inner, column]
            result[row, column] = factor * total
