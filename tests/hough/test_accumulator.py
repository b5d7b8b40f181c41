import numpy as np
import pytest

import outvote as ov


@pytest.mark.parametrize("options", [{}, {"angles": (170, 10)}, {"angle_step": 0.5, "distance_step": 2}])
def test_full_voting_equals_a_plain_reference(options):
    edge_map = np.random.default_rng(0).random((90, 120)) < 0.15
    space = ov.hough.accumulate(edge_map, **options)
    (y, x), step = np.nonzero(edge_map), options.get("distance_step", 1)
    for angle, votes in zip(np.radians(space.angles), space.votes, strict=True):
        distances = step * np.rint((x * np.cos(angle) + y * np.sin(angle)) / step)
        assert (votes == (distances[:, None] == space.distances).sum(axis=0)).all()


def test_a_vertical_line_has_one_peak():
    edge_map = np.zeros((40, 100), bool)
    edge_map[:, 30] = True
    assert ov.hough.accumulate(edge_map).peaks() == [(0, 30, 40)]
    assert ov.hough.accumulate(edge_map, angles=(170, 10)).peaks(1)[0][:2] == pytest.approx((180, -30), abs=1)


def test_gradients_keep_the_peak_and_spare_the_rest():
    image = ov.synthetic.drawing([ov.Line((50, 40), (-0.5, 0.75**0.5))], (120, 90), noise=0)
    directed, full = ov.hough.accumulate(image), ov.hough.accumulate(image, voting="full")
    assert directed.peaks(1)[0][:2] == full.peaks(1)[0][:2] == (30, 63)
    assert (directed.votes <= full.votes).all() and directed.votes.sum() < full.votes.sum() / 10


def test_slope_and_intercept():
    x = np.arange(40)
    space = ov.hough.slope_intercept_space(np.column_stack([x, 2 * x + 7]), np.arange(-3, 3, 0.25), np.arange(-20, 20))
    assert space.peaks() == [(2, 7, 40)]


@pytest.mark.parametrize(
    "options", [{"angle_step": 0}, {"distance_step": 1e-9}, {"angles": 5}, {"voting": "gradient"}, {"voting": "some"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match="step|angles|voting"):
        ov.hough.accumulate(np.eye(9, dtype=bool), **options)
