"""Shapes of any size and softness."""

import numpy as np
import pytest
from scipy import ndimage

import outvote as ov

CONICS = [ov.hough.circles, ov.hough.ellipses]


def discs(radius, pitch, blur, noise, contrast=100, across=4):
    """A picture of a lattice of discs, and their centres."""
    random = np.random.default_rng(0)
    centers = pitch * (1 + np.indices((across, across)).reshape(2, -1).T) + random.random((across**2, 2))
    side = pitch * (across + 1)
    y, x = np.indices((side, side))
    nearest = np.min([np.hypot(x - cx, y - cy) for cx, cy in centers], axis=0)
    image = ndimage.gaussian_filter(np.clip(radius + 0.5 - nearest, 0, 1), blur) * contrast + 60
    return np.clip(np.rint(image + random.normal(0, noise, image.shape)), 0, 255).astype(np.uint8), centers


def assert_discs(found, centers, radius, tolerance):
    assert len(found) == len(centers)
    for center in centers:
        model = min((one.model for one in found), key=lambda model: np.linalg.norm(model.center - center))
        assert abs(model.center - center).max() < tolerance
        assert abs(np.mean(model.parameters[2:4]) - radius) < tolerance


@pytest.mark.parametrize("detect", CONICS)
@pytest.mark.parametrize(("radius", "pitch"), [(2, 16), (2, 8), (3, 14), (4.5, 20)])
def test_dots(detect, radius, pitch):
    image, centers = discs(radius, pitch, 0.7, 2)
    assert_discs(detect(image), centers, radius, 0.2)
    assert detect(image, radii=(7, 30)) == []


@pytest.mark.parametrize(("radius", "blur"), [(2.2, 0.5), (2, 1.2), (2.5, 1.2), (2, 1.8), (3, 1.8)])
def test_a_dot_as_small_as_the_blur_is_right_within_its_error(radius, blur):
    found = ov.hough.circles(discs(radius, 30, blur, 2, contrast=180)[0])
    miss = np.median([abs(one.model.radius - radius) for one in found])
    assert len(found) == 16 and miss < 2 * np.median([one.size_error for one in found])
    assert radius < 2 * blur or miss < 0.08


@pytest.mark.parametrize("detect", CONICS)
@pytest.mark.parametrize(("radius", "blur", "noise"), [(8, 2.5, 4), (12, 4, 3), (25, 6, 6)])
def test_soft_outlines_in_noise(detect, radius, blur, noise):
    image, centers = discs(radius, 4 * radius, blur, noise, contrast=60)
    assert_discs(detect(image), centers, radius, 0.05 * radius)


@pytest.mark.parametrize("detect", CONICS)
def test_a_soft_disc_among_sharp_shapes(detect):
    sharp = ov.synthetic.drawing([ov.Circle((90.3, 100.5), 40), [(30, 200), (150, 190), (90, 290)]], (420, 320))
    y, x = np.indices(sharp.shape)
    image = sharp + 50 * ndimage.gaussian_filter(1.0 * (np.hypot(x - 290, y - 160) < 70), 8)
    found = sorted((one.model.parameters[:3] for one in detect(image)), key=lambda row: row[0])
    assert np.array(found) == pytest.approx(np.array([(90.3, 100.5, 40), (290, 160, 70)]), abs=1)


@pytest.mark.parametrize("detect", CONICS)
def test_a_rough_outline_is_one_object(detect):
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    radii = 150 + 3 * (-1) ** np.arange(40) * np.random.default_rng(0).uniform(0.7, 1.3, 40)
    corners = 200 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    assert_discs(detect(ov.synthetic.drawing([corners], (400, 400))), [np.array([200, 200])], 149.7, 1)


@pytest.mark.parametrize("detect", [*CONICS, ov.hough.segments])
def test_an_enlarged_picture_gives_the_same_shapes(detect):
    shapes = [ov.Circle((40.3, 45.6), 24), ov.Circle((110, 40), 14), [(20, 90), (130, 75), (90, 125)]]
    if detect is ov.hough.segments:
        shapes = shapes[2:]
    image = ov.synthetic.drawing(shapes, (150, 135))
    large = ndimage.zoom(image, 6, float, grid_mode=True, mode="nearest")
    small, found = detect(image), detect(large)
    assert len(found) == len(small) > 1
    for one in found:
        count = 3 if detect in CONICS else 4
        numbers = (one.model.parameters[:count] + 0.5) / 6 - 0.5
        assert min(abs(numbers - other.model.parameters[:count]).max() for other in small) < (0.6 if count == 3 else 2)


def test_edges_that_were_found_once_keep_every_scale():
    image, centers = discs(25, 100, 6, 6, contrast=60, across=2)
    edges = ov.hough.edges(image)
    image[:] = 0
    assert_discs(ov.hough.circles(edges), centers, 25, 1.25)


def test_a_soft_square_in_noise_has_four_sides():
    square = ndimage.rotate(np.pad(np.ones((300, 300)), 120), 20, reshape=False, order=1)
    image = 80 * ndimage.gaussian_filter(square, 5) + np.random.default_rng(0).normal(0, 3, square.shape)
    assert [one.model.length for one in ov.hough.segments(image)] == pytest.approx([300] * 4, abs=15)
    assert len(ov.hough.lines(image)) == 4


def test_lines_of_a_large_soft_image():
    y, x = np.ogrid[:1900, :2700]
    image = np.rint(128 + 60 * np.tanh((0.28 * x + 0.96 * y - 1200.3).astype(np.float32) / 3)).astype(np.uint8)
    (line,) = ov.hough.lines(image)
    assert ov.hough.polar(line.model) == pytest.approx((np.degrees(np.arctan2(0.96, 0.28)), 1200.3), abs=0.03)


@pytest.mark.parametrize("detect", CONICS)
def test_there_is_no_limit_to_their_number(detect):
    tile = ov.synthetic.drawing([ov.Circle((11.3, 11.6), 7.5)], (24, 24), noise=0)
    assert len(detect(np.tile(tile, (57, 57)))) == 57**2


def test_there_is_no_limit_to_the_number_of_arcs():
    tile = ov.synthetic.drawing([ov.Circle((19.3, 19.6), 15), [(19, 19), (39, 9), (39, 29)]], (40, 40), noise=0)
    assert len(ov.hough.ellipses(np.tile(tile, (56, 56)), radii=(10, 20))) == 56**2


@pytest.mark.parametrize("detect", CONICS)
def test_discs_that_fill_the_image_are_not_its_noise(detect):
    image, centers = discs(7, 17, 1.5, 2, across=12)
    inner = ov.hough.edges(image[26:-26, 26:-26])
    found = np.array([one.model.center + 26 for one in detect(inner)]).reshape(-1, 2)
    assert (np.linalg.norm(centers[:, None] - found, axis=2).min(axis=1, initial=9) < 0.5).sum() >= 95


def test_soft_nuclei_of_uneven_shape():
    random, (y, x) = np.random.default_rng(0), np.indices((240, 240))
    centers, image = 24 + 48 * np.indices((5, 5)).reshape(2, -1).T @ (1, 1j), np.zeros((240, 240))
    for center in centers:
        places = (x + 1j * y - center) * np.exp(1j * random.uniform(0, 7))
        places = places.real / 14 + 1j * places.imag / 8.5
        image += abs(places) < 1 + 0.09 * np.cos(3 * np.angle(places) + random.uniform(0, 7))
    image = 30 + 50 * ndimage.gaussian_filter(image, 2.5) + random.normal(0, 5, image.shape)
    found = np.array([complex(*one.model.center) for one in ov.hough.ellipses(image)])
    assert len(found) >= 18 and (abs(found[:, None] - centers).min(axis=1) < 1.5).all()
