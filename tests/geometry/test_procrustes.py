import numpy as np
from scipy.spatial.transform import Rotation

from outvote.geometry.procrustes import nearest_rotation, procrustes


def test_the_nearest_rotation_is_scipys_and_mirrors_only_if_it_may():
    source = np.random.default_rng(0).normal(size=(30, 3)) * (3, 2, 1)
    target = source * (1, 1, -1) @ Rotation.from_rotvec([0.3, -1, 2]).as_matrix().T
    assert np.allclose(nearest_rotation(target.T @ source), Rotation.align_vectors(target, source)[0].as_matrix())
    assert np.allclose(source @ nearest_rotation(target.T @ source, may_mirror=True).T, target)


def test_similarities_are_recovered_from_the_used_points_alone():
    generator = np.random.default_rng(1)
    linear, shifts = (
        2.5 * Rotation.from_rotvec(generator.normal(size=(4, 3))).as_matrix(),
        generator.normal(size=(4, 3)),
    )
    first, used = generator.normal(size=(4, 9, 3)), np.tile(np.arange(9) < 6, (4, 1))
    second = np.where(used[..., None], first @ linear.swapaxes(1, 2) + shifts[:, None], 99.0)
    assert np.allclose(procrustes(first, second, used, scales=True), np.dstack([linear, shifts]))
