"""The facts of docs/choosing-a-method.md."""

import numpy as np
import pytest

import outvote as ov

SEEDS = range(20)


def miss(fit, scene):
    """The root mean square distance of the true line's points from the fitted one, in sigmas."""
    return np.sqrt(np.mean((scene.exact[0] @ fit.model.normal + fit.model.offset) ** 2))


def misses(outliers=0.3, **options):
    scenes = [ov.synthetic.line(outliers=outliers, seed=seed) for seed in SEEDS]
    return np.array([miss(ov.fit(ov.Line, *scene.data, **options), scene) for scene in scenes])


def slope(method, x, y):
    return ov.fit(ov.Regression, x, y, method=method).model.coefficients[0]


def test_l1_resists_outliers_in_y_but_like_least_squares_breaks_on_leverage_points():
    generator = np.random.default_rng(0)
    x = generator.uniform(0, 10, 50)
    y = 2 * x + generator.normal(0, 0.1, 50)
    high = np.append(x, [8, 8.5, 9]), np.append(y, [200, 210, 220])
    far = np.append(x, [200, 210, 220]), np.append(y, [8, 8.5, 9])
    assert slope("least_squares", *high) > 4 and slope("l1", *high) == pytest.approx(2, abs=0.03)
    assert slope("least_squares", *far) < 0.2 and slope("l1", *far) < 0.2
    assert slope("auto", *far) == pytest.approx(2, abs=0.03)


def test_l1_in_one_dimension_is_the_median():
    values = np.append(np.random.default_rng(0).normal(size=31), np.geomspace(10, 1e4, 20))
    assert ov.fit(ov.Point, values, method="l1").model.center[0] == pytest.approx(np.median(values), abs=1e-2)
    assert ov.fit(ov.Point, values, method="least_squares").model.center[0] == pytest.approx(values.mean())


def test_counting_cannot_rank_under_a_large_threshold_where_msac_and_mlesac_can():
    counted = misses(method="ransac", threshold=30).mean()
    assert counted > 3
    assert misses(method="msac", threshold=30).mean() < counted / 3
    assert misses(method="mlesac", threshold=30).mean() < counted / 3


def test_a_small_threshold_makes_the_fit_unstable():
    tight, fair = (misses(method="ransac", threshold=threshold, polish=True) for threshold in (0.1, 2.5))
    assert tight.mean() > 2 * fair.mean()


def test_lmeds_breaks_past_half():
    generator = np.random.default_rng(0)
    scene = ov.synthetic.line(80, outliers=0)
    crowd = generator.normal(scene.exact[0].mean(axis=0) + 300 * scene.model.normal, 20, (120, 2))
    fewer, more = (np.vstack([scene.data[0], crowd[:count]]) for count in (60, 120))
    assert miss(ov.fit(ov.Line, fewer, method="lmeds"), scene) < 2
    assert miss(ov.fit(ov.Line, more, method="lmeds"), scene) > 50
    assert miss(ov.fit(ov.Line, more), scene) < 1


def test_lmeds_breaks_when_most_points_lie_on_a_plane():
    right = {"lmeds": 0, "auto": 0}
    for seed in SEEDS:
        scene = ov.synthetic.fundamental(500, coplanar=0.9, outliers=0.1, seed=seed)
        off_plane = scene.inliers & (np.arange(500) >= 450)
        for method in right:
            right[method] += np.median(ov.fit(ov.Fundamental, *scene.data, method=method).residuals[off_plane]) < 1
    assert right["auto"] == len(SEEDS) and right["lmeds"] <= len(SEEDS) / 2


def test_napsac_does_not_stop_at_one_neighbourhood_of_a_long_input():
    for seed in range(10):
        scene = ov.synthetic.homography(10_000, outliers=0.7, noise=0.5, seed=seed)
        order = np.argsort(np.random.default_rng(seed).normal(-0.3 * scene.inliers, 0.15))
        matches = (view[order] for view in scene.data)
        fit = ov.fit(ov.Homography, *matches, method="msac", sampler="napsac", polish=True, threshold=1.5)
        assert fit.inliers.sum() > 0.95 * scene.inliers.sum()


def test_napsac_needs_fewer_samples_in_high_dimensions():
    found = {"uniform": 0, "napsac": 0}
    for seed in range(10):
        scene = ov.synthetic.hyperplane(1000, outliers=0.6, dimension=8, seed=seed)
        for sampler in found:
            fit = ov.fit(scene.family, *scene.data, method="msac", sampler=sampler, sigma=1, max_iterations=400)
            found[sampler] += fit.inliers[scene.inliers].mean() > 0.3
    assert found["napsac"] >= found["uniform"] + 4
