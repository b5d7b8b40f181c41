import json

import numpy as np
import pytest

import outvote as ov
from outvote.cli.app import run


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for index, view in enumerate(ov.synthetic.render_views(3, size=(320, 240))):
        ov.io.write_image(tmp_path / "photos" / f"{index}.png", view.image)
    return tmp_path / "photos"


def test_sparse_then_dense(photos, tmp_path, capsys):
    (photos / "cut.jpg").write_bytes(b"\xff\xd8")
    out = tmp_path / "out"
    command = ["reconstruct", str(photos), "-o", str(out), "--camera", "288,159.5,119.5"]
    assert run([*command, "--sparse", "--json", "--plot", str(tmp_path / "plan.png")]) == 0
    printed = capsys.readouterr()
    assert [view["camera"]["intrinsics"][0] for view in json.loads(printed.out)["views"]] == [288] * 3
    assert "Left out cut.jpg" in printed.err
    assert (tmp_path / "plan.png").exists() and not (out / "mesh.glb").exists()
    assert run(command) == 0
    assert "3 of 4" in capsys.readouterr().out
    assert all((out / name).exists() for name in ("colmap/images.bin", "dense.ply", "mesh.glb", "vrml/mesh.wrl"))


def test_no_parallax_is_exit_1(photos, tmp_path, capsys):
    for name in ("1.png", "2.png"):
        (photos / name).write_bytes((photos / "0.png").read_bytes())
    assert run(["reconstruct", str(photos), "-o", str(tmp_path / "out")]) == 1
    assert "outvote stitch" in capsys.readouterr().out and not (tmp_path / "out" / "index.html").exists()


def test_a_foreign_file_is_refused_before_any_work(photos, tmp_path, capsys):
    (tmp_path / "index.html").write_text("mine")
    assert run(["reconstruct", str(photos), "-o", str(tmp_path)]) == 2
    assert "Will not replace" in capsys.readouterr().err and not (tmp_path / ".outvote").exists()


def test_control_points_and_a_splat_folder(photos, tmp_path, capsys):
    pytest.importorskip("pyproj")
    views = ov.synthetic.render_views(3, size=(320, 240))
    points = views[1].unproject([[120, 200], [200, 205], [160, 225], [150, 130], [185, 150]])
    lines = [
        f"{500_000 + x} {y} {z} {u} {v} {index}.png p{number}"
        for index, view in enumerate(views)
        for number, ((x, y, z), (u, v)) in enumerate(zip(points, view.project(points), strict=True))
    ]
    (tmp_path / "gcp.txt").write_text("\n".join(["WGS84 UTM 32N", *lines]))
    command = ["reconstruct", str(photos), "-o", str(tmp_path / "out"), "--sparse", "--camera", "288,159.5,119.5"]
    command += ["--control", str(tmp_path / "gcp.txt")]
    assert run([*command, "--splat"]) == 0
    assert "p4  east" in capsys.readouterr().out and (tmp_path / "out" / "splat" / "images" / "2.png").exists()
    assert run([*command, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    first, _, last = (-np.array(view["translation"]) @ view["rotation"] for view in result["views"])
    east, north, up = views[2].center - views[0].center
    assert last - first == pytest.approx([east, up, -north], abs=0.15)
    assert result["georeference"]["crs"] == "EPSG:32632" and not (tmp_path / "out" / "splat").exists()
