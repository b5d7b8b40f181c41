import pytest

import outvote as ov
from outvote.io import files


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), ov.io.atomic_write(tmp_path / "a", "w") as stream:
        stream.write("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_write_keeps_links_and_permissions(tmp_path):
    (tmp_path / "a").touch(0o600)
    (tmp_path / "link").symlink_to("a")
    with ov.io.atomic_write(tmp_path / "link", "w") as stream:
        stream.write("é")
    assert (tmp_path / "a").read_bytes() == "é".encode() and (tmp_path / "a").stat().st_mode & 0o777 == 0o600


def test_an_input_is_protected_under_any_name(tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n")
    (tmp_path / "link.csv").symlink_to("a.csv")
    with ov.io.protecting_inputs(), pytest.raises(ValueError, match="is an input"):
        ov.io.write_table(tmp_path / "link.csv", ov.io.read_table(tmp_path / "a.csv"))
    assert (tmp_path / "a.csv").read_text() == "1,2\n"


def test_errors_name_the_file(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="Cannot read .*none.csv"):
        ov.io.read_table(tmp_path / "none.csv")
    with pytest.raises(FileNotFoundError, match="there is no folder"), ov.io.atomic_write(tmp_path / "none" / "a"):
        pass
    monkeypatch.setattr(files, "MOST_BYTES", 3)
    (tmp_path / "a.csv").write_text("1,2\n")
    with pytest.raises(ValueError, match="a.csv: it holds 4 bytes, and the limit is 3"):
        ov.io.read_table(tmp_path / "a.csv")
