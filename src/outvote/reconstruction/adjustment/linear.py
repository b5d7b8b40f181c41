"""The solve of the reduced camera system, by the method that suits its size and sparsity."""

from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_2D, F64_3D, I64_1D
from outvote.fitting.parallel import map_in_order
from outvote.reconstruction.adjustment.schur import BLOCK

# Up to this many poses and lenses, a dense solve is fastest.
MOST_DENSE_BLOCKS = 120
# If a block is joined to fewer others, as along a street, the factors stay sparse and iterations converge slowly.
# With more, as around one building, it is the other way round.
MOST_SPARSE_DEGREE = 40
# Conjugate gradients end at this share of the first residual. The next Levenberg-Marquardt step mends the rest.
TOLERANCE = 1e-3
# They take at most this many iterations, which keeps the time of a step in proportion to the blocks.
MOST_ITERATIONS = 100
# Blocks that a thread multiplies at a time, at most. That takes several times as long as its start.
PART_BLOCKS = 30_000


def solve_reduced(
    matrices: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    right: np.ndarray,
    workers: int | None = 1,
    exact: bool = False,
) -> np.ndarray:
    """Solve a positive definite system, given the blocks on and above its diagonal, sorted by row.

    Unless it is to be `exact`, the solution may lack its softest modes.
    """
    size, count = len(right), len(right) // BLOCK
    if count <= MOST_DENSE_BLOCKS:
        dense = np.zeros((count, BLOCK, count, BLOCK))
        dense[columns, :, rows], dense[rows, :, columns] = matrices.swapaxes(1, 2), matrices
        return np.linalg.solve(dense.reshape(size, size), right)
    if 2 * len(rows) > MOST_SPARSE_DEGREE * count and not exact:
        return _by_conjugate_gradients(matrices, rows, columns, right, workers)
    from scipy import sparse
    from scipy.sparse.linalg import splu

    halved = matrices * np.where(rows == columns, 0.5, 1.0)[:, None, None]
    upper = sparse.bsr_array((halved, columns, np.searchsorted(rows, range(count + 1))), (size, size))
    # The matrix needs no pivoting, which would fill it in.
    return splu((upper + upper.T).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(right)


def _by_conjugate_gradients(
    matrices: np.ndarray, rows: np.ndarray, columns: np.ndarray, right: np.ndarray, workers: int | None
) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse.linalg import LinearOperator, cg

    # Scaled to a unit diagonal, the residuals of turns, shifts and lenses compare.
    size, diagonal = len(right), matrices[rows == columns]
    scales = diagonal.diagonal(axis1=1, axis2=2) ** -0.5
    inverses = np.linalg.inv(diagonal * scales[:, None] * scales[:, :, None])
    jacobi = sparse.bsr_array((inverses, np.arange(len(scales)), np.arange(len(scales) + 1)))
    count = len(rows) // PART_BLOCKS + 1
    parts = list(
        zip(*(np.array_split(np.ascontiguousarray(each), count) for each in (matrices, rows, columns)), strict=True)
    )

    def multiply(vector: np.ndarray) -> np.ndarray:
        def product(part: tuple[np.ndarray, np.ndarray, np.ndarray]) -> np.ndarray:
            _multiply(*part, given, result := np.zeros_like(given))
            return result

        given = scales * vector.reshape(scales.shape)
        return np.ravel(scales * sum(map_in_order(product, parts, workers, chunk_size=1)))

    scaled, flat = LinearOperator((size, size), multiply, dtype=float), scales.ravel()
    solutions = [
        flat * cg(scaled, flat * column, rtol=TOLERANCE, maxiter=MOST_ITERATIONS, M=jacobi)[0]
        for column in right.reshape(size, -1).T
    ]
    return np.transpose(solutions).reshape(right.shape)


@kernel
def _multiply(matrices: F64_3D, rows: I64_1D, columns: I64_1D, given: F64_2D, result: F64_2D) -> None:
    """Add the products with some blocks and with their mirror images, so that each is read from memory once."""
    for slot in range(len(rows)):
        row, column, matrix = rows[slot], columns[slot], matrices[slot]
        x, total = _six(given[column]), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for i in range(BLOCK):
            m, y = _six(matrix[i]), given[row, i]
            result[row, i] += m[0] * x[0] + m[1] * x[1] + m[2] * x[2] + m[3] * x[3] + m[4] * x[4] + m[5] * x[5]
            a, b, c, d, e, f = total
            total = a + y * m[0], b + y * m[1], c + y * m[2], d + y * m[3], e + y * m[4], f + y * m[5]
        for j in range(BLOCK if row != column else 0):
            result[column, j] += total[j]


@subkernel
def _six(values: Any) -> tuple[float, float, float, float, float, float]:
    """Load a row into registers, where no write can change it."""
    return values[0], values[1], values[2], values[3], values[4], values[5]
