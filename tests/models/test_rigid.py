from functools import partial

import numpy as np
import pytest
from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.rigid)


class TestContractInSpace(Contract):
    make = staticmethod(partial(ov.synthetic.rigid, dimension=3))


def near_misses(generator, points, motion, count):
    """A few matches are right to within the points' spacing, more are nearly so, and the rest go anywhere."""
    partners = generator.permutation(points)
    partners[:count] = points[:count] + generator.normal(0, 0.03, (count, 3))
    partners[count : 4 * count] = points[count : 4 * count] + generator.normal(0, 0.3, (3 * count, 3))
    return motion(partners)


def test_a_few_percent_of_matches_among_near_misses_suffice_unless_they_have_a_rival():
    generator, motion = np.random.default_rng(0), ov.Rigid(np.eye(3)[[1, 2, 0]], np.ones(3))
    points = generator.uniform(-1.2, 1.2, (3000, 3))
    fit = ov.fit(ov.Rigid, points, matched := near_misses(generator, points, motion, 45))
    assert fit.status == "ok"
    assert fit.model(points) == pytest.approx(motion(points), abs=0.06)
    matched[-45:] = points[-45:] + generator.normal(0, 0.03, (45, 3))
    assert ov.fit(ov.Rigid, points, matched).status == "unverified"
    assert ov.fit(ov.Rigid, points, generator.permutation(points)).status == "no_model"


def test_a_clump_of_matches_that_are_wrong_together_loses_to_fewer_that_are_spread_out():
    generator, motion = np.random.default_rng(0), ov.Rigid(np.eye(3)[[1, 2, 0]], np.ones(3))
    points = generator.uniform(-1.2, 1.2, (3000, 3))
    points[-90:] = generator.uniform(0.2, 0.6, (90, 3))
    matched = near_misses(generator, points, motion, 45)
    matched[-90:] = points[-90:] + generator.normal(0, 0.03, (90, 3))
    assert ov.fit(ov.Rigid, points, matched).model(points) == pytest.approx(motion(points), abs=0.06)


def test_very_noisy_matches_that_are_all_right_keep_their_wide_threshold():
    generator = np.random.default_rng(0)
    points = generator.uniform(-1, 1, (1000, 3))
    fit = ov.fit(ov.Rigid, points, points + generator.normal(0, 0.15, points.shape))
    assert fit.status == "ok" and fit.inliers.mean() > 0.95
