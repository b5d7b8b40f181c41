import numpy as np
import pytest
from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.point)


@pytest.mark.parametrize(("copies", "others"), [(50, 3), (50, 50), (20, 500), (5_000, 50_000)])
def test_equal_rows_among_others_are_a_cluster(copies, others):
    points = np.vstack([np.tile([30.123, 40.77], (copies, 1)), np.random.default_rng(0).uniform(0, 100, (others, 2))])
    fit = ov.fit(ov.Point, points)
    assert fit and fit.model.center == pytest.approx([30.123, 40.77]) and fit.inliers.sum() == copies


@pytest.mark.parametrize(("fewest", "most"), [(1, 3), (2, 2), (3, 9), (20, 20)])
def test_rows_that_all_repeat_are_no_cluster(fewest, most):
    for generator in map(np.random.default_rng, range(10)):
        points = np.repeat(generator.uniform(0, 100, (200, 2)), generator.integers(fewest, most + 1, 200), axis=0)
        assert not ov.fit(ov.Point, points)
