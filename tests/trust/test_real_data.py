"""Data that come with scikit-image and scikit-learn."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, filters, measure
from sklearn import datasets

import outvote as ov


@pytest.mark.parametrize("step", [1, 4])
def test_the_pixel_outlines_of_coins_are_their_ellipses(step):
    image = data.coins()[::step, ::step]
    mask = ndimage.binary_fill_holes(image > filters.threshold_otsu(image))
    coins = [one for one in measure.regionprops(measure.label(mask)) if one.solidity > 0.9 and one.area > 800 / step**2]
    assert len(coins) >= 15
    for coin in coins:
        inside = np.pad(coin.image, 1)
        outline = np.argwhere(inside & ~ndimage.binary_erosion(inside))
        for kind in (ov.Ellipse, ov.Circle):
            fit = ov.fit(kind, outline)
            radius = np.mean(fit.model.radii if kind is ov.Ellipse else fit.model.radius)
            assert fit.status in ("ok", "unverified") and radius == pytest.approx(
                np.sqrt(coin.area / np.pi) - 0.5, abs=0.7
            )


def test_petals_that_were_measured_to_a_millimetre():
    length, width = datasets.load_iris().data[:, 2:].T
    fit = ov.fit(ov.Regression, length, width)
    assert fit and fit.inliers.mean() > 0.9
    assert fit.model.coefficients[0] == pytest.approx(np.polyfit(length, width, 1)[0], abs=0.02)


def test_a_blunt_trend_in_ten_columns():
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    terms = np.column_stack([X, np.ones(len(X))])
    fit = ov.fit(ov.Regression, X, y)
    assert fit and np.std(fit.model(X) - terms @ np.linalg.lstsq(terms, y)[0]) < 0.1 * fit.sigma


def test_two_unrelated_columns_of_whole_numbers_have_no_line():
    pixels = datasets.load_digits().data
    assert not ov.fit(ov.Line, np.column_stack([pixels[:, 27], np.random.default_rng(0).permutation(pixels[:, 36])]))
