import numpy as np
import pytest
from contract import Contract
from lenses import CENTER, LENSES, LONG, K, turn_error

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.absolute_pose)
    movable = False


class TestUnknownFocalLength(TestContract):
    make = staticmethod(lambda *size, **options: ov.synthetic.absolute_pose(*size, focal_known=False, **options))


GRID = np.c_[np.mgrid[-4:5, -3:4].reshape(2, -1).T, np.zeros(63)]
FACING = ov.AbsolutePose(np.eye(3), (0, 0, 10))


def seen(points, noise):
    return np.random.default_rng(0).normal(ov.Camera(K).project(FACING(points)), noise)


@pytest.mark.parametrize("camera", [*LENSES.values(), LONG])
def test_residuals_are_reprojection_errors_behind_any_lens(camera):
    scene = ov.synthetic.absolute_pose(camera=camera)
    fit, (pixels, points) = ov.fit(scene.family, *scene.data), scene.data
    assert fit and turn_error(fit.model, scene.model) < 0.1
    errors = np.linalg.norm(camera.project(fit.model(points)) - pixels, axis=1)
    assert np.median(abs(fit.residuals - errors)[scene.inliers]) < 0.002
    assert fit.inliers[scene.inliers].mean() > 0.95


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("coplanar", [0.0, 1.0])
def test_focal_length_from_a_volume_or_a_tilted_plane(coplanar, seed):
    scene = ov.synthetic.absolute_pose(focal_known=False, coplanar=coplanar, seed=seed)
    fit = ov.fit(scene.family, *scene.data)
    assert fit and isinstance(fit.model, ov.AbsolutePose)
    assert abs(fit.model.focal_length - 900) < 4 * np.sqrt(fit.covariance[-1, -1]) < 15


@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_a_target_that_faces_the_camera_gives_a_pose_but_no_focal_length(noise):
    fit = ov.fit(ov.AbsolutePose.given(K), seen(GRID, noise), GRID)
    assert fit and np.allclose(fit.model.center, (0, 0, -10), atol=1e-6 + noise / 10)
    fit = ov.fit(ov.AbsolutePose.given(principal_point=CENTER), seen(GRID, noise), GRID)
    assert fit.status == "degenerate" and "no perspective" in fit.reason


@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_points_on_a_line_are_degenerate(noise):
    points = np.linspace(-4, 4, 60)[:, None] * (0.8, 0.36, 0.48)
    pixels = seen(points, noise)
    points[::5] = np.random.default_rng(0).uniform(-3, 3, (12, 3))
    fit = ov.fit(ov.AbsolutePose.given(K), pixels, points)
    assert fit.status == "degenerate"
    assert np.allclose(fit.simpler.model.line.direction, (0.8, 0.36, 0.48), atol=1e-3)


def test_a_flat_target_seen_edge_on_is_no_line():
    points = GRID[:, [0, 2, 1]] + np.random.default_rng(1).uniform(-0.3, 0.3, GRID.shape) * (1, 0, 1)
    fit = ov.fit(ov.AbsolutePose.given(K), seen(points, 0.5), points)
    assert fit and turn_error(fit.model, FACING) < 0.3


def test_points_behind_the_camera_never_count():
    scene = ov.synthetic.absolute_pose(outliers=0)
    pixels, points = scene.data
    points[:120] = 2 * scene.model.center - points[:120]  # most project as before, but from behind
    fit = ov.fit(scene.family, pixels, points)
    assert turn_error(fit.model, scene.model) < 0.1
    assert np.isinf(fit.residuals[:120]).all()


@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0.0), (1.0, 5e6)])
def test_the_worlds_units_and_origin_do_not_matter(scale, shift):
    scene = ov.synthetic.absolute_pose()
    fit = ov.fit(scene.family, scene.data[0], scene.data[1] * scale + shift)
    assert np.allclose((fit.model.center - shift) / scale, scene.model.center, atol=0.01)


def test_a_small_part_of_a_large_map():
    scene = ov.synthetic.absolute_pose(outliers=0.6)
    pixels, points = scene.data
    points[~scene.inliers] *= 1000
    fit = ov.fit(scene.family, pixels, points)
    assert fit and np.allclose(fit.model.center, scene.model.center, atol=0.01)


def test_give_a_camera_or_a_principal_point():
    for arguments in ({}, {"camera": K, "principal_point": CENTER}):
        with pytest.raises(TypeError, match="either a camera or"):
            ov.AbsolutePose.given(**arguments)
