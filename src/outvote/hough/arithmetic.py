"""Small least-squares problems inside kernels."""

from typing import Any

from outvote._jit import subkernel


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
