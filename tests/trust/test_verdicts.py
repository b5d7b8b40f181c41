import re

import numpy as np
import pytest
import situations

import outvote as ov


@pytest.mark.parametrize("model", situations.FAMILIES)
@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("count", [30, 200, 2_000, 20_000])
def test_structureless_data_are_refused(model, clustered, count):
    fits = [ov.fit(model, *situations.structureless(model, count, clustered, seed)) for seed in range(3)]
    assert not any(fits)


def test_a_refusal_explains_itself_and_spends_the_budget():
    fit = ov.fit(ov.Homography, *situations.structureless(ov.Homography, 400, False, 0))
    assert (fit.status, fit.model, fit.iterations) == ("no_model", None, ov.Homography.family.budget)
    assert fit.reason.startswith("No homography: the best has") and fit.reason.endswith("which chance explains.")
    assert not fit.inliers.any()


@pytest.mark.parametrize("situation", situations.DEGENERATE)
@pytest.mark.parametrize("seed", range(3))
def test_degenerate_data_are_flagged_with_the_simpler_model(situation, seed):
    model, data, simpler = situation(seed)
    fit = ov.fit(model, *data)
    assert fit.status == "degenerate" and not fit
    assert isinstance(fit.model, model) and isinstance(fit.simpler.model, simpler)


def test_exactly_degenerate_data_are_flagged():
    along = np.arange(50.0)[:, None]
    still = np.random.default_rng(0).uniform(0, 500, (50, 2))
    assert ov.fit(ov.Fundamental, still, still).status == "degenerate"
    for seed in range(20):
        for x1, x2 in (along * (1, 0), along * (0, 2)), (along * (1, 1), along * (3, 2) + 5):
            fit = ov.fit(ov.Homography, x1, x2, seed=seed)
            assert fit.status == "degenerate" and fit.simpler.inliers.all() and "fits 0 of" not in fit.reason
    assert ov.fit(ov.Plane, along * (0, 0, 1)).status == "degenerate"


def test_a_dominant_plane_does_not_capture_the_fundamental_matrix():
    assert sum(situations.finds_dominated_geometry(seed) for seed in range(40)) >= 39


def test_four_clicked_corners_are_unverified():
    corners, page = [(10, 12), (300, 30), (280, 420), (25, 390)], [(0, 0), (210, 0), (210, 297), (0, 297)]
    fit = ov.fit(ov.Homography, corners, page)
    assert fit.status == "unverified" and fit.inliers.all()
    assert np.allclose(fit.model(corners), page, atol=1e-6)


def test_a_few_good_points_are_enough():
    assert ov.fit(ov.Line, [(0, 1), (1, 3), (2, 5), (3, 7), (4, 9), (2, 8)]).inliers.tolist() == [True] * 5 + [False]
    assert (
        sum(bool(ov.fit(ov.Homography, *ov.synthetic.homography(8, outliers=0, seed=s).data)) for s in range(20)) >= 19
    )


@pytest.mark.parametrize("make", situations.GENERATORS)
def test_regions_cover_the_truth(make):
    assert 0.9 <= np.mean([situations.covers(make, seed) for seed in range(200)]) <= 0.99


@pytest.mark.parametrize("make", situations.GENERATORS)
@pytest.mark.parametrize(("noise", "share"), [(0.01, 0.2), (1, 0.5), (10, 1.0), (10, 0.5)])
def test_sigma_and_mask(make, noise, share):
    scene = make(round(400 / share), outliers=1 - share, noise=noise)
    fit = ov.fit(scene.family, *scene.data)
    assert fit.sigma == pytest.approx(noise, rel=0.15)
    assert fit.inliers[scene.inliers].mean() >= 0.95


def test_confidence_holds_with_few_points():
    assert sum(situations.finds(ov.synthetic.homography(30, outliers=0.6, seed=seed)) for seed in range(200)) >= 197


def test_confidence_admits_a_short_budget():
    scene = ov.synthetic.homography(500, outliers=0.6)
    short, full = (ov.fit(scene.family, *scene.data, max_iterations=n) for n in (100, None))
    assert short.iterations == 100 and short.confidence < 0.9
    assert full.confidence >= 0.99


def test_a_tight_clump_of_inliers_does_not_end_the_search():
    found = 0
    for seed in range(100):
        scene, generator = ov.synthetic.homography(100, outliers=0.6, seed=seed), np.random.default_rng(seed)
        clump = generator.uniform(500, 530, (60, 2))
        x1 = np.vstack([clump + generator.normal(0, 0.5, (60, 2)), scene.data[0]])
        x2 = np.vstack([scene.model(clump) + generator.normal(0, 0.5, (60, 2)), scene.data[1]])
        fit = ov.fit(ov.Homography, x1, x2, quality=-np.arange(160))
        found += bool(fit) and fit.inliers[60:][scene.inliers].mean() >= 0.9
    assert found >= 98  # the default confidence allows one miss in a hundred


@pytest.mark.parametrize("make", [ov.synthetic.point, ov.synthetic.translation, ov.synthetic.line, ov.synthetic.plane])
def test_a_long_input_without_a_model_names_a_share_that_would_have_been_found(make):
    noise = make(50_000, outliers=1.0)
    share = float(re.search(r"under ([\d.]+)% of them", ov.fit(noise.family, *noise.data).reason)[1]) / 100
    for seed in range(3):
        scene = make(50_000, outliers=1 - 1.2 * share, noise=0.05, seed=seed)
        assert ov.fit(scene.family, *scene.data).inliers[scene.inliers].mean() > 0.9
