from functools import partial

import numpy as np
import pytest
from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.cylinder)


class TestContractWithNormals(Contract):
    make = staticmethod(partial(ov.synthetic.cylinder, normals=True))
    movable = False


@pytest.mark.parametrize("axis", range(3))
def test_an_axis_along_a_coordinate_seen_from_one_side(axis):
    generator = np.random.default_rng(0)
    angles = generator.uniform(0, 2.5, 300)
    points = np.column_stack([generator.uniform(-3, 3, 300), np.cos(angles), np.sin(angles)])
    points = np.roll(np.vstack([points, generator.uniform(-3, 3, (200, 3))]), axis, axis=1)
    fit = ov.fit(ov.Cylinder, points)
    assert fit and fit.model.radius == pytest.approx(1)
    assert fit.model.direction == pytest.approx(np.eye(3)[axis], abs=1e-6)


def test_normals_of_any_length_and_sign_and_a_limit():
    scene = ov.synthetic.cylinder(500, outliers=0.8, normals=True)
    (points, normals), most = scene.data, scene.model.radius - 0.5
    fit = ov.fit(ov.Cylinder.given(radii=(10, most)), points, normals * np.resize([-7, 0.1], (500, 1)))
    assert fit and fit.inliers[scene.inliers].mean() > 0.95
    assert most - 1e-3 < fit.model.radius <= most


def test_an_axis_limit_finds_the_pole_beside_a_larger_pipe_and_binds():
    generator = np.random.default_rng(0)
    angles, along = generator.uniform(0, 6.3, (2, 700))
    tube = np.column_stack([np.cos(angles), np.sin(angles), along])
    points = np.vstack([tube[:300] + np.outer(along[:300], (0.02, 0, 0)), tube[300:, ::-1] + 2])
    points += generator.normal(0, 0.01, points.shape)
    for max_angle, lean in (10, 0.02), (0.5, np.sin(np.radians(0.5))), (0, 0):
        fit = ov.fit(ov.Cylinder.given(direction=(0, 0, -2), max_angle=max_angle), points)
        assert fit and fit.inliers[:300].mean() > 0.9
        assert fit.model.direction[0] == pytest.approx(lean, abs=0.002)
    with pytest.raises(ValueError, match="needs a direction"):
        ov.Cylinder.given(max_angle=5)
