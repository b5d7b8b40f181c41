import json
import subprocess
import sys
from unittest import mock

import pytest

from outvote.cli.app import run


def test_a_model_gives_both_sizes(capsys):
    assert run(["plan", "homography", "--outliers", "0.5", "--sigma", "2", "--json"]) == 0
    plan = json.loads(capsys.readouterr().out)
    assert plan["required"] == [{"outlier_ratio": 0.5, "samples": 72}]
    assert plan["threshold"] ** 2 == pytest.approx(4 * 5.99, abs=0.01)


def test_the_table_is_the_textbooks(capsys):
    assert run(["plan", "--sample-size", "8"]) == 0
    samples = [int(line.split()[1]) for line in capsys.readouterr().out.splitlines()[2:9]]
    assert samples == [5, 9, 26, 44, 78, 272, 1177]


@pytest.mark.parametrize("arguments", [[], ["line", "--outliers", "50"], ["--sample-size", "4", "--sigma", "2"]])
def test_a_plan_that_cannot_be_made_is_refused(capsys, arguments):
    assert run(["plan", *arguments]) == 2
    assert not capsys.readouterr().out


@pytest.mark.parametrize(("model", "code", "word"), [("line", 0, "threshold"), ("floor", 2, "no model")])
def test_a_process_ends_with_its_output_and_its_code(monkeypatch, model, code, word):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    done = subprocess.run([sys.executable, "-m", "outvote", "plan", model], capture_output=True, text=True)
    assert done.returncode == code and word in done.stdout + done.stderr


def test_an_interruption_has_its_own_exit_code(monkeypatch):
    monkeypatch.setattr("outvote.cli.output.print_json", mock.Mock(side_effect=KeyboardInterrupt))
    assert run(["plan", "line", "--json"]) == 130
