import numpy as np
import pytest

import outvote as ov

MAKERS = [ov.synthetic.translation, ov.synthetic.rigid, ov.synthetic.similarity, ov.synthetic.affine]


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("make", MAKERS)
def test_matrix_inverse_and_residuals(make, dimension):
    scene = make(dimension=dimension)
    fit, (x1, x2) = ov.fit(scene.family, *scene.data), scene.data
    linear, shift = fit.model.matrix[:-1, :-1], fit.model.matrix[:-1, -1]
    assert np.allclose(fit.model(x1), x1 @ linear.T + shift)
    assert np.allclose(fit.model.inverse()(fit.model(x1)), x1)
    nearest = np.linalg.lstsq(np.vstack([np.eye(dimension), linear]), np.hstack([x1, x2 - shift]).T)
    assert np.allclose(fit.residuals, np.sqrt(nearest[1]))


@pytest.mark.parametrize("dimension", [2, 3])
def test_only_an_affine_map_mirrors(dimension):
    clouds = np.random.default_rng(0).uniform(0, 100, (20, 100, dimension))
    assert all(ov.fit(ov.Affine, x1, x1[:, ::-1]).inliers.all() for x1 in clouds)
    for kind in ov.Rigid, ov.Similarity:
        # A half turn fits the points near one plane, and how thick a slab counts varies from cloud to cloud.
        fits = [ov.fit(kind, x1, x1[:, ::-1]) for x1 in clouds]
        assert np.mean([fit.inliers.mean() for fit in fits]) < 0.35
        assert all(np.linalg.det(fit.model.rotation) > 0 for fit in fits if fit.model)


def test_a_rigid_motion_of_flat_points_is_a_proper_rotation():
    truth = ov.synthetic.rigid(dimension=3).model
    x1 = np.random.default_rng(0).uniform(0, 100, (50, 3)) * (1, 1, 0)
    fit = ov.fit(ov.Rigid, x1, truth(x1))
    assert fit and np.allclose(fit.model.rotation, truth.rotation)


def test_a_quadratic_transform_maps_both_ways():
    scene = ov.synthetic.quadratic_transform(400)
    model, (x1, x2) = ov.fit(scene.family, *scene.data).model, scene.exact
    assert abs(model(x1) - x2).mean() < 0.2 and abs(model.inverse()(x2) - x1).mean() < 0.2
