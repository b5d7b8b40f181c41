import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.geometry import focal_lengths, poses_of_essential, poses_of_homography

FIRST, SECOND = ov.Camera.pinhole(900, (512, 384)), ov.Camera.pinhole(1400, (600, 420))
CORNERS = np.array([[0, 0], [1024, 0], [0, 768], [1024, 768]])


def random_pose(seed):
    generator = np.random.default_rng(seed)
    direction = generator.normal(size=3)
    turn = Rotation.from_rotvec(generator.normal(0, 0.3, 3))
    return ov.RelativePose(turn.as_matrix(), direction / np.linalg.norm(direction))


def fundamental(pose, second=SECOND):
    return np.linalg.inv(second.matrix).T @ pose.essential @ np.linalg.inv(FIRST.matrix)


@pytest.mark.parametrize("seed", range(5))
def test_one_pose_of_an_essential_matrix_is_the_true_one(seed):
    pose = random_pose(seed)
    poses = poses_of_essential(-3 * pose.essential)
    assert sum(np.allclose(np.append(*each), pose.parameters) for each in poses) == 1
    assert np.allclose([np.linalg.det(rotation) for rotation, _ in poses], 1)


@pytest.mark.parametrize("seed", range(8))
def test_poses_of_a_homography(seed):
    pose, normal = random_pose(seed), np.array([0.36, 0.48, 0.8])
    translation = 0.3 * (pose.translation if seed else pose.rotation @ normal)  # along the normal, two poses merge
    inner = pose.rotation + np.outer(translation, normal)
    matrix = (-2) ** seed * SECOND.matrix @ inner @ np.linalg.inv(FIRST.matrix)
    poses = poses_of_homography(ov.Homography(matrix), FIRST, SECOND.matrix)
    assert len(poses) == (4 if seed else 2)
    for each in poses:
        assert np.allclose(each.rotation + np.outer(each.translation, each.normal), inner, atol=1e-6)
        assert np.allclose(each.rotation @ each.rotation.T, np.eye(3))
    visible = poses_of_homography(matrix, FIRST, SECOND, points=CORNERS)
    assert len(visible) <= 2
    assert sum(np.allclose(each.translation, translation, atol=1e-6) for each in visible) == 1


def test_homography_of_a_rotation():
    rotation = random_pose(0).rotation
    (pose,) = poses_of_homography(FIRST.matrix @ rotation @ np.linalg.inv(FIRST.matrix), FIRST)
    assert np.allclose(pose.rotation, rotation) and not pose.translation.any()


@pytest.mark.parametrize("seed", range(5))
def test_focal_lengths(seed):
    pose = random_pose(seed)
    assert np.allclose(focal_lengths(fundamental(pose), (512, 384), (600, 420)), (900, 1400))
    assert np.allclose(focal_lengths(fundamental(pose, FIRST), (512, 384), shared=True), 900)


def test_focal_lengths_that_the_motion_hides_are_nan():
    rotation = Rotation.from_rotvec((0, 0.4, 0)).as_matrix()
    fixating, orbiting = (ov.RelativePose(rotation, (0, 0, depth) - rotation @ (0, 0, 5)) for depth in (8, 5))
    sliding = ov.RelativePose(np.eye(3), (1, 0.2, 0.3))
    for pose, shared in [(fixating, 900), (orbiting, np.nan), (sliding, np.nan)]:
        matrix = fundamental(pose, FIRST)
        assert np.isnan(focal_lengths(matrix, (512, 384))).all()
        assert np.allclose(focal_lengths(matrix, (512, 384), shared=True), shared, equal_nan=True)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="3×3"):
        poses_of_essential(None)
    with pytest.raises(ValueError, match="singular"):
        poses_of_homography(np.ones((3, 3)), FIRST)
    with pytest.raises(ValueError, match="pinhole"):
        poses_of_homography(np.eye(3), ov.Camera.fisheye(FIRST.matrix))
