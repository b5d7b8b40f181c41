"""Plain data, which a person would fit without a thought. The truth is known, or is least squares on the inliers."""

import numpy as np
import pytest
from scipy import stats

import outvote as ov

SEEDS = range(8)


def arc(generator, count, degrees, radius, noise):
    angles = generator.uniform(0, 7) + np.radians(generator.uniform(0, degrees, count))
    return radius * np.column_stack([np.cos(angles), np.sin(angles)]) + generator.normal(0, noise, (count, 2))


def turned(points):
    return points @ [[0.8, 0.6], [-0.6, 0.8]] + 30


@pytest.mark.parametrize(("kind", "width"), [(ov.Line, 2), (ov.Circle, 2), (ov.Ellipse, 2), (ov.Plane, 3)])
@pytest.mark.parametrize("count", [40, 1500])
def test_random_points_on_a_grid_are_refused(kind, width, count):
    clouds = [np.random.default_rng(seed).uniform(0, 3, (count, width)).round(1) for seed in SEEDS]
    assert not any(ov.fit(kind, cloud, max_iterations=2000) for cloud in clouds)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_staircase_is_a_slope_and_not_its_longest_step(seed):
    x = np.random.default_rng(seed).uniform(0, 100, 800)
    fit = ov.fit(ov.Line, np.column_stack([x, 4 * np.round((0.1 * x + seed) / 4)]))
    assert fit and fit.inliers.all() and fit.model.direction[1] / fit.model.direction[0] == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("distance", [1.5, 4.0])
def test_a_wall_in_a_depth_image_is_not_one_level_of_depth(distance):
    rays = np.column_stack([np.random.default_rng(0).uniform(-0.5, 0.5, (20_000, 2)), np.ones(20_000)])
    normal = np.array([0.08, 0.03, 1]) / np.linalg.norm([0.08, 0.03, 1])
    depths = 350 / np.round(350 * (rays @ normal) / distance)  # a sensor measures disparity in even steps
    fit = ov.fit(ov.Plane, rays * depths[:, None])
    assert fit and fit.inliers.mean() > 0.99 and np.allclose(fit.model.normal, normal, atol=0.003)


def test_float32_far_from_the_origin_is_a_grid_too():
    x, y = np.random.default_rng(0).uniform(0, 20, (2, 3000))
    fit = ov.fit(ov.Plane, np.float32(np.column_stack([x + 5e5, 0.05 * x + 5e6, y])).astype(float))
    assert fit and fit.inliers.all() and abs(fit.model.normal[0]) == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("seed", SEEDS)
def test_exact_whole_numbers_give_an_exact_model(seed):
    generator, x = np.random.default_rng(seed), np.arange(200.0)
    points = np.vstack([np.column_stack([x, 2 * x + 1]), generator.integers(0, (200, 400), (100, 2))])
    fit = ov.fit(ov.Line, points)
    assert fit and fit.residuals[:200].max() < 1e-9


def test_the_exact_corners_of_a_chessboard_are_not_taken_for_rounding():
    board = np.mgrid[:9, :7].reshape(2, -1).T * 25.0
    seen = turned(2 * board) + np.random.default_rng(0).normal(0, 0.1, board.shape)
    seen[5] += 2
    fit = ov.fit(ov.Homography, board, seen)
    assert fit and fit.sigma < 0.06 and not fit.inliers[5]


@pytest.mark.parametrize("seed", SEEDS)
def test_equal_ratings_are_separate_observations(seed):
    generator = np.random.default_rng(seed)
    x = generator.integers(1, 8, 4000)
    y = np.round(1.5 * x + generator.normal(0, 0.8, 4000))
    y[:100] = generator.integers(0, 15, 100)
    fit = ov.fit(ov.Regression, x, y)
    assert fit and fit.model.coefficients[0] == pytest.approx(1.5, abs=0.04)


@pytest.mark.parametrize("kind", [ov.Regression, ov.Line])
@pytest.mark.parametrize("count", [400, 20_000])
@pytest.mark.parametrize("fault", ["clipped", "stuck", "failed", "clump"])
def test_a_sharp_minority_does_not_beat_the_trend(kind, count, fault):
    generator, x, spoiled = np.random.default_rng(1), np.linspace(0, 100, count), slice(-count // 4, None)
    y = 0.5 * x + generator.normal(0, 1.5, count)
    if fault == "clump":
        x[spoiled], y[spoiled] = generator.normal((40, 26), 0.05, (count // 4, 2)).T
    else:
        y[spoiled] = {"clipped": np.minimum(y[spoiled], 37.5), "stuck": y[-count // 4], "failed": 0.0}[fault]
    fit = ov.fit(kind, *((x, y) if kind is ov.Regression else [np.column_stack([x, y])]))
    slope = fit.model.coefficients[0] if kind is ov.Regression else fit.model.direction[1] / fit.model.direction[0]
    assert fit and slope == pytest.approx(0.5, abs=0.015)


def test_an_exact_level_wins_where_it_is_the_largest_structure():
    points = np.random.default_rng(0).uniform(0, 10, (1000, 3))
    points[:300, 2] = 4.0
    assert np.flatnonzero(ov.fit(ov.Plane, points).inliers).tolist() == list(range(300))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_larger_of_two_structures_wins_though_it_is_noisier(seed):
    generator = np.random.default_rng(seed)
    fit = ov.fit(ov.Circle, np.vstack([arc(generator, 400, 360, 50, 1.0), 20 + arc(generator, 200, 360, 25, 0.005)]))
    assert fit and fit.model.radius == pytest.approx(50, abs=0.3) and "segment" not in fit.reason


@pytest.mark.parametrize("kind", [ov.Translation, ov.Similarity, ov.Homography])
@pytest.mark.parametrize("side_by_side", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_two_motions_are_never_averaged(kind, side_by_side, seed):
    generator = np.random.default_rng(seed)
    x1 = generator.uniform(0, 1000, (400, 2))
    x1 = x1[np.argsort(x1[:, 0])] if side_by_side else x1
    x2 = x1 + generator.normal(0, 0.4, x1.shape)
    x2[260:] += (12, 5)
    fit = ov.fit(kind, x1, x2)
    assert fit and fit.inliers[:260].mean() > 0.95 and not fit.inliers[260:].any()


def test_a_second_structure_that_is_nearly_as_large_is_named():
    generator = np.random.default_rng(0)
    points = np.column_stack([generator.uniform(0, 100, 1000), generator.normal(0, 0.1, 1000)])
    points[530:, 1] += 3
    fit = ov.fit(ov.Line, points)
    assert fit and fit.inliers[:530].mean() > 0.98 and "a second line" in fit.reason and "segment" in fit.reason


@pytest.mark.parametrize("seed", SEEDS)
def test_a_bent_surface_stays_one(seed):
    x, y = np.random.default_rng(seed).uniform(0, 100, (2, 1500))
    fit = ov.fit(ov.Plane, np.column_stack([x, y, 0.3 * np.cos(x / 16 + seed)]))
    assert fit and fit.inliers.mean() > 0.9


@pytest.mark.parametrize(("degrees", "noise"), [(90, 0.02), (120, 0.05), (300, 0.06)])
def test_a_noisy_arc_is_a_circle(degrees, noise):
    fits = [ov.fit(ov.Circle, arc(np.random.default_rng(seed), 300, degrees, 1.0, noise)) for seed in SEEDS]
    assert all(fit and fit.model.radius == pytest.approx(1, abs=0.1) for fit in fits)


@pytest.mark.parametrize(("count", "noise"), [(6, 0.01), (12, 0.02), (20, 0.05), (300, 0.08)])
def test_clean_points_always_get_their_line(count, noise):
    for seed in range(20):
        points = np.outer(np.linspace(0, 1, count), (0.8, 0.6)) + np.random.default_rng(seed).normal(
            0, noise, (count, 2)
        )
        assert ov.fit(ov.Line, points).status in ("ok", "unverified")


@pytest.mark.parametrize(("kind", "count"), [(ov.Similarity, 6), (ov.Affine, 8), (ov.Homography, 10)])
def test_a_blunder_among_control_points_is_found_and_good_ones_stay(kind, count):
    found = lost = 0
    for seed in range(60):
        generator = np.random.default_rng(seed)
        x1 = generator.uniform(0, 1000, (count, 2))
        x2 = turned(x1) + generator.normal(0, 1, x1.shape)
        lost += not ov.fit(kind, x1, x2).inliers.all()
        x2[0] += (9, -12)
        found += ov.fit(kind, x1, x2).inliers.tolist() == [False] + [True] * (count - 1)
    assert found >= 54 and lost <= 3


@pytest.mark.parametrize("count", [4, 6, 10, 20])
def test_the_region_of_a_few_rows_covers_the_truth(count):
    x, covered = np.arange(count, dtype=float), []
    for seed in range(200):
        if fit := ov.fit(ov.Regression, x, 1 + 10 * x + np.random.default_rng(seed).normal(0, 1, count)):
            error = fit.model.parameters - (10, 1)
            covered.append(error @ np.linalg.solve(fit.covariance, error) <= stats.chi2.ppf(0.95, 2))
    assert len(covered) > 50 and np.mean(covered) >= 0.9


def test_a_few_clean_rows_get_least_squares_and_its_exact_region():
    x, y = np.arange(7.0), np.array([2.1, 4.3, 5.8, 8.4, 9.7, 12.2, 13.9])
    fit, exact = ov.fit(ov.Regression, x, y), stats.linregress(x, y)
    assert fit.model.parameters == pytest.approx([exact.slope, exact.intercept], rel=1e-4)
    reach = 2 * stats.f.ppf(0.95, 2, 5) * exact.stderr**2
    assert stats.chi2.ppf(0.95, 2) * fit.covariance[0, 0] == pytest.approx(reach, rel=0.01)


@pytest.mark.parametrize("kind", [ov.Similarity, ov.Affine, ov.Homography])
@pytest.mark.parametrize(("scale", "shift"), [(1e-7, 48.0), (1e-3, 0.0), (3e3, 5e6), (1e8, 0.0)])
@pytest.mark.parametrize("count", [10, 200])
def test_the_sides_of_a_map_may_have_any_units(kind, scale, shift, count):
    generator = np.random.default_rng(count)
    pixels = generator.uniform(0, 1000, (count, 2))
    clicked = pixels + generator.normal(0, 1, pixels.shape)
    clicked[: count // 10] += 100
    fit = ov.fit(kind, clicked, turned(pixels) * scale + shift)
    assert fit and not fit.inliers[: count // 10].any()
    assert np.abs((fit.model(pixels) - shift) / scale - turned(pixels)).max() < 5
    assert fit.sigma == pytest.approx(min(scale, 1), rel=0.5)


def test_a_refusal_does_not_put_nearly_all_rows_down_to_chance():
    for seed in SEEDS:
        fit = ov.fit(ov.Sphere, np.random.default_rng(seed).random((3000, 3)), max_iterations=500)
        assert fit.status == "no_model" and "follow none closely" in fit.reason


@pytest.mark.parametrize("drift", [0.0, 30.0])
def test_a_prior_counts_at_any_number_of_rows(drift):
    generator = np.random.default_rng(0)
    x = generator.uniform(0, 100, 60_000)
    points = np.column_stack([x, 0.5 * x + generator.normal(0, 1, len(x))])
    earlier, whole = ov.fit(ov.Line, points[:30_000] + (0, drift)), ov.fit(ov.Line, points)
    fit = ov.fit(ov.Line, points[30_000:], prior=earlier)
    assert ("set aside" in fit.reason) == bool(drift)
    assert fit.covariance.trace() == pytest.approx(whole.covariance.trace() * (2 if drift else 1), rel=0.1)
    if not drift:
        assert (np.abs(fit.model.parameters - whole.model.parameters) < 0.3 * np.sqrt(np.diag(whole.covariance))).all()


class Scaled(ov.Family):
    name, inputs = "line", {"points": 2}
    sample_size, size, freedoms, codimension = 1, 1, 1, 1

    def __init__(self, factor, label=""):
        self.factor, self.label = factor, label

    def solve(self, sample, known):
        return [np.array([sample[0, 1] / self.factor])]

    def residuals(self, model, point, known):
        return [self.factor * model[0] - point[1]]

    def step(self, model, delta, known):
        return model + delta

    def to_model(self, model, frame):
        return ov.Custom(model * self.factor * frame.scale[1] + frame.center[1])

    def from_model(self, model, frame):
        return (model.values - frame.center[1]) / (self.factor * frame.scale[1])


def test_instances_of_a_users_family_share_code_only_if_it_is_the_same():
    generator = np.random.default_rng(0)
    points = generator.uniform(0, 100, (300, 2))
    points[:100, 1] = generator.normal(90, 0.1, 100)
    families = Scaled(1.0), Scaled(3.0), Scaled(3.0, "another")
    assert [ov.fit(family, points).model.values[0] for family in families] == pytest.approx([90] * 3, abs=0.05)
    assert families[0].code is not families[1].code is families[2].code
