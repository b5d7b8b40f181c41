import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import outvote as ov
from outvote.hough import Segment


def assert_segments(found, truth, pixels):
    assert len(found) == len(truth)
    for segment in truth:
        ends = np.array([segment.start, segment.end])
        assert (
            min(abs(one.model.parameters - way.ravel()).max() for one in found for way in (ends, ends[::-1])) < pixels
        )


def test_the_sides_of_a_polygon():
    corners = np.array([(30.2, 40), (200, 25.5), (230, 150), (90, 180)])
    found = ov.hough.segments(ov.synthetic.drawing([corners], (260, 200)))
    assert_segments(found, list(map(Segment, corners, np.roll(corners, 1, axis=0))), 1.5)


@pytest.mark.parametrize("as_edge_map", [False, True])
def test_crossing_strokes_stay_whole(as_edge_map):
    truth = [Segment((20, 30), (230, 170)), Segment((40, 180), (200, 20)), Segment((60.4, 10), (60.4, 190))]
    image = ov.synthetic.drawing(truth, (260, 200))
    assert_segments(ov.hough.segments(image < 70 if as_edge_map else image), truth, 2)


def test_short_gaps_are_bridged():
    dashes = [Segment((20, 50), (80, 50)), Segment((86, 50), (140, 50)), Segment((165, 50), (240, 50))]
    image = ov.synthetic.drawing(dashes, (260, 100))
    assert_segments(ov.hough.segments(image), [Segment((20, 50), (140, 50)), dashes[2]], 2)
    assert_segments(ov.hough.segments(image, max_gap=30), [Segment((20, 50), (240, 50))], 2)
    assert_segments(ov.hough.segments(image, max_gap=2), dashes, 2)


def test_lengths_are_euclidean():
    image = ov.synthetic.drawing([Segment((20, 20), (80, 80)), Segment((120, 20), (120, 90))], (160, 110))
    (diagonal,) = ov.hough.segments(image, min_length=80)
    assert diagonal.model.length == pytest.approx(60 * 2**0.5, abs=2.5)


def test_sparse_points():
    random = np.random.default_rng(0)
    along = np.linspace((50, 60), (250, 160), 60) + random.normal(0, 0.3, (60, 2))
    found = ov.hough.segments(np.concatenate([along, random.random((150, 2)) * 300]))
    assert_segments(found, [Segment((50, 60), (250, 160))], 4)


@pytest.mark.parametrize("degrees", [0, 30, 45])
def test_the_sides_of_small_squares(degrees):
    square = 7 * 2**0.5 * np.exp(1j * np.radians(degrees + 45 + 90 * np.arange(4)))
    squares = [(square + complex(x, y)).view(float).reshape(-1, 2) for x in (30.2, 90, 150.5) for y in (30, 90.4)]
    sides = [side for each in squares for side in map(Segment, each, np.roll(each, 1, axis=0))]
    assert_segments(ov.hough.segments(ov.synthetic.drawing(squares, (320, 240), noise=2)), sides, 2)


def pen_drawing(segments, width, round_caps=False):
    """Dark strokes on paper, drawn at four times the size by another library."""
    picture = Image.new("L", (4 * 320, 4 * 240), 220)
    pen = ImageDraw.Draw(picture)
    for segment in segments:
        ends = 4 * segment.parameters.reshape(2, 2) + 1.5
        pen.line(ends.ravel().tolist(), 40, 4 * width)
        for end in ends[: 2 * round_caps]:
            pen.ellipse([*(end - 2 * width), *(end + 2 * width)], 40)
    return np.asarray(picture.reduce(4)) + np.random.default_rng(0).normal(0, 3, (240, 320))


@pytest.mark.parametrize("round_caps", [False, True])
@pytest.mark.parametrize("width", [1, 3, 6, 7, 12, 30])
def test_a_stroke_of_any_width_is_one_segment(width, round_caps):
    truth = [Segment((40, 40), (280, 190)), Segment((60, 200), (250, 40))]
    assert_segments(ov.hough.segments(pen_drawing(truth, width, round_caps)), truth, 2)


def test_wide_strokes_in_other_forms():
    truth = [Segment((40, 60 + 30 * row), (280, 60 + 30 * row)) for row in range(3)]
    image = pen_drawing(truth, 20)  # the gaps are narrower than the strokes
    for form in image, 255 - image, image < 130, np.dstack([np.full_like(image, 220), image, image]):
        assert_segments(ov.hough.segments(form), truth, 2)
    assert len(ov.hough.segments(image, stroke_width=5)) == 12


def test_a_stout_rectangle_has_four_sides():
    assert len(ov.hough.segments(pen_drawing([Segment((60, 100), (240, 130))], 60))) == 4


@pytest.mark.parametrize("blur", [2, 3, 5])
def test_soft_texture_beside_a_plain_wall_has_hardly_a_segment(blur):
    """The wall lowers the threshold, so that all the texture has edges."""
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(240, 320)), blur)
    image = 128 + 30 * texture / texture.std() * np.clip((np.arange(320) - 110) / 30, 0, 1)
    assert len(ov.hough.segments(image.clip(0, 255).round().astype(np.uint8))) <= 3


@pytest.mark.parametrize("width", [1, 3])
def test_a_thin_stroke_runs_on_under_wide_ones(width):
    picture = Image.new("L", (400, 300), 230)
    pen = ImageDraw.Draw(picture)
    pen.line((30, 60, 370, 230), 60, width)
    pen.line((150, 20, 110, 280), 0, 12)
    pen.line((250, 20, 290, 280), 120, 25)
    found = sorted((one.model for one in ov.hough.segments(np.array(picture))), key=lambda model: model.length)
    assert len(found) == 3
    assert np.array(sorted(map(tuple, (found[2].start, found[2].end)))) == pytest.approx(
        np.array([(30, 60), (370, 230)]), abs=2
    )
