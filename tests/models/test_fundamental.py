import numpy as np
import pytest
from contract import Contract
from lenses import K
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.consensus.contract import Box
from outvote.models.views.usual_cameras import unusualness


class TestContract(Contract):
    make = staticmethod(ov.synthetic.fundamental)


def matches_of(points, cameras, rotation, translation, generator):
    seen = [points @ cameras[0].T, (points @ rotation.T + translation) @ cameras[1].T]
    return [rays[:, :2] / rays[:, 2:] + generator.normal(0, 0.3, (len(points), 2)) for rays in seen]


def distances(model, x1, x2):
    return np.abs(np.sum(model.epipolar_lines(x1) * np.column_stack([x2, np.ones(len(x2))]), axis=1))


def test_usual_cameras_leave_no_kruppa_residual_and_others_do():
    box = Box(np.zeros(4), np.array([1.0, 0.75, 1.0, 0.75]), np.zeros(4))
    inverse = np.linalg.inv([[1.0, 0, 0.5], [0, 1.0, 0.375], [0, 0, 1]])
    for seed in range(10):
        generator = np.random.default_rng(seed)
        essential = np.cross(np.eye(3), generator.normal(size=3)) @ Rotation.random(random_state=seed).as_matrix()
        assert np.linalg.norm(unusualness(inverse.T @ essential @ inverse, box)) < 1e-9
    squeezed = inverse.T @ np.diag([3.0, 1, 1]) @ np.cross(np.eye(3), [0.1, 0, 1]) @ inverse
    assert np.linalg.norm(unusualness(squeezed, box)) > 5


def test_a_repeated_pattern_does_not_pass_for_depth():
    """Wrong matches between a wall's repeats fit an epipolar geometry too, and outnumber the points before the wall."""
    right = 0
    for seed in range(20):
        generator = np.random.default_rng(seed)
        rays = np.column_stack([generator.uniform((0, 0), (1024, 768), (300, 2)), np.ones(300)]) @ np.linalg.inv(K).T
        points = rays * np.where(np.arange(300) < 25, generator.uniform(6, 8, 300), 10.0)[:, None]
        rotation = Rotation.from_rotvec([0.05, 0.6, 0.1]).as_matrix()
        pose = rotation, np.array([0.3, 0.2, 11]) - rotation @ [0, 0, 10]
        x1, x2 = matches_of(points, (K, K), *pose, generator)
        repeats = points[-35:] + np.outer(generator.choice([-2, -1, 1, 2], 35), [0.4, 0.7, 0])
        x2[-35:] = matches_of(repeats, (K, K), *pose, generator)[1]
        fit = ov.fit(ov.Fundamental, x1, x2)
        right += bool(fit) and np.median(distances(fit.model, x1[:25], x2[:25])) < 1
    assert right >= 18


@pytest.mark.parametrize("seed", range(5))
def test_depth_overrules_the_preference_for_usual_cameras(seed):
    generator = np.random.default_rng(seed)
    skewed = np.array([[1500.0, 400, -600], [0, 700, 900], [0, 0, 1]])
    points = generator.uniform((-3, -2, 5), (3, 2, 12), (200, 3))
    rotation = Rotation.from_rotvec(generator.normal(0, 0.1, 3)).as_matrix()
    x1, x2 = matches_of(points, (K, skewed), rotation, generator.normal(size=3), generator)
    fit = ov.fit(ov.Fundamental, x1[:40], x2[:40])
    assert fit and np.median(distances(fit.model, x1[40:], x2[40:])) < 0.6


@pytest.mark.parametrize("quality", [None, np.arange(20.0)])
def test_twenty_matches_overrule_it_too(quality):
    skewed = np.array([[1500.0, 400, -600], [0, 700, 900], [0, 0, 1]])
    for generator in map(np.random.default_rng, range(30)):
        points = generator.uniform((-3, -2, 5), (3, 2, 12), (120, 3))
        rotation = Rotation.from_rotvec(generator.normal(0, 0.1, 3)).as_matrix()
        x1, x2 = matches_of(points, (K, skewed), rotation, generator.normal(size=3), generator)
        fit = ov.fit(ov.Fundamental, x1[:20], x2[:20], quality=quality)
        assert np.median(distances(fit.model, x1[20:], x2[20:])) < 2


def test_a_priors_box_counts_towards_the_limit_on_known_numbers():
    class Crowded(type(ov.Fundamental.family)):
        def known(self, frame):
            return [0.0] * 60

    with pytest.raises(ValueError, match="72 known numbers"):
        ov.fit(Crowded(), *ov.synthetic.fundamental().data)
