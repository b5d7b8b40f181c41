import json
from pathlib import Path

import numpy as np
import pytest

import outvote as ov
from outvote.cli.given import model_names

VERSION_1 = """{"format": "outvote", "version": 1, "status": "ok", "reason": "It fits.",
"model": {"type": "Plane", "normal": [0.0, 0.0, 1.0], "offset": -2.0}, "residuals": [0.5, null, 3.0], "threshold": 1.0,
"sigma": 0.25, "iterations": 32, "confidence": 0.99, "simpler": null, "inliers": [true, false, false],
"covariance": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 4]]}"""


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_version_1_loads():
    fit = ov.export.from_json(VERSION_1)
    assert fit and fit.model == ov.Plane([0, 0, 1], -2.0) and fit.residuals.tolist() == [0.5, np.inf, 3.0]
    assert fit.propagate(lambda plane: plane.offset) == pytest.approx(4)
    assert strict(VERSION_1).items() <= strict(ov.export.to_json(fit)).items()


@pytest.mark.parametrize("name", model_names())
@pytest.mark.parametrize("shape", [{}, {"dimension": 3}])
def test_every_model_comes_back(name, shape):
    generate = getattr(ov.synthetic, name.replace("-", "_"))
    model = generate(20, **(shape if "dimension" in generate.__code__.co_varnames else {})).model
    fit = ov.Fit("ok", "", model, np.zeros(1), 1.0, 1.0, 1, 1.0)
    assert ov.export.from_json(ov.export.to_json(fit)).model == model


@pytest.mark.parametrize("data", [ov.synthetic.plane().data, ov.synthetic.line(dimension=3).data, [np.zeros((2, 3))]])
def test_each_verdict_comes_back_whole(data):
    fit = ov.fit(ov.Plane, *data)
    back = ov.export.from_json(text := ov.export.to_json(fit))
    assert strict(text)["status"] == back.status == fit.status and ov.export.to_json(back) == text
    assert back.model == fit.model and (back.simpler is None) == (fit.simpler is None)
    for name in ("residuals", "inliers", "covariance", "sigma"):
        np.testing.assert_array_equal(getattr(back, name), getattr(fit, name))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VERSION_1[:99], "not one JSON document"),
        ("[]", "no result of outvote"),
        (VERSION_1.replace('"version": 1', '"version": 2'), "version 2"),
        (VERSION_1.replace("Plane", "fit"), "type 'fit'"),
        (VERSION_1.replace("[0.0, 0.0,", "[null, 0.0,"), "lacks a number"),
        (VERSION_1.replace("residuals", "errors"), "residuals"),
    ],
)
def test_other_json_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        ov.export.from_json(text)


def test_any_file_name_and_any_count_are_written_in_ascii():
    text = ov.export.to_json({"count": 10**30}, file=Path('é \udcff".txt'))
    assert text.isascii() and json.loads(text).items() >= {"count": 10**30, "file": 'é \udcff".txt'}.items()
