import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

import outvote as ov
from outvote.features import harris
from outvote.features.sift import detector, scale_space

DETECTORS = [ov.features.sift, ov.features.corners]


@pytest.fixture(scope="module")
def photo():
    return ov.synthetic.render_views(1, size=(320, 240))[0].image


def test_corners_are_found_between_pixels():
    y, x = np.mgrid[:60, :60]
    for corner in np.random.default_rng(0).uniform(25, 35, (10, 2)):
        found = ov.features.corners(np.tanh(x - corner[0]) * np.tanh(y - corner[1]))
        assert np.linalg.norm(found.points[0] - corner) < 0.15


def test_a_drawn_checkerboard_has_each_corner_once():
    found = ov.features.corners(np.kron(np.indices((4, 4)).sum(axis=0) % 2, np.ones((20, 20))))
    truth = [(x, y) for x in (19.5, 39.5, 59.5) for y in (19.5, 39.5, 59.5)]
    assert len(found) == 9
    assert np.linalg.norm(found.points[:, None] - truth, axis=2).min(axis=0).max() < 0.3


@pytest.mark.parametrize("most_pixels", [10**6, 10**4])
def test_sift_puts_a_blob_at_its_center(monkeypatch, most_pixels):
    monkeypatch.setattr(detector, "MOST_PIXELS", most_pixels)
    y, x = np.mgrid[:150, :200]
    found = ov.features.sift(np.exp(-((x - 120.3) ** 2 + (y - 70.8) ** 2) / 50))
    assert found.points[0] == pytest.approx((120.3, 70.8), abs=0.1)


def test_sift_finds_the_blobs_that_opencv_finds(photo):
    cv2 = pytest.importorskip("cv2")
    theirs = cv2.SIFT_create(contrastThreshold=0.02).detect(photo[..., 1].copy())
    ours = ov.features.sift(photo[..., 1])
    distances = cdist(cv2.KeyPoint_convert(theirs) - 0.25, ours.points)  # OpenCV's are off by a quarter of a pixel
    assert np.mean(distances.min(axis=1) < 0.05) > 0.9 and np.mean(distances.min(axis=0) < 0.05) > 0.9
    assert np.median(abs(ours.sizes[distances.argmin(axis=1)] / [each.size for each in theirs] - 1)) < 0.01


@pytest.mark.parametrize("degrees, zoom", [(37, 1), (180, 1), (-110, 1.7)])
def test_sift_survives_turning_and_zooming(photo, degrees, zoom):
    turn = zoom * np.exp(1j * np.radians(degrees))
    back, middle = np.array([[turn.real, -turn.imag], [turn.imag, turn.real]]) / zoom**2, np.array([120, 160])
    turned = ndimage.affine_transform(photo[..., 1], back, middle - back @ middle)
    matches = ov.features.match(ov.features.sift(photo[..., 1]), ov.features.sift(turned), ratio=0.8)
    errors = abs((matches.x1 - middle[::-1]) @ (1, 1j) * turn - (matches.x2 - middle[::-1]) @ (1, 1j))
    assert len(errors) > 150 and np.mean(errors < 1) > 0.9 and np.median(errors) < 0.2


@pytest.mark.parametrize("detect, module", [(ov.features.sift, scale_space), (ov.features.corners, harris)])
def test_bands_leave_no_trace(detect, module, photo, monkeypatch):
    monkeypatch.setattr(module, "BAND", 10**4)
    whole = detect(photo[:-1])
    monkeypatch.setattr(module, "BAND", 34)
    banded = detect(photo[:-1])
    assert len(banded) == pytest.approx(len(whole), rel=0.003)
    assert np.mean(cdist(whole.points, banded.points).min(axis=1) < 0.01) > 0.997


@pytest.mark.parametrize("detect", DETECTORS)
def test_the_strongest_come_first_with_unit_descriptors(detect, photo):
    every, few = detect(photo), detect(photo, 50)
    assert len(few) == 50 and np.array_equal(few.points[:45], every.points[:45])
    assert np.linalg.norm(every.descriptors, axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("detect", DETECTORS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (50, 50, 3)])
def test_a_blank_image_has_no_features(detect, shape):
    found = detect(np.full(shape, 7, np.uint8))
    assert len(found) == 0 and len(ov.features.match(found, found)) == 0


@pytest.mark.parametrize("detect", DETECTORS)
def test_bad_arguments_are_named(detect, photo):
    for image, message in (np.zeros(5), "shape"), (np.full((9, 9), np.nan), "NaN"), ("a.jpg", "read_image"):
        with pytest.raises((ValueError, TypeError), match=message):
            detect(image)
    with pytest.raises(ValueError, match="max_features"):
        detect(photo, 0)
