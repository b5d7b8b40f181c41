import json

import numpy as np
import pytest

import outvote as ov
from outvote.cli.app import run


def saved(folder, scene):
    np.savetxt(folder / "rows.csv", np.column_stack(scene.data), delimiter=",")
    return str(folder / "rows.csv")


def test_the_choice_is_explained_drawn_and_labelled(tmp_path, capsys):
    scene, plot, rows = ov.synthetic.homography(), tmp_path / "choice.svg", tmp_path / "labelled.csv"
    assert run(["select", "fundamental,homography", saved(tmp_path, scene), "--plot", str(plot), "-o", str(rows)]) == 0
    assert capsys.readouterr().out.startswith("The homography is chosen")
    assert "fundamental matrix" in plot.read_text()
    assert np.mean((np.genfromtxt(rows, delimiter=",")[-200:, -1] == 0) == scene.inliers) > 0.97


def test_a_camera_goes_to_the_models_that_take_one(tmp_path, capsys):
    file = saved(tmp_path, ov.synthetic.rotation())
    assert run(["select", "homography,rotation", file, "--given", "camera=900,512,384", "--json"]) == 0
    assert [each["name"] for each in json.loads(capsys.readouterr().out)["ranking"]] == ["rotation", "homography"]


def test_a_range_gives_a_candidate_for_each_value(tmp_path, capsys):
    file = saved(tmp_path, ov.synthetic.polynomial(degree=2))
    assert run(["select", "polynomial", file, "--given", "degree=1..4", "--json"]) == 0
    names = [each["name"] for each in json.loads(capsys.readouterr().out)["ranking"]]
    assert len(names) == 4 and names[0] == "polynomial of degree 2"


def test_evidence_shows_probabilities(tmp_path, capsys):
    assert run(["select", "point,line", saved(tmp_path, ov.synthetic.line()), "--criterion", "evidence"]) == 0
    assert "posterior probability is 1.000" in capsys.readouterr().out


def test_noise_is_nothing_found(tmp_path):
    file = saved(tmp_path, ov.synthetic.line(outliers=1))
    assert run(["select", "point,line", file, "--plot", str(tmp_path / "none.png")]) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["line,spline"], "no model 'spline'"), ([","], "Name the models"), (["point,line", "--given", "a=1"], "a=1")],
)
def test_mistakes_are_named(tmp_path, capsys, arguments, message):
    assert run(["select", arguments[0], saved(tmp_path, ov.synthetic.line()), *arguments[1:]]) == 2
    assert message in capsys.readouterr().err
