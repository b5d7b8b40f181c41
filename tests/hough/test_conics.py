import tracemalloc

import numpy as np
import pytest

import outvote as ov

SIZE = 320, 240


def assert_models(found, truth, tolerance):
    assert len(found) == len(truth)
    for model in truth:
        assert min(abs(one.model.parameters - model.parameters).max() for one in found) < tolerance


def polygon(center, radius, sides):
    angles = 0.3 + np.arange(sides) * 2 * np.pi / sides
    return center + radius * np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize("voting", ["gradient", "full"])
@pytest.mark.parametrize(
    "circles",
    [
        [(60.3, 60.7, 9.4), (200.5, 120.2, 90.6)],
        [(160.2, 120.4, 100), (160.2, 120.4, 60.5), (160.2, 120.4, 52), (160.2, 120.4, 20)],
        [(120.6, 120, 60), (175, 130.3, 55.5)],
        [(10.4, 120, 60), (300, 215.5, 50)],
    ],
    ids=["apart", "concentric", "overlapping", "cut by the border"],
)
def test_circles(circles, voting):
    truth = [ov.Circle(circle[:2], circle[2]) for circle in circles]
    assert_models(ov.hough.circles(ov.synthetic.drawing(truth, SIZE), voting=voting), truth, 0.1)


@pytest.mark.parametrize("radius", [20, 45, 100])
@pytest.mark.parametrize("excess", [0.03, 0.06])
def test_a_tilted_circle_is_found_at_its_middle(radius, excess):
    image = ov.synthetic.drawing([ov.Ellipse((160.3, 120.2), (radius * (1 + excess), radius * (1 - excess)), 25)], SIZE)
    assert_models(ov.hough.circles(image), [ov.Circle((160.3, 120.2), radius)], 0.2)


def test_a_half_hidden_circle():
    circle = ov.Circle((150.2, 120.6), 70)
    image = ov.synthetic.drawing([circle, [(150, 20), (300, 20), (300, 220), (150, 220)]], SIZE)
    assert_models(ov.hough.circles(image), [circle], 0.1)


@pytest.mark.parametrize("detect", [ov.hough.circles, ov.hough.ellipses])
def test_polygons_are_not_round(detect):
    shapes = [
        polygon((40 + 80 * column, 40 + 80 * row), 14 + 10 * row, 3 + column) for column in range(3) for row in range(3)
    ]
    image = ov.synthetic.drawing(shapes, SIZE)
    assert detect(image) == []
    assert detect(np.rint(ov.hough.edges(image).points)) == []


def test_a_drawn_ring_is_one_circle():
    y, x = np.indices(SIZE[::-1])
    distance = np.hypot(x - 150.3, y - 110.8) - 64.2
    truth = [ov.Circle((150.3, 110.8), 64.2)]
    assert_models(ov.hough.circles(np.exp(-(distance**2))), truth, 0.1)
    assert len(ov.hough.circles(np.exp(-(distance**2)), stroke_width=0)) == 2
    speckles = np.random.default_rng(0).random(x.shape) < 0.02
    assert_models(ov.hough.circles((abs(distance) < 0.5) | speckles), truth, 0.15)


def test_sparse_points_in_other_units():
    random = np.random.default_rng(0)
    angles = random.uniform(0, 2 * np.pi, 100)
    on_circle = 0.3 * np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(0, 0.001, (100, 2))
    points = np.concatenate([on_circle, random.uniform(-0.5, 0.5, (300, 2))])
    assert_models(ov.hough.circles(points), [ov.Circle((0, 0), 0.3)], 0.001)


def test_radii_choose_circles_and_cost_no_memory():
    small, large = ov.Circle((60, 60), 12), ov.Circle((200, 120), 80)
    image, peaks = ov.synthetic.drawing([small, large], SIZE), []
    for radii, truth in [((12, 12), [small]), ((10, 20), [small]), ((10, 1e6), [small, large])]:
        tracemalloc.start()
        assert_models(ov.hough.circles(image, radii=radii), truth, 0.1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
    assert ov.hough.circles(image, radii=(5000, 6000)) == []


@pytest.mark.parametrize("radii", [(20, 10), (0, 10), (-5, 5), (5, np.nan), 7, (1, 2, 3), (0.1, 1)])
def test_senseless_radii_are_refused(radii):
    with pytest.raises(ValueError, match="radii"):
        ov.hough.circles(np.zeros((50, 50)), radii=radii)


def test_ellipses():
    truth = [
        ov.Ellipse((110.3, 100.6), (80, 45), 30),
        ov.Ellipse((190, 140), (60, 25), -60),
        ov.Ellipse((270, 40), (25, 12), 5),
    ]
    image = ov.synthetic.drawing(truth, SIZE)
    assert_models(ov.hough.ellipses(image), truth, 0.25)
    assert_models(ov.hough.ellipses(np.rint(ov.hough.edges(image).points)), truth, 1)
    assert_models(ov.hough.ellipses(image, radii=(20, 70)), truth[1:2], 0.25)


def test_a_large_faint_disc_among_strong_ones():
    truth = [ov.Circle((150, 160), 90), ov.Circle((270, 230), 70), ov.Circle((500, 330), 110)]
    assert_models(ov.hough.circles(ov.synthetic.drawing(truth, noise=10)), truth, 0.1)


@pytest.mark.parametrize("radius", [21, 121, 136])
def test_a_jagged_disc(radius):
    y, x = np.indices((300, 320))
    disc = np.hypot(x - 160, y - 150) <= radius
    assert_models(ov.hough.circles(disc * 1.0), [ov.Circle((160, 150), radius)], 0.15)
