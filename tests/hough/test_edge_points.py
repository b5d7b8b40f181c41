import numpy as np
import pytest
from scipy import ndimage

import outvote as ov

DISC = ov.Circle((40.3, 35.6), 22.2)
IMAGE = ov.synthetic.drawing([DISC], (90, 70), noise=0)
DETECTORS = [ov.hough.lines, ov.hough.segments, ov.hough.circles, ov.hough.ellipses]


def test_edges_are_thin_and_sub_pixel_and_point_to_the_light():
    edges = ov.hough.edges(IMAGE)
    offsets = (edges.points - DISC.center) @ (1, 1j)
    assert abs(abs(offsets) - DISC.radius).max() < 0.1
    assert len(edges) == pytest.approx(4 * np.sqrt(2) * DISC.radius, rel=0.06)
    assert abs(np.angle(np.exp(1j * np.radians(edges.orientations)) / -offsets, deg=True)).max() < 2


def test_edges_match_a_plain_sobel_even_when_they_fill_the_image():
    image = np.random.default_rng(0).random((60, 51))
    across = np.outer([1, 4, 6, 4, 1], [-1, -2, 0, 2, 1]) / 128
    gx, gy = (ndimage.correlate(image, kernel, mode="nearest") for kernel in (across, across.T))
    size = np.hypot(gx, gy)
    crests = [(size > np.roll(size, 1, axis)) & (size >= np.roll(size, -1, axis)) for axis in (1, 0)]
    expected = size[1:-1, 1:-1][np.where(abs(gx) >= abs(gy), *crests)[1:-1, 1:-1]]
    assert ov.hough.edges(image, threshold=0).magnitudes == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image / 255,
        lambda image: image.astype(np.uint16) * 257,
        lambda image: (image.astype(np.int16) - 128).astype(np.int8),
        lambda image: image.astype(np.float16),
        lambda image: image * 1e-9 + 5,
        lambda image: np.asfortranarray(image),
        lambda image: np.dstack([image] * 3),
        lambda image: np.dstack([image] * 3 + [np.full_like(image, 255)]),
        lambda image: np.dstack([image, 255 - image, np.zeros_like(image)]),  # no change in brightness
        lambda image: np.dstack([np.zeros_like(image)] * 3 + [image]),  # black on a transparent background
    ],
)
def test_every_kind_of_image_gives_the_same_edges(convert):
    assert ov.hough.edges(convert(IMAGE)).points == pytest.approx(ov.hough.edges(IMAGE).points, abs=1e-3)


@pytest.mark.parametrize("detect", DETECTORS)
def test_nothing_is_found_where_there_is_nothing(detect):
    random = np.random.default_rng(1)
    noise = random.normal(size=(200, 260))
    blank = [np.zeros(shape, np.uint8) for shape in [(1, 1), (1, 40), (40, 1), (3, 3), (50, 60)]]
    ramp = np.tile(np.linspace(100, 110, 260), (200, 1)).astype(np.uint8)
    noisy = [noise, noise > 1.7, ndimage.gaussian_filter(noise, 2), noise * (np.arange(260) > 130), ramp]
    points = [[], np.zeros((0, 2)), [(3, 4)], np.ones((50, 2)), random.random((800, 2)), np.zeros((9, 9), bool)]
    assert [detect(image) for image in blank + noisy + points] == [[]] * 16


def test_blurred_noise_has_no_segments_and_a_blurred_square_has_four():
    for seed in range(4):
        assert ov.hough.segments(ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(480, 640)), 8)) == []
    square = ndimage.gaussian_filter(np.pad(np.ones((200, 200)), 60), 8)
    assert ov.hough.edges(square).blur == pytest.approx(8, rel=0.1) and len(ov.hough.segments(square)) == 4


@pytest.mark.parametrize(
    ("image", "error", "message"),
    [
        (np.zeros((0, 5)), ValueError, "empty"),
        (np.zeros(7), ValueError, "shape"),
        (np.zeros((3, 20, 20)), ValueError, "shape"),
        (np.full((9, 9), np.nan), ValueError, "NaN"),
        ("photo.png", TypeError, "read_image"),
        (None, TypeError, "NoneType"),
    ],
)
def test_bad_images_are_refused(image, error, message):
    with pytest.raises(error, match=message):
        ov.hough.edges(image)
