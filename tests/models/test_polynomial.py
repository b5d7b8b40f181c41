import numpy as np
import pytest
from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.polynomial)


def test_coefficients_are_those_of_plain_powers():
    x = np.linspace(3, 9, 40)
    fit = ov.fit(ov.Polynomial.given(degree=3), x, np.where(np.arange(40) % 5, 4 - 2 * x + 0.5 * x**3, -60))
    assert fit and fit.model.parameters == pytest.approx([-2, 0, 0.5, 4, 0], abs=1e-6)


def test_timestamps_keep_their_precision():
    scene = ov.synthetic.polynomial(degree=3)
    x, y = scene.data[0] + 1.7e9, scene.data[1]
    fit = ov.fit(scene.family, x, y)
    assert fit and np.allclose(abs(fit.model(x) - y), fit.residuals, atol=1e-6)


@pytest.mark.parametrize("degree", [-1, 11, 2.5, True])
def test_a_bad_degree_is_named(degree):
    with pytest.raises((TypeError, ValueError), match="degree"):
        ov.Polynomial.given(degree=degree)
