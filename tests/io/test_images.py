import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import outvote as ov

GRAY = np.add.outer(np.arange(32) * 4, np.arange(48) * 2).astype(np.uint8)
GRAY[:8, :8] = 255
IMAGE = Image.fromarray(GRAY)
SAVED_AS = {
    "grey.png": IMAGE,
    "é b.JPG": IMAGE.convert("RGB"),
    "sixteen.png": Image.fromarray(GRAY.astype(np.uint16) * 257),
    "sixteen.TIF": Image.fromarray((GRAY.astype(np.uint16) * 257).astype(">u2")),
    "twelve in sixteen.tif": Image.fromarray(GRAY.astype(np.uint16) * 16),
    "float.tiff": Image.fromarray(GRAY / np.float32(255)),
    "palette.png": IMAGE.convert("RGB").quantize(256),
    "alpha.png": IMAGE.convert("RGBA"),
    "cmyk.jpg": IMAGE.convert("CMYK"),
    "cmyk.tif": IMAGE.convert("CMYK"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_mode_gives_the_same_image(tmp_path, name):
    SAVED_AS[name].save(tmp_path / name, **({"quality": 100} if name.lower().endswith("jpg") else {}))
    gray, colour = ov.io.read_image(tmp_path / name, gray=True), ov.io.read_image(tmp_path / name)
    assert gray.dtype == colour.dtype == np.uint8
    np.testing.assert_allclose(gray.astype(int), GRAY, atol=2)
    np.testing.assert_allclose(colour.astype(int), np.dstack([GRAY] * 3), atol=2)


@pytest.mark.parametrize("ending", ["jpg", "png", "tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation(tmp_path, ending, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(GRAY, turns)).save(tmp_path / f"a.{ending}", exif=exif)
    assert np.abs(ov.io.read_image(tmp_path / f"a.{ending}", gray=True) - GRAY.astype(int)).mean() < 2


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_on_a_transparent_sheet_stays_visible(tmp_path, ink):
    pixels = np.full((9, 9, 4), (ink, ink, ink, 0), np.uint8)
    pixels[4, :, 3] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert ov.io.read_image(tmp_path / "a.png", gray=True)[3:5, 0].tolist() == [255 - ink, ink]


@pytest.mark.parametrize("ending", ["jpg", "png", "tif"])
def test_damaged_images_are_refused(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    ov.io.write_image(path, np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8))
    for content in (path.read_bytes()[:2000], b"x,y\n1,2\n", b""):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"Cannot read .*a.{ending}"):
            ov.io.read_image(path)


@pytest.mark.parametrize("side", [13_300, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    IMAGE.save(tmp_path / "a.png")
    content = bytearray((tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(ValueError, match="pixels.*limit"):
        ov.io.read_image(tmp_path / "a.png")


def test_a_large_image_keeps_every_pixel(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (701, 503, 3), np.uint8)
    ov.io.write_image(tmp_path / "a.bmp", pixels)
    np.testing.assert_array_equal(ov.io.read_image(tmp_path / "a.bmp"), pixels)


def test_frames_of_a_folder_come_in_natural_order(tmp_path):
    for name, level in (("f10.PNG", 3), ("f2.png", 2), ("F1.png", 1), ("._f1.png", 9)):
        ov.io.write_image(tmp_path / name, np.full((2, 2), level, np.uint8))
    (tmp_path / "notes.txt").touch()
    assert [frame[0, 0] for frame in ov.io.read_frames(tmp_path, gray=True)] == [1, 2, 3]


def test_frames_of_a_video(tmp_path):
    cv2 = pytest.importorskip("cv2")
    writer = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
    for red in range(0, 250, 5):
        writer.write(np.full((48, 64, 3), (0, 0, red), np.uint8))
    writer.release()
    reds = [frame[9, 9, 0] for frame in ov.io.read_frames(tmp_path / "a.avi")]
    np.testing.assert_allclose(reds, range(0, 250, 5), atol=5)
    (tmp_path / "a.avi").write_bytes((tmp_path / "a.avi").read_bytes()[:-3000])
    (tmp_path / "a.mp4").write_bytes(b"\0\0\0\x0cftypisom\0\0\1\0mdat" + bytes(100))
    for name in ("a.avi", "a.mp4"):
        with pytest.raises(ValueError, match="cut short"):
            list(ov.io.read_frames(tmp_path / name))
    (tmp_path / "b.mp4").write_text("no video")
    with pytest.raises(ValueError, match="b.mp4: it is damaged, or not a video"):
        list(ov.io.read_frames(tmp_path / "b.mp4"))
