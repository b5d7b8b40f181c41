"""Scenes in which a second answer, or a lens's imperfection, competes with the true camera geometry."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import outvote as ov

SEEDS = range(20)


def camera(focal):
    return np.array([[focal, 0, 640], [0, focal, 480], [0, 0, 1.0]])


def degrees_between(first, second):
    return np.degrees(Rotation.from_matrix(first.T @ second).magnitude())


@pytest.mark.parametrize("focal", [5000, 10_000, 25_000])
def test_a_flat_object_that_slides_before_a_long_lens_is_never_a_wrong_pose(focal):
    for seed in SEEDS:
        generator = np.random.default_rng(seed)
        exact = generator.uniform(-800, 800, (150, 2)) + (640, 480)
        x1, x2 = (side + generator.normal(0, 0.4, exact.shape) for side in (exact, exact + (0, 700)))
        x2[:30] = generator.uniform(x2.min(axis=0), x2.max(axis=0), (30, 2))
        fit = ov.fit(ov.RelativePose.given(camera(focal)), x1, x2)
        assert fit.status == "degenerate" or fit.model.translation[1] > np.cos(np.radians(15))


@pytest.mark.parametrize(("distance", "least_ok"), [(0.4, 80), (3.0, 0)])
def test_a_marker_that_is_ok_has_the_right_tilt(distance, least_ok):
    corners, errors = 0.04 * np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]), []
    for seed in range(100):
        generator = np.random.default_rng(seed)
        tilt = Rotation.from_euler("zx", [generator.uniform(0, 360), generator.uniform(20, 50)], degrees=True)
        seen = ov.Camera(camera(1000)).project(tilt.apply(corners) + (0.02, -0.03, distance))
        if fit := ov.fit(ov.AbsolutePose.given(camera(1000)), seen + generator.normal(0, 0.3, (4, 2)), corners):
            errors.append(degrees_between(fit.model.rotation, tilt.as_matrix()))
    assert len(errors) >= least_ok and np.count_nonzero(np.array(errors) > 25) <= 1


def through_a_lens(seed, motion, off_the_wall=0, radial=-0.05):
    generator, lens = np.random.default_rng(seed), ov.Camera(camera(1100), [radial, 0, 0, 0])
    points = np.column_stack([generator.uniform(-1, 1, (400, 2)) * (5.5, 4.0), np.full(400, 10.0)])
    points[:off_the_wall] *= generator.uniform(0.4, 0.7, (off_the_wall, 1))
    moved = Rotation.from_rotvec(generator.normal(0, 0.06, 3)).apply(points) + motion
    return [lens.project(side) + generator.normal(0, 0.2, (400, 2)) for side in (points, moved)]


@pytest.mark.parametrize(
    ("kind", "motion"), [(ov.RelativePose.given(camera(1100)), (0, 0, 0)), (ov.Fundamental, (1.0, 0.4, 0.2))]
)
def test_slight_distortion_is_not_depth(kind, motion):
    assert sum(ov.fit(kind, *through_a_lens(seed, motion)).status == "degenerate" for seed in SEEDS) >= 18


def test_strong_distortion_is_not_depth():
    fits = [ov.fit(ov.Fundamental, *through_a_lens(seed, (1.5, 0.8, 0.2), radial=-0.2)) for seed in SEEDS]
    assert sum(fit.status == "degenerate" for fit in fits) >= 18


def test_a_few_points_before_a_distorted_wall_are_depth():
    assert all(ov.fit(ov.Fundamental, *through_a_lens(seed, (1.0, 0.4, 0.2), off_the_wall=20)) for seed in SEEDS)


def test_slight_parallax_is_not_distortion_where_the_image_hardly_moves():
    for seed in SEEDS:
        generator, lens = np.random.default_rng(seed), ov.Camera(camera(1100))
        wall = np.column_stack([generator.uniform(-4, 4, (300, 2)), np.full(300, 10.0)])
        moved = Rotation.from_euler("y", -0.03).apply(wall) + (0.3, 0, 0)  # the turn undoes most of the shift
        pair = [lens.project(side) + generator.normal(0, 0.1, (300, 2)) for side in (wall, moved)]
        assert ov.fit(ov.RelativePose.given(lens), *pair).simpler is None


def test_mismatches_that_slide_along_edges_are_not_depth():
    for seed in SEEDS:
        generator = np.random.default_rng(seed)
        x1 = generator.uniform((0, 0), (1280, 960), (1000, 2))
        x2 = x1 + (15, -8) + generator.normal(0, 0.3, x1.shape)
        angles = np.where(np.arange(120) < 25, 0.0, generator.uniform(0, np.pi, 120))  # a fifth of the edges is level
        lengths = generator.uniform(10, 60, 120) * generator.choice([-1, 1], 120)
        x2[:120] += lengths[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        assert ov.fit(ov.Fundamental, x1, x2).status == "degenerate"
