import numpy as np
from numpy.polynomial.polynomial import polyroots

from outvote._jit import Formula, Variables
from outvote.numerics.polynomials import real_roots


def test_real_roots_match_the_companion_matrix():
    polynomials = np.random.default_rng(0).normal(size=(11, 300))
    found = Formula(dict(enumerate(real_roots(Variables.column(11), 6))))(polynomials)
    for polynomial, roots in zip(polynomials.T, found.T, strict=True):
        expected = polyroots(polynomial)
        expected = np.append(np.sort(expected.real[expected.imag == 0]), [np.nan] * 6)[:6]
        assert np.allclose(roots, expected, rtol=1e-8, equal_nan=True)
