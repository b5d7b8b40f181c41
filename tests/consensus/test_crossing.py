import numpy as np
import pytest

import outvote as ov


@pytest.mark.parametrize(("kind", "axes"), [(ov.Circle, 2), (ov.Sphere, 3)])
def test_two_shapes_that_cross_are_not_averaged(kind, axes):
    right = 0
    for generator in map(np.random.default_rng, range(20)):
        directions = generator.normal(size=(300, axes))
        points = generator.normal(400 * directions / np.linalg.norm(directions, axis=1, keepdims=True), 0.5)
        points[:100, 0] += 10
        fit = ov.fit(kind, points)
        right += bool(fit) and np.linalg.norm(fit.model.center) < 0.5 and fit.sigma < 1
    assert right >= 19


@pytest.mark.parametrize(("kind", "axes"), [(ov.Line, 2), (ov.Plane, 3)])
@pytest.mark.parametrize("minority", [100, 140])
def test_two_flats_that_cross_at_a_small_angle_are_not_averaged(kind, axes, minority):
    for generator in map(np.random.default_rng, range(20)):
        points = np.column_stack([generator.uniform(-400, 400, (300, axes - 1)), generator.normal(0, 0.5, 300)])
        points[:minority, -1] += points[:minority, 0] / 40
        fit = ov.fit(kind, points)
        assert fit and fit.sigma < 1


def test_a_bend_is_not_two_lines_that_cross():
    for generator in map(np.random.default_rng, range(20)):
        x = generator.uniform(-500, 500, 300)
        points = np.column_stack([x, 2e-5 * x**2 + generator.normal(0, 0.05, 300)])
        assert ov.fit(ov.Line, points).inliers.mean() > 0.95
