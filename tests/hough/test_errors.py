"""The errors that a detection states, against its scatter over repeated noise."""

import numpy as np
import pytest

import outvote as ov

SIZE, TRIALS = (120, 100), 40
TRIANGLE = np.array([(20.3, 20.1), (100.2, 32.4), (50.5, 85.2)])


def repeated(detect, shapes, noise=10):
    clean, random = ov.synthetic.drawing(shapes, SIZE, noise=0), np.random.default_rng(0)
    return [detect(clean + random.normal(0, noise, clean.shape)) for _ in range(TRIALS)]


def assert_calibrated(stated, values):
    assert 0.6 < np.median(stated) / np.std(values) < 2


@pytest.mark.parametrize("noise", [3, 12])
def test_circles(noise):
    found = [each[0] for each in repeated(ov.hough.circles, [ov.Circle((60.3, 50.6), 30)], noise)]
    assert_calibrated([one.center_error for one in found], [one.model.center[0] for one in found])
    assert_calibrated([one.size_error for one in found], [one.model.radius for one in found])


def test_a_half_circle_is_less_certain():
    whole = ov.hough.circles(ov.synthetic.drawing([ov.Circle((60.3, 50.6), 40)], SIZE, noise=10))[0]
    found = [each[0] for each in repeated(ov.hough.circles, [ov.Circle((0.3, 50.6), 40)])]
    assert_calibrated([one.center_error for one in found], [one.model.center[0] for one in found])
    assert np.median([one.center_error for one in found]) > 2 * whole.center_error


def test_ellipses():
    found = [each[0] for each in repeated(ov.hough.ellipses, [ov.Ellipse((60.3, 50.6), (45, 25), 20)])]
    assert_calibrated([one.center_error for one in found], [one.model.center[0] for one in found])
    assert_calibrated([one.size_error for one in found], [one.model.radii[0] for one in found])
    assert_calibrated([one.angle_error for one in found], [one.model.angle for one in found])
    assert [one.roundness for one in found] == pytest.approx([25 / 45] * TRIALS, abs=0.01)


def test_lines():
    found = [each[0] for each in repeated(ov.hough.lines, [ov.Line((60, 50), (0.96, 0.28))], 4)]
    polar = np.array([ov.hough.polar(one.model) for one in found])
    across = 60 * np.cos(np.radians(polar[:, 0])) + 50 * np.sin(np.radians(polar[:, 0])) - polar[:, 1]
    assert_calibrated([one.center_error for one in found], across)
    assert_calibrated([one.angle_error for one in found], polar[:, 0])


def test_templates():
    template = ov.hough.ShapeTemplate(ov.synthetic.drawing([TRIANGLE], SIZE, noise=0))
    found = [each[0] for each in repeated(lambda image: template.find(image, scales=(1, 1)), [TRIANGLE])]
    assert_calibrated([one.center_error for one in found], [one.model.position[0] for one in found])
    assert_calibrated([one.size_error for one in found], [one.model.scale for one in found])
    assert_calibrated([one.angle_error for one in found], [(one.model.angle + 180) % 360 for one in found])


@pytest.mark.parametrize(("lobes", "depth"), [(2, 0), (2, 0.02), (2, 0.06), (3, 0.02)])
def test_roundness_is_the_least_radius_over_the_greatest(lobes, depth):
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    corners = (60, 50) + 40 * (1 + depth * np.cos(lobes * angles))[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    (found,) = ov.hough.circles(ov.synthetic.drawing([corners], SIZE, noise=2))
    assert found.roundness == pytest.approx((1 - depth) / (1 + depth), abs=0.008)
