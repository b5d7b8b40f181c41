from dataclasses import replace

import numpy as np
import pytest
from contract import Contract
from scipy.spatial.transform import Rotation

import outvote as ov

MIDDLE = (511.5, 383.5)
FAMILY = ov.RelativePoseAndFocal.given(MIDDLE)


def views(count=300, *, outliers=0.3, noise=0.5, seed=0, focal=900, turn=(9, -14, 5), center=(-2, -0.3, 1.5), depth=3):
    rng, camera = np.random.default_rng(seed), ov.Camera.pinhole(focal, MIDDLE)
    rotation = Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    points, translation = rng.uniform((-3, -2, 8 - depth), (3, 2, 8 + depth), (count, 3)), -rotation @ center
    x1, x2 = (
        camera.project(each) + rng.normal(0, noise, (count, 2)) for each in (points, points @ rotation.T + translation)
    )
    inliers = np.arange(count) >= outliers * count
    x2[~inliers] = rng.uniform(x2.min(axis=0), x2.max(axis=0), (count - inliers.sum(), 2))
    model = ov.RelativePoseAndFocal(rotation, translation / np.linalg.norm(translation), focal)
    return replace(ov.synthetic.relative_pose(8), data=(x1, x2), model=model, inliers=inliers, family=FAMILY)


class TestContract(Contract):
    make = staticmethod(views)
    movable = False


@pytest.mark.parametrize("focal", [300, 900, 4000])
def test_the_focal_length_is_found(focal):
    scene = views(focal=focal)
    fit = ov.fit(FAMILY, *scene.data)
    assert fit and fit.model.focal_length == pytest.approx(focal, rel=0.05)
    assert fit.model.inverse().focal_length == fit.model.focal_length
    np.testing.assert_allclose(fit.model.rotation, scene.model.rotation, atol=0.015)


@pytest.mark.parametrize(
    "motion",
    [
        {"turn": (0, 0, 0)},
        {"turn": (0, 20, 0), "center": (8 * np.sin(0.349066), 0, 8 - 8 * np.cos(0.349066))},
        {"depth": 0},
    ],
    ids=["no turn", "turntable", "flat"],
)
def test_a_motion_that_hides_the_focal_length_is_degenerate(motion):
    assert {ov.fit(FAMILY, *views(seed=seed, **motion).data).status for seed in range(100)} == {"degenerate"}


def test_no_other_lens_fits_as_well_as_one_that_is_ok():
    def squares(scene, focal):
        family = ov.RelativePose.given(ov.Camera.pinhole(focal, MIDDLE))
        return np.sum(ov.fit(family, *scene.data, threshold=100).residuals ** 2) / 4**2

    scenes = [views(seed=seed, outliers=0, noise=4, turn=(2, -5, 1)) for seed in range(20)]
    found = [(scene, fit.model.focal_length) for scene in scenes if (fit := ov.fit(FAMILY, *scene.data))]
    leads = [min(squares(scene, 1.5 * f), squares(scene, f / 1.5)) - squares(scene, f) for scene, f in found]
    assert leads and min(leads) > 6


def test_the_principal_point_must_be_given():
    with pytest.raises(TypeError, match="principal_point"):
        ov.fit(ov.RelativePoseAndFocal, *views().data)
