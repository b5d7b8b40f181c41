import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import outvote as ov

K = np.array([[900.0, 0, 512], [0, 900, 384], [0, 0, 1]])
POINTS = np.random.default_rng(0).uniform((-2, -2, 5), (2, 2, 9), (20, 3))
POSES = [
    ov.AbsolutePose(Rotation.from_rotvec(turn).as_matrix(), shift)
    for turn, shift in [((0, 0, 0), (0, 0, 0)), ((0, 0.1, 0), (-1, 0, 0)), ((0.2, 0, 0.3), (0.5, 3, 12))]
]


def test_mixed_cameras_and_unseen_points():
    cameras = [ov.Camera(K, [-0.2, 0.05, 0, 0]), ov.Camera.fisheye(K), ov.Camera.equirectangular(2000, 1000)]
    pixels = np.array([camera.project(pose(POINTS)) for camera, pose in zip(cameras, POSES, strict=True)])
    pixels[0, :2] = pixels[1, 0] = np.nan
    points = ov.geometry.triangulate(cameras, [None, *POSES[1:]], pixels)
    assert np.isnan(points[0]).all()
    assert np.allclose(points[1:], POINTS[1:])


def test_is_close_to_the_least_reprojection_error():
    def project(points):
        return np.array([ov.Camera(K).project(pose(points)) for pose in POSES])

    pixels = project(POINTS) + np.random.default_rng(1).normal(size=(3, 20, 2))
    best = least_squares(lambda flat: (project(flat.reshape(-1, 3)) - pixels).ravel(), POINTS.ravel())
    assert np.sum((project(ov.geometry.triangulate(K, POSES, pixels)) - pixels) ** 2) < 1.01 * 2 * best.cost


def test_far_from_the_origin():
    offset = np.array([4e5, 5e6, 100])
    poses = [(pose.rotation, pose(-offset)) for pose in POSES]
    points = ov.geometry.triangulate(K, poses, [ov.Camera(K).project(pose(POINTS)) for pose in POSES])
    assert np.allclose(points - offset, POINTS, atol=1e-6)


def test_rays_that_meet_behind_or_never_give_nan():
    poses = [None, (np.eye(3), (-1, 0, 0))]
    points = ov.geometry.triangulate([K, K], poses, [[[512, 384]] * 3, [[422, 384], [512, 384], [602, 384]]])
    assert np.allclose(points[0], (0, 0, 10)) and np.isnan(points[1:]).all()


def test_counts_must_agree():
    with pytest.raises(ValueError, match="3 poses and 2 arrays"):
        ov.geometry.triangulate(K, POSES, [np.zeros((4, 2))] * 2)
