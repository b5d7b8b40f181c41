import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote._jit import kernel
from outvote._jit.signatures import F32_1D, F32_2D
from outvote.features.patches import PatchSampler, warps_at
from outvote.features.upright import INSIDE, PADDED, U, V, sample_upright


@kernel
def _sample_upright(sampler: PatchSampler, warp: F32_2D, patch: F32_1D) -> None:
    sample_upright(sampler, warp, patch)


def errors(views, matches):
    return np.linalg.norm(views[1].project(views[0].unproject(matches.x1)) - matches.x2, axis=1)


@pytest.mark.parametrize("features", ["sift", "corners"])
def test_guided_matching_adds_right_matches(features):
    views = ov.synthetic.render_views(2, step=9)
    pair = ov.features.match_images(views[0].image, views[1].image, features=features)
    assert isinstance(pair.fit.model, ov.Fundamental)
    assert pair.counts["final"] > 1.05 * pair.counts["inliers"] > 500
    assert np.mean(errors(views, pair.inliers) < 2) > 0.95
    if features == "corners":
        before = np.mean(errors(views, pair.putative[pair.first_fit.inliers]) < 2)
        assert (
            pair.counts["final"] > 1.1 * pair.counts["inliers"]
            and np.mean(errors(views, pair.inliers) < 2) > before - 0.003
        )
    assert all(np.bincount(rows[rows >= 0]).max() == 1 for rows in pair.matches.pairs.T)
    assert np.array_equal(pair.features[0].points[pair.matches.pairs[:, 0]], pair.matches.x1)


def test_a_turning_camera_gives_its_homography():
    (start,) = ov.synthetic.render_views(1)
    turn = Rotation.from_euler("yz", (9, 3), degrees=True).as_matrix()
    (end,) = ov.synthetic.render_views(poses=[(turn @ start.rotation, turn @ start.translation)])
    pair = ov.features.match_images(start.image, end.image, features="corners")
    truth = ov.Homography(start.K @ turn @ np.linalg.inv(start.K))
    assert isinstance(pair.fit.model, ov.Homography)
    assert abs(pair.fit.model(pair.inliers.x1) - truth(pair.inliers.x1)).max() < 0.1


def test_unrelated_images_have_no_geometry():
    images = ndimage.gaussian_filter(np.random.default_rng(0).random((2, 240, 320)), (0, 2, 2))
    pair = ov.features.match_images(*images, features="corners")
    assert pair.counts["putative"] > 20 and pair.counts["final"] == 0 and pair.fit.status == "no_model"


def test_align_finds_a_known_warp_and_drops_other_patches():
    generator = np.random.default_rng(0)
    first = ndimage.gaussian_filter(generator.random((200, 200)), 1.2)
    linear, shift = np.array([[1.08, 0.05], [-0.06, 0.95]]), np.array([-9.3, 11.6])  # from image 2 into image 1
    second = ndimage.affine_transform(first, linear[::-1, ::-1], shift[::-1], mode="reflect")
    x2 = generator.uniform(30, 170, (100, 2))
    start = np.vstack([x2[:80] + generator.uniform(-1, 1, (80, 2)), x2[80:] + 15])
    rows = np.tile(np.arange(100)[:, None], 2)
    aligned = ov.features.align(first, second, ov.features.Matches(rows, x2 @ linear.T + shift, start, np.ones(100)))
    assert np.sum(aligned.pairs[:, 0] < 80) >= 78 and np.sum(aligned.pairs[:, 0] >= 80) <= 2
    assert np.median(np.linalg.norm(aligned.x2 - x2[aligned.pairs[:, 0]], axis=1)) < 0.05


@pytest.mark.parametrize("shape", [(40, 50), (14, 12), (3, 2)])
def test_upright_patches_agree_with_scipy_for_any_warp(shape):
    generator = np.random.default_rng(0)
    image, patch = generator.random(shape, np.float32), np.zeros(PADDED, np.float32)
    shapes = np.eye(2) + generator.normal(size=(300, 2, 2)) * generator.choice([0, 0.02, 0.1, 0.5], (300, 1, 1))
    for warp in warps_at(generator.integers(-4, 4 * np.array(shape[::-1]), (300, 2)) / 4, shapes):
        _sample_upright(PatchSampler.of(image), warp, patch)
        truth = ndimage.map_coordinates(image, (warp @ [U, V, INSIDE])[::-1, :121], order=1, mode="nearest")
        assert not patch[121:].any() and (truth.std() < 1e-3 or np.corrcoef(truth, patch[:121])[0, 1] > 1 - 1e-6)


def test_grainy_frames_lose_no_inliers():
    images = np.array([view.image[..., 1] for view in ov.synthetic.render_views(2, size=(400, 300), step=3)])
    pair = ov.features.match_images(
        *(images + np.random.default_rng(0).normal(0, 12, images.shape)), features="corners"
    )
    assert pair.counts["final"] >= pair.counts["inliers"] > 100


@pytest.mark.parametrize("features", ["sift", "corners"])
@pytest.mark.parametrize("distortion", [None, (-0.25, 0, 0, 0)])
def test_a_calibrated_relation_guides_matching(features, distortion):
    views = ov.synthetic.render_views(2, size=(400, 300), step=9)
    pinhole, camera = ov.Camera(views[0].K), ov.Camera(views[0].K * [[1.2, 1, 1], [1, 1.2, 1], [1, 1, 1]], distortion)
    sources = pinhole.project(camera.rays(np.dstack(np.meshgrid(np.arange(400.0), np.arange(300.0)))))
    images = [ndimage.map_coordinates(view.image[..., 1], sources.transpose(2, 0, 1)[::-1], order=1) for view in views]
    pair = ov.features.match_images(
        *images, [ov.RelativePose.given(camera), ov.Rotation.given(camera)], features=features
    )
    assert isinstance(pair.fit.model, ov.RelativePose) and pair.counts["final"] > 1.03 * pair.counts["inliers"]
    x1, x2 = (pinhole.project(camera.rays(points)) for points in pair.inliers.points)
    assert np.mean(np.linalg.norm(views[1].project(views[0].unproject(x1)) - x2, axis=1) < 2) > 0.93


def test_a_rotation_guides_matching_with_a_given_or_a_fitted_focal_length():
    (start,) = ov.synthetic.render_views(1, size=(400, 300))
    turn = Rotation.from_euler("yz", (12, 3), degrees=True).as_matrix()
    (end,) = ov.synthetic.render_views(size=(400, 300), poses=[(turn @ start.rotation, turn @ start.translation)])
    for family in ov.Rotation.given(start.K), ov.Rotation.given(principal_point=start.K[:2, 2]):
        pair = ov.features.match_images(start.image, end.image, family, features="corners")
        assert pair.counts["final"] > pair.counts["inliers"]
        np.testing.assert_allclose(pair.fit.model.rotation, turn, atol=2e-3)
