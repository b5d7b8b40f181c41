import numpy as np
import pytest
from contract import Contract
from lenses import CENTER, LENSES, K, turn_error
from scipy.spatial.transform import Rotation

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.rotation)
    movable = False


class TestUnknownFocalLength(TestContract):
    make = staticmethod(lambda *size, **options: ov.synthetic.rotation(*size, focal_known=False, **options))


@pytest.mark.parametrize("lens", LENSES)
def test_any_lens(lens):
    scene = ov.synthetic.rotation(400, camera=LENSES[lens])
    fit = ov.fit(scene.family, *scene.data)
    assert fit and turn_error(fit.model, scene.model) < 0.1
    assert fit.sigma == pytest.approx(0.5, rel=0.15)


def test_half_a_turn_into_a_panorama():
    generator, panorama = np.random.default_rng(0), LENSES["equirectangular"]
    truth, x1 = ov.Rotation(Rotation.from_rotvec((0, np.pi, 0)).as_matrix()), generator.uniform(0, 768, (100, 2))
    x2 = panorama.project(truth(ov.Camera(K).rays(x1)))  # across the seam
    fit = ov.fit(ov.Rotation.given(K, panorama), x1, generator.normal(x2, 0.2))
    assert turn_error(fit.model, truth) < 0.1 and fit.inliers.mean() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_focal_length(seed):
    scene = ov.synthetic.rotation(focal_known=False, seed=seed)
    fit = ov.fit(scene.family, *scene.data)
    assert fit and abs(fit.model.focal_length - 900) < 4 * np.sqrt(fit.covariance[-1, -1]) < 50


@pytest.mark.parametrize("roll", [0.0, 0.3])
def test_a_roll_does_not_show_the_focal_length(roll):
    generator = np.random.default_rng(0)
    x1 = generator.uniform(0, 768, (100, 2))
    x2 = (x1 - CENTER) @ Rotation.from_rotvec((0, 0, roll)).as_matrix()[:2, :2].T + CENTER
    fit = ov.fit(ov.Rotation.given(principal_point=CENTER), x1, generator.normal(x2, 0.5))
    assert fit.status == "degenerate" and isinstance(fit.simpler.model, ov.Rigid)
