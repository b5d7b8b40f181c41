import numpy as np
import pytest
from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.vanishing_point)


def test_parallel_segments_of_one_length_meet_at_infinity():
    generator = np.random.default_rng(0)
    starts = generator.uniform(0, 500, (40, 2))
    segments = np.hstack([starts, starts + (30, 40)]) + generator.normal(0, 0.1, (40, 4))
    fit = ov.fit(ov.VanishingPoint, np.vstack([segments, [7, 7, 7, 7]]))
    assert fit and not fit.inliers[-1]
    assert abs(fit.model.direction(ov.Camera.pinhole(500, (250, 250)))) == pytest.approx([0.6, 0.8, 0], abs=0.01)


@pytest.mark.parametrize("length", [2, 40])
def test_segments_that_point_anywhere_have_none(length):
    generator = np.random.default_rng(0)
    starts = generator.uniform(0, 500, (300, 2))
    assert not ov.fit(ov.VanishingPoint, np.hstack([starts, starts + generator.normal(0, length, (300, 2))]))
