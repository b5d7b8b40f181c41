import json

import numpy as np
import pytest

import outvote as ov
from outvote.cli.app import run


@pytest.fixture
def views(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    views = ov.synthetic.render_views(2, size=(400, 300))
    for name, view in zip(("a.png", "b.png"), views, strict=True):
        ov.io.write_image(name, view.image)
    return views


def test_json_holds_the_true_geometry(views, capsys):
    assert run(["match", "a.png", "b.png", "--json"]) == 0
    text = capsys.readouterr().out
    fit, document = ov.export.from_json(text), json.loads(text)
    x1 = np.array(document["x1"])[fit.inliers]
    lines, true_x2 = fit.model.epipolar_lines(x1), views[1].project(views[0].unproject(x1))
    assert np.nanmedian(abs(np.sum(lines[:, :2] * true_x2, axis=1) + lines[:, 2])) < 0.1
    assert document["counts"]["final"] == len(x1) and "homography" in document["choice"]


@pytest.mark.parametrize("model", ["fundamental", "homography"])
def test_the_summary_and_the_picture(views, capsys, model):
    assert run(["match", "a.png", "b.png", "--features", "corners", "--model", model, "--plot", "out.png"]) == 0
    text = capsys.readouterr().out
    assert all(word in text for word in ("putative", model, "matrix", "noise"))
    assert ov.io.read_image("out.png").std() > 30


def test_a_blank_photo_gives_nothing(views, capsys):
    ov.io.write_image("blank.png", np.zeros((50, 50), np.uint8))
    assert run(["match", "a.png", "blank.png", "--plot", "out.png"]) == 1
    assert "No " in capsys.readouterr().out


@pytest.mark.parametrize("arguments", [["missing.png"], ["b.png", "--plot", "a.png"]])
def test_a_bad_file_is_named(views, capsys, arguments):
    assert run(["match", "a.png", *arguments]) == 2
    assert arguments[-1] in capsys.readouterr().err
    assert np.array_equal(ov.io.read_image("a.png"), views[0].image)


def test_the_second_photo_is_aligned_with_the_first(views):
    photo = views[0].image
    ov.io.write_image("turned.png", np.rot90(photo[20:, 30:]))
    assert run(["match", "a.png", "turned.png", "-o", "aligned.png"]) == 0
    aligned = ov.io.read_image("aligned.png").astype(int)
    assert abs(aligned - photo)[22:-2, 32:-2].mean() < 1 and not aligned[:18].any()
    assert run(["match", "a.png", "turned.png", "-o", "aligned.png", "--model", "fundamental"]) == 2


def test_thermal_photos_are_matched_and_keep_their_readings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    readings = ov.synthetic.render_views(1)[0].image[..., 1] + np.uint16(7000)
    readings[::97, ::89] = 65535  # dead pixels
    ov.io.write_image("first.tif", readings[:400, :500])
    ov.io.write_image("second.tif", readings[20:, 30:])
    assert run(["match", "first.tif", "second.tif", "-o", "aligned.tif", "--plot", "matches.png"]) == 0
    aligned = ov.io.read_image("aligned.tif", gray=True, full_depth=True)
    assert np.median(np.abs(aligned[30:, 40:] - readings[30:400, 40:500].astype(int))) <= 1
    assert run(["match", "first.tif", "second.tif", "-o", "aligned.jpg"]) == 0
    assert ov.io.read_image("aligned.jpg")[30:, 40:].std() > 20
