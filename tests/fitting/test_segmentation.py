import pickle

import numpy as np
import pytest
from labels import agreement

import outvote as ov
from outvote import synthetic

KINDS = {
    "line": (ov.Line, synthetic.line),
    "plane": (ov.Plane, synthetic.plane),
    "point": (ov.Point, synthetic.point),
    "homography": (ov.Homography, synthetic.homography),
    "fundamental": (ov.Fundamental, synthetic.fundamental),
}
each_kind = pytest.mark.parametrize(("kind", "generate"), KINDS.values(), ids=KINDS)


def several(generate, structures=3, seed=0, **options):
    return synthetic.combine([generate(seed=10 * seed + index, **options) for index in range(structures)])


@each_kind
@pytest.mark.parametrize("seed", range(3))
def test_finds_how_many_and_which(kind, generate, seed):
    scene = several(generate, seed=seed, count=150)
    result = ov.segment(kind, *scene.data)
    assert len(result) == 3
    assert agreement(scene.labels, result.labels) > 0.95


@each_kind
@pytest.mark.parametrize("count", [40, 1000])
def test_one_structure_is_not_split(kind, generate, count):
    assert [len(ov.segment(kind, *generate(count, seed=seed).data)) for seed in range(4)] == [1] * 4


@each_kind
@pytest.mark.parametrize("count", [30, 400])
def test_noise_gives_no_structure(kind, generate, count):
    for seed in range(3):
        result = ov.segment(kind, *generate(count, outliers=1.0, seed=seed).data)
        assert not result
        assert (result.labels == -1).all()
        assert "chance" in result.reason


@pytest.mark.parametrize(("first", "seed"), [(28, 1), (52, 1), (304, 0), (504, 1)])
def test_a_wide_band_over_several_planes_does_not_hide_them(first, seed):
    scene = synthetic.combine([synthetic.homography(50, seed=first + index) for index in range(4)])
    assert agreement(scene.labels, ov.segment(ov.Homography, *scene.data, seed=seed).labels) > 0.95


def test_each_structure_has_its_own_noise():
    scene = synthetic.combine([synthetic.line(400, noise=0.5), synthetic.line(300, noise=3.0, seed=1)])
    assert [fit.sigma for fit in ov.segment(ov.Line, *scene.data).fits] == pytest.approx([0.5, 3.0], rel=0.2)


@pytest.mark.parametrize(("noise", "outliers"), [(2, 0), (2, 300), (3, 300), (4, 0)])
@pytest.mark.parametrize("seed", range(3))
def test_a_thick_line_is_found_beside_a_thin_one(noise, outliers, seed):
    generator = np.random.default_rng(seed)
    x, sigmas = generator.uniform(0, 100, 600), np.repeat([0.1, noise], 300)
    y = np.append(10 + 0.1 * x[:300], 90 - 0.1 * x[300:]) + generator.normal(0, sigmas)
    result = ov.segment(ov.Line, np.vstack([np.column_stack([x, y]), generator.uniform(0, 100, (outliers, 2))]))
    assert sorted(fit.sigma for fit in result.fits) == pytest.approx([0.1, noise], rel=0.25)


@pytest.mark.parametrize("spread", [0.5, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_clump_is_no_line(spread, seed):
    generator = np.random.default_rng(seed)
    line = np.column_stack([generator.uniform(0, 100, 300), generator.normal(10, 0.1, 300)])
    points = np.vstack([line, generator.normal(55, spread, (300, 2)), generator.uniform(0, 100, (100, 2))])
    assert len(ov.segment(ov.Line, points)) == 1


@pytest.mark.parametrize("kind", [ov.Plane, ov.Sphere, ov.Cylinder])
def test_the_outline_of_a_box_of_noise_is_no_surface(kind):
    assert not any(ov.segment(kind, np.random.default_rng(seed).uniform(0, 100, (900, 3))) for seed in range(3))


@pytest.mark.parametrize(
    ("kinds", "generators"),
    [
        ((ov.Homography, ov.Fundamental), (synthetic.homography, synthetic.fundamental)),
        ((ov.Plane, ov.Cylinder), (synthetic.plane, synthetic.cylinder)),
    ],
)
def test_a_mixed_list_gives_each_structure_its_kind(kinds, generators):
    scene = synthetic.combine([generators[0](500), generators[1](350, seed=1)])
    result = ov.segment(list(kinds), *scene.data)
    assert tuple(type(fit.model) for fit in result.fits) == kinds
    assert agreement(scene.labels, result.labels) > 0.95


def test_fits_keep_their_promises():
    scene = several(synthetic.plane, count=200)
    (points,) = scene.data
    result = pickle.loads(pickle.dumps(ov.segment(ov.Plane, points)))
    assert list(result.sizes) == sorted(result.sizes, reverse=True)
    for label, fit in enumerate(result.fits):
        members = result.labels == label
        assert fit.residuals == pytest.approx(np.abs(points @ fit.model.normal + fit.model.offset), abs=1e-6)
        assert fit.inliers[members].all()
        assert np.array_equal(result.residuals[members], fit.residuals[members])
        truth = scene.models[np.bincount(scene.labels[members] + 1).argmax() - 1]
        assert abs(fit.model.offset - truth.offset) < 5 * np.sqrt(fit.covariance[3, 3])
    assert "<table>" in result._repr_html_()


def test_a_flat_motion_is_degenerate():
    scene = synthetic.homography()
    (fit,) = ov.segment(ov.Fundamental, *scene.data).fits
    assert fit.status == "degenerate"
    assert np.mean(fit.simpler.inliers == scene.inliers) > 0.97


def test_connected_splits_at_gaps_only():
    generator = np.random.default_rng(0)
    points = generator.uniform(0, (100, 100, 0), (900, 3)) + generator.normal(0, 0.1, (900, 3))
    points[500:, 0] += 200
    assert len(ov.segment(ov.Plane, points)) == 1
    result = ov.segment(ov.Plane, points, connected=True)
    assert agreement((np.arange(900) >= 500).astype(int), result.labels) > 0.99
    assert len(ov.segment(ov.Line, *synthetic.line(1500).data, connected=True)) == 1


def test_close_layers_stay_apart_and_a_slight_warp_does_not():
    generator = np.random.default_rng(0)
    points = generator.uniform(-1, 1, (2000, 3)) * (1, 1, 0) + generator.normal(0, 0.001, (2000, 3))
    assert len(ov.segment(ov.Plane, points + np.outer(np.arange(2000) % 2, (0, 0, 0.02)))) == 2
    assert len(ov.segment(ov.Plane, points + np.outer(np.abs(points[:, 0]), (0, 0, 0.01)))) == 1


def test_large_inputs_are_labelled_whole_with_their_small_structures():
    scenes = [synthetic.plane(count, outliers=0.02, seed=seed) for seed, count in enumerate([30_000, 20_000, 200])]
    scene = synthetic.combine(scenes)
    result = ov.segment(ov.Plane, *scene.data)
    assert len(result) == 3
    assert agreement(scene.labels, result.labels) > 0.98


def test_the_tail_of_the_noise_sets_how_far_labels_reach():
    generator, x = np.random.default_rng(0), np.linspace(0, 1000, 600)
    beside = [[100, 5.5], [500, -5.5], [800, 5.5]]
    clutter = generator.uniform((0, -500), (1000, 500), (2000, 2))
    heavy = np.column_stack([x, generator.standard_t(2, 600)])
    assert (ov.segment(ov.Line, np.vstack([heavy, clutter])).labels[:600][np.abs(heavy[:, 1]) < 6] == 0).mean() > 0.99
    labels = ov.segment(ov.Line, np.vstack([np.column_stack([x, generator.normal(size=600)]), beside, clutter])).labels
    assert (labels[:600] == 0).mean() > 0.99
    assert (labels[600:603] == -1).all()


def test_a_mismatch_far_along_its_epipolar_line_is_no_member():
    scene = synthetic.fundamental(2000, outliers=0.05)
    kept = ~scene.inliers | (np.abs(scene.exact[0] - 400) < 120).all(axis=1)  # a small object, and mismatches
    x1, x2 = (view[kept & scene.inliers][:3] for view in scene.exact)
    along = scene.model.epipolar_lines(x1)[:, 1::-1] * [[300, -300], [-300, 300], [450, -450]]
    result = ov.segment(
        ov.Fundamental, np.vstack([x1, scene.data[0][kept]]), np.vstack([x2 + along, scene.data[1][kept]])
    )
    assert result.fits[0].residuals[:3].max() < 2
    assert (result.labels[:3] == -1).all()


def test_a_far_wall_with_few_points_is_found_beside_dense_clutter():
    generator = np.random.default_rng(0)
    floor = generator.uniform((-3, -3, 0), (3, 3, 0), (30_000, 3))
    wall = generator.uniform((9, -5, 0), (9, 5, 3), (120, 3))
    clutter = generator.uniform((-1, -1, 0), (1, 1, 2), (12_000, 3))
    labels = ov.segment(ov.Plane, np.vstack([wall, floor, clutter]) + generator.normal(0, 0.005, (42_120, 3))).labels
    assert (labels[:120] == 1).mean() > 0.9


def test_a_chance_clump_in_a_cluster_is_no_second_one():
    assert {len(ov.segment(ov.Point, *synthetic.point(200, seed=seed).data)) for seed in range(30)} == {1}


def test_identical_points_are_a_cluster_beside_wide_ones():
    generator = np.random.default_rng(0)
    points = np.vstack([generator.normal(50, 2, (80, 2)), np.full((50, 2), 3.3), generator.uniform(0, 100, (100, 2))])
    assert agreement(np.repeat([0, 1, -1], [80, 50, 100]), ov.segment(ov.Point, points).labels) > 0.97


def test_a_threshold_bounds_the_members():
    scene = several(synthetic.line)
    result = ov.segment(ov.Line, *scene.data, threshold=2.0)
    assert [fit.threshold for fit in result.fits] == [2.0] * 3
    assert result.residuals[result.labels >= 0].max() <= 2.0
    assert agreement(scene.labels, result.labels) > 0.9


def test_units_offsets_repeats_and_gaps_change_little():
    scene = several(synthetic.line)
    points = np.vstack([scene.data[0], scene.data[0][:50], [[np.nan, 1], [np.inf, 0]]]) * 1e-3 + 4e6
    labels = ov.segment(ov.Line, points).labels
    assert agreement(scene.labels, labels[:600]) > 0.95
    assert np.array_equal(labels[600:], [*labels[:50], -1, -1])


def test_the_same_seed_gives_the_same_result():
    scene = several(synthetic.fundamental)
    first = ov.segment(ov.Fundamental, *scene.data)
    ov.segment(ov.Line, *synthetic.line().data)
    assert np.array_equal(first.residuals, ov.segment(ov.Fundamental, *scene.data).residuals)


@pytest.mark.parametrize(
    "points", [np.empty((0, 2)), np.ones((50, 2)), np.full((9, 2), np.nan), np.eye(2), np.eye(3, 2)]
)
def test_poor_data_is_no_mistake(points):
    result = ov.segment(ov.Line, points)
    assert not result
    assert result.labels.shape == (len(points),)


def test_a_search_that_was_cut_short_says_so():
    data = several(synthetic.line).data
    assert "time limit" in ov.segment(ov.Line, *data, time_limit=1e-9).reason
    assert "time limit" not in ov.segment(ov.Line, *data, time_limit=1e3).reason


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="at least one kind"):
        ov.segment([], np.ones((9, 2)))
    with pytest.raises(TypeError, match="give x1 and x2"):
        ov.segment([ov.Line, ov.Homography], np.ones((9, 2)))
    with pytest.raises(ValueError, match="threshold"):
        ov.segment(ov.Line, np.ones((9, 2)), threshold=-1)
    with pytest.raises(ValueError, match="times the extent of the data"):
        ov.segment(ov.Line, np.random.default_rng(0).random((50, 2)), sigma=1e300)


def test_numpy_models_are_segmented_too():
    family = ov.CustomFamily(
        lambda points: np.polyfit(*points.T, 1),
        lambda model, points: model[0] * points[:, 0] + model[1] - points[:, 1],
        sample_size=2,
        size=2,
    )
    generator = np.random.default_rng(0)
    x, labels = generator.uniform(0, 100, 300), np.arange(300) % 3 - 1
    y = np.choose(labels + 1, [generator.uniform(0, 100, 300), x, 90 - x / 2]) + generator.normal(0, 0.2, 300)
    assert agreement(labels, ov.segment(family, np.column_stack([x, y])).labels) > 0.95
