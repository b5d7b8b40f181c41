"""Whatever a public function is given, it returns a sound result or raises ValueError or TypeError.

With bounds checks on, a kernel that leaves its arrays raises IndexError here.
Set OUTVOTE_FUZZ_ROUNDS for a longer search.
"""

import dataclasses
import os
from contextlib import suppress

import numpy as np
import pytest
from matplotlib.figure import Figure

import outvote as ov
from outvote.adapters import opencv
from outvote.cli.given import model_names

# NumPy may warn of an overflow on such numbers. The results are checked instead.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

ROUNDS = int(os.environ.get("OUTVOTE_FUZZ_ROUNDS", 150)) // 5
K = np.array([[900.0, 0, 512], [0, 900, 384], [0, 0, 1]])
NUMBERS = [0, -1, 1, 2, 0.5, 1e-30, 3e38, 10**30, np.nan, np.inf]
COUNTS = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 100, 257]
METHODS = ["ransac", "lmeds", "acransac", "minpran", "magsac++", "mlesac", "least_squares", "tukey"]
REFUSALS = ValueError, TypeError


def pick(random, choices):
    return choices[random.integers(len(choices))]


def spoilt(array, random):
    """The same shape with awkward values, or now and then another shape or type."""
    array, some = np.array(array, float), random.random(np.shape(array)) < pick(random, [0.02, 0.3, 1])
    changes = [
        lambda: array,
        lambda: np.where(some, pick(random, NUMBERS) * 1.0, array),
        lambda: array * pick(random, [0, 1e-30, 1e30]),
        lambda: array * pick(random, [1e-12, 1e-6, 1]) + pick(random, [1e7, 1e15]),
        lambda: np.round(array / pick(random, [1, 300])),
        lambda: np.atleast_1d(array)[np.arange(len(np.atleast_1d(array))) % pick(random, [1, 2, 5])],
        lambda: np.where(some, 0, array).astype(pick(random, [np.float16, np.float32, np.uint8, np.int64, bool])),
        lambda: np.asfortranarray(np.flip(array)),
        lambda: pick(
            random, [array.T, array[None], array.ravel()[:1], array.ravel()[:0], np.atleast_1d(array)[..., 1:]]
        ),
    ]
    with np.errstate(all="ignore"):
        return pick(random, changes)()


def problem(name, random, counts=COUNTS):
    scene = getattr(ov.synthetic, name.replace("-", "_"))(
        max(counts), outliers=pick(random, [0, 0.3, 1]), noise=pick(random, [0, 1])
    )
    count = pick(random, counts)
    return scene, [spoilt(array[:count], random) if random.random() < 0.7 else array[:count] for array in scene.data]


def options(random, *names):
    return {name: pick(random, NUMBERS) for name in names if random.random() < 0.15}


def check(fit, rows):
    assert fit.status in ("ok", "degenerate", "unverified", "no_model") and fit.reason.endswith(".")
    assert fit.residuals.shape == fit.inliers.shape == (rows,) and (fit.residuals >= 0).all()
    assert (fit.model is None) == (fit.status == "no_model")
    assert fit.model is None or np.isfinite(fit.model.parameters).all()
    assert ov.export.from_json(ov.export.to_json(fit)).model == fit.model


def rounds(share=1):
    """Each round has a seed of its own, which a failure shows."""
    for seed in range(max(ROUNDS // share, 1)):
        print("seed", seed)
        yield np.random.default_rng(seed)


@pytest.mark.parametrize("name", model_names())
def test_fit(name):
    answered = 0
    for random in rounds():
        scene, data = problem(name, random)
        before, settings = [array.copy() for array in data], options(random, "threshold", "sigma", "time_limit", "seed")
        settings |= {"quality": spoilt(np.arange(len(data[0])), random)} if random.random() < 0.3 else {}
        try:
            fit = ov.fit(scene.family, *data, max_iterations=pick(random, [1, 40, 200]), **settings)
        except REFUSALS:
            continue
        check(fit, len(data[0]))
        np.testing.assert_equal(data, before)
        answered += 1
    assert answered


@pytest.mark.parametrize("method", METHODS)
def test_named_methods(method):
    for random in rounds():
        scene, data = problem(pick(random, ["line", "homography"]), random)
        settings = {"sampler": pick(random, ["auto", "prosac", "guided", "napsac"]), "polish": random.random() < 0.3}
        settings |= {"quality": np.arange(len(data[0])), "max_iterations": 100, **options(random, "threshold", "sigma")}
        try:
            fit = ov.fit(scene.family, *data, method=method, **(settings if method in METHODS[:6] else {}))
        except REFUSALS:
            continue
        check(fit, len(data[0]))


@pytest.mark.parametrize("names", ["line circle", "fundamental homography", "plane sphere"])
def test_select_segment_and_batches(names):
    kinds = [getattr(ov, name.title()) for name in names.split()]
    for random in rounds():
        _, data = problem(names.split()[0], random)
        settings = options(random, "threshold", "sigma")
        with suppress(*REFUSALS):
            check(
                ov.select(
                    kinds, *data, criterion=pick(random, ["gric", "evidence"]), max_iterations=200, **settings
                ).best,
                len(data[0]),
            )
        with suppress(*REFUSALS):
            found = ov.segment(kinds, *data, connected=random.random() < 0.5, **settings)
            assert found.labels.shape == (len(data[0]),) and set(found.labels) <= set(range(-1, len(found.fits)))
        assert len(list(ov.fit_batch(kinds[0], [tuple(data)], progress=False, max_iterations=50))) == 1


@pytest.mark.parametrize("name", ["line", "circle", "homography", "relative-pose", "polynomial", "rigid"])
def test_models_and_fits_made_by_hand(name):
    scene = getattr(ov.synthetic, name.replace("-", "_"))(30)
    good = ov.fit(scene.family, *scene.data)
    for random in rounds():
        field, (_, data) = pick(random, list(vars(good.model))), problem(name, random, [3, 30])
        with suppress(*REFUSALS):
            model = dataclasses.replace(good.model, **{field: spoilt(getattr(good.model, field), random)})
            prior = ov.Prior(
                model, pick(random, [good.covariance, spoilt(good.covariance, random)]), **options(random, "drift")
            )
            check(ov.fit(scene.family, *scene.data, prior=prior), 30)
        with suppress(*REFUSALS):
            check(ov.fit(scene.family, *data, prior=good), len(data[0]))
        with suppress(*REFUSALS):
            ov.errors_in_variables(good, *data, family=scene.family)
        with suppress(*REFUSALS):
            model = dataclasses.replace(good.model, **{field: spoilt(getattr(good.model, field), random)})
            if not all(np.any(value) for value in vars(model).values()):
                continue  # a matrix or a direction of zeros is no model
            forged = ov.Fit("ok", "", model, spoilt(good.residuals, random), 1.0, pick(random, NUMBERS), 1, 1.0)
            ov.errors_in_variables(forged, *scene.data, family=scene.family)


def test_a_users_model_that_misbehaves():
    (points,) = ov.synthetic.point(40).data
    for random in rounds():
        wrong = pick(random, ["solver", "distance"])

        def solver(sample, random=random, wrong=wrong):
            return spoilt(sample[0], random) if wrong == "solver" else sample[0]

        def distance(model, rows, random=random, wrong=wrong):
            with np.errstate(all="ignore"):
                lengths = np.linalg.norm(rows - model, axis=-1)
            return spoilt(lengths, random) if wrong == "distance" else lengths

        with suppress(*REFUSALS):
            family = ov.CustomFamily(solver, distance, sample_size=1, size=2, codimension=2)
            assert len(ov.fit(family, points, max_iterations=40).residuals) == 40


def test_tracks():
    for random in rounds(2):
        tracks = ov.synthetic.tracks(60, frames=6, lifetime=pick(random, [None, 3])).tracks
        tracks = spoilt(tracks[: pick(random, COUNTS), : pick(random, [0, 1, 2, 3, 6])], random)
        with suppress(*REFUSALS):
            assert len(ov.segment_tracks(tracks).labels) == len(tracks)


def test_geometry():
    scene, plane = ov.synthetic.relative_pose(20), ov.synthetic.homography(20).model.matrix
    (x1, x2), pose = scene.data, scene.model
    calls = [
        (lambda m, d, x: ov.Camera(m, d).rays(x), K, [-0.1, 0, 0, 0], x1),
        (lambda m, d, x: ov.Camera.fisheye(m, d).project(x), K, [0.1, 0, 0, 0], np.c_[x1, x2[:, 0]]),
        (lambda m, r, t, a, b: ov.geometry.triangulate(m, [None, (r, t)], [a, b]), K, *vars(pose).values(), x1, x2),
        (ov.geometry.poses_of_essential, pose.essential),
        (ov.geometry.poses_of_homography, plane, K),
        (ov.geometry.focal_lengths, ov.synthetic.fundamental().model.matrix, K[:2, 2]),
        (ov.linear_fundamental, x1, x2),
        (ov.required_samples, 4, 0.5, 0.99),
        (ov.inlier_threshold, 1.0, 2, 0.95),
    ]
    for random in rounds():
        for function, *arguments in calls:
            at = random.integers(len(arguments))
            arguments[at] = spoilt(arguments[at], random) if np.ndim(arguments[at]) else pick(random, NUMBERS)
            with suppress(*REFUSALS), np.errstate(all="ignore"):
                function(*arguments)


def test_the_opencv_adapter():
    pixels, world = ov.synthetic.absolute_pose(12).data
    (x1, x2), essential = (scene := ov.synthetic.relative_pose(12)).data, scene.model.essential
    calls = [
        (lambda a, b: opencv.findHomography(a, b, opencv.RANSAC, 3), x1, x2),
        (lambda a, b: opencv.estimateAffinePartial2D(a, b, method=opencv.LMEDS), x1, x2),
        (opencv.estimateAffine3D, world, world + 1),
        (opencv.findFundamentalMat, x1, x2),
        (opencv.findEssentialMat, x1, x2, K),
        (opencv.recoverPose, essential, x1, x2, K),
        (opencv.solvePnPRansac, world, pixels, K, np.zeros(5)),
    ]
    for random in rounds(3):
        for function, *arguments in calls:
            at = random.integers(len(arguments))
            arguments[at] = spoilt(arguments[at], random)
            with suppress(*REFUSALS):
                assert all(value is None or not np.isnan(value).any() for value in function(*arguments))


@pytest.mark.parametrize("join", ["stitch", "reconstruct"])
def test_pipelines(join):
    pytest.importorskip("cv2")
    function = getattr(ov.panorama if join == "stitch" else ov.reconstruction, join)
    photos = [view.image for view in ov.synthetic.render_views(3, size=(160, 120), step=3)]
    for random in rounds(4):
        rows, columns = (pick(random, [1, 2, 9, 40, 160, 160, 160]) for _ in range(2))
        images = [spoilt(photo[:rows, :columns], random) if random.random() < 0.5 else photo for photo in photos]
        with suppress(*REFUSALS):
            assert function(images[: pick(random, [0, 1, 2, 3, 3, 3])]).reason


def test_images_and_tables_on_their_way_to_a_file(tmp_path):
    for random in rounds():
        image = spoilt(random.integers(0, 255, (5, 7, pick(random, [1, 2, 3, 4]))), random)
        with suppress(*REFUSALS):
            ov.io.write_image(path := tmp_path / f"a.{pick(random, ['tif', 'tif', 'png'])}", image)
            assert ov.io.read_image(path).shape == (*image.shape[:2], 3)
            assert np.isfinite(ov.io.read_image(path, gray=True, full_depth=True)).all()
        columns = {name: spoilt(random.normal(size=9), random) for name in ("x", "y", "z", "red", "green", "blue")}
        for ending in "csv", "npz", "mat", "ply", "pcd", "las":
            with suppress(*REFUSALS, ImportError):
                ov.io.write_table(path := tmp_path / f"a.{ending}", ov.io.Table(columns))
                assert len(ov.io.read_table(path)) == len(columns["x"])


def test_plots():
    for random in rounds(3):
        scene, data = problem(pick(random, ["line", "plane", "circle", "homography", "polynomial"]), random)
        with suppress(*REFUSALS), np.errstate(all="ignore"):
            figure = ov.plot.overview(ov.fit(scene.family, *data, max_iterations=50), *data, figure=Figure())
            assert figure.axes
