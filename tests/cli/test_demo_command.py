import re
import sys

import outvote as ov
from outvote.cli.app import run
from outvote.cli.commands import demo


def test_the_demo_needs_no_extra(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "cv2", None)
    monkeypatch.setattr(demo, "VIEWS", 5)
    monkeypatch.setattr(demo, "SIZE", (400, 300))
    assert run(["demo"]) == 0
    text = capsys.readouterr().out
    assert "5 of 5" in text and "\nNo " in text
    assert float(re.search(r"camera error +([\d.]+) mm", text)[1]) < 20
    assert ov.io.read_image("outvote-demo/demo.jpg")[:, 900:].std() > 30
    assert (tmp_path / "outvote-demo" / "model" / "index.html").exists()
