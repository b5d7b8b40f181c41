"""This module computes the Sampson distance to a manifold that is given by equations."""

from collections.abc import Sequence

from outvote._jit.derivatives import gradient
from outvote._jit.expression import Scalar, sqrt
from outvote.numerics.algebra import Vector, vector


def sampson_residuals(equations: Sequence[Scalar], point: Vector) -> list[Scalar]:
    """Return residuals whose length is the first-order distance from `point` to where all `equations` are zero.

    Each equation is freed of its share in the earlier ones, then divided by its slope (Sampson 1982).
    """
    values = list(equations)
    slopes = [vector(*gradient(equation, list(point))) for equation in equations]
    overlap = [[slope @ earlier for earlier in slopes[: row + 1]] for row, slope in enumerate(slopes)]
    for pivot in range(len(values)):
        for row in range(pivot + 1, len(values)):
            share = overlap[row][pivot] * (1 / overlap[pivot][pivot])
            values[row] = values[row] - share * values[pivot]
            for column in range(pivot + 1, row + 1):
                overlap[row][column] = overlap[row][column] - share * overlap[column][pivot]
    return [value / sqrt(overlap[row][row]) for row, value in enumerate(values)]
