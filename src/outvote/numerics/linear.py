"""This module solves linear systems in formulas, without pivoting."""

import numpy as np

from outvote.numerics.algebra import Vector, null_space

# This is added to each pivot. It is well above the rounding error of a pivot that should be zero.
RIDGE = 1e-12


def solve_linear_system(matrix: Vector, right: Vector) -> Vector:
    """Return the x with `matrix @ x = right`, for one right-hand side or a matrix of them."""
    if right.ndim == 2:
        return np.column_stack([solve_linear_system(matrix, column) for column in right.T])
    (solution,) = null_space(np.column_stack([matrix, -right]))
    return solution[:-1] * (1 / solution[-1])


def least_squares(matrix: Vector, right: Vector) -> Vector:
    """Return the x that brings `matrix @ x` nearest to `right`. It is about zero in undetermined directions.

    It eliminates on the normal equations, which is quick and costs half the digits. Entries should be near 1.
    """
    size, columns = matrix.shape[1], np.column_stack([matrix, right]).T
    rows = [columns[index:] @ columns[index] for index in range(size)]  # each from the diagonal on
    for pivot in range(size):
        scaled = rows[pivot][1:] * (1 / (rows[pivot][0] + RIDGE))
        for below in range(size - pivot - 1):
            rows[pivot + 1 + below] = rows[pivot + 1 + below] - scaled[below:] * rows[pivot][1 + below]
        rows[pivot] = scaled
    solution = np.empty(0, dtype=object)
    for row in reversed(rows):
        solution = np.append(row[-1] - np.sum(row[:-1] * solution), solution)
    return solution
