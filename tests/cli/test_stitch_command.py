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
