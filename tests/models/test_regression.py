import numpy as np
import pytest
from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.regression)


def table(rows, noise, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, 2))
    return X, X @ (2, -1) + 5 + generator.normal(0, noise, rows)


@pytest.mark.parametrize(("rows", "noise"), [(25, 0.5), (500, 3.0), (20_000, 3.0)])
def test_noise_as_wide_as_the_trend_costs_little_against_least_squares(rows, noise):
    X, y = table(rows, noise)
    fit, exact = ov.fit(ov.Regression, X, y), np.linalg.lstsq(np.column_stack([X, np.ones(rows)]), y)[0]
    assert fit and fit.inliers.mean() > 0.95
    assert fit.sigma == pytest.approx(noise, rel=0.2)
    assert fit.model.parameters == pytest.approx(exact, abs=noise / rows**0.5)
    terms = np.column_stack([X, np.ones(rows)])
    assert np.diag(fit.covariance) == pytest.approx(np.diag(np.linalg.inv(terms.T @ terms)) * fit.sigma**2, rel=0.3)


@pytest.mark.parametrize("seed", range(5))
def test_a_small_table_with_a_cluster_of_leverage_points(seed):
    X, y = table(30, 0.4, seed)
    X[:6], y[:6] = X[:6] / 10 + (8, 0), y[:6] / 10
    fit = ov.fit(ov.Regression, X, y)
    assert fit and not fit.inliers[:6].any() and fit.inliers.sum() >= 22


def test_rounding_makes_no_exact_fit_of_a_few_rows():
    for seed in range(5):
        X, y = table(40, 0.7, seed)
        fit = ov.fit(ov.Regression, (2 * X).round(), (2 * y).round())
        assert fit and fit.inliers.mean() > 0.8


def test_a_sharp_minority_wins():
    scene = ov.synthetic.regression(400, outliers=0.75, features=2)
    fit = ov.fit(ov.Regression, *scene.data)
    assert fit and fit.sigma == pytest.approx(1, rel=0.25) and fit.inliers[scene.inliers].mean() > 0.95


def test_unrelated_columns_are_not_verified():
    generator = np.random.default_rng(0)
    fits = [ov.fit(ov.Regression, generator.normal(size=(n, 2)), generator.random(n)) for n in (15, 60, 400) * 10]
    assert sum(fit.status == "unverified" for fit in fits) >= 28


def test_every_rare_category_gets_its_coefficient():
    X, y = table(300, 0.05)
    rare = np.eye(300)[:, :3].repeat(3, axis=0)[:300]
    fit = ov.fit(ov.Regression, np.hstack([X[:, :1], rare]), y + X[:, 1] + rare @ (50, -80, 30))
    assert fit and fit.model.coefficients == pytest.approx([2, 50, -80, 30], abs=0.15)


def test_a_repeated_column_is_degenerate_and_still_predicts():
    X, y = table(100, 0.1)
    X = np.column_stack([X, 3 * X[:, 0]])
    fit = ov.fit(ov.Regression, X, y)
    assert fit.status == "degenerate" and "follows from the others" in fit.reason
    assert np.std(fit.model(X) - y) < 0.12
