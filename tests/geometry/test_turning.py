import numpy as np
from scipy.spatial.transform import Rotation

from outvote.geometry.turning import turn_each


def test_a_step_turns_about_itself_by_cayleys_angle():
    generator = np.random.default_rng(0)
    poses, steps = generator.normal(size=(20, 3, 4)), generator.normal(size=(20, 3))
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    expected = Rotation.from_rotvec(steps / lengths * 2 * np.arctan(lengths / 2)).as_matrix() @ poses
    turn_each(poses, steps)
    assert np.allclose(poses, expected, atol=1e-12)
