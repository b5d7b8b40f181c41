"""Normal equations of small least-squares problems, inside kernels.

A system of n unknowns is the lower triangle of n + 1 rows. The last of them is the right side, and later the solution.
"""

from typing import Any

import numpy as np

from outvote._jit import subkernel


@subkernel
def add_equation(system: np.ndarray, terms: tuple[Any, ...], weight: float) -> None:
    """Add one equation, a tuple of its coefficients and then its right side."""
    for row in range(len(terms)):
        weighted = weight * terms[row]
        for column in range(row + 1):
            system[row, column] += weighted * terms[column]


@subkernel
def clear(array: np.ndarray) -> None:
    for index in range(array.size):
        array.flat[index] = 0
