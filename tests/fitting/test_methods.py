import numpy as np
import pytest
from scipy import optimize, spatial, special, stats
from situations import GENERATORS

import outvote as ov
from outvote.consensus.strategies import criteria
from outvote.consensus.strategies.samplers import SAMPLERS

BASELINES = ["least_squares", "total_least_squares", "l1", "huber", "tukey", "cauchy"]


@pytest.mark.parametrize("make", GENERATORS)
@pytest.mark.parametrize("method", criteria.CRITERIA)
def test_sampling_methods_find_the_model_and_polishing_improves_it(make, method):
    scene = make(400, outliers=0.3, noise=0.5, seed=3)
    plain, polished = (ov.fit(scene.family, *scene.data, method=method, polish=polish) for polish in (False, True))
    assert plain and polished
    assert plain.inliers[scene.inliers].mean() > 0.6 and plain.inliers[~scene.inliers].mean() < 0.1
    assert np.mean(polished.residuals[scene.inliers] ** 2) <= 1.03 * np.mean(plain.residuals[scene.inliers] ** 2)


@pytest.mark.parametrize("method", ["ransac", "msac", "mlesac", "mapsac", "lmeds", "acransac"])
def test_a_named_method_returns_the_solution_of_a_minimal_sample(method):
    scene = ov.synthetic.homography(200)
    assert np.sort(ov.fit(scene.family, *scene.data, method=method).residuals)[3] < 1e-6


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("method", ["auto", "mlesac"])
def test_every_sampler_finds_the_model(sampler, method):
    scene = ov.synthetic.homography(400, outliers=0.7)
    quality = np.clip(0.3 + 0.3 * scene.inliers + np.random.default_rng(0).normal(0, 0.15, 400), 0, 1)
    fit = ov.fit(scene.family, *scene.data, quality=quality, sampler=sampler, method=method, polish=True)
    uniform = ov.fit(scene.family, *scene.data, quality=quality, sampler="uniform", method=method)
    assert fit and fit.inliers[scene.inliers].mean() > 0.75
    assert sampler == "uniform" or fit.iterations < uniform.iterations


@pytest.mark.parametrize("count", [60, 20_000])
@pytest.mark.parametrize(
    ("method", "loss"),
    [
        ("least_squares", np.square),
        ("total_least_squares", np.square),
        ("l1", np.abs),
        ("huber", lambda r: np.where(abs(r) < 1.345, r**2, 2 * 1.345 * abs(r) - 1.345**2)),
        ("cauchy", lambda r: np.log1p((r / 2.385) ** 2)),
        ("tukey", lambda r: -(np.maximum(1 - (r / 4.685) ** 2, 0) ** 3)),
    ],
)
def test_a_baseline_reaches_the_minimum_of_its_loss(method, loss, count):
    generator = np.random.default_rng(0)
    x = generator.uniform(-50, 50, count)
    points = np.column_stack([x, 0.5 * x + generator.standard_t(3, count)])
    points[:10] = points[10]  # repeats count in full

    def cost(line):
        return loss(points @ [np.cos(line[0]), np.sin(line[0])] + line[1]).sum()

    fit = ov.fit(ov.Line, points, method=method, sigma=1.0)
    ours = [np.arctan2(*fit.model.normal[::-1]), fit.model.offset]
    best = optimize.minimize(cost, ours, method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-9})
    assert cost(ours) - best.fun < 0.5


@pytest.mark.parametrize("make", GENERATORS)
@pytest.mark.parametrize("method", BASELINES)
def test_baselines_fit_clean_data(make, method):
    scene = make(200, outliers=0, noise=0.5)
    fit = ov.fit(scene.family, *scene.data, method=method)
    assert fit and fit.sigma == pytest.approx(0.5, rel=0.2)


@pytest.mark.parametrize("method", ["minpran", "acransac"])
def test_a_poor_first_hypothesis_with_a_wide_band_does_not_end_the_search(method):
    for seed in range(40):
        scene = ov.synthetic.homography(100, outliers=0.4, seed=seed)
        assert np.median(ov.fit(scene.family, *scene.data, method=method).residuals[scene.inliers]) < 3


@pytest.mark.parametrize("sampler", ["prosac", "guided", "napsac"])
def test_samples_hold_distinct_points_and_follow_their_rule(sampler):
    (points,), quality = ov.synthetic.line(300, outliers=1.0).data, np.linspace(0.9, 0.1, 300)
    pairs = []

    def cost(line, residuals):
        pairs.append(np.flatnonzero(residuals < 1e-6))
        return 0.0

    ov.fit(ov.Line, points, method=cost, sampler=sampler, quality=quality, max_iterations=250)
    first, second = np.array(pairs).T
    assert len(pairs) == 250
    if sampler == "prosac":  # the paper's schedule, for T_N = 200,000
        expected = 200_000 * special.comb(np.arange(2, 301), 2) / special.comb(300, 2)
        last_samples = 1 + np.cumsum(np.ceil(np.diff(expected, prepend=expected[0])))
        assert np.array_equal(second, 1 + np.searchsorted(last_samples, np.arange(1, 251)))
    elif sampler == "guided":
        assert np.mean(pairs) == pytest.approx(np.average(np.arange(300), weights=quality), abs=10)
    else:
        distances = spatial.distance_matrix(points[first], points)
        assert np.mean((distances < distances[np.arange(250), second, None]).sum(axis=1)) < 6


def test_minpran_follows_the_binomial_tail():
    others, within = np.arange(1.0, 99), np.linspace(1e-4, 0.05, 98)
    ours = criteria.Minpran(100, 2, 1, 0, 0).log_chances(within, others)
    assert np.allclose(ours, stats.binom.logsf(others - 1, 98, within), atol=0.05)


@pytest.mark.parametrize("make", [ov.synthetic.line, ov.synthetic.homography])
def test_lmeds_estimates_the_noise_for_either_codimension(make):
    scenes = [make(500, outliers=0, noise=0.5, seed=seed) for seed in range(5)]
    sigmas = [ov.fit(scene.family, *scene.data, method="lmeds").sigma for scene in scenes]
    assert 0.45 < np.mean(sigmas) < 0.7  # an unrefined model adds its own error


def test_a_users_cost_is_minimized_over_the_samples():
    points = np.random.default_rng(0).normal(size=(12, 2)) * (30, 1)
    seen = []

    def cost(line, residuals):
        assert np.allclose(residuals, np.abs(points @ line.normal + line.offset))
        seen.append(residuals.max() - 100)
        return seen[-1]

    fit = ov.fit(ov.Line, points, method=cost)
    assert fit.iterations == len(seen) == 1000
    assert fit.residuals.max() - 100 == pytest.approx(min(seen))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "RANSAC"}, "method"), ({"sampler": "best"}, "sampler"), ({"sampler": "prosac"}, "needs quality")],
)
def test_wrong_names_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ov.fit(ov.Line, np.eye(2), **options)
