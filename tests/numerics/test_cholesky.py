import numpy as np
import pytest

from outvote._jit import kernel
from outvote._jit.signatures import F64_1D, F64_2D
from outvote.numerics import cholesky


@kernel
def solve_damped(
    matrix: F64_2D, size: int, damping: float, ridge: float, least_pivot: float, values: F64_1D
) -> tuple[float, float]:
    share = cholesky.factorize(matrix, size, damping, ridge, least_pivot)
    cholesky.substitute(matrix, size, values)
    return share, cholesky.determinant(matrix, size)


@kernel
def solve(matrix: F64_2D, size: int, values: F64_1D) -> None:
    cholesky.solve(matrix, size, values)


def random_system(size):
    generator = np.random.default_rng(size)
    jacobian = generator.normal(size=(size + 3, size)) * 10.0 ** generator.uniform(-2, 2, size)
    return jacobian.T @ jacobian, generator.normal(size=size)


@pytest.mark.parametrize("size", [1, 2, 3, 6, 11, 24])
@pytest.mark.parametrize(("damping", "ridge"), [(0.0, 0.0), (0.3, 0.0), (0.0, 2.0)])
def test_solution_determinant_and_pivots_agree_with_lapack(size, damping, ridge):
    matrix, right = random_system(size)
    damped = matrix + np.diag(damping * matrix.diagonal() + ridge)
    values = right.copy()
    share, determinant = solve_damped(matrix.copy(), size, damping, ridge, cholesky.UNBOUNDED, values)
    assert values == pytest.approx(np.linalg.solve(damped, right), rel=1e-8)
    assert determinant == pytest.approx(np.linalg.det(damped), rel=1e-8)
    assert share == pytest.approx(min(1, *np.linalg.cholesky(damped).diagonal() ** 2 / matrix.diagonal()))


def test_only_the_lower_triangle_of_the_corner_is_touched():
    matrix, right = random_system(4)
    padded, values, lower = np.full((6, 7), np.nan), np.append(right, 5.0), np.tril_indices(4)
    padded[lower] = matrix[lower]
    solve(padded, 4, values)
    assert values == pytest.approx([*np.linalg.solve(matrix, right), 5.0])
    assert np.isfinite(padded).sum() == 10


@pytest.mark.parametrize("matrix", [[[1.0, 2], [2, 1]], [[1.0, 0], [0, -1]], [[np.nan, 0], [0, 1]]])
def test_a_matrix_that_is_not_positive_definite_gives_nan(matrix):
    values = np.ones(2)
    assert solve_damped(np.array(matrix), 2, 0.0, 0.0, cholesky.UNBOUNDED, values)[0] == 0
    assert np.isnan(values).all()


def test_a_least_pivot_holds_an_undetermined_unknown_still():
    values = np.array([8.0, 0.0])
    assert solve_damped(np.diag([4.0, -1e-17]), 2, 0.0, 0.0, 1e-10, values)[0] == 0
    assert values.tolist() == [2.0, 0.0]
