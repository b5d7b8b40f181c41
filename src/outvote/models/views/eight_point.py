"""This module is the normalized eight-point algorithm (Hartley 1997), for any number of matches."""

import math

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_2D, F64_3D, Given
from outvote.numerics import cholesky
from outvote.numerics.eigenvectors import least_eigenvector

ALL_ENTRIES = np.ones(9)
# These are the entries of F whose norm no shift or turn of either image changes. The others keep a trace of weight,
# since exact matches of affine cameras leave nothing in that block.
UPPER_LEFT = np.isin(range(9), [0, 1, 3, 4]) + 1e-9
# A pivot below this share of its diagonal entry counts as zero. That is a little above its rounding error.
RANK_TOLERANCE = 1e-11


def eight_point(x1: np.ndarray, x2: np.ndarray, invariant: bool = False) -> tuple[np.ndarray, int, bool]:
    """Return the matrix with unit norm, how many matches are finite, and whether those determine it."""
    matrix = np.empty((3, 3))
    return matrix, *_solve(x1, x2, invariant, np.empty((2, 3, len(x1))), np.empty((5, 9, 9)), matrix)


@kernel
def _solve(
    x1: Given[F64_2D], x2: Given[F64_2D], invariant: bool, views: F64_3D, work: F64_3D, matrix: F64_2D
) -> tuple[int, bool]:
    count, products, entries, null = 0, work[3], work[4, 0], work[4, 1]
    for match in range(len(x1)):
        for axis in range(2):
            views[0, axis, count], views[1, axis, count] = x1[match, axis], x2[match, axis]
        count += math.isfinite(x1[match, 0] + x1[match, 1] + x2[match, 0] + x2[match, 1])
    first, second = _normalize(views[0], count), _normalize(views[1], count)
    _sum_products(views, count, products)
    least_eigenvector(products, 9, UPPER_LEFT if invariant else ALL_ENTRIES, work, entries)
    for row in range(9):
        matrix[row // 3, row % 3] = entries[row]
        for column in range(row + 1):
            products[row, column] += count * entries[row] * entries[column]
    # With its solution ruled out, the system is singular only if it has a second one.
    is_determined = cholesky.factorize(products, 9, 0.0, 0.0, cholesky.UNBOUNDED) > RANK_TOLERANCE
    _drop_rank(matrix, work, null)
    _restore(matrix, first)
    _restore(matrix.T, second)
    return count, is_determined


@subkernel
def _normalize(view: np.ndarray, count: int) -> tuple[float, float, float]:
    """Make the points homogeneous, centred, and √2 from there on average. Return that centre, and the factor."""
    xs, ys, x, y, distance = view[0], view[1], 0.0, 0.0, 0.0
    for point in range(count):
        x, y = x + xs[point], y + ys[point]
    x, y = x / count, y / count
    for point in range(count):
        distance += math.sqrt((xs[point] - x) ** 2 + (ys[point] - y) ** 2)
    factor = count * math.sqrt(2) / distance if distance else 1.0
    for point in range(count):
        xs[point], ys[point] = (xs[point] - x) * factor, (ys[point] - y) * factor
    view[2] = 1.0
    return x, y, factor


@subkernel
def _sum_products(views: np.ndarray, count: int, products: np.ndarray) -> None:
    """Write the lower triangle of AᵀA, where each match gives A the row x2 ⊗ x1."""
    for row in range(9):
        for column in range(row + 1):
            a, b, c, d = views[1, row // 3], views[0, row % 3], views[1, column // 3], views[0, column % 3]
            total = 0.0
            for point in range(count):
                total += a[point] * b[point] * c[point] * d[point]
            products[row, column] = total


@subkernel
def _drop_rank(matrix: np.ndarray, work: np.ndarray, null: np.ndarray) -> None:
    """Take out the least singular direction, which leaves the nearest matrix of rank two."""
    gram = work[3]
    gram[:3, :3] = 0.0
    for line in matrix:
        for entry in range(9):
            gram[entry // 3, entry % 3] += line[entry // 3] * line[entry % 3]
    least_eigenvector(gram, 3, ALL_ENTRIES, work, null)
    for line in matrix:
        along = line[0] * null[0] + line[1] * null[1] + line[2] * null[2]
        for column in range(3):
            line[column] -= along * null[column]


@subkernel
def _restore(matrix: np.ndarray, normalization: tuple[float, float, float]) -> None:
    """Undo the normalization of the view on the matrix's right, and give it unit norm."""
    (x, y, factor), squares = normalization, 0.0
    for line in matrix:
        line[0], line[1] = line[0] * factor, line[1] * factor
        line[2] -= line[0] * x + line[1] * y
        squares += line[0] ** 2 + line[1] ** 2 + line[2] ** 2
    for entry in range(9):
        matrix[entry // 3, entry % 3] /= math.sqrt(squares)
