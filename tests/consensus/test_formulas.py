from pathlib import Path

from outvote.consensus.formulas import remembering


def test_an_edited_model_is_traced_again(monkeypatch):
    digest, read = remembering._digest_of_sources.__wrapped__, Path.read_bytes
    before = digest()
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == "homography.py"))
    assert digest() != before
