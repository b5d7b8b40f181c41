import numpy as np
import pytest
from lenses import CENTER, K, direction_error, turn_error
from scipy.spatial.transform import Rotation

import outvote as ov


def fitted(**options):
    scene = ov.synthetic.relative_pose(coplanar=options.pop("coplanar", 1.0), **options)
    return scene, ov.fit(scene.family, *scene.data)


@pytest.mark.parametrize("noise", [0.0, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_a_flat_scene_has_the_two_poses_of_its_homography(seed, noise):
    scene, fit = fitted(direction=(0, 0, -1), noise=noise, seed=seed)
    assert fit.status == "degenerate" and fit.simpler is None
    assert fit.reason.startswith("Two relative poses fit")
    homography = ov.fit(ov.Homography, *scene.exact).model
    poses = ov.geometry.poses_of_homography(homography, K, points=scene.exact[0])
    assert len(poses) == 2
    for pose in poses:
        pose = ov.RelativePose(pose.rotation, pose.translation / np.linalg.norm(pose.translation))
        assert min(direction_error(found, pose) for found in (fit.model, fit.twin)) < 3
    assert ov.export.from_json(ov.export.to_json(fit)).twin == fit.twin


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options", [{"direction": (0, 1, 0), "camera": ov.Camera.pinhole(500, CENTER)}, {"coplanar": 0.7}]
)
def test_points_behind_the_twin_or_off_the_plane_settle_it(options, seed):
    scene, fit = fitted(seed=seed, **options)
    assert fit.status == "ok" and fit.twin is None
    assert direction_error(fit.model, scene.model) < 2


@pytest.mark.parametrize(("distance", "status"), [(10, "ok"), (300, "degenerate")])
def test_a_flat_target_from_afar_could_be_tilted_either_way(distance, status):
    generator, camera = np.random.default_rng(0), ov.Camera.pinhole(60 * distance, CENTER)
    points = generator.uniform(-1, 1, (40, 3)) * (1, 1, 0)
    pose = ov.AbsolutePose(Rotation.from_rotvec((0.6, 0, 0)).as_matrix(), (0, 0, distance))
    fit = ov.fit(ov.AbsolutePose.given(camera), generator.normal(camera.project(pose(points)), 0.5), points)
    assert fit.status == status
    assert min(turn_error(found, pose) for found in (fit.model, fit.twin or fit.model)) < 1


def test_a_line_fixes_no_pose_with_an_unknown_focal_length():
    statuses = set()
    for generator in map(np.random.default_rng, range(10)):
        points = np.linspace(-4, 4, 60)[:, None] * (1, 0.3, 0.4)
        pixels = generator.normal(ov.Camera(K).project(points + (0.5, 0, 10)), 0.5)
        points[::4] = generator.uniform(-3, 3, (15, 3))
        statuses.add(ov.fit(ov.AbsolutePose.given(principal_point=CENTER), pixels, points).status)
    assert statuses - {"no_model"} == {"degenerate"}  # samples on the line alone give no pose to begin with


@pytest.mark.parametrize("view", range(3))
def test_three_views_of_which_one_is_unrelated(view):
    data = list(ov.synthetic.trifocal().data)
    data[view] = np.random.default_rng(0).permutation(data[view])
    assert ov.fit(ov.Trifocal, *data).status == "no_model"


def test_the_covariance_covers_the_truth_behind_a_lens_of_one_and_a_half_degrees():
    camera, distances = ov.Camera.pinhole(39000, CENTER), []
    for generator in map(np.random.default_rng, range(60)):
        points = generator.uniform(-0.01, 0.01, (300, 3)) + (0, 0, 1)
        rotation = Rotation.from_rotvec(generator.normal(0, 0.2, 3)).as_matrix()
        translation = (0, 0, 1) - rotation[:, 2]
        pixels = [generator.normal(camera.project(seen), 0.5) for seen in (points, points @ rotation.T + translation)]
        if fit := ov.fit(ov.RelativePose.given(camera), *pixels):
            truth = ov.RelativePose(rotation, translation / np.linalg.norm(translation))
            variances, axes = np.linalg.eigh(fit.covariance)
            distances.append(np.sum(((truth.parameters - fit.model.parameters) @ axes[:, -5:]) ** 2 / variances[-5:]))
    assert len(distances) > 30 and np.mean(np.array(distances) < 11.07) > 0.85  # the 95% region of five freedoms
