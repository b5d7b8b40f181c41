import numpy as np
import pytest
from contract import Contract
from scipy.optimize import least_squares

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.trifocal)


def homogeneous(points):
    return np.c_[points, np.ones(len(points))]


@pytest.mark.parametrize("coplanar", [0.0, 0.9])
def test_transfer(coplanar):
    scene = ov.synthetic.trifocal(300, coplanar=coplanar)
    fit = ov.fit(ov.Trifocal, *scene.data)
    errors = np.linalg.norm(fit.model.transfer(*scene.exact[:2]) - scene.exact[2], axis=1)
    assert fit and np.median(errors) < 0.3 and np.median(errors[-30:]) < 1


def test_tensor_transfers_lines():
    scene = ov.synthetic.trifocal(noise=0)
    first, second, third = (np.cross(*homogeneous(x[:2])) for x in scene.exact)
    line = second @ ov.fit(ov.Trifocal, *scene.data).model.tensor @ third
    assert np.allclose(line / line[2], first / first[2])


def test_residuals_are_reprojection_errors_of_the_three_cameras():
    scene = ov.synthetic.trifocal(outliers=0)
    fit = ov.fit(ov.Trifocal, *scene.data)
    for match, residual in zip(np.stack(scene.data, axis=1)[:10], fit.residuals, strict=False):

        def misses(point, match=match):
            seen = fit.model.cameras @ np.insert(point, 2, 1)
            return (seen[:, :2] / seen[:, 2:] - match).ravel()

        assert np.sqrt(2 * least_squares(misses, [*match[0], 0], method="lm").cost) == pytest.approx(residual, rel=0.01)


def test_a_flat_scene_is_degenerate():
    fit = ov.fit(ov.Trifocal, *ov.synthetic.homography_pair().data)
    assert fit.status == "degenerate" and isinstance(fit.simpler.model, ov.HomographyPair)


def test_noise_has_no_tensor():
    assert ov.fit(ov.Trifocal, *ov.synthetic.trifocal(outliers=1).data).status == "no_model"
