import numpy as np
import pytest

from outvote.imaging.gray import as_halved_planes


@pytest.mark.parametrize("shape", [(7, 203, 3), (8, 130, 3), (6, 9)])
def test_halved_planes_are_the_rounded_means_of_squares(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[:, ::-1]
    height, width = shape[0] // 2, shape[1] // 2
    means = np.atleast_3d(image)[: 2 * height, : 2 * width].reshape(height, 2, width, 2, -1).mean(axis=(1, 3))
    assert np.array_equal(as_halved_planes(image)[0], np.moveaxis(np.floor(means + 0.5), 2, 0))


def test_a_gray_photo_in_three_channels_gives_one_plane():
    image = np.random.default_rng(0).integers(0, 256, (6, 200, 1), np.uint8).repeat(3, axis=2)
    assert as_halved_planes(image)[0].shape == (1, 3, 100)
