import io
import os
import sys
from types import SimpleNamespace

import numpy as np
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


NOISE = np.random.default_rng(0).integers(0, 255, (4, 96, 128, 3), np.uint8)
ROWS = ov.io.Table(dict(zip("xyz", np.random.default_rng(0).random((3, 500)), strict=True)))


def plot(path):
    with ov.plot.figure(path, size=(1, 1)) as figure:
        figure.figimage(NOISE[0])


WRITERS = {
    **dict.fromkeys(["jpg", "tif", "bmp", "ppm", "png", "webp"], lambda path: ov.io.write_image(path, NOISE[0])),
    **dict.fromkeys(["mp4", "avi", "gif"], lambda path: ov.export.write_clip(path, NOISE, np.empty((0, 4, 2)), [])),
    **dict.fromkeys(
        ["csv", "npy", "npz", "mat", "ply", "pcd", "las", "laz"], lambda path: ov.io.write_table(path, ROWS)
    ),
    **dict.fromkeys(["jpeg", "tiff", "svg", "pdf"], plot),
}


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize("share", [0.3, 0.97])
def test_a_full_disk_is_noticed_and_the_old_file_is_kept(tmp_path, ending, share):
    resource = pytest.importorskip("resource")
    WRITERS[ending](path := tmp_path / f"a.{ending}")
    old, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(old)), limits[1]))
    try:
        with pytest.raises(OSError, match=f"Cannot write .*a.{ending}: File too large"):
            WRITERS[ending](path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [old]


def test_standard_input_is_read_from_where_it_stands(tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text("9 9\n1 2\n3 4\n")
    with open(tmp_path / "a.txt") as stream:
        stream.buffer.read(4)
        monkeypatch.setattr(sys, "stdin", stream)
        assert ov.io.read_table("-").numbers().tolist() == [[1, 2], [3, 4]]


def test_a_pipe_that_claims_to_be_seekable(monkeypatch):
    class WindowsPipe(io.FileIO):
        def seekable(self):
            return True

    outlet, inlet = os.pipe()
    os.write(inlet, b"1 2\n3 4\n")
    os.close(inlet)
    with WindowsPipe(outlet) as pipe:
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))
        assert len(ov.io.read_table("-")) == 2
