"""Databases are written, read back and reconstructed by pycolmap."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import outvote as ov
from outvote.adapters.colmap import verify
from outvote.adapters.colmap.lenses import calibrated
from outvote.cli.app import run
from outvote.io.colmap_database import View

pycolmap = pytest.importorskip("pycolmap")
Kind = pycolmap.TwoViewGeometryConfiguration


def make_database(path, pairs, model="SIMPLE_PINHOLE", parameters=(900, 512.5, 384.5), trusted=False):
    """Pair k has the images 2k + 1 and 2k + 2, and its matches run crosswise."""
    with pycolmap.Database.open(path) as database:
        camera = pycolmap.Camera(model=model, width=1024, height=768, params=parameters)
        camera.has_prior_focal_length = trusted
        camera_id = database.write_camera(camera)
        for x1, x2 in pairs:
            ids = [database.write_image(pycolmap.Image(name=f"{id(x)}", camera_id=camera_id)) for x in (x1, x2)]
            database.write_keypoints(ids[0], np.float32(x1 + 0.5))
            database.write_keypoints(ids[1], np.float32(x2[::-1] + 0.5))
            database.write_matches(*ids, np.uint32([(index, len(x1) - 1 - index) for index in range(len(x1))]))
    return path


def geometries(path):
    with pycolmap.Database.open(path) as database:
        return [database.read_two_view_geometry(first, first + 1) for first in range(1, database.num_images(), 2)]


def test_each_kind_of_pair_gets_its_verdict(tmp_path, capsys):
    solid, flat, noise = ov.synthetic.fundamental(), ov.synthetic.homography(), ov.synthetic.homography(outliers=1.0)
    stamp = np.random.default_rng(0).uniform((700, 690), (1000, 760), (60, 2))
    path = make_database(tmp_path / "a.db", [solid.data, flat.data, noise.data, (stamp, stamp + 0)])
    assert run(["verify", str(path), "--json"]) == 0
    counts = json.loads(capsys.readouterr().out)
    assert [counts[name] for name in ("uncalibrated", "planar", "rejected", "matches")] == [1, 1, 2, 660]
    found = geometries(path)
    assert [g.config for g in found] == [Kind.UNCALIBRATED, Kind.PLANAR_OR_PANORAMIC, Kind.DEGENERATE, Kind.WATERMARK]
    for scene, geometry in zip((solid, flat), found, strict=False):
        assert np.mean(np.isin(range(200), geometry.inlier_matches[:, 0]) == scene.inliers) > 0.97
        assert (geometry.inlier_matches.sum(axis=1) == 199).all()
    lines = ov.Fundamental(found[0].F).epipolar_lines(solid.exact[0] + 0.5)
    assert np.median(np.abs(np.sum(lines[:, :2] * (solid.exact[1] + 0.5), axis=1) + lines[:, 2])) < 0.3
    assert np.abs(ov.Homography(found[1].H)(flat.exact[0] + 0.5) - flat.exact[1] - 0.5).max() < 1


LENSES = {
    "SIMPLE_PINHOLE": (600, 512, 384),
    "SIMPLE_RADIAL": (600, 512, 384, -0.1),
    "FULL_OPENCV": (600, 610, 512, 384, -0.1, 0.01, 1e-3, -2e-3, 0, 0.01, 0, 0),
    "FOV": (500, 510, 512, 384, 0.9),
    "SIMPLE_DIVISION": (500, 512, 384, -0.2),
    "DIVISION": (500, 510, 512, 384, -0.2),
    "SIMPLE_FISHEYE": (400, 512, 384),
    "OPENCV_FISHEYE": (400, 410, 512, 384, 0.05, 0, 0, 0),
    "THIN_PRISM_FISHEYE": (400, 410, 512, 384, 0.1, 0.02, 0.01, -0.02, 0.01, -0.01, 0.01, -0.02),
    "RAD_TAN_THIN_PRISM_FISHEYE": (
        400,
        410,
        512,
        384,
        0.1,
        0.02,
        0.01,
        -0.01,
        0,
        0,
        0.01,
        -0.02,
        0.01,
        0.02,
        -0.02,
        0.01,
    ),
    "EUCM": (400, 410, 512, 384, 0.6, 1.1),
    "EQUIRECTANGULAR": (1024, 768),
}
TURN = pycolmap.Rotation3d([0.02, -0.15, 0.03])
MOTIONS = {"solid": ([0.8, 0, 0.3], 2), "flat": ([0.8, 0, 0.1], 0), "turn": ([0, 0, 0], 2)}


def photograph(model, motion, count=200):
    camera = pycolmap.Camera(model=model, width=1024, height=768, params=LENSES[model])
    (shift, depth), generator = MOTIONS[motion], np.random.default_rng(0)
    pose, points = pycolmap.Rigid3d(TURN, shift), generator.uniform(-1, 1, (count, 3)) * (3, 2.5, depth) + (0, 0, 6)
    return pose, [camera.img_from_cam(x) + generator.normal(-0.5, 0.3, (count, 2)) for x in (points, pose * points)]


def pose_as_colmap_reads_it(path):
    with pycolmap.Database.open(path) as database:
        geometry, camera = database.read_two_view_geometry(1, 2), database.read_camera(1)
        first, second = (np.float64(database.read_keypoints(image)[:, :2]) for image in (1, 2))
    assert pycolmap.estimate_two_view_geometry_pose(camera, first, camera, second, geometry)
    return geometry


@pytest.mark.parametrize("model", LENSES)
def test_rays_agree_with_colmap(model):
    camera = pycolmap.Camera(model=model, width=1024, height=768, params=LENSES[model])
    points = np.random.default_rng(0).uniform(-1, 1, (50, 3)) * (0.8, 0.6, 0) + (0, 0, 1)
    view = calibrated(View(camera.img_from_cam(points), (1024, 768), camera.model.value, camera.params, True))
    np.testing.assert_allclose(
        view.camera.rays(view.points), points / np.linalg.norm(points, axis=1)[:, None], atol=1e-6
    )


@pytest.mark.parametrize("model", LENSES)
@pytest.mark.parametrize("motion", MOTIONS)
def test_colmap_reads_the_true_pose_for_any_lens(tmp_path, model, motion):
    pose, pair = photograph(model, motion)
    verify(path := make_database(tmp_path / "a.db", [pair], model, LENSES[model], trusted=True))
    found = pose_as_colmap_reads_it(path)
    assert found.config == {"solid": Kind.CALIBRATED, "flat": Kind.PLANAR, "turn": Kind.PANORAMIC}[motion]
    assert len(found.inlier_matches) >= 198 and np.degrees(found.cam2_from_cam1.rotation.angle_to(TURN)) < 0.5
    shift = found.cam2_from_cam1.translation
    assert shift @ pose.translation >= 0.995 * np.linalg.norm(shift) * np.linalg.norm(pose.translation)
    assert (found.F is not None) == (motion == "solid")
    assert pycolmap.calibrate_view_graph(path)


def test_few_matches_never_get_e_without_f(tmp_path):
    pairs = [photograph("SIMPLE_PINHOLE", "solid", count)[1] for count in range(8, 14)]
    assert verify(path := make_database(tmp_path / "a.db", pairs, parameters=(600, 512, 384), trusted=True)).calibrated
    assert all(found.F is not None for found in geometries(path) if found.config == Kind.CALIBRATED)
    assert pycolmap.calibrate_view_graph(path)


def test_f_relates_the_undistorted_pixels(tmp_path):
    pose, pair = photograph("SIMPLE_FISHEYE", "solid")
    verify(path := make_database(tmp_path / "a.db", [pair], "SIMPLE_FISHEYE", LENSES["SIMPLE_FISHEYE"], trusted=True))
    matrix = np.array([[400, 0, 512], [0, 400, 384], [0, 0, 1]])
    found, true = matrix.T @ geometries(path)[0].F @ matrix, pycolmap.essential_matrix_from_pose(pose)
    assert abs(np.sum(found * true)) / np.linalg.norm(found) / np.linalg.norm(true) > 0.9999


def test_a_fisheye_with_a_guessed_focal_length_gives_the_true_pose(tmp_path):
    _, pair = photograph("SIMPLE_FISHEYE", "solid")
    verify(path := make_database(tmp_path / "a.db", [pair], "SIMPLE_FISHEYE", (1.2 * 1024, 512, 384)))
    found = pose_as_colmap_reads_it(path)
    assert len(found.inlier_matches) >= 198 and np.degrees(found.cam2_from_cam1.rotation.angle_to(TURN)) < 1


def test_a_wrong_focal_length_is_not_believed(tmp_path):
    pair = ov.synthetic.fundamental(noise=0.1).data
    assert verify(make_database(tmp_path / "a.db", [pair], trusted=True)).calibrated == 1
    assert verify(make_database(tmp_path / "b.db", [pair], parameters=(300, 512, 384), trusted=True)).uncalibrated == 1


def test_verified_pairs_are_kept_and_a_failure_changes_nothing(tmp_path):
    path = make_database(tmp_path / "a.db", [ov.synthetic.fundamental(seed=seed).data for seed in range(3)])
    assert (verify(path).uncalibrated, verify(path).skipped, verify(path, redo=True).uncalibrated) == (3, 3, 3)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("DELETE FROM two_view_geometries")
        connection.execute("UPDATE keypoints SET rows = 1, data = zeroblob(8) WHERE image_id = 6")
        with pytest.raises(ValueError, match="left as it was: a match has keypoint 199 of image 6"):
            verify(path)
        assert not connection.execute("SELECT * FROM two_view_geometries").fetchall()


def test_other_files_are_refused(tmp_path, capsys):
    (tmp_path / "text.db").write_text("no database " * 20)
    (tmp_path / "empty.db").touch()
    for name, cause in (("text.db", "not a database"), ("empty.db", "no COLMAP database"), ("none.db", "no such file")):
        assert run(["verify", str(tmp_path / name)]) == 2
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "none.db").exists()


@pytest.mark.parametrize("mapper", ["incremental_mapping", "global_mapping"])
@pytest.mark.parametrize("model", ["SIMPLE_RADIAL", "THIN_PRISM_FISHEYE"])
def test_both_mappers_reconstruct_from_it(tmp_path, mapper, model):
    pycolmap.set_random_seed(0)
    with pycolmap.Database.open(tmp_path / "a.db") as database:
        options = pycolmap.SyntheticDatasetOptions(num_rigs=1, num_frames_per_rig=5, num_points3D=200)
        options.mergedict({"camera_model_id": model, "camera_params": LENSES[model]})
        options.camera_has_prior_focal_length = "FISHEYE" in model
        truth = pycolmap.synthesize_dataset(options, database)
        database.clear_two_view_geometries()
    assert verify(tmp_path / "a.db").rejected == 0
    if mapper == "global_mapping":
        assert pycolmap.calibrate_view_graph(tmp_path / "a.db")
    (model,) = getattr(pycolmap, mapper)(tmp_path / "a.db", tmp_path, tmp_path, {"num_threads": 1}).values()
    ours, true = (np.array([m.image(id).projection_center() for id in truth.images]) for m in (model, truth))
    assert np.abs(pycolmap.estimate_sim3d(ours, true) * ours - true).max() < 0.01
