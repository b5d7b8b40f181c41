import numpy as np
import pytest
from scipy.special import logsumexp

import outvote as ov
from outvote.consensus.estimator import Estimator
from outvote.fitting.arguments import Options
from outvote.fitting.bayes.posterior import sample_posterior

EXTENT = 500.0


def posterior_of(kind, arrays, sigma, seed=0):
    model = ov.fit(kind, *arrays).model
    with Estimator(kind.family, arrays, None, Options(seed=seed)) as estimator:
        return sample_posterior(estimator, model, sigma, EXTENT)


def quadrature(points, inliers, sigma):
    """The log evidence in a wide window around one true line, on a grid of angle, offset and share of inliers."""
    center = points[inliers].mean(axis=0)
    _, lengths, (direction, _) = np.linalg.svd(points[inliers] - center)
    offsets, shares = np.linspace(-2.5, 2.5, 61) * sigma, (np.arange(50) + 0.5) / 50
    angles = np.arctan2(*direction[::-1]) + np.linspace(-8, 8, 61) * sigma / lengths[0]
    residuals = (np.column_stack([-np.sin(angles), np.cos(angles)]) @ (points - center).T) - offsets[:, None, None]
    odds = np.exp(-0.5 * (residuals / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi)) * 2 * EXTENT
    likelihood = [np.log(1 - share + share * odds).sum(axis=-1) for share in shares]
    prior = lengths[0] / np.sqrt(inliers.sum()) / (2 * EXTENT) ** 2
    return logsumexp(likelihood) + np.log(prior * np.diff(offsets)[0] * np.diff(angles)[0] / len(shares))


@pytest.mark.parametrize(("count", "outliers", "seed"), [(20, 0.0, 0), (40, 0.3, 1), (80, 0.6, 2)])
def test_the_evidence_of_a_line_matches_quadrature(count, outliers, seed):
    scene = ov.synthetic.line(count, outliers=outliers, noise=2.0, seed=seed)
    expected = quadrature(scene.data[0], scene.inliers, 2.0)
    assert posterior_of(ov.Line, scene.data, 2.0).log_evidence == pytest.approx(expected, abs=0.15)


def test_two_equal_lines_share_the_posterior():
    (first,) = ov.synthetic.line(30, outliers=0, seed=3).data
    points, on_first = np.vstack([first, first[:, ::-1] * (1, -1) + (0, 1100)]), np.arange(60) < 30
    parts = [quadrature(points, inliers, 1.0) for inliers in (on_first, ~on_first)]
    posterior = posterior_of(ov.Line, [points], 1.0)
    assert posterior.log_evidence == pytest.approx(logsumexp(parts), abs=0.15)
    near_first = posterior.errors(first).mean(axis=1) < 10
    assert posterior.weights[near_first].sum() == pytest.approx(np.exp(parts[0] - logsumexp(parts)), abs=0.05)


def test_draws_spread_as_the_covariance_says():
    scene = ov.synthetic.homography(200, noise=0.5)
    fit, corner = ov.fit(ov.Homography, *scene.data, sigma=0.5), np.zeros(2)
    mapped = [model(corner) for model in posterior_of(ov.Homography, scene.data, 0.5).resample(500).models()]
    assert np.var(mapped, axis=0) == pytest.approx(np.diag(fit.propagate(lambda h: h(corner))), rel=0.35)
