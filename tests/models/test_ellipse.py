import numpy as np
import pytest
from contract import Contract
from scipy.spatial import KDTree

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.ellipse)


def outline(ellipse, count):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return ellipse.center + np.column_stack([np.cos(angles), np.sin(angles)]) @ ellipse.axes


@pytest.mark.parametrize("radii", [(5, 3), (5, 5), (2.5, 1.5)])
def test_a_tiny_ellipse_far_from_the_origin(radii):
    generator, truth = np.random.default_rng(0), ov.Ellipse([4e6, -7e6], radii, 30.0)
    points = outline(truth, 60) + generator.normal(0, 0.05, (60, 2))
    fit = ov.fit(ov.Ellipse, np.vstack([points, truth.center + generator.uniform(-10, 10, (30, 2))]))
    assert fit and fit.model.radii == pytest.approx(radii, abs=0.05)
    assert fit.model.center - truth.center == pytest.approx([0, 0], abs=0.05)


@pytest.mark.parametrize("width", [100, 60, 25, 5])
def test_residuals_are_distances_to_the_outline(width):
    truth = ov.Ellipse([10, 20], [100, width], -25.0)
    generator = np.random.default_rng(0)
    inside = truth.center + generator.uniform(-0.7, 0.7, (50, 2)) * (1, 0.1) @ truth.axes
    strays = np.vstack([generator.uniform(-200, 200, (200, 2)), inside])
    fit = ov.fit(ov.Ellipse, np.vstack([outline(truth, 300), strays, [truth.center]]))
    assert fit.model.parameters[:4] == pytest.approx(truth.parameters[:4])
    ratios = fit.residuals[300:] / KDTree(outline(truth, 100_000)).query([*strays, truth.center])[0]
    assert np.quantile(abs(ratios - 1), 0.95) < 0.01
    assert ratios.min() > 0.98 and ratios.max() < 1.06


def test_a_hyperbola_is_a_conic_and_no_ellipse():
    scene = ov.synthetic.conic(outliers=0)
    assert ov.fit(ov.Ellipse, *scene.data).inliers.mean() < 0.6 < ov.fit(ov.Conic, *scene.data).inliers.mean()
