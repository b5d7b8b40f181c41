import numpy as np
import pytest
from scipy import ndimage

import outvote as ov

SHIFT = np.array([4.3, -2.6])


def sliding(count):
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(150, 200)), 2, mode="wrap")
    return [ndimage.shift(texture, index * SHIFT[::-1], mode="grid-wrap") for index in range(count)]


def test_tracks_follow_the_image_and_are_replaced():
    tracks = ov.features.track(iter(sliding(8)), max_features=100)
    seen = np.isfinite(tracks[..., 0])
    assert np.nanquantile(np.abs(np.diff(tracks, axis=1) - SHIFT), 0.99) < 0.1
    assert seen.all(axis=1).sum() > 50
    assert (~seen[:, 0]).any()
    assert seen.sum(axis=0).max() <= 100


def test_blank_frames_and_none_give_no_tracks():
    assert ov.features.track([np.zeros((40, 40), np.uint8)] * 3).shape == (0, 3, 2)
    assert ov.features.track([]).shape == (0, 0, 2)


def test_frames_must_have_one_size():
    first, second = sliding(2)
    with pytest.raises(ValueError, match="Frame 2 has 200×100 pixels"):
        ov.features.track([first, second[:100]])
