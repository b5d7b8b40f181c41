import numpy as np
import pytest
from situations import GENERATORS, finds

import outvote as ov
from outvote.synthetic.scene import corrupt
from outvote.synthetic.two_views import IMAGE


def read_only(array):
    array = array.copy()
    array.setflags(write=False)
    return array


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        lambda a: a.astype(np.int32),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">f8"),
        lambda a: a.astype(object),
        lambda a: a[:, None],
        lambda a: np.repeat(a, 2, axis=0)[::2],
        lambda a: pytest.importorskip("pandas").DataFrame(a),
    ],
)
def test_every_form_of_the_same_numbers_gives_the_same_bits(form):
    data = [array.round() for array in ov.synthetic.homography().data]
    before = [array.copy() for array in data]
    assert ov.fit(ov.Homography, *map(form, data)).model == ov.fit(ov.Homography, *data).model
    assert np.array_equal(data, before)


@pytest.mark.parametrize("count", [300, 30_000])
@pytest.mark.parametrize("make", GENERATORS)
def test_unusable_and_wild_rows_are_outliers(make, count):
    scene = make(count)
    scene.data[0][:4, 0] = np.nan, np.inf, -np.inf, 1e30
    fit = ov.fit(scene.family, *scene.data)
    assert fit and not fit.inliers[:4].any() and fit.inliers[scene.inliers].mean() > 0.95
    assert "3 rows have NaN or infinity" in fit.reason


def test_a_cloud_that_is_mostly_holes():
    cloud = np.full((200_000, 3), np.nan)
    cloud[::500] = (scene := ov.synthetic.plane(400)).data[0]
    assert ov.fit(ov.Plane, cloud).inliers[::500][scene.inliers].mean() > 0.95


@pytest.mark.parametrize("share", [0.1, 0.3, 0.6])
def test_outliers_far_beyond_the_inliers(share):
    for seed in range(5):
        scene = ov.synthetic.line(300, outliers=share, seed=seed)
        scene.data[0][~scene.inliers] *= 1e5
        assert finds(scene)


def test_survey_coordinates():
    scene = ov.synthetic.plane(2000, noise=0.2)
    fit = ov.fit(ov.Plane, scene.data[0] / 10 + (5e5, 4e6, 300))
    assert fit.sigma == pytest.approx(0.02, rel=0.1)
    assert np.abs((scene.exact[0] / 10 + (5e5, 4e6, 300)) @ fit.model.normal + fit.model.offset).max() < 0.005


@pytest.mark.parametrize("make", GENERATORS)
def test_exact_and_rounded_data(make):
    for seed in range(5):
        scene = make(noise=0, seed=seed)
        exact = ov.fit(scene.family, *scene.data)
        assert exact and np.array_equal(exact.inliers, scene.inliers) and exact.sigma < 1e-6
        rounded = ov.fit(scene.family, *(array.round() for array in scene.data))
        assert rounded.inliers[scene.inliers].all() and rounded.sigma == pytest.approx(12**-0.5, rel=0.25)


@pytest.mark.parametrize("slope", [0.5, 1 / 3, 0.01])
def test_a_drawn_line_is_not_mistaken_for_its_exact_pixels(slope):
    x = np.arange(600.0)
    fit = ov.fit(ov.Line, np.column_stack([x, np.floor(slope * x + 0.3)]))
    assert fit and fit.inliers.all()


def test_a_vertical_line():
    points = np.column_stack([np.full(50, 7.0), np.arange(50.0)])
    line = ov.fit(ov.Line, np.vstack([points, [(0, 3), (20, 40)]])).model
    assert np.allclose(line.direction, (0, 1)) and np.allclose(line.point, (7, 0))


@pytest.mark.parametrize(
    "matrix",
    [
        [[1, 0.1, 5], [0, -1, 768], [1e-4, 0, 1]],  # mirrored
        [[1, 0, 300], [0.1, 1, 200], [1e-3, 1e-3, 0]],  # the origin maps to infinity
        [[0.03, 0, 5], [0, 0.03, 5], [0, 0, 1]],  # onto a thumbnail
        [[20, 1, 5], [-1, 20, 5], [0, 0, 1]],
    ],
)
def test_unusual_homographies(matrix):
    generator = np.random.default_rng(0)
    x1 = generator.uniform(200, 768, (300, 2))
    x2 = ov.Homography(matrix)(x1)
    scene = corrupt(generator, None, [x1, x2], [(200, 768), (x2.min(0), x2.max(0))], 0.4, 0.1, ov.Homography)
    assert finds(scene)
    assert np.abs(ov.fit(ov.Homography, *scene.data).model(x1) - x2).max() < 1e-3 * np.ptp(x2) + 0.1


@pytest.mark.parametrize("make", [ov.synthetic.homography, ov.synthetic.fundamental])
@pytest.mark.parametrize("jitter", [0, 0.3])
def test_many_matches_onto_one_point(make, jitter):
    for seed in range(10):
        scene, generator = make(40, outliers=0, seed=seed), np.random.default_rng(seed)
        x1 = np.vstack([generator.uniform(*IMAGE, (100, 2)), scene.data[0]])
        x2 = np.vstack([generator.normal((400, 300), jitter, (100, 2)), scene.data[1]])
        fit = ov.fit(scene.family, x1, x2)
        assert fit and fit.inliers[100:].mean() >= 0.9 and fit.inliers[:100].sum() < 10


def test_repeated_rows_are_no_evidence():
    x1, x2 = np.tile(np.random.default_rng(0).uniform(0, 500, (2, 40, 2)), (1, 25, 1))
    assert ov.fit(ov.Homography, x1, x2).status == "no_model"


@pytest.mark.parametrize("make", GENERATORS)
@pytest.mark.parametrize("kind", ["constant", "reversed", "useless", "missing"])
def test_bad_quality_and_outliers_first(make, kind):
    for seed in range(5):
        scene = make(400, outliers=0.6, seed=seed)
        order = np.argsort(scene.inliers, kind="stable")
        quality = {
            "constant": np.ones(400),
            "reversed": -np.arange(400),
            "useless": np.random.default_rng(0).random(400),
            "missing": np.full(400, np.nan),
        }[kind]
        fit = ov.fit(scene.family, *(array[order] for array in scene.data), quality=quality)
        assert fit and fit.inliers[240:].mean() >= 0.95


@pytest.mark.parametrize("seed", range(5))
def test_very_many_outliers(seed):
    assert finds(ov.synthetic.homography(500, outliers=0.9, seed=seed))
    assert finds(ov.synthetic.line(3000, outliers=0.98, seed=seed))


@pytest.mark.parametrize("points", [[], np.empty((0, 2)), [(1, 2)], [(1, 2)] * 30, np.full((9, 2), np.nan)])
def test_next_to_nothing_gets_a_status(points):
    fit = ov.fit(ov.Line, points)
    assert fit.status == "no_model" and "2 distinct points" in fit.reason


@pytest.mark.parametrize("make", GENERATORS)
@pytest.mark.parametrize("threshold", [0.3, 2.0, 10.0])
def test_a_given_threshold_or_sigma_is_kept(make, threshold):
    scene = make(500, noise=0.5)
    fit = ov.fit(scene.family, *scene.data, threshold=threshold)
    assert fit and fit.threshold == threshold and np.median(fit.residuals[scene.inliers]) < 0.8
    assert ov.fit(scene.family, *scene.data, sigma=threshold).sigma == threshold


@pytest.mark.parametrize(
    ("data", "options", "error", "named"),
    [
        ([np.zeros((5, 2))], {}, TypeError, "x1 and x2"),
        ([np.zeros((5, 2)), np.zeros((5, 3))], {}, ValueError, "x2"),
        ([np.zeros((5, 2)), np.zeros((6, 2))], {}, ValueError, "x2 has 6 rows"),
        ([[[1, 2], [3]], np.zeros((2, 2))], {}, ValueError, "x1"),
        ([np.zeros((5, 2), complex), np.zeros((5, 2))], {}, TypeError, "x1"),
        (["file.csv", np.zeros((5, 2))], {}, TypeError, "x1"),
        (None, {"quality": [1, 2]}, ValueError, "quality"),
        (None, {"threshold": -1}, ValueError, "threshold"),
        (None, {"threshold": 1, "sigma": 1}, ValueError, "not both"),
        (None, {"sigma": "1"}, TypeError, "sigma"),
        (None, {"confidence": 99}, ValueError, "confidence"),
        (None, {"max_iterations": 0}, ValueError, "max_iterations"),
        (None, {"seed": 0.5}, TypeError, "seed"),
        (None, {"treshold": 1}, TypeError, "treshold"),
    ],
)
def test_a_callers_mistake_is_named(data, options, error, named):
    with pytest.raises(error, match=named):
        ov.fit(ov.Homography, *(data or np.zeros((2, 5, 2))), **options)


@pytest.mark.parametrize("seed", range(5))
def test_a_line_whose_points_are_mostly_in_one_spot(seed):
    generator = np.random.default_rng(seed)
    along = np.append(np.zeros(200), generator.uniform(-100, 100, 30))[:, None] * (0.8, 0.6)
    fit = ov.fit(ov.Line, np.vstack([along + generator.normal(size=(230, 2)), generator.uniform(-100, 100, (20, 2))]))
    assert fit and np.allclose(fit.model.direction, (0.8, 0.6), atol=0.01)


def test_far_outliers_do_not_pass_off_a_plane_as_a_sphere():
    (points,) = ov.synthetic.plane(outliers=0).data
    points[:70] = np.random.default_rng(0).normal(0, 1e9, (70, 3))
    assert not ov.fit(ov.Sphere, points)
