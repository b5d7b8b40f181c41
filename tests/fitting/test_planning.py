import math

import numpy as np
import pytest

import outvote as ov

TEXTBOOK = {
    2: [2, 3, 5, 6, 7, 11, 17],
    4: [3, 5, 9, 13, 17, 34, 72],
    7: [4, 8, 20, 33, 54, 163, 588],
    8: [5, 9, 26, 44, 78, 272, 1177],
}


@pytest.mark.parametrize("size", TEXTBOOK)
def test_required_samples_match_the_textbook(size):
    assert [ov.required_samples(size, ratio) for ratio in (0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5)] == TEXTBOOK[size]


def test_required_samples_at_the_extremes():
    assert ov.required_samples(7, 0) == ov.required_samples(7, 1e-20) == ov.required_samples(7, 0, 1) == 1
    assert ov.required_samples(7, 0.5, 0) == ov.required_samples(7, 0.5, 5e-324) == 1
    assert ov.required_samples(7, 1) == ov.required_samples(7, 0.5, 1) == ov.required_samples(5000, 0.9) == math.inf
    assert ov.required_samples(20, 0.9) == pytest.approx(math.log(100) * 1e20)  # where 1 − 1e-20 rounds to 1


def test_inlier_threshold_matches_the_textbook():
    assert ov.inlier_threshold(2.0, 1) ** 2 == pytest.approx(3.84 * 4, abs=0.01)
    assert ov.inlier_threshold(2.0, 2) ** 2 == pytest.approx(5.99 * 4, abs=0.01)
    assert ov.inlier_threshold(0, 2, 1) == ov.inlier_threshold(1, 2, 0) == 0


def test_inlier_threshold_admits_its_share():
    distances = np.linalg.norm(np.random.default_rng(0).normal(0, 0.3, (100_000, 3)), axis=1)
    assert np.mean(distances <= ov.inlier_threshold(0.3, 3, 0.8)) == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        (ov.required_samples, (0, 0.5), "sample_size"),
        (ov.required_samples, (2.5, 0.5), "sample_size"),
        (ov.required_samples, (4, 50), "outlier_ratio"),
        (ov.required_samples, (4, math.nan), "outlier_ratio"),
        (ov.required_samples, (4, 0, 99), "confidence"),
        (ov.inlier_threshold, (-1, 1), "sigma"),
        (ov.inlier_threshold, (None, 1), "sigma"),
        (ov.inlier_threshold, (1, 0), "codimension"),
        (ov.inlier_threshold, (1, 1, 95), "probability"),
    ],
)
def test_a_wrong_argument_is_named(function, arguments, name):
    with pytest.raises((ValueError, TypeError), match=name):
        function(*arguments)
