import pickle

import numpy as np
import pytest

import outvote as ov

K = np.array([[900.0, 0, 512], [0, 880, 384], [0, 0, 1]])
COEFFICIENTS = np.array([-0.25, 0.08, 0.001, -0.002, 0.01, 0.02, -0.01, 0.003, 0.001, -0.002, 0.003, 0.001])
FISHEYE = np.array([-0.02, 0.01, -0.002, 0.0003])
POINTS = np.random.default_rng(0).uniform((-1, -1, 2), (1, 1, 4), (50, 3))
CAMERAS = [
    ov.Camera([[900, 5, 512], [0, 880, 384], [0, 0, 1]]),
    ov.Camera(K, COEFFICIENTS),
    ov.Camera.fisheye(K, FISHEYE),
    ov.Camera.equirectangular(2048, 1024),
]


def directions(points):
    return points / np.linalg.norm(points, axis=-1, keepdims=True)


@pytest.mark.parametrize("count", [4, 5, 8, 12])
def test_distortion_is_opencvs(count):
    expected = pytest.importorskip("cv2").projectPoints(POINTS, np.zeros(3), np.zeros(3), K, COEFFICIENTS[:count])[0]
    assert np.allclose(ov.Camera(K, COEFFICIENTS[:count]).project(POINTS), expected[:, 0], atol=1e-8)


def test_fisheye_is_opencvs():
    expected = pytest.importorskip("cv2").fisheye.projectPoints(POINTS[None], np.zeros(3), np.zeros(3), K, FISHEYE)[0]
    assert np.allclose(ov.Camera.fisheye(K, FISHEYE).project(POINTS), expected[0], atol=1e-8)


def test_equirectangular_landmarks():
    ahead_right_up = ov.Camera.equirectangular(400, 200).project([[0, 0, 1], [1, 0, 0], [0, -1, 1e-12]])
    assert np.allclose(ahead_right_up, [[199.5, 99.5], [299.5, 99.5], [199.5, -0.5]])


@pytest.mark.parametrize("camera", CAMERAS)
def test_rays_undo_projection(camera):
    points = np.vstack([POINTS, [0, 0, 1]] + [[1, 0.5, -0.3]] * (camera.lens != "perspective"))
    assert np.allclose(camera.rays(camera.project(points)), directions(points), atol=1e-12)
    assert camera.rays((3, 4)).shape == (3,) and camera.rays(np.empty((0, 2))).shape == (0, 3)
    assert pickle.loads(pickle.dumps(camera)) == camera


@pytest.mark.parametrize("camera", CAMERAS)
def test_tangent_pinholes_agree_with_the_lens_nearby(camera):
    pixels = camera.project(POINTS)
    beside = np.linalg.solve(camera.matrix, np.c_[pixels + (1, -1), np.ones(len(pixels))].T).T
    rays = np.einsum("nij,nj->ni", camera.tangents(pixels), beside)
    assert np.allclose(camera.project(rays), pixels + (1, -1), atol=0.005)


def test_what_a_lens_cannot_see_is_nan():
    assert np.isnan(ov.Camera(K).project([0, 0, -1])).all()
    beyond_the_fold = 512 + 900 * np.linspace(0.72, 5, 200)  # r − 0.3 r³ never exceeds 0.703
    assert np.isnan(ov.Camera(K, [-0.3, 0, 0, 0]).rays(np.c_[beyond_the_fold, np.full(200, 384)])).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ov.Camera(K.T), "must be"),
        (lambda: ov.Camera(np.eye(4)), "3×3"),
        (lambda: ov.Camera("K"), "3×3"),
        (lambda: ov.Camera(K * [[np.nan], [1], [1]]), "finite"),
        (lambda: ov.Camera.pinhole(-5, (0, 0)), "positive"),
        (lambda: ov.Camera.pinhole(5, 3), "principal_point"),
        (lambda: ov.Camera(K, [0.1, 0.2]), "distortion"),
        (lambda: ov.Camera(K, np.ones(14)), "tilted"),
        (lambda: ov.Camera.fisheye(K, np.zeros(5)), "distortion"),
    ],
)
def test_bad_cameras_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
