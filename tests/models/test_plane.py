from dataclasses import replace

import numpy as np
import pytest
from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.plane)


class TestContractInCone(Contract):
    @staticmethod
    def make(count, **options):
        scene = ov.synthetic.plane(count, **options)
        return replace(scene, family=ov.Plane.given(normal=scene.model.normal + 0.05, max_angle=20))


def floor_and_wall(tilt):
    """A floor that rises by `tilt` degrees along x, and a wall with more points."""
    generator = np.random.default_rng(0)
    floor, wall = generator.uniform(-1, 1, (400, 3)), generator.uniform(-1, 1, (1000, 3))
    floor[:, 2], wall[:, 1] = np.tan(np.radians(tilt)) * floor[:, 0] - 0.5, 1.2
    return np.vstack([floor, wall]) + generator.normal(0, 0.01, (1400, 3))


@pytest.mark.parametrize("up", [1, -3])
def test_given_normal_finds_the_floor_and_points_the_same_way(up):
    fit = ov.fit(ov.Plane.given(normal=(0, 0, up), max_angle=10), floor_and_wall(4))
    assert fit and fit.inliers[:400].mean() > 0.97
    assert np.degrees(np.arccos(fit.model.normal[2] * np.sign(up))) == pytest.approx(4, abs=0.15)


@pytest.mark.parametrize("limit", [0, 0.3])
def test_limit_holds_after_refinement_at_the_best_plane_on_it(limit):
    fit = ov.fit(ov.Plane.given(normal=(0, 0, 1), max_angle=limit), floor_and_wall(0.8))
    assert fit
    assert fit.model.normal == pytest.approx([-np.sin(np.radians(limit)), 0, np.cos(np.radians(limit))], abs=1e-3)
    assert np.degrees(np.arccos(fit.model.normal[2])) <= limit + 1e-7
    assert fit.model.offset == pytest.approx(0.5, abs=0.003)
    assert np.isfinite(fit.covariance).all()


def test_a_line_fixes_a_plane_only_if_its_normal_is_exact():
    generator = np.random.default_rng(0)
    line = np.linspace((-1, -1, 0), (1, 1, 0), 200) + generator.normal(0, 0.003, (200, 3))
    points = np.vstack([line, generator.uniform(-1, 1, (80, 3))])
    assert ov.fit(ov.Plane.given(normal=(0, 0, 1)), points)
    assert ov.fit(ov.Plane.given(normal=(0, 0, 1), max_angle=10), points).status == "degenerate"


def test_a_wall_alone_is_no_floor():
    assert not ov.fit(ov.Plane.given(normal=(0, 0, 1), max_angle=10), floor_and_wall(0)[400:])


@pytest.mark.parametrize("given", [{"normal": (0, 0, 0)}, {"normal": (0, 1)}, {"max_angle": 91}, {"max_angle": np.nan}])
def test_bad_constraints_are_named(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        ov.Plane.given(**{"normal": (0, 0, 1)} | given)
