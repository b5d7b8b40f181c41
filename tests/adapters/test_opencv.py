import inspect
import re

import numpy as np
import pytest

import outvote as ov
from outvote.adapters import opencv as ours

cv2 = pytest.importorskip("cv2")

K = np.array([[900.0, 0, 512], [0, 900, 384], [0, 0, 1]])
DISTORTION = np.array([-0.2, 0.05, 0.001, -0.002, 0.0])
MAPS = {"findHomography": "homography", "estimateAffine2D": "affine", "estimateAffinePartial2D": "similarity"}


def layout(results):
    return [(value.shape, value.dtype) if isinstance(value, np.ndarray) else value for value in results]


def calls():
    for name, scene in MAPS.items():
        yield name, getattr(ov.synthetic, scene)().data, {"method": cv2.RANSAC}
    yield "findFundamentalMat", ov.synthetic.fundamental().data, {}
    yield "findEssentialMat", ov.synthetic.relative_pose().data, {"cameraMatrix": K}


@pytest.mark.parametrize("shape", [(-1, 2), (-1, 1, 2), (1, -1, 2)])
def test_returns_what_opencv_returns(shape):
    for name, data, keywords in calls():
        data = [array.astype(np.float32).reshape(shape) for array in data]
        got, expected = getattr(ours, name)(*data, **keywords), getattr(cv2, name)(*data, **keywords)
        assert layout(got) == layout(expected)
        assert np.mean(got[1] == expected[1]) > 0.8
        assert got[0].flags.writeable and got[1].flags.writeable


def test_flags_and_argument_names_are_opencvs():
    for name, value in vars(ours).items():
        if name.isupper() and name[0] != "_":
            assert getattr(cv2, name) == value
    for name in [*MAPS, "findFundamentalMat", "solvePnPRansac"]:
        theirs = re.findall(r"\w+", getattr(cv2, name).__doc__.split("->")[0])[1:]
        assert list(inspect.signature(getattr(ours, name)).parameters) == theirs


def test_fails_as_opencv_fails():
    for name, data, keywords in calls():
        for rows in [[0] * 30] * (name != "findEssentialMat") + [slice(4)] * name.endswith("Mat"):
            got, expected = (getattr(m, name)(*(array[rows] for array in data), **keywords) for m in (ours, cv2))
            assert got[0] is None
            assert layout(got) == layout(expected)
    pixels, points = (array[[0] * 30] for array in ov.synthetic.absolute_pose().data)
    assert layout(ours.solvePnPRansac(points, pixels, K, None)) == layout(cv2.solvePnPRansac(points, pixels, K, None))


def test_noise_gets_no_answer():
    matrix, mask = ours.findHomography(*ov.synthetic.homography(outliers=1).data, cv2.RANSAC, 3.0)
    assert matrix is None and not mask.any()


@pytest.mark.parametrize("name", MAPS)
def test_threshold_is_the_distance_in_the_second_image(name):
    x1, x2 = getattr(ov.synthetic, MAPS[name])(noise=1.0).data
    x2 = 3 * x2  # so that no fixed factor relates it to Sampson's distance
    for module in (cv2, ours):
        matrix, mask = getattr(module, name)(x1, x2, method=cv2.RANSAC, ransacReprojThreshold=6.0)
        mapped = (cv2.perspectiveTransform if len(matrix) == 3 else cv2.transform)(x1[None], matrix)[0]
        agreement = np.mean(mask.ravel() == (np.linalg.norm(mapped - x2, axis=1) <= 6))
        assert agreement == 1 if module is ours else agreement > 0.75  # its mask predates its refinement


@pytest.mark.parametrize("method", [cv2.FM_RANSAC, cv2.USAC_ACCURATE])
def test_epipolar_threshold(method):
    x1, x2 = ov.synthetic.fundamental(noise=1.0).data
    h1, h2 = (np.c_[x, np.ones(len(x))] for x in (x1, x2))
    for module in (cv2, ours):
        matrix, mask = module.findFundamentalMat(x1, x2, method, 1.5, 0.99, 5000)
        slopes = np.array([np.hypot(*(h1 @ matrix.T).T[:2]), np.hypot(*(h2 @ matrix).T[:2])])
        slope = slopes.min(axis=0) if method == cv2.FM_RANSAC else np.hypot(*slopes)
        assert np.mean(mask.ravel() == (abs(np.sum(h2 @ matrix * h1, axis=1)) / slope <= 1.5)) > 0.99


def test_default_method_is_least_squares():
    x1, x2 = ov.synthetic.homography(outliers=0).data
    got, expected = (ov.Homography(module.findHomography(x1, x2)[0]) for module in (ours, cv2))
    assert np.abs(got(x1) - expected(x1)).max() < 0.2
    assert np.allclose(ours.findHomography(x1[:4], x2[:4])[0], cv2.findHomography(x1[:4], x2[:4])[0], rtol=1e-2)
    assert ours.findFundamentalMat(*ov.synthetic.fundamental(outliers=0).data, cv2.FM_8POINT)[1].all()


def test_every_form_of_find_essential_mat():
    plain, bent = ov.synthetic.relative_pose(), ov.synthetic.relative_pose(camera=ov.Camera(K, DISTORTION))
    for scene, args, keywords in [
        (plain, (K, cv2.RANSAC, 0.999, 1.0, 1000), {}),
        (plain, (900.0, (512, 384), cv2.LMEDS), {}),
        (plain, (), {"focal": 900.0, "pp": (512, 384), "threshold": 2.0}),
        (bent, (K, DISTORTION, K, DISTORTION, cv2.RANSAC, 0.999, 1.0), {}),
    ]:
        got, expected = (module.findEssentialMat(*scene.data, *args, **keywords) for module in (ours, cv2))
        assert layout(got) == layout(expected)
        assert np.allclose(got[0], scene.model.essential / np.sqrt(2), atol=0.01)
    _, rotation, translation, _ = cv2.recoverPose(ours.findEssentialMat(*plain.data, K)[0], *plain.data, K)
    assert np.allclose(np.append(rotation, translation), plain.model.parameters, atol=0.01)


def test_solve_pnp_ransac():
    scene = ov.synthetic.absolute_pose(camera=ov.Camera(K, DISTORTION))
    pixels, points = scene.data
    got, expected = (module.solvePnPRansac(points, pixels, K, DISTORTION) for module in (ours, cv2))
    assert layout(got) == layout(expected)
    assert np.allclose(got[1], expected[1], atol=1e-3) and np.allclose(got[2], expected[2], atol=0.01)
    _, turn, shift, inliers = ours.solvePnPRansac(points, pixels, K, DISTORTION, reprojectionError=1.0)
    errors = np.linalg.norm(cv2.projectPoints(points, turn, shift, K, DISTORTION)[0][:, 0] - pixels, axis=1)
    assert np.array_equal(inliers.ravel(), np.flatnonzero(errors <= 1))


def test_four_corners_of_a_marker():
    corners = np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    pixels = cv2.projectPoints(corners, np.array([0.5, 0.3, 0.1]), np.array([0.0, 0, 6]), K, None)[0]
    found, turn, _, inliers = ours.solvePnPRansac(corners, pixels.round(), K, None)
    assert found and len(inliers) == 4
    assert np.allclose(turn.ravel(), [0.5, 0.3, 0.1], atol=0.02)


def test_a_flat_scene_warns_and_still_filters_matches():
    scene = ov.synthetic.fundamental(coplanar=1.0)
    with pytest.warns(UserWarning, match="one homography explains them"):
        _, mask = ours.findFundamentalMat(*scene.data)
    assert np.mean(mask.ravel() == scene.inliers) > 0.95


def test_bad_arguments_are_named():
    x1, x2 = ov.synthetic.homography().data
    with pytest.raises(TypeError, match="UsacParams"):
        ours.findHomography(x1, x2, cv2.UsacParams())
    with pytest.raises(ValueError, match="method"):
        ours.findHomography(x1, x2, 99)
    with pytest.raises(ValueError, match="shape"):
        ours.findHomography(x1.T, x2.T)


def test_an_option_that_is_not_obeyed_gives_a_warning():
    with pytest.warns(UserWarning, match="refineIters"):
        ours.estimateAffine2D(*ov.synthetic.affine().data, refineIters=0)
    world = np.random.default_rng(0).uniform(1, 2, (30, 3))
    with pytest.warns(UserWarning, match="useExtrinsicGuess"):
        assert ours.solvePnPRansac(world, world[:, :2] / world[:, 2:], np.eye(3), None, useExtrinsicGuess=True)[0]
