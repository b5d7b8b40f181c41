import inspect
import re
from itertools import product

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
        if name.isupper() and not (name.startswith("SOLVEPNP") and (cv2.__version__ < "5" or not hasattr(cv2, name))):
            assert getattr(cv2, name) == value
    assert {name for name in dir(cv2) if re.match("SOLVEPNP_|USAC_|FM_", name)} <= set(dir(ours))
    for name in [*MAPS, "findFundamentalMat", "solvePnPRansac", "estimateAffine3D"]:
        theirs = re.findall(r"\w+", getattr(cv2, name).__doc__.split("->")[0])[1:]
        assert list(inspect.signature(getattr(ours, name)).parameters)[: len(theirs)] == theirs


def test_fails_as_opencv_fails():
    for name, data, keywords in calls():
        for rows in [[0] * 30] * (name != "findEssentialMat") + [slice(4)] * name.endswith("Mat"):
            got, expected = (getattr(m, name)(*(array[rows] for array in data), **keywords) for m in (ours, cv2))
            assert got[0] is None
            assert layout(got) == layout(expected)
    pixels, points = (array[[0] * 30] for array in ov.synthetic.absolute_pose().data)
    assert layout(ours.solvePnPRansac(points, pixels, K, None)) == layout(cv2.solvePnPRansac(points, pixels, K, None))


def test_noise_gets_an_answer_only_on_the_callers_own_threshold():
    data = ov.synthetic.homography(outliers=1).data
    matrix, mask = ours.findHomography(*data, cv2.RANSAC)
    assert matrix is None and not mask.any()
    with pytest.warns(UserWarning, match="chance explains"):
        matrix, mask = ours.findHomography(*data, cv2.RANSAC, 3.0)
    assert 4 <= mask.sum() < 10


@pytest.mark.parametrize("count", [10, 40])
@pytest.mark.parametrize(("method", "threshold"), [(0, None), (cv2.LMEDS, None), (cv2.RANSAC, None), (cv2.RANSAC, 300)])
def test_noise_never_gets_a_model_in_silence(recwarn, count, method, threshold):
    for name in [*MAPS, "findFundamentalMat"]:
        recwarn.clear()
        data = np.random.default_rng(count).uniform(0, 800, (2, count, 2))
        matrix, _ = getattr(ours, name)(*data, method=method, ransacReprojThreshold=threshold)
        assert matrix is None or len(recwarn), name


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [4, 6, 50])
@pytest.mark.parametrize(("method", "threshold"), [(0, None), (cv2.LMEDS, None), (cv2.RANSAC, None), (cv2.RANSAC, 3)])
def test_exact_points_get_their_model_without_a_warning(count, method, threshold):
    points = np.random.default_rng(0).uniform(0, 1, (count, 2))
    matrix, _ = ours.findHomography(points, 1.1 * points + 0.3, method, threshold)
    np.testing.assert_allclose(matrix, [[1.1, 0, 0.3], [0, 1.1, 0.3], [0, 0, 1]], atol=1e-4)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name", [*MAPS, "findFundamentalMat", "findEssentialMat", "solvePnPRansac", "estimateAffine3D"]
)
def test_few_points_get_a_model_wherever_opencv_gives_one(name):
    scenes = {
        "findFundamentalMat": "fundamental",
        "findEssentialMat": "relative_pose",
        "solvePnPRansac": "absolute_pose",
    }
    generate, answered = getattr(ov.synthetic, (MAPS | scenes).get(name, "affine")), 0
    for seed, (count, noise, threshold) in enumerate(
        product([2, 3, 4, 5, 6, 7, 8, 12], [0, 0.5, 5], [None, 0.5, 100, -1])
    ):
        data = generate(count, outliers=0, noise=noise, seed=seed, **({"dimension": 3} if "3D" in name else {})).data
        if name == "solvePnPRansac":
            arguments, option = (*data[::-1], K, None), "reprojectionError"
        elif name == "findEssentialMat":
            arguments, option = (*data, K), "threshold"
        else:
            arguments, option = data, "ransacThreshold" if "3D" in name else "ransacReprojThreshold"
        keywords = {option: threshold} if threshold and threshold > 0 else {}
        if name.startswith("find") or "2D" in name:
            keywords["method"] = cv2.LMEDS if threshold == -1 else cv2.RANSAC
        try:
            expected = getattr(cv2, name)(*arguments, **keywords)
        except cv2.error:
            continue
        if expected[0] is not None and np.any(expected[0]):
            got, answered = getattr(ours, name)(*arguments, **keywords), answered + 1
            assert np.any(got[0]), (count, noise, threshold)
            assert noise or (len(got[-1]) == count and (name == "solvePnPRansac" or got[-1].all())), (count, threshold)
    assert answered >= 30


def test_face_landmarks_give_opencvs_similarity():
    face = np.float32([[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]])
    for seed in range(20):
        marks = np.float32((face + np.random.default_rng(seed).normal(0, 3, (5, 2))) * 3 + 200)
        got, expected = (m.estimateAffinePartial2D(marks, face, ransacReprojThreshold=100)[0] for m in (ours, cv2))
        assert np.abs(cv2.transform(marks[None], got - expected)).max() < 0.5


CALLS = """
recoverPose(E, a, b, K)
recoverPose(E, a, b, K, mask=mask.copy())
recoverPose(E, a, b, K, distanceThresh=7.0)
recoverPose(E, a, b, focal=900, pp=(512, 384))
recoverPose(E, (a - K[:2, 2]) / 900, (b - K[:2, 2]) / 900)
recoverPose(a, b, K, None, K, np.zeros(5))
estimateAffine3D(X, 2 * X + 1)
estimateAffine3D(X * [1, 1, 0], X * [1, 1, 0] + 1)
estimateAffine3D(X[:3], X[:3])
estimateAffine3D(X, X * [2, 2, -2.1] + 1, force_rotation=True)
estimateAffine3D(X, X * [2, 2, -2.1] + 1, force_rotation=False)
estimateAffine2D(pts2=a + 1, pts1=a, params=params)
estimateAffinePartial2D(a, a + 1, ransacReprojThreshold=np.inf)
findHomography(a, a + 1, params)
findHomography(np.c_[2 * a, 2 * one], np.c_[a + 1, one], 8, 0, None, 0)
findHomography(a / 1e3, a / 900 + 0.3, 8, 3.0)
findFundamentalMat(a, b, 0)
findFundamentalMat(a, b, m.FM_RANSAC + m.FM_8POINT, 3, 0)
findFundamentalMat(a[..., None], b[..., None], params)
findEssentialMat(a, b, K, K, None, None, params)
solvePnPRansac(X[..., None], u[..., None], K, 0, flags=m.SOLVEPNP_EPNP)
solvePnPRansac(X, u / 2, K / 2, np.array([]), iterationsCount=1000)
solvePnPRansac(X, u, K, None, params=params)
"""


@pytest.mark.filterwarnings("ignore:.*not determined")
@pytest.mark.parametrize("call", CALLS.strip().split("\n"))
def test_a_call_gives_what_opencv_gives(call):
    (a, b), (u, X) = (
        scene(60, outliers=0, noise=1e-4).data for scene in (ov.synthetic.relative_pose, ov.synthetic.absolute_pose)
    )
    E, mask = cv2.findEssentialMat(a, b, K)
    mask[::3] = 0
    names = {"a": a, "b": b, "u": u, "X": X, "E": E, "mask": mask, "K": K, "np": np, "one": np.ones(60)}
    got, expected = (eval(f"m.{call}", {"m": m, "params": m.UsacParams(), **names}) for m in (ours, cv2))
    assert len(got) == len(expected)
    for mine, theirs in zip(got, expected, strict=True):
        assert np.shape(mine) == np.shape(theirs) and (mine is None) == (theirs is None)
        if np.shape(mine) == (4, 60):
            mine, theirs = mine / mine[3], theirs / theirs[3]
        elif np.shape(mine) == (3, 3) and abs(np.linalg.det(mine)) < 1e-9:  # E and F have no scale
            mine, theirs = mine * np.sign(np.sum(mine * theirs)) / np.linalg.norm(mine), theirs / np.linalg.norm(theirs)
        elif "[1, 1, 0]" in call and np.shape(mine) == (3, 4):
            mine, theirs = mine[:, [0, 1, 3]], theirs[:, [0, 1, 3]]
        if mine is not None:
            np.testing.assert_allclose(
                np.float64(np.sort(mine, 0) if np.asarray(mine).dtype == np.int32 else mine),
                np.sort(theirs, 0) if np.asarray(mine).dtype == np.int32 else theirs,
                atol=5e-3,
            )


def test_method_zero_of_the_fundamental_matrix_is_robust():
    scene = ov.synthetic.fundamental(outliers=0.3)
    assert np.mean(ours.findFundamentalMat(*scene.data, 0)[1].ravel() == scene.inliers) > 0.95


@pytest.mark.parametrize(("flip", "tilt"), [(1, 0.05), (-1, 0)])
def test_a_tilted_sensor_and_a_negative_focal_length(flip, tilt):
    matrix, distortion = K * [1, flip, 1], np.r_[DISTORTION, np.zeros(7), tilt, -tilt]
    world, turn = np.random.default_rng(0).uniform(-1, 1, (30, 3)), np.array([[0.1], [0.2], [0.3]])
    pixels = cv2.projectPoints(world, turn, np.array([0.0, 0, 5]), matrix, distortion)[0]
    rvec, tvec = np.zeros((3, 1)), np.zeros((3, 1))
    assert ours.solvePnPRansac(world, pixels, matrix, distortion, rvec, tvec, True)[0]
    np.testing.assert_allclose([rvec, tvec], [turn, [[0], [0], [5]]], atol=1e-5)


def test_a_guess_chooses_between_two_poses():
    corners = np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0], [0, 0.5, 0], [0.5, 0, 0], [-0.3, 0.2, 0]])
    pixels = cv2.projectPoints(corners, np.array([0.5, 0, 0]), np.array([0.0, 0, 90]), K, None)[0]
    pixels += np.random.default_rng(0).normal(0, 0.3, pixels.shape)
    for side in 0.5, -0.5:
        with pytest.warns(UserWarning, match="equally well"):
            turn = ours.solvePnPRansac(corners, pixels, K, None, np.array([side, 0, 0]), np.zeros(3), True)[1]
        assert abs(turn[0, 0] - side) < 0.2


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
    with pytest.raises(TypeError, match="integer flags"):
        ours.findHomography(x1, x2, "ransac")
    with pytest.raises(ValueError, match="method"):
        ours.findHomography(x1, x2, 99)
    with pytest.raises(ValueError, match="shape"):
        ours.findHomography(x1.T, x2.T)


def test_an_option_that_is_not_obeyed_gives_a_warning():
    with pytest.warns(UserWarning, match="refineIters"):
        ours.estimateAffine2D(*ov.synthetic.affine().data, refineIters=0)
