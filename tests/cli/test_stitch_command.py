import json
from pathlib import Path

import numpy as np
import pytest

import outvote as ov
from outvote.cli.app import run


@pytest.fixture
def picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    picture = ov.synthetic.render_views(1)[0].image
    for name, image in ("a.png", picture[:, :400]), ("b.png", picture[:, 240:]), ("blank.png", picture[:9, :9] * 0):
        ov.io.write_image(name, image)
    return picture


def test_two_parts_give_the_whole(picture, capsys):
    assert run(["stitch", "b.png", "blank.png", "a.png", "-o", "pano.png"]) == 0
    assert "Left out blank.png" in capsys.readouterr().out
    assert np.mean(abs(ov.io.read_image("pano.png") - picture.astype(float))) < 1


def test_without_overlap_nothing_is_written(picture, capsys):
    assert run(["stitch", "a.png", "blank.png", "-o", "pano.jpg", "--json"]) == 1
    assert list(json.loads(capsys.readouterr().out)["left_out"]) == ["a.png", "blank.png"]
    assert not Path("pano.jpg").exists()


def test_a_photo_is_not_replaced(picture, capsys):
    assert run(["stitch", ".", "-o", "a.png"]) == 2
    assert "a.png" in capsys.readouterr().err and np.array_equal(ov.io.read_image("a.png"), picture[:, :400])


def test_sixteen_bits_are_kept_where_the_format_allows(picture, capsys):
    deep = picture * np.uint16(16) + np.uint16(7)  # twelve bits in use
    ov.io.write_image("a.tif", deep[:, :400])
    ov.io.write_image("b.tif", deep[:, 240:])
    for name in "pano.png", "pano.tif":
        assert run(["stitch", "a.tif", "b.tif", "-o", name]) == 0
        assert np.mean(abs(ov.io.read_image(name, full_depth=True) - deep.astype(float))) < 4
    assert "8 bits" not in capsys.readouterr().err
    assert run(["stitch", "a.tif", "b.tif", "-o", "pano.jpg"]) == 0
    assert "8 bits" in capsys.readouterr().err
    assert np.mean(abs(ov.io.read_image("pano.jpg") - picture.astype(float))) < 5


def test_floats_are_kept_in_a_tiff(picture, capsys):
    heights = picture[..., 1] * np.float32(3.7) - 100
    ov.io.write_image("a.tif", heights[:, :400])
    ov.io.write_image("b.tif", heights[:, 240:])
    assert run(["stitch", "a.tif", "b.tif", "-o", "pano.tif"]) == 0
    assert np.median(abs(ov.io.read_image("pano.tif", gray=True, full_depth=True) - heights)) < 1
    assert run(["stitch", "a.tif", "b.tif", "-o", "pano.png"]) == 0
    assert "8 bits" in capsys.readouterr().err
