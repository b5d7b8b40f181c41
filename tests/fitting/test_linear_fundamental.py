import numpy as np
import pytest
import scipy.linalg

import outvote as ov
from outvote.fitting.classical.linear_fundamental import linear_fundamental
from outvote.geometry.points import homogeneous

both = pytest.mark.parametrize("invariant", [False, True])


def epipolar_distances(model, x1, x2):
    return np.abs(np.sum(model.epipolar_lines(x1) * homogeneous(x2), axis=1))


@both
@pytest.mark.parametrize("count", [8, 100])
def test_exact_matches_give_the_true_matrix(invariant, count):
    scene = ov.synthetic.fundamental(count, outliers=0, noise=0)
    matrix = linear_fundamental(*scene.data, invariant=invariant).matrix
    assert np.allclose(matrix * np.sign(np.sum(matrix * scene.model.matrix)), scene.model.matrix, atol=1e-9)


@both
def test_an_affine_camera_is_no_exception(invariant):
    generator = np.random.default_rng(0)
    x1, x2 = generator.uniform(0, 500, (30, 3)) @ generator.normal(size=(2, 3, 2))
    assert epipolar_distances(linear_fundamental(x1, x2, invariant=invariant), x1, x2).max() < 1e-6


@both
def test_turning_and_shifting_an_image_changes_nothing(invariant):
    x1, x2 = ov.synthetic.fundamental(40, outliers=0, noise=1).data
    moved = x1 @ np.array([[0.6, 0.8], [-0.8, 0.6]]) + (3000, -700)
    before, after = (epipolar_distances(linear_fundamental(x, x2, invariant=invariant), x, x2) for x in (x1, moved))
    assert np.allclose(before, after, atol=1e-6)


def test_the_invariant_fit_solves_its_eigenproblem():
    """In Hartley's coordinates already, so that the reference needs no normalization."""
    views = np.array(ov.synthetic.fundamental(40, outliers=0, noise=3).data)
    views -= views.mean(axis=1, keepdims=True)
    x1, x2 = (view * np.sqrt(2) / np.linalg.norm(view, axis=1).mean() for view in views)
    rows = np.array([np.outer(b, a).ravel() for a, b in zip(homogeneous(x1), homogeneous(x2), strict=True)])
    solution = scipy.linalg.eigh(np.diag([1.0, 1, 0, 1, 1, 0, 0, 0, 0]), rows.T @ rows)[1][:, -1]
    left, values, right = np.linalg.svd(solution.reshape(3, 3))
    expected = left @ np.diag([*values[:2], 0]) @ right / np.hypot(*values[:2])
    assert abs(np.sum(linear_fundamental(x1, x2, invariant=True).matrix * expected)) == pytest.approx(1, abs=1e-12)
    assert abs(np.sum(linear_fundamental(x1, x2).matrix * expected)) < 1 - 1e-9


def test_matches_that_cannot_determine_it_are_refused():
    with pytest.raises(ValueError, match="takes 8"):
        linear_fundamental(*ov.synthetic.fundamental(7).data)
    with pytest.raises(ValueError, match="one plane"):
        linear_fundamental(*ov.synthetic.homography(outliers=0, noise=0).data)
    with pytest.raises(ValueError, match="repeat"):
        linear_fundamental(np.ones((9, 2)), np.ones((9, 2)))
