import numpy as np
import pytest

from outvote._jit import Formula, Variables, kernel
from outvote._jit.expression import log2
from outvote.numerics import gradient, iterate, maximum, sqrt, where

TABLE = np.random.default_rng(0).uniform(0.1, 9, (2, 37))


def arithmetic(a, b, k):
    return where((a < b) | (a >= 8), sqrt(a * k) / b - 2, abs(3 - b) ** 3) + maximum(-a, -k) + (a / sqrt(b)) ** 2


def reference(a, b, k):
    return np.where((a < b) | (a >= 8), np.sqrt(a * k) / b - 2, abs(3 - b) ** 3) + np.maximum(-a, -k) + a * a / b


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_compiled_arithmetic_equals_numpy(dtype, tolerance):
    formula = Formula({0: arithmetic(*Variables.column(2), *Variables.vector(1))}, dtype=dtype)
    assert np.allclose(formula(TABLE, [[2.0], [5.0]]), [reference(*TABLE, k) for k in (2, 5)], tolerance, tolerance)


def test_the_same_arithmetic_runs_on_floats():
    assert np.allclose([arithmetic(a, b, 2.0) for a, b in TABLE.T], reference(*TABLE, 2))


def test_gradient_equals_finite_differences():
    variables = list(Variables.column(2))
    slopes = Formula(dict(enumerate(gradient(arithmetic(*variables, 2.0), variables))))(TABLE)
    steps = 1e-6 * np.eye(2)[:, :, None]
    assert np.allclose(slopes, [(reference(*(TABLE + h), 2) - reference(*(TABLE - h), 2)) / 2e-6 for h in steps])


def test_loop_and_logarithm():
    (a,) = Variables.column(1)
    root, _ = iterate(9, lambda x, steps: [(x + a / x) / 2, steps + 1], [1.0, 0.0])
    roots, logarithms = Formula({0: root, 1: log2(a**9)})(TABLE)
    assert np.allclose(roots, np.sqrt(TABLE[0])) and np.allclose(logarithms, 9 * np.log2(TABLE[0]), 0, 3e-5)


def test_branching_is_refused_with_advice():
    with pytest.raises(TypeError, match="where"):
        max(*Variables.column(2))


def test_kernels_can_test_for_nan():
    @kernel
    def is_nan(x: float):
        return x != x

    assert is_nan(np.nan)
