import numpy as np
import pytest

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
