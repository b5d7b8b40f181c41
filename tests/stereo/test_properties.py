"""Odd arguments get a map of the right shape, or an error that says why. CI runs this with bounds checks on."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.stereo import Rectification


def odd_image(random, shape):
    image = random.integers(0, random.choice([1, 2, 256]), (*shape, 3)).astype(random.choice(["u1", "u1", ">u2", "f8"]))
    image = [image, image[..., 0], image[::-1, ::-1, 1], np.asfortranarray(image)][random.integers(4)]
    image.setflags(write=False)
    return image


def odd_shape(random):
    return tuple(random.choice([1, 2, 3, 5, 59, 60, 61, 64, 65, 124, 128, 330], 2).tolist())


def odd_camera(random, shape):
    matrix = ov.Camera.pinhole(10 ** random.uniform(-1, 5), random.normal(0.5, 1, 2) * shape[::-1]).matrix
    kinds = (
        matrix,
        ov.Camera(matrix, random.normal(0, 0.5, 4)),
        ov.Camera.fisheye(matrix),
        ov.Camera.equirectangular(*shape[::-1]),
    )
    return kinds[random.integers(4)]


def odd_matches(random):
    count, scale = random.choice([1, 3, 30, 200]), random.choice([0, 60, 60, 1e12])
    points = scale * random.random((2, count, 2))
    points[random.random(points.shape) < 0.03] = random.choice([np.nan, np.inf])
    return [None, tuple(points), (points[0], points[0])][random.integers(3)]


@pytest.mark.parametrize("seed", range(40))
def test_rectified_pairs_give_disparities_in_the_range(seed):
    random = np.random.default_rng(seed)
    left = odd_image(random, shape := odd_shape(random))
    right = np.roll(left, -random.integers(5), axis=1) if seed % 2 else odd_image(random, shape)
    least, most = sorted([-(10**30), -400, -64, -1, 0, 1, 63, 64, 257, 10**30][k] for k in random.permutation(10)[:2])
    limits = {"min_disparity": least, "max_disparity": most if seed % 3 else None}
    most = most if seed % 3 else shape[1]
    for method in "semi-global", "scanline":
        found = ov.stereo.disparity(left, right, method=method, **limits)
        assert found.shape == shape and not ((found < least - 0.5) | (found > most + 0.5)).any()
    x1, x2 = ov.stereo.match_edges(left, right, **limits)
    assert x1.shape == x2.shape and all(((x >= 0) & (x < shape[::-1])).all() for x in (x1, x2))


@pytest.mark.parametrize("seed", range(60))
def test_any_geometry_gives_a_map_or_a_clear_error(seed):
    random = np.random.default_rng(seed)
    shapes = odd_shape(random), odd_shape(random)
    images, cameras = ([make(random, shape) for shape in shapes] for make in (odd_image, odd_camera))
    rotation = Rotation.from_rotvec(random.normal(0, random.choice([0, 0.1, 2]), 3)).as_matrix()
    translation = np.eye(3)[seed % 3] * 10 ** random.uniform(-20, 20) + random.choice([0, 1]) * random.normal(size=3)
    fundamental = random.normal(size=(3, 3)) * 10 ** random.uniform(-6, 0, (3, 3))
    for call in (
        lambda: ov.stereo.depth(*images, *cameras, rotation, translation, matches=odd_matches(random)),
        lambda: ov.stereo.parallax(*images, fundamental, matches=odd_matches(random)),
    ):
        try:
            found = call()
        except ValueError as error:
            assert any(word in str(error) for word in ("matches", "camera", "fundamental"))
        else:
            assert found.shape == shapes[0] and found.dtype == np.float32


@pytest.mark.parametrize("shape", [(0, 5), (5,), (-3, 4), (2.5, 4)])
def test_a_rectification_refuses_an_impossible_shape(shape):
    with pytest.raises(ValueError, match="height and width"):
        Rectification.from_poses(shape, (5, 5), np.eye(3), np.eye(3), np.eye(3), (1, 0, 0))


@pytest.mark.parametrize("pixels", [np.zeros((4, 5)), np.zeros((5, 5, 2, 2)), np.full((5, 5), "a")])
def test_a_rectification_refuses_another_image(pixels):
    pair = Rectification.from_poses((5, 5), (5, 5), np.eye(3), np.eye(3), np.eye(3), (1, 0, 0))
    with pytest.raises((ValueError, TypeError), match="height and width|numbers"):
        pair.warp(pixels, 0)
