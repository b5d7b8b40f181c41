import numpy as np
import pytest
from scipy.optimize import least_squares

import outvote as ov
from outvote.fitting.bayes.correction import errors_in_variables
from outvote.geometry.points import homogeneous


def correct(scene):
    return errors_in_variables(ov.fit(scene.family, *scene.data), *scene.data)


def test_a_homography_reaches_the_gold_standard():
    scene = ov.synthetic.homography(30, outliers=0, noise=3.0)
    x1, x2 = scene.data

    def reprojection(numbers):
        points, mapping = numbers[8:].reshape(-1, 2), ov.Homography(np.append(numbers[:8], 1).reshape(3, 3))
        return np.append(points - x1, mapping(points) - x2)

    start = np.append(scene.model.parameters[:8], x1)
    reference = least_squares(reprojection, start, x_scale="jac", method="lm", xtol=1e-14, ftol=1e-14)
    result = correct(scene)
    assert np.allclose(result.points[0], reference.x[8:].reshape(-1, 2), atol=2e-3)
    assert np.allclose(result.model(result.points[0]), result.points[1], atol=1e-6)
    assert np.sum(result.residuals**2) == pytest.approx(2 * reference.cost, rel=1e-6)


def test_a_fundamental_matrix_reaches_the_bundle_adjustment():
    scene = ov.synthetic.fundamental(40, outliers=0, noise=1.0)
    x1, x2 = (x / 1000 for x in scene.data)

    def reprojection(numbers):
        points = numbers[12:].reshape(-1, 3)  # (x, y, 1, w), seen by [I | 0] and a free camera
        seen = np.insert(points, 2, 1, axis=1) @ numbers[:12].reshape(3, 4).T
        return np.append(points[:, :2] - x1, seen[:, :2] / seen[:, 2:] - x2)

    matrix = np.diag([1000, 1000, 1]) @ scene.model.matrix @ np.diag([1000, 1000, 1])
    epipole = np.linalg.svd(matrix)[0][:, 2]
    camera = np.column_stack([np.cross(epipole, matrix.T).T / np.linalg.norm(matrix), epipole])
    along, rest = np.cross(homogeneous(x2), epipole), np.cross(homogeneous(x2), homogeneous(x1) @ camera[:, :3].T)
    start = np.append(camera, np.column_stack([x1, -np.sum(along * rest, axis=1) / np.sum(along**2, axis=1)]))
    reference = least_squares(reprojection, start, method="lm", xtol=1e-12, ftol=1e-12)
    result = correct(scene)
    assert np.sum(result.residuals**2) == pytest.approx(2e6 * reference.cost, rel=1e-4)
    assert np.abs(np.sum(result.model.epipolar_lines(result.points[0]) * homogeneous(result.points[1]), 1)).max() < 1e-6


@pytest.mark.parametrize("name", ["homography", "fundamental", "line"])
def test_corrected_points_are_nearer_the_truth(name):
    scene = getattr(ov.synthetic, name)(2000, outliers=0.4, noise=1.0)
    result, family = correct(scene), scene.family.family
    misses = (np.hstack(result.points) - np.hstack(scene.exact))[scene.inliers]
    assert np.mean(np.sum(misses**2, axis=1)) == pytest.approx(family.dimension, rel=0.12)  # only that along it stays
    assert result.sigma == pytest.approx(1.0, rel=0.07)
    assert np.mean((result.posterior > 0.5) == scene.inliers) > 0.99
    assert np.isfinite(result.residuals).mean() > 0.99


def test_the_posterior_is_calibrated():
    scene = ov.synthetic.line(20_000, outliers=0.7, noise=10.0)
    posterior = correct(scene).posterior
    for low, high in [(0.05, 0.4), (0.4, 0.8), (0.8, 1)]:
        rows = (low < posterior) & (posterior <= high)
        assert scene.inliers[rows].mean() == pytest.approx(posterior[rows].mean(), abs=0.07)


def test_exact_data_and_unusable_rows():
    x1, x2 = (x.copy() for x in ov.synthetic.homography(50, outliers=0, noise=0).data)
    x1[0], x2[1] = np.nan, np.inf
    result = errors_in_variables(ov.fit(ov.Homography, x1, x2), x1, x2)
    assert np.allclose(result.points[1][2:], x2[2:]) and (result.posterior[2:] > 0.999).all()
    assert np.isinf(result.residuals[:2]).all() and (result.posterior[:2] < 1e-100).all()


def test_a_regression_corrects_only_its_response():
    x, y = ov.synthetic.polynomial().data
    result = errors_in_variables(ov.fit(ov.Polynomial, x, y), x, y)
    assert result.points[0] == pytest.approx(x) and result.points[1] == pytest.approx(result.model(x))


def test_mistakes_are_named():
    x1, x2 = ov.synthetic.homography().data
    with pytest.raises(ValueError, match="rows"):
        errors_in_variables(ov.fit(ov.Homography, x1, x2), x1[:50], x2[:50])
    with pytest.raises(ValueError, match="no model"):
        errors_in_variables(ov.fit(ov.Homography, x1[:2], x2[:2]), x1[:2], x2[:2])
    with pytest.raises(TypeError, match="result of outvote.fit"):
        errors_in_variables(ov.Homography, x1, x2)
