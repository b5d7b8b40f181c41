"""Square linear systems, without pivoting."""

import numpy as np

from outvote.numerics.algebra import Vector, null_space


def solve_linear_system(matrix: Vector, right: Vector) -> Vector:
    """The x with `matrix @ x = right`, for one right-hand side or a matrix of them."""
    if right.ndim == 2:
        return np.column_stack([solve_linear_system(matrix, column) for column in right.T])
    (solution,) = null_space(np.column_stack([matrix, -right]))
    return solution[:-1] * (1 / solution[-1])
