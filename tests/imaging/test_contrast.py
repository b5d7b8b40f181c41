"""Images that are not 8-bit give the detectors all their contrast."""

import numpy as np
import pytest

import outvote as ov
from outvote.imaging.gray import as_gray


def spoiled(value, kind, where):
    """An image with a narrow range, as from a thermal camera, and with `value` in some pixels."""

    def convert(image):
        levels = (7000 + image.astype(float)).astype(kind)
        levels[where] = value
        return levels

    return convert


SCATTERED, MARGIN = np.s_[5::37, 9::41], np.s_[:, :12]
FORMS = {
    "hot pixels": spoiled(65535, np.uint16, SCATTERED),
    "dead pixels": spoiled(0, np.uint16, SCATTERED),
    "no data as 0": spoiled(0, np.uint16, MARGIN),
    "no data as -32768": spoiled(-32768, np.int16, MARGIN),
    "no data as the lowest float": spoiled(-3.4e38, np.float32, MARGIN),
    "no data as NaN": spoiled(np.nan, np.float32, MARGIN),
    "scattered infinities": spoiled(np.inf, float, SCATTERED),
    "12-bit colour": lambda image: np.dstack([image.astype(np.uint16) * gain for gain in (16, 12, 8)]),
}


@pytest.fixture(scope="module")
def photo():
    return ov.synthetic.render_views(1, size=(320, 240))[0].image[..., 1]


@pytest.mark.parametrize("form", FORMS)
def test_circles(form):
    image = ov.synthetic.drawing([ov.Circle((120.3, 80.6), 50)], (200, 160))
    (found,) = ov.hough.circles(FORMS[form](image))
    assert found.model.parameters == pytest.approx((120.3, 80.6, 50), abs=0.05)


@pytest.mark.parametrize("detect", [ov.features.sift, ov.features.corners])
@pytest.mark.parametrize("form", FORMS)
def test_features(detect, form, photo):
    plain = detect(photo)
    matches = ov.features.match(plain, detect(FORMS[form](photo)))
    assert np.sum(abs(matches.x1 - matches.x2).max(axis=1) < 0.2) > 0.6 * len(plain)


@pytest.mark.parametrize("form", FORMS)
def test_eight_bits_keep_a_third_of_the_range_at_least(form):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (100, 1))
    assert len(np.unique(as_gray(FORMS[form](ramp)))) > 85


@pytest.mark.parametrize(("gamma", "white", "lamp"), [(1, 4095, 65535), (2.2, 4095, 65535), (2.2, 1.0, 3000.0)])
def test_a_lamp_does_not_hide_a_dark_scene(gamma, white, lamp, photo):
    night = ((photo / 255) ** gamma * white).astype(np.uint16 if white > 1 else np.float32)
    night[:30, :30] = lamp * np.random.default_rng(0).uniform(0.7, 1, (30, 30))
    for find in ov.features.sift, ov.features.corners, ov.hough.segments, lambda image: ov.features.track([image] * 3):
        assert len(find(night)) > 0.6 * len(find(photo))
    assert np.mean(abs(ov.stereo.disparity(night, np.roll(night, -7, axis=1), max_disparity=16) - 7) < 1) > 0.7


def test_noise_on_a_dark_ground_is_not_brightened_into_features():
    image = ov.synthetic.drawing([ov.Circle((100.3, 80.6), 12)], (200, 160), noise=0) * 200.0
    image = np.uint16(image + np.random.default_rng(0).normal(0, 30, image.shape))
    assert np.linalg.norm(ov.features.sift(image).points - (100.3, 80.6), axis=1).max() < 25


def test_a_few_bright_discs_are_not_clipped():
    image = ov.synthetic.drawing([ov.Circle((300.3, 200.6), 8)], noise=0) * 40.0
    (found,) = ov.hough.circles(image + np.random.default_rng(0).normal(0, 5, image.shape))
    assert found.model.radius == pytest.approx(8, abs=0.05)


def test_missing_pixels_make_no_edge():
    image = np.tile(np.linspace(0, 1, 200), (160, 1)) + np.random.default_rng(0).normal(0, 0.01, (160, 200))
    image[40:90, 60:130] = np.nan
    assert ov.hough.segments(image) == []
