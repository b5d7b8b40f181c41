import numpy as np
import pytest
from scipy import ndimage

from outvote.imaging.pyramids import double, reduce
from outvote.imaging.sampling import in_strips, sample
from outvote.imaging.smoothing import blur


@pytest.mark.parametrize("shape", [(30, 41), (2, 3), (1, 1)])
@pytest.mark.parametrize(("sigma", "radius"), [(0.8, 2), (1.2, 4), (2.0, 6), (5.0, 16)])
def test_blur_agrees_with_scipy(shape, sigma, radius):
    image = np.random.default_rng(0).random(shape, np.float32)
    expected = ndimage.gaussian_filter(image, sigma, mode="nearest", radius=radius)
    assert blur(image, sigma) == pytest.approx(expected, abs=1e-5)
    assert blur(np.uint8(255 * image), sigma) == pytest.approx(255 * expected - 0.5, abs=0.5)


@pytest.mark.parametrize("shape", [(30, 41), (1, 5), (4, 1), (1, 1)])
def test_sampling_agrees_with_scipy_and_is_nan_outside(shape):
    random = np.random.default_rng(0)
    image, (y, x) = random.random(shape), random.uniform(-1, np.array(shape)[:, None], (2, 3000))
    inside = (abs(x - np.clip(x, 0, shape[1] - 1)) <= 0.5) & (abs(y - np.clip(y, 0, shape[0] - 1)) <= 0.5)
    expected = np.where(inside, ndimage.map_coordinates(image, [y, x], order=1, mode="nearest"), np.nan)
    assert sample(image, x, y) == pytest.approx(expected, abs=1e-5, nan_ok=True)


def test_sampling_does_not_blend_across_a_cliff():
    x, y = np.array([0.5, 1.4, 1.6]), np.zeros(3)
    assert sample(np.array([[0.0, 1, 9]]), x, y, cliff=2).tolist() == [0.5, 1, 9]


def test_strips_reproduce_a_linear_map():
    planes = np.concatenate([each for _, each in in_strips(lambda points: points * (2, -3), (70, 900))], axis=1)
    assert planes == pytest.approx(np.indices((70, 900))[::-1] * np.reshape([2, -3], (2, 1, 1)))


def test_a_ramp_stays_in_place_at_other_sizes():
    ramp, doubled = np.tile(np.arange(12, dtype=np.float32), (6, 1)), np.empty((12, 24), np.float32)
    double(ramp, doubled)
    assert doubled[3, 1:-1] == pytest.approx((np.arange(1, 23) + 0.5) / 2 - 0.5)
    assert reduce(ramp, 3)[0] == pytest.approx(3 * (np.arange(4) + 0.5) - 0.5)
