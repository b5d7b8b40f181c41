import numpy as np
import pytest

import outvote as ov

av = pytest.importorskip("av")

NOISE = np.random.default_rng(0).integers(0, 255, (60, 48, 64, 3), np.uint8)


def record(path, frames, codec="mjpeg", layout="yuvj420p", source="rgb24", **options):
    with av.open(str(path), "w", options=options) as file:
        track = file.add_stream(codec, 25, width=frames[0].shape[1], height=frames[0].shape[0], pix_fmt=layout)
        for frame in frames:
            file.mux(track.encode(av.VideoFrame.from_ndarray(frame, source)))
        file.mux(track.encode())
    return path


def test_colours_agree_with_another_writer(tmp_path):
    cv2 = pytest.importorskip("cv2")
    writer = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
    for red in range(0, 250, 5):
        writer.write(np.full((48, 64, 3), (0, 0, red), np.uint8))
    writer.release()
    reds = [frame[9, 9, 0] for frame in ov.io.read_frames(tmp_path / "a.avi")]
    np.testing.assert_allclose(reds, range(0, 250, 5), atol=5)


@pytest.mark.parametrize("ending", ["avi", "mov", "mkv"])
def test_a_video_that_is_cut_short_is_refused(tmp_path, ending):
    path = record(tmp_path / f"a.{ending}", NOISE, **({"movflags": "faststart"} if ending == "mov" else {}))
    assert len(list(ov.io.read_frames(path))) == 60
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(ValueError, match="cut short"):
        list(ov.io.read_frames(path))


@pytest.mark.parametrize("name", ["b.mp4", "b.txt"])
def test_text_is_no_video(tmp_path, name):
    (tmp_path / name).write_text("no video\n" * 500)
    with pytest.raises(ValueError, match=f"{name}: it is damaged, or not a video"):
        list(ov.io.read_frames(tmp_path / name))


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "a.avi", NOISE[:2])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.avi\n")
    with pytest.raises(ValueError, match="not a video"):
        list(ov.io.read_frames("list.mp4"))


@pytest.mark.parametrize(("ending", "before"), [("avi", 0), ("avi", 8), ("mov", 0), ("mkv", 0)])
def test_the_frames_after_a_damaged_one_are_read(tmp_path, ending, before):
    content, at = bytearray(record(path := tmp_path / f"a.{ending}", NOISE).read_bytes()), -1
    for _ in range(20):
        at = content.index(b"\xff\xd8\xff", at + 1)
    content[at - before : at + 700] = bytes(700 + before)
    path.write_bytes(content)
    with pytest.warns(ov.io.InputWarning, match="left out: 20[.]|59 of its 60"):
        assert len(list(ov.io.read_frames(path))) == 59


@pytest.mark.parametrize("share", [0.2, 0.4, 0.6, 0.8])
def test_damage_within_a_frame_of_h264_is_named(tmp_path, share):
    frames = np.tile(NOISE[:12] // 8, (1, 4, 4, 1))  # large enough for FFmpeg to divide them among threads
    content = bytearray(record(path := tmp_path / "a.mp4", frames, "libx264", "yuv420p").read_bytes())
    with av.open(str(path)) as file:
        packet = list(file.demux())[int(share * len(frames))]
        start, stop = packet.pos + packet.size * 7 // 8, packet.pos + packet.size
    content[start:stop] = bytes(stop - start)
    path.write_bytes(content)
    with pytest.warns(ov.io.InputWarning, match="damaged frames are patched"):
        assert len(list(ov.io.read_frames(path))) == len(frames)


@pytest.mark.parametrize(
    ("entries", "shown"),
    [
        ((0, 1, -1, 0), lambda frame: np.rot90(frame, -1)),  # as a phone that is held upright writes it
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda frame: np.rot90(frame, 2)),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_a_portrait_video_is_upright(tmp_path, entries, shown):
    path = record(tmp_path / "a.mov", NOISE[:1])
    (stored,), content = ov.io.read_frames(path), bytearray(path.read_bytes())
    at, (a, b, c, d) = content.index(b"tkhd") + 44, entries
    content[at : at + 20] = (np.array([a, b, 0, c, d]) << 16).astype(">i4").tobytes()
    path.write_bytes(content)
    np.testing.assert_array_equal(next(ov.io.read_frames(path)), shown(stored))


def test_a_thermal_video_keeps_its_contrast(tmp_path):
    frame = np.tile(np.arange(7000, 7256, dtype=np.uint16), (16, 1))
    path = record(tmp_path / "a.mkv", [frame], "ffv1", "gray16le", "gray16le")
    assert next(ov.io.read_frames(path, gray=True))[0].tolist() == list(range(256))
    np.testing.assert_array_equal(next(ov.io.read_frames(path, gray=True, full_depth=True)), frame)


@pytest.mark.parametrize("ending", ["mp4", "avi", "gif"])
def test_a_clip_of_odd_size_is_written_whole(tmp_path, ending):
    frames = [np.full((45, 63), level, np.uint8) for level in (30, 90, 150, 210)]
    ov.export.write_clip(tmp_path / f"a.{ending}", frames, np.empty((0, 4, 2)), [], rate=29.97)
    back = np.array(list(ov.io.read_frames(tmp_path / f"a.{ending}", gray=True)), int)
    np.testing.assert_allclose(back, np.array(frames) // 3 * 2, atol=3)
