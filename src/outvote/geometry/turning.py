"""Kernels turn matrices by the steps of an optimizer. Formulas use `rotations.turned` for the same."""

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_2D, F64_3D
from outvote.numerics.triples import Vector, along, cross, dot, row_of


@subkernel
def turn_columns(matrix: np.ndarray, step: Vector) -> None:
    """Turn each column by about `step` radians. Cayley's map makes that an exact rotation without a sine."""
    factor = 1 / (1 + dot(step, step) / 4)
    for column in range(matrix.shape[1]):
        old = matrix[0, column], matrix[1, column], matrix[2, column]
        sideways = cross(step, old)
        change = along(sideways, cross(step, sideways), 0.5)
        matrix[0, column], matrix[1, column], matrix[2, column] = along(old, change, factor)


@kernel
def turn_each(matrices: F64_3D, steps: F64_2D) -> None:
    """Turn each matrix by its step."""
    for index in range(len(matrices)):
        turn_columns(matrices[index], row_of(steps, index))
