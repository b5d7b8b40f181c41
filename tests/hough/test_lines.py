import io

import numpy as np
import pytest
from PIL import Image
from scipy.special import ndtr

import outvote as ov

MIDDLE = np.array([160.3, 120.4])


def line_at(angle, point=MIDDLE):
    return ov.Line(point, (-np.sin(np.radians(angle)), np.cos(np.radians(angle))))


def assert_lines(found, truth, pixels=0.1, degrees=0.05):
    assert len(found) == len(truth)
    for line in truth:
        model = min((one.model for one in found), key=lambda model: abs(model.normal @ line.direction))
        assert abs(model.normal @ line.point + model.offset) < pixels
        assert abs(model.normal @ line.direction) < np.radians(degrees)


@pytest.mark.parametrize("angle", [13.3, 43.5, 63.8])
@pytest.mark.parametrize(("count", "gap", "strokes"), [(2, 10, False), (4, 5, False), (2, 7, True)])
def test_long_close_parallels_are_not_crossed(angle, count, gap, strokes):
    normal = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
    across = (np.dstack(np.indices((900, 900))[::-1]) - 450) @ normal - gap * np.arange(count)[:, None, None]
    image = (150 * np.exp(-(across**2) / 2) if strokes else 50 * ndtr(across / 0.8)).sum(axis=0)
    found = ov.hough.lines(np.uint8(image + np.random.default_rng(0).normal(30, 2, image.shape)))
    offsets = [
        abs(one.model.normal @ (450 + gap * np.arange(count)[:, None] * normal).T + one.model.offset) for one in found
    ]
    assert len(found) == count and np.min(offsets, axis=0).max() < 0.2
    assert max(abs(one.model.direction @ normal) for one in found) < 1 / 2000


@pytest.mark.parametrize("voting", ["gradient", "full"])
@pytest.mark.parametrize("angle", [0, 0.3, 179.6, 45, 90, 121.7])
def test_lines_are_found_once_and_exactly(angle, voting):
    truth = [line_at(angle), line_at(angle + 64, MIDDLE + 30)]
    found = ov.hough.lines(ov.synthetic.drawing(truth, (320, 240)), voting=voting)
    assert_lines(found, truth)
    assert found[0].score >= found[1].score > 0
    assert all(abs(one.support @ one.model.normal + one.model.offset).max() < 2 for one in found)


@pytest.mark.parametrize("angles", [(170, 10), (-10, 10)])
def test_a_range_may_cross_the_wrap(angles):
    upright = [line_at(175, (80, 120)), line_at(4, (240, 120))]
    image = ov.synthetic.drawing([*upright, line_at(90), line_at(14)], (320, 240))
    assert_lines(ov.hough.lines(image, angles=angles), upright)


def test_a_stroke_is_one_line_or_two_edges():
    line = line_at(33)
    image = ov.synthetic.drawing(
        [ov.hough.Segment(MIDDLE - 300 * line.direction, MIDDLE + 300 * line.direction)], (320, 240)
    )
    assert_lines(ov.hough.lines(image), [line])
    assert len(ov.hough.lines(image, stroke_width=0)) == 2


@pytest.mark.parametrize(("min_length", "spacing"), [(20, 1), (40, 2), (100, 3)])
@pytest.mark.parametrize("angle", [0, 44, 45, 90])
def test_long_lines_need_only_some_points(angle, min_length, spacing):
    image = ov.synthetic.drawing([line_at(angle)], (320, 240))
    (some,), (every,) = (ov.hough.lines(source, min_length=min_length) for source in (image, ov.hough.edges(image)))
    assert_lines([some], [line_at(angle)])
    assert len(some.support) == pytest.approx(len(every.support) / spacing, rel=0.15)


def test_a_chequerboard_has_whole_lines():
    y, x = np.indices((200, 240)) // 40
    found = ov.hough.lines(((x + y) % 2 * 200).astype(np.uint8))
    distances = sorted(abs(ov.hough.polar(one.model)[1]) for one in found)
    assert distances == pytest.approx(sorted(40 * k - 0.5 for k in [1, 2, 3, 4, 5, 1, 2, 3, 4]), abs=0.1)


def test_a_circle_has_no_lines():
    assert ov.hough.lines(ov.synthetic.drawing([ov.Circle(MIDDLE, 110)], (320, 240))) == []


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, -500), (0.001, 0), (100, 4e6)])
def test_points_in_any_units(scale, shift):
    random, line = np.random.default_rng(0), line_at(70)
    on_line = MIDDLE + np.outer(random.uniform(-150, 150, 120), line.direction) + random.normal(0, 0.7, (120, 2))
    points = np.concatenate([on_line, random.random((400, 2)) * (320, 240)]) * scale + shift
    assert_lines(ov.hough.lines(points), [line_at(70, MIDDLE * scale + shift)], 0.3 * scale, 0.2)


def test_lines_as_faint_as_the_noise():
    truth = [line_at(20), line_at(100)]
    assert_lines(ov.hough.lines(ov.synthetic.drawing(truth, (320, 240), noise=30)), truth, 0.3, 0.2)


def test_the_ringing_of_compression_is_no_line():
    stream, line = io.BytesIO(), line_at(80)
    Image.fromarray((ov.synthetic.drawing([line], (320, 240), noise=0) - 108) * 6).save(stream, "JPEG", quality=70)
    assert_lines(ov.hough.lines(np.asarray(Image.open(stream))), [line])


def test_jagged_edges_at_every_angle():
    y, x = np.indices((240, 320))
    for line in map(line_at, np.arange(2.25, 90, 5)):
        side = x * line.normal[0] + y * line.normal[1] + line.offset > 0
        assert_lines(ov.hough.lines(side * 1.0), [line])
