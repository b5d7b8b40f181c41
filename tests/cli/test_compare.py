import json

import numpy as np
import pytest

import outvote as ov
from outvote.cli.app import run
from outvote.consensus.estimator import METHODS

(POINTS,) = ov.synthetic.line(outliers=0.6).data


@pytest.fixture
def file(tmp_path):
    np.save(tmp_path / "points.npy", POINTS)
    return str(tmp_path / "points.npy")


def test_every_method_gets_a_row_and_a_strip(file, tmp_path, capsys):
    assert run(["compare", "line", file, "--plot", str(tmp_path / "methods.svg")]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1 : len(METHODS) + 1]]
    support = {row[0]: int(row[2]) for row in rows}
    assert list(support) == METHODS and support["msac"] > 70 > 20 > support["least_squares"]
    assert all(method in (tmp_path / "methods.svg").read_text() for method in METHODS)


def test_each_trial_is_what_fit_gives(file, capsys):
    assert run(["compare", "line", file, "--methods", "ransac,l1", "--sampler", "napsac", "--json"]) == 0
    trials = json.loads(capsys.readouterr().out)["trials"]
    assert [trial["method"] for trial in trials] == ["auto", "ransac", "l1"]
    expected = ov.fit(ov.Line, POINTS, method="ransac", sampler="napsac")
    assert trials[1]["fit"]["residuals"] == expected.residuals.tolist()


def test_an_unknown_method_is_named(file, capsys):
    assert run(["compare", "line", file, "--methods", "ransack"]) == 2
    assert "'ransack'" in capsys.readouterr().err
