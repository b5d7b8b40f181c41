"""Each score, on answers that are off by a known amount."""

from types import SimpleNamespace as Case

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

K = np.array([[800.0, 0, 320], [0, 820, 240], [0, 0, 1]])
R = Rotation.from_rotvec([0.1, -0.3, 0.2]).as_matrix()


@pytest.fixture
def scores(load):
    return load("scores")


def about_z(degrees):
    return Rotation.from_euler("z", degrees, degrees=True).as_matrix()


@pytest.mark.parametrize(("turn", "heading"), [(0, 0), (2, 1), (1, 3), (0, 180)])
def test_two_views_err_by_the_larger_angle(scores, turn, heading):
    case = Case(K1=K, K2=K * [[2], [2], [1]], R=R, t=np.array([3.0, 0, 0]))
    rotation, translation = about_z(turn) @ R, about_z(heading)[:, 0]
    matrix = np.linalg.inv(case.K2).T @ np.cross(np.eye(3), translation) @ rotation @ np.linalg.inv(K)
    assert scores.relative_pose_error(case, (rotation, translation)) == pytest.approx(max(turn, heading), abs=1e-6)
    assert scores.fundamental_error(case, -7 * matrix) == pytest.approx(max(turn, heading % 180), abs=1e-6)


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_peers_empty_answer_scores_nothing(scores, value):
    case = Case(K1=K, K2=K, R=np.eye(3), t=np.array([0, 0, 1.0]))
    assert scores.auc(scores.fundamental_error, 5)(case, np.full((3, 3), value)) == 0
    assert scores.auc(scores.relative_pose_error, 5)(case, (np.eye(3), np.full(3, value))) == 0


def test_an_absolute_pose_errs_by_its_centre(scores):
    case = Case(R=R, t=-R @ [1, 2, 3], depth=10)
    pose = about_z(1) @ R, -about_z(1) @ R @ [1.3, 2.4, 3]
    assert scores.position_error(case, pose) == pytest.approx(0.5)
    assert scores.viewpoint_error(case, pose) == pytest.approx(np.degrees(0.05))


@pytest.mark.parametrize(("turn", "shift", "right"), [(14, 0.29, True), (16, 0, False), (0, 0.31, False)])
def test_registration_is_judged_at_the_source(scores, turn, shift, right):
    centroid = np.array([50.0, 0, 0])
    case = Case(source=centroid + np.array([[1], [-1]]), T=np.eye(4))
    assert scores.is_registered(case, (about_z(turn), centroid - about_z(turn) @ centroid + (0, 0, shift))) is right


def test_cameras_are_compared_after_a_similarity_but_no_reflection(scores):
    truth = dict(enumerate(np.random.default_rng(0).normal(size=(9, 3))))
    moved = {name: 3 * R @ center + 5 for name, center in truth.items()}
    assert scores.camera_error(truth, moved) < 1e-9
    assert scores.camera_error(truth, {name: -center for name, center in moved.items()}) > 0.1
    assert scores.camera_error(truth, {name: moved[name] for name in range(4)}) == np.inf


def test_a_shape_is_found_once_and_only_within_its_tolerance(scores):
    case = Case(circles=np.array([[50, 50, 100.0], [300, 50, 100]]), ellipses=np.array([[90, 70, 50, 20, 0.3]]))
    assert scores.circle_f1(case, [(54, 50, 96), (50, 50, 100), (306, 50, 100)]) == pytest.approx(2 / 5)
    assert scores.ellipse_f1(case, [(92, 70, 20, 50, 0.3 + np.pi / 2)]) == 1
    assert scores.ellipse_f1(case, [(90, 70, 50, 20, -0.3)]) == 0
    assert scores.circle_f1(case, []) == scores.ellipse_f1(case, []) == 0


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([(100, 1, 0, 1)], 1),
        ([(0, 0, 50, 0)], 2 / 3),
        ([(0, 0, 50, 0), (50, 0, 100, 0)], 1 / 2),
        ([(0, 3, 100, 3)], 0),
        ([(50, -50, 50, 50)], 0),
        ([], 0),
    ],
)
def test_segments_count_by_length(scores, found, expected):
    assert scores.segment_f1(Case(segments=np.array([[0, 0, 100, 0]])), found) == pytest.approx(expected)


def test_faces_count_by_their_points(scores):
    case = Case(labels=np.array([0, 0, 0, 0, 0, 0, 1, 1, -1]))
    assert scores.face_overlap(case, np.array([1, 1, 1, 1, 1, 1, 0, 0, -1])) == 1
    assert scores.face_overlap(case, np.array([0, 0, 0, 1, 1, -1, 2, 2, 2])) == pytest.approx((6 / 2 + 2 * 2 / 3) / 8)
    assert scores.face_overlap(case, np.full(9, -1)) == 0
