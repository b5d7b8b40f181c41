from functools import partial

import numpy as np
import pytest
from contract import Contract
from scipy.optimize import least_squares

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.circle)


class TestContractInSpace(Contract):
    make = staticmethod(partial(ov.synthetic.circle, dimension=3))


@pytest.mark.parametrize("dimension", [2, 3])
def test_radius_limits_choose_the_smaller_circle(dimension):
    large, small = (ov.synthetic.circle(count, dimension=dimension, seed=count) for count in (600, 250))
    radius = small.model.radius / 2
    points = np.vstack([large.data[0], small.data[0] / 2 + 250])
    fit = ov.fit(ov.Circle.given(radii=(0.9 * radius, 1.05 * radius)), points)
    assert fit and fit.model.radius == pytest.approx(radius, abs=0.2)


@pytest.mark.parametrize("shares", [(0.5, 0.995), (1.005, 2), (0.997, 0.997)])
def test_on_a_limit_the_centre_is_the_best_for_that_radius(shares):
    scene = ov.synthetic.circle(400, arc=120, outliers=0)
    radii = np.multiply(shares, scene.model.radius)
    fit, limit = ov.fit(ov.Circle.given(radii=radii), *scene.data), np.clip(scene.model.radius, *radii)
    best = least_squares(lambda center: np.hypot(*(scene.data[0] - center).T) - limit, scene.model.center)
    assert radii[0] <= fit.model.radius <= radii[1]
    assert fit.model.radius == pytest.approx(limit)
    assert fit.model.center == pytest.approx(best.x, abs=0.1)


def test_a_radius_just_within_its_limit_is_not_held_there():
    for seed in range(10):
        scene = ov.synthetic.circle(arc=120, seed=seed)
        free = ov.fit(ov.Circle, *scene.data)
        deviation = np.sqrt(free.covariance[2, 2])
        limited = ov.fit(ov.Circle.given(radii=(0, free.model.radius + 2 * deviation)), *scene.data)
        assert abs(limited.model.radius - free.model.radius) < 1.9 * deviation


@pytest.mark.parametrize("radii", [(5, 2), -1, 0, (1, 2, 3), "wide", np.nan])
def test_bad_radii_are_named(radii):
    with pytest.raises((TypeError, ValueError), match="radii"):
        ov.Circle.given(radii=radii)
