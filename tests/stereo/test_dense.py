import functools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.imaging.sampling import sample
from outvote.stereo import Rectification
from outvote.stereo.guidance import disparity_range

SHAPE = 240, 320
MOVES = {
    "right": (0.6, 0, 0),
    "left": (-0.6, 0.1, 0),
    "down": (0, 0.5, 0),
    "forward": (0, 0, 1.2),
    "back": (0.1, 0, -1),
}
TURN = Rotation.from_rotvec([0.02, -0.03, 0.1]).as_matrix()


@functools.cache
def views(move):
    first = ov.synthetic.render_views(1, size=SHAPE[::-1])[0]
    pose = TURN @ first.rotation, TURN @ (first.translation - MOVES[move])
    return first, ov.synthetic.render_views(poses=[pose], size=SHAPE[::-1])[0], -TURN @ MOVES[move]


def true_matches(first, second):
    x1 = np.mgrid[5:320:10, 5:240:10].reshape(2, -1).T
    x1 = x1[np.isfinite(first.depth[x1[:, 1], x1[:, 0]])]
    return x1, second.project(first.unproject(x1))


def fundamental(first, translation):
    inverse = np.linalg.inv(first.K)
    return inverse.T @ np.cross(np.eye(3), translation) @ TURN @ inverse


@pytest.mark.parametrize("move", MOVES)
def test_depth_for_any_motion(move):
    first, second, translation = views(move)
    limits = [{}, {"depths": (2, 100)}, {"matches": true_matches(first, second)}][list(MOVES).index(move) % 3]
    found = ov.stereo.depth(first.image, second.image, first.K, second.K, TURN, translation, **limits)
    errors = abs(found / first.depth - 1)[np.isfinite(found)]
    assert found.dtype == np.float32 and np.isfinite(found).mean() > 0.5
    assert np.median(errors) < 0.02 and np.quantile(errors, 0.85) < 0.08


def test_depth_through_a_distorting_lens_of_another_size():
    first, second, translation = views("right")
    lens = ov.Camera(np.diag([0.8, 0.8, 1]) @ second.K, (-0.2, 0.05, 0.002, 0))
    pixels = ov.Camera(second.K).project(lens.rays(np.mgrid[:256, :192].T))
    bent = np.nan_to_num(sample(second.image.mean(axis=2), *np.moveaxis(pixels, -1, 0).astype(np.float32)))
    found = ov.stereo.depth(first.image, bent, first.K, lens, TURN, translation)
    assert np.isfinite(found).mean() > 0.5 and np.nanmedian(abs(found / first.depth - 1)) < 0.02


@pytest.mark.parametrize("move", MOVES)
def test_matches_share_a_row_and_the_maps_are_inverse(move):
    first, second, translation = views(move)
    matches, matrix = true_matches(first, second), fundamental(first, translation)
    for pair in (
        Rectification.from_poses(SHAPE, SHAPE, first.K, second.K, TURN, translation),
        Rectification.from_fundamental(SHAPE, SHAPE, ov.Fundamental(matrix), matches),
        Rectification.from_fundamental(SHAPE, SHAPE, -matrix),
    ):
        rectified = [pair.to_rectified(points, image) for image, points in enumerate(matches)]
        assert np.allclose(rectified[0][:, 1], rectified[1][:, 1], atol=1e-3)
        assert all(np.allclose(pair.to_image(rectified[image], image), matches[image]) for image in (0, 1))
        assert np.prod(pair.shape) < 5 * np.prod(SHAPE) and pair.warp(first.image, 0).shape == (*pair.shape, 3)


@pytest.mark.parametrize("move", ["right", "left", "forward"])
def test_parallax_is_inverse_depth_up_to_a_plane(move):
    first, second, translation = views(move)
    matrix, matches = fundamental(first, translation), true_matches(first, second)
    found = ov.stereo.parallax(first.image, second.image, matrix, matches=matches)
    rows, columns = np.nonzero(np.isfinite(found))
    terms = np.column_stack([1 / first.depth[rows, columns], rows, columns, np.ones(len(rows))])
    weights = np.linalg.lstsq(terms, found[rows, columns])[0]
    assert len(rows) > 0.5 * found.size and weights[0] > 0
    assert np.median(abs(terms @ weights - found[rows, columns])) < 1


def test_two_panoramas():
    camera, points = ov.Camera.equirectangular(400, 200), np.random.default_rng(0).normal(size=(50, 3))
    pair = Rectification.from_poses((200, 400), (200, 400), camera, camera, TURN, (0.1, 0, 0.2))
    x1, x2 = camera.project(points), camera.project(points @ TURN.T + (0.1, 0, 0.2))
    assert np.allclose(pair.to_rectified(x1, 0)[:, 1], pair.to_rectified(x2, 1)[:, 1])


def test_views_that_share_nothing_give_no_depth():
    first, second, _ = views("right")
    found = ov.stereo.depth(first.image, second.image, first.K, first.K, np.diag([1, -1, -1]), (1, 0, 0))
    assert np.isnan(found).all()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"translation": (0, 0, 0)}, "baseline"),
        ({"rotation": np.ones((3, 3))}, "rotation"),
        ({"rotation": -np.eye(3)}, "rotation"),
        ({"depths": (5, 1)}, "near"),
    ],
)
def test_bad_arguments_are_named(change, named):
    first, second, translation = views("right")
    with pytest.raises(ValueError, match=named):
        ov.stereo.depth(
            first.image, second.image, first.K, first.K, **{"rotation": TURN, "translation": translation} | change
        )


def test_matches_line_up_rows_that_a_rolling_shutter_has_bent():
    first, second, translation = views("right")
    y, x = np.indices(SHAPE)
    x1, x2 = true_matches(first, second)
    bent = sample(second.image.mean(axis=2), x, y - 3 * (x / 160 - 1) ** 2)
    x2[:, 1] += 3 * (x2[:, 0] / 160 - 1) ** 2
    inside = ((x2 >= 0) & (x2 < SHAPE[::-1])).all(axis=1)
    geometry = first.image, np.nan_to_num(bent), first.K, second.K, TURN, translation
    shares = [
        np.mean(abs(ov.stereo.depth(*geometry, **known) / first.depth - 1) < 0.05)
        for known in ({"depths": (2, 100)}, {"matches": (x1[inside], x2[inside])})
    ]
    assert shares[1] > 0.6 and shares[1] > shares[0] + 0.1


def test_a_few_near_matches_widen_the_range_only_if_they_agree():
    left = np.random.default_rng(0).uniform(0, 1000, (2000, 2))
    shifts = np.full(2000, 10.0)
    shifts[np.argsort(np.linalg.norm(left - 500, axis=1))[:4]], shifts[0] = 90, 300
    least, most = disparity_range(left, left - np.outer(shifts, (1, 0)))
    assert 0 < least < 10 and 90 < most < 100
