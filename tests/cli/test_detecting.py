import json
from pathlib import Path

import numpy as np
import pytest

import outvote as ov
from outvote.cli.app import run

TRIANGLE = np.array([(20, 15), (100, 30), (45, 85)])


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ov.io.write_image("scene.png", ov.synthetic.drawing([TRIANGLE + (10, 20), ov.Circle((160, 60), 30)], (210, 130)))
    ov.io.write_image("triangle.png", ov.synthetic.drawing([TRIANGLE], (121, 101)))
    ov.io.write_image("blank.png", np.zeros((60, 60), np.uint8))


@pytest.mark.parametrize(
    ("command", "count", "field", "value"),
    [
        (["lines", "--angles", "90", "110"], 1, "direction", (0.983, 0.184)),
        (["segments", "--min-length", "60"], 3, "type", "Segment"),
        (["circles", "--radii", "10", "50"], 1, "radius", 30),
        (["ellipses"], 1, "center", (160, 60)),
        (["find", "triangle.png"], 1, "position", (70, 70)),
    ],
)
def test_each_detector(command, count, field, value, capsys):
    assert run([*command, "scene.png", "--json", "--plot", "plot.png"]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert len(results) == count and results[0]["model"][field] == pytest.approx(value, abs=0.1)
    assert ov.io.read_image("plot.png").std() > 10
    assert run([*command, "scene.png"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == count + 1
    assert run([*command, "scene.png", "-o", "found.csv"]) == 0
    table = ov.io.read_table("found.csv")
    assert table["score"] == pytest.approx([result["score"] for result in results])
    assert table["center_error"] == pytest.approx([result["center_error"] for result in results])
    assert run([*command, "scene.png", "-o", "-"]) == 0
    assert capsys.readouterr().out.splitlines() == Path("found.csv").read_text().splitlines()
    assert run([*command, "blank.png", "--plot", "plot.png", "-o", "found.csv"]) == 1
    assert Path("found.csv").read_text().split() == [",".join(table.names)]
    assert run([*command, "missing.png"]) == 2
    assert "missing.png" in capsys.readouterr().err


def test_an_edge_map(capsys):
    ov.io.write_image("map.png", (255 - 255 * np.eye(80)).astype(np.uint8))
    assert run(["lines", "map.png", "--edge-map"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[0] == "135"


def test_training_and_detecting(tmp_path, capsys):
    for folder in ("discs", "others", "masks"):
        (tmp_path / folder).mkdir()
    for seed in range(6):
        disc = ov.synthetic.drawing([ov.Circle((15.5, 15.5), 13)], (32, 32), seed=seed)
        ov.io.write_image(f"discs/{seed}.png", disc)
        ov.io.write_image(f"masks/{seed}.png", (disc > 174).astype(np.uint8))
        ov.io.write_image(f"others/{seed}.png", ov.synthetic.drawing([TRIANGLE / 2 + seed], (60, 50), seed=seed))
    assert run(["ism", "train", "discs", "others", "--masks", "masks", "-o", "discs.npz", "--plot", "words.png"]) == 0
    capsys.readouterr()
    assert run(["ism", "detect", "discs.npz", "scene.png", "--json", "--mask", "figure.png", "--plot", "plot.png"]) == 0
    box = json.loads(capsys.readouterr().out)["results"][0]["model"]
    assert (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) == pytest.approx((160, 60), abs=4)
    assert ov.io.read_image("figure.png", gray=True)[60, 160] > 200
    assert run(["ism", "detect", "discs.npz", "scene.png", "-o", "boxes.csv"]) == 0
    assert ov.io.read_table("boxes.csv")["width"][0] == pytest.approx(box["width"])
    assert run(["ism", "detect", "scene.png", "scene.png"]) == 2
