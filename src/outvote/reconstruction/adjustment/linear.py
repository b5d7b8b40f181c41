"""The solve of the reduced camera system, by the method that suits its size and sparsity."""

import numpy as np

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


def solve_reduced(matrices: np.ndarray, rows: np.ndarray, columns: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a positive definite system, given the blocks on and above its diagonal, sorted by row."""
    size, count = len(right), len(right) // BLOCK
    if count <= MOST_DENSE_BLOCKS:
        dense = np.zeros((count, BLOCK, count, BLOCK))
        dense[columns, :, rows], dense[rows, :, columns] = matrices.swapaxes(1, 2), matrices
        return np.linalg.solve(dense.reshape(size, size), right)
    from scipy import sparse
    from scipy.sparse.linalg import LinearOperator, cg, splu

    halved = matrices * np.where(rows == columns, 0.5, 1.0)[:, None, None]
    upper = sparse.bsr_array((halved, columns, np.searchsorted(rows, range(count + 1))), (size, size))
    lower = upper.T
    if 2 * len(rows) <= MOST_SPARSE_DEGREE * count:
        # The matrix needs no pivoting, which would fill it in.
        return splu((upper + lower).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(right)
    # Scaled to a unit diagonal, the residuals of turns, shifts and lenses compare.
    diagonal = matrices[rows == columns]
    scales = diagonal.diagonal(axis1=1, axis2=2) ** -0.5
    inverses = np.linalg.inv(diagonal * scales[:, None] * scales[:, :, None])
    jacobi, scales = sparse.bsr_array((inverses, np.arange(count), np.arange(count + 1))), scales.ravel()
    scaled = LinearOperator((size, size), lambda x: scales * (upper @ (scales * x) + lower @ (scales * x)), dtype=float)
    solutions = [
        scales * cg(scaled, scales * column, rtol=TOLERANCE, maxiter=MOST_ITERATIONS, M=jacobi)[0]
        for column in right.reshape(size, -1).T
    ]
    return np.transpose(solutions).reshape(right.shape)
