import numpy as np
import pytest

from outvote._jit import Formula, Variables
from outvote.numerics import cubic_roots, null_space, sampson_residuals


@pytest.mark.parametrize("shape", [(1, 2), (2, 3), (7, 9)])
@pytest.mark.parametrize("rank", [0, 1, 9])
def test_null_space_is_orthonormal_and_annulled(shape, rank):
    rows = np.random.default_rng(0).normal(size=shape)
    rows[rank:] = 0
    basis = null_space(rows).astype(float)
    assert np.allclose(basis @ basis.T, np.eye(shape[1] - shape[0])) and np.allclose(rows @ basis.T, 0)


def test_cubic_roots_equal_numpys():
    cubics = np.random.default_rng(0).normal(size=(4, 300)) * np.logspace(-2, 2, 300) ** np.arange(4)[:, None]
    found = Formula(dict(enumerate(cubic_roots(*Variables.column(4)))))(cubics)
    for cubic, roots in zip(cubics.T, found.T, strict=True):
        expected = np.roots(cubic[::-1])
        assert np.allclose(np.sort(roots[np.isfinite(roots)]), np.sort(expected[expected.imag == 0].real), rtol=1e-6)


def test_sampson_distance_is_exact_for_linear_equations():
    generator, point = np.random.default_rng(0), Variables.column(5)
    matrix, points = generator.normal(size=(3, 5)), generator.normal(size=(5, 20))
    residuals = Formula(dict(enumerate(sampson_residuals(list(matrix @ point), point))))(points)
    assert np.allclose(
        np.linalg.norm(residuals, axis=0), np.linalg.norm(np.linalg.pinv(matrix) @ matrix @ points, axis=0)
    )
