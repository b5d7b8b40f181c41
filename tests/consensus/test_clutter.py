"""A room is flatter than its frame, so a slab through all of it is beyond chance. The floor must still win."""

import numpy as np
import pytest
from scanned import scan
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.consensus.estimator import Estimator
from outvote.fitting.arguments import Options

X, Y, Z = np.eye(3)


def floor_in_clutter(seed, share, noise, low, high):
    generator = np.random.default_rng(seed)
    points = generator.uniform((0, 0, low), (4, 4, high), (5000, 3))
    points[: int(5000 * share), 2] = generator.normal(0, noise, int(5000 * share))
    return points


def assert_is_floor(fit, noise):
    assert fit.status == "ok"
    assert fit.sigma == pytest.approx(noise, rel=0.5)
    assert np.abs(np.array([[0, 0], [0, 4], [4, 0], [4, 4]]) @ fit.model.normal[:2] + fit.model.offset).max() < noise


@pytest.mark.parametrize("seed", range(8))
def test_a_sharp_plane_is_not_lost_in_the_slab_around_it(seed):
    assert_is_floor(ov.fit(ov.Plane, floor_in_clutter(seed, 0.2, 0.004, -0.4, 0.4)), 0.004)


@pytest.mark.parametrize("seed", range(8))
def test_clutter_on_one_side_does_not_draw_a_rough_floor_into_it(seed):
    assert_is_floor(ov.fit(ov.Plane, floor_in_clutter(seed, 0.35, 0.04, 0, 1)), 0.04)


@pytest.mark.parametrize("side", [3, 4])
def test_a_slab_through_forty_small_faces_does_not_replace_the_floor(side):
    for seed in range(40):
        generator, faces = np.random.default_rng(seed), [(0 * X, side * X, side * Y)]
        for _ in range(40):
            along = Rotation.from_euler("z", generator.uniform(0, 6)).as_matrix()[0]
            faces.append((generator.uniform(0, (side, side, 1)), along, 0.6 * Z))
        assert_is_floor(ov.fit(ov.Plane, scan(faces, 20_000, 0.003, seed)[0]), 0.003)


@pytest.mark.parametrize("seed", range(4))
def test_a_rough_plane_with_nothing_sharper_in_it_keeps_its_noise(seed):
    assert_is_floor(ov.fit(ov.Plane, floor_in_clutter(seed, 0.6, 0.1, -2, 2)), 0.1)


def test_an_exact_layer_does_not_blind_the_search_to_a_larger_plane():
    generator = np.random.default_rng(0)
    points = generator.uniform(0, 4, (4000, 3))
    points[:600, 0] = points[:600, 1:] @ (0.3, 0.2) + generator.normal(1, 0.01, 600)
    points[-100:, 2] = 2.0
    points = points.round(3)
    with Estimator(ov.Plane.family, [points], None, Options()) as estimator:
        assert estimator.offer(ov.Plane(Z, -2.0))
        assert np.mean(estimator.run().residuals[:600] < 0.03) > 0.95
