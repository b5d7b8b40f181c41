import numpy as np
import pytest
from contract import Contract
from lenses import LENSES, LONG, K, direction_error, turn_error

import outvote as ov
from outvote.consensus.formulas.registry import compiled


class TestContract(Contract):
    make = staticmethod(ov.synthetic.relative_pose)
    movable = False


def fitted(**options):
    scene = ov.synthetic.relative_pose(**options)
    return scene, ov.fit(scene.family, *scene.data)


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])
def test_solver_finds_motions_along_an_axis(direction):
    points = np.random.default_rng(0).uniform((-2, -2, 4), (2, 2, 8), (200, 5, 3))
    moved = points + direction
    samples = np.dstack([points[..., :2] / points[..., 2:], moved[..., :2] / moved[..., 2:]]).reshape(200, -1)
    roots = compiled(ov.RelativePose.given(K)).solve(samples.T, known=[1, 0, 0, 1, 0] * 2).reshape(-1, 12, 200)
    found = (np.abs(roots - np.append(np.eye(3), direction)[:, None]).max(axis=1) < 1e-3).any(axis=0)
    assert found.mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({"direction": (0, 0, -1)}, 0.6),
        ({"direction": (0, 0, 1)}, 0.6),
        ({"direction": (1, 0, 0)}, 0.6),
        ({"distant": 0.5}, 0.8),
        ({"distant": 0.9, "count": 400}, 1.5),
        ({"coplanar": 0.8}, 1.0),
        ({"camera": LONG, "noise": 0.1}, 2.0),
    ],
)
def test_hard_motions_and_scenes(options, limit, seed):
    scene, fit = fitted(seed=seed, **options)
    assert fit.status == "ok"
    assert max(turn_error(fit.model, scene.model), direction_error(fit.model, scene.model)) < limit
    assert fit.inliers[scene.inliers].mean() > 0.95


@pytest.mark.parametrize("lens", LENSES)
def test_two_different_cameras_with_residuals_in_pixels(lens):
    generator, truth = np.random.default_rng(0), ov.synthetic.relative_pose().model
    points, camera = generator.uniform((-2, -2, 4), (2, 2, 8), (400, 3)), LENSES[lens]
    x1, x2 = generator.normal([ov.Camera(K).project(points), camera.project(truth(points))], 0.3)
    x2[:100] = generator.uniform(0, 768, (100, 2))
    for fit, pose in [
        (ov.fit(ov.RelativePose.given(K, camera), x1, x2), truth),
        (ov.fit(ov.RelativePose.given(camera, K), x2, x1), truth.inverse()),
    ]:
        assert fit.sigma == pytest.approx(0.3, rel=0.15)
        assert direction_error(fit.model, pose) < 1.5


def test_a_panorama_sees_all_around():
    scene, fit = fitted(camera=LENSES["equirectangular"])
    assert fit.inliers[scene.inliers].mean() > 0.95
    assert direction_error(fit.model, scene.model) < 1


def test_residuals_are_sampsons_distances():
    scene, fit = fitted(outliers=0)
    matrix = np.linalg.inv(K).T @ fit.model.essential @ np.linalg.inv(K)
    x1, x2 = (np.c_[x, np.ones(len(x))] for x in scene.data)
    slopes = np.linalg.norm(np.c_[(x1 @ matrix.T)[:, :2], (x2 @ matrix)[:, :2]], axis=1)
    assert np.allclose(fit.residuals, abs(np.sum(x2 @ matrix * x1, axis=1)) / slopes)


def test_matches_that_meet_behind_the_cameras_are_outliers():
    scene = ov.synthetic.relative_pose(outliers=0)
    x1, x2 = scene.data
    x2[:30] = ov.Camera(K).project(-scene.model(-6 * ov.Camera(K).rays(x1[:30])))
    fit = ov.fit(scene.family, x1, x2)
    assert not fit.inliers[:30].any()
    assert direction_error(fit.model, scene.model) < 0.5


@pytest.mark.parametrize("noise", [0.0, 0.5])
@pytest.mark.parametrize("camera", [K, LENSES["fisheye"]])
def test_pure_rotation_is_degenerate(camera, noise):
    scene = ov.synthetic.rotation(camera=camera, noise=noise)
    fit = ov.fit(ov.RelativePose.given(camera), *scene.data)
    assert fit.status == "degenerate" and "only turned" in fit.reason
    assert turn_error(fit.simpler.model, scene.model) < 0.05


def test_noise_has_no_pose():
    assert fitted(outliers=1)[1].status == "no_model"


def test_cameras_must_be_given():
    with pytest.raises(TypeError, match=r"RelativePose.given\(K1, K2\)"):
        ov.fit(ov.RelativePose, *ov.synthetic.relative_pose().data)
