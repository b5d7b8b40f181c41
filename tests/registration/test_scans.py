import json
import pickle

import numpy as np
import pytest
from PIL import Image
from scanned import box_faces, room_faces, scan
from scipy.spatial.transform import Rotation

import outvote as ov
from outvote.cli.app import run

X, Y, Z = np.eye(3)


def motion(seed):
    return ov.Rigid(Rotation.random(random_state=seed).as_matrix(), np.random.default_rng(seed).normal(0, 10, 3))


def two_views(faces, seed=0, count=20_000):
    first, second = (scan(faces, count, 0.003, 2 * seed + view)[0] for view in range(2))
    return motion(seed).inverse()(first[first[:, 0] < 3.8]), second[second[:, 0] > 1.2]


def error(result, source, seed=0):
    return np.linalg.norm(result.model(source) - motion(seed)(source), axis=1).max()


@pytest.mark.parametrize("seed", range(3))
def test_scans_that_overlap_in_part_end_within_their_noise_and_their_covariance(seed):
    source, target = two_views(room_faces(seed), seed)
    result = ov.register(source, target)
    assert result.status == "ok"
    assert error(result, source, seed) < 0.005
    assert 0.003 < result.sigma < 0.008
    middle = source.mean(axis=0)
    miss, covariance = result.model(middle) - motion(seed)(middle), result.propagate(lambda model: model(middle))
    assert 0.03 < miss @ np.linalg.solve(covariance, miss) < 25
    rows, partners = result.pairs.T
    assert np.array_equal(rows, np.flatnonzero(result.inliers))
    assert np.median(np.linalg.norm(result.model(source[rows]) - target[partners], axis=1)) < 0.05


def test_scans_of_different_places_are_refused():
    for seed in range(3):
        assert not ov.register(two_views(room_faces(seed))[0], two_views(room_faces(seed + 10))[1])


@pytest.mark.parametrize("count", [1, 3], ids=["floor", "corridor"])
def test_what_can_slide_is_degenerate(count):
    faces = [(0 * X, 5 * X, 2 * Y), (0 * X, 5 * X, 2 * Z), (2 * Y, 5 * X, 2 * Z)][:count]
    result = ov.register(*two_views(faces))
    assert result.status == "degenerate"
    assert "slide" in result.reason


def test_a_symmetric_object_has_a_twin():
    first, second = (scan(box_faces((0, 0, 0), (3, 2, 1)), 10_000, 0.002, seed)[0] for seed in range(2))
    result = ov.register(motion(0)(first), second)
    assert result.status == "degenerate"
    assert np.trace(result.model.rotation.T @ result.twin.rotation) == pytest.approx(-1, abs=0.01)


def test_units_offsets_gaps_and_stray_points_change_little():
    source, target = two_views(room_faces(0))
    strays = np.random.default_rng(0).uniform(-30, 30, (500, 3))
    offset, extra = np.array([5e8, 4e9, 1e5]), [[np.nan, 0, 0], [np.inf, 0, 0], [3e38, 0, 0]]
    result = ov.register(
        np.vstack([source * 1000, extra]), np.vstack([target, strays, np.zeros((999, 3))]) * 1000 + offset
    )
    assert result.status == "ok"
    assert np.abs((result.model(source * 1000) - offset) / 1000 - motion(0)(source)).max() < 0.005
    assert not result.inliers[-3:].any()


def test_a_moved_copy_is_paired_point_for_point_and_the_result_can_be_stored():
    points = scan(room_faces(0), 5000, 0.003)[0]
    result = pickle.loads(pickle.dumps(ov.register(points, motion(0)(points)[::-1])))
    assert error(result, points) < 1e-6
    assert len(result.pairs) > 4900
    assert (result.pairs.sum(axis=1) == 4999).all()
    assert ov.export.from_json(ov.export.to_json(result)).model == result.model


@pytest.mark.parametrize("points", [np.empty((0, 3)), np.ones((900, 3)), np.full((900, 3), np.nan), np.eye(3)])
def test_poor_data_is_no_mistake(points):
    result = ov.register(points, points)
    assert result.status == "no_model"
    assert result.residuals.shape == (len(points),)


def test_scans_in_different_units_are_refused_with_that_hint():
    source, target = two_views(room_faces(0), count=80_000)
    result = ov.register(source, 1000 * target)
    assert result.status == "no_model"
    assert "the source is too small" in result.reason and "one unit" in result.reason


@pytest.mark.parametrize("factor", [0.95, 1.02, 1.05, 1.1])
def test_scans_of_slightly_different_scales_are_doubted_and_the_factor_is_told(factor):
    source, target = two_views(room_faces(0))
    result = ov.register(factor * source, target)
    assert result.status == "unverified" and "differ in scale" in result.reason
    assert float(result.reason.split()[-1][:-1]) == pytest.approx(1 / factor, abs=0.005)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="2 columns or 3"):
        ov.register(np.ones((9, 2)), np.ones((9, 3)))
    with pytest.raises(TypeError, match="Rigid, Similarity or Affine"):
        ov.register(np.ones((9, 2)), np.ones((9, 2)), ov.Homography)
    with pytest.raises(ValueError, match="50,000 points"):
        ov.register(np.ones((60_000, 2)), np.ones((9, 2)))


@pytest.mark.parametrize("ending", ["ply", "pcd", "csv", "las", "npz", "mat", "xlsx"])
def test_the_command_writes_the_moved_cloud_with_its_normals(ending, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source, target = two_views(room_faces(0), count=6000)
    up = np.tile(motion(0).rotation[2], (len(source), 1))
    columns = dict(zip(["x", "y", "z", "nx", "ny", "nz"], np.hstack([source, up]).T, strict=True))
    ov.io.write_table(f"a.{ending}", ov.io.Table(columns))
    np.save("b.npy", target)
    assert run(["register", f"a.{ending}", "b.npy", "-o", f"moved.{ending}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["model"]["type"] == "Rigid"
    moved = ov.io.read_table(f"moved.{ending}")
    assert moved.numbers("x,y,z") == pytest.approx(motion(0)(source), abs=0.02)
    assert moved.numbers("nx,ny,nz") == pytest.approx(np.tile(Z, (len(source), 1)), abs=0.01)


def test_the_command_registers_depth_images(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    camera, points = ov.Camera.pinhole(250, (160, 120)), scan(room_faces(0), 1_500_000, 0.0)[0]
    turn = Rotation.from_euler("zx", [-135, 125], degrees=True).as_matrix()
    for name, shift in {"a": 0, "b": 200}.items():
        seen = 1000 * (points - (5, 4, 2.5)) @ turn.T - shift * X
        seen = seen[seen[:, 2] > 100]
        pixels, depth = camera.project(seen).round().astype(int), np.full((240, 320), 65535, np.uint16)
        inside = ((pixels >= 0) & (pixels < (320, 240))).all(axis=1)
        np.minimum.at(depth, tuple(pixels[inside].T[::-1]), seen[inside, 2].astype(np.uint16))
        ov.io.write_image(f"{name}.png", depth)
    assert run(["register", "a.png", "b.png", "--camera", "250,160,120", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["model"]["translation"] == pytest.approx(-200 * X, abs=10)


def test_the_command_draws_flat_points_and_says_when_they_differ(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    holes, others = np.random.default_rng(0).uniform(0, 100, (2, 30, 2))
    for name, points in {"a": holes, "b": 2 * holes[::-1] + 7, "c": others}.items():
        np.savetxt(f"{name}.csv", points, delimiter=",")
    assert run(["register", "a.csv", "b.csv", "--model", "similarity", "--plot", "both.png"]) == 0
    assert (0xD5, 0x5E, 0) in {color for _, color in Image.open("both.png").convert("RGB").getcolors(10**6)}
    assert run(["register", "a.csv", "c.csv", "-o", "moved.csv", "--plot", "both.png"]) == 1
    assert not (tmp_path / "moved.csv").exists()


@pytest.mark.parametrize("point_format", [1, 6], ids=["GeoTIFF keys", "WKT"])
def test_a_moved_cloud_is_in_the_coordinate_system_of_the_target(point_format, tmp_path, monkeypatch, capsys):
    laspy, pyproj = pytest.importorskip("laspy"), pytest.importorskip("pyproj")
    monkeypatch.chdir(tmp_path)
    for name, code, points in zip("ab", (32631, 32632), two_views(room_faces(0), count=6000), strict=True):
        cloud = laspy.create(point_format=point_format)
        cloud.header.add_crs(pyproj.CRS(code))
        cloud.x, cloud.y, cloud.z = points.T
        cloud.intensity = np.arange(len(points))
        cloud.write(f"{name}.las")
    assert run(["register", "a.las", "b.las", "-o", "moved.laz"]) == 0
    moved = laspy.read("moved.laz")
    assert moved.header.parse_crs().to_epsg() == 32632 and moved.header.global_encoding.wkt == (point_format == 6)
    assert np.array_equal(moved.intensity, np.arange(len(moved)))
    assert "coordinate system" not in capsys.readouterr().err
    assert run(["register", "a.las", "b.las", "-o", "moved.ply"]) == 0
    assert "the coordinate system" in capsys.readouterr().err
