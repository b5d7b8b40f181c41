from math import log

import numpy as np
import pytest

import outvote as ov
from outvote.fitting.selection.gric import gric

RESIDUALS = np.array([0.0, 2.0, 3.0, 100.0, np.inf])  # at sigma 2: squares of 0, 1, 2.25, and two beyond any cap


@pytest.mark.parametrize(
    ("kind", "terms"),
    [
        (ov.Fundamental, (1 + 3 * 2, 5 * 3 * log(4), 7 * log(20))),
        (ov.Homography, (1 + 2.25 + 2 * 4, 5 * 2 * log(4), 8 * log(20))),
        (ov.Line, (1 + 3 * 2, 5 * log(2), 2 * log(10))),
    ],
)
def test_the_terms_are_torrs(kind, terms):
    score = gric(kind.family, RESIDUALS, 2.0)
    assert score == pytest.approx(terms)
    assert score.total == pytest.approx(sum(terms))
