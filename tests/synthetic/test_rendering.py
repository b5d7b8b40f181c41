import numpy as np
import pytest
from scipy.ndimage import map_coordinates

import outvote as ov
from outvote.synthetic.raycasting import look_at


def test_depth_is_that_of_the_known_scene():
    (above,) = ov.synthetic.render_views(size=(101, 81), poses=[(np.diag([1, -1, -1]), (0, 0, 20))])
    assert above.depth[40, 50] == pytest.approx(20 - 6.22, abs=1e-4)  # the top of the golden ball
    assert above.unproject([(90, 40), (12.5, 33.3)])[:, 2] == pytest.approx(0, abs=1e-4)  # the paving


def test_a_point_has_one_colour_in_two_views():
    first, second = ov.synthetic.render_views(2, step=4)
    pixels = np.random.default_rng(0).uniform((50, 100), (590, 430), (3000, 2))
    points = first.unproject(pixels)
    pixels, points = (array[np.isfinite(points[:, 0])] for array in (pixels, points))

    def difference(shift):
        here = map_coordinates(first.image[..., 1], pixels.T[::-1] + shift, float, order=1)
        there = map_coordinates(second.image[..., 1], second.project(points).T[::-1], float, order=1)
        return np.median(abs(here - there))

    assert difference(0) < 1.5
    assert difference(0) < min(difference(-0.25), difference(0.25))


def test_the_sky_has_no_points():
    (view,) = ov.synthetic.render_views(size=(40, 30), poses=[look_at(np.array([9.0, 0, 2]), np.array([9.1, 0, 9]))])
    assert np.isinf(view.depth).all() and np.isnan(view.unproject([(5, 5)])).all()


def test_only_crates_move():
    first, *_, last = ov.synthetic.render_views(5, size=(160, 120), step=0, moving=2)
    assert set(np.unique(first.labels)) == {0, 1, 2}
    still = (first.labels == 0) & (last.labels == 0)
    assert np.array_equal(first.depth[still], last.depth[still]) and (first.labels != last.labels).any()


def test_the_seed_decides_the_scene():
    one, same, other = (ov.synthetic.render_views(1, size=(64, 48), seed=seed)[0].image for seed in (0, 0, 1))
    assert np.array_equal(one, same) and not np.array_equal(one, other)
