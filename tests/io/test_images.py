import struct
import sys
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import outvote as ov
from outvote.io.images import open_image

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
    "palette.png": IMAGE.convert("P").remap_palette(list(range(255, -1, -1))),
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


THERMAL = np.tile(np.linspace(0, 1, 256), (64, 1))
HOT = np.where(np.arange(THERMAL.size).reshape(THERMAL.shape) % 5000 == 99, 40 + 9 * THERMAL, THERMAL)
SENSORS = {
    "just over 1": np.float32(THERMAL * 1.01),
    "signed floats": np.float32(2 * THERMAL - 1),
    "tiny floats": THERMAL * 1e-12,
    "doubles far from zero": 1e9 + THERMAL,
    "halves": np.float16(THERMAL * 20),
    "narrow": np.uint16(7000 + 400 * THERMAL),
    "narrow, with zeros": np.uint16(np.where(THERMAL, 7000 + 400 * THERMAL, 0)),
    "signed bytes": np.int8(THERMAL * 255 - 128),
    "signed, with no data": np.int16(np.where(THERMAL, 300 * THERMAL - 100, -32768)),
    "32 bits": np.uint32(4e9 + 300 * THERMAL),
    "largest float": np.float32(np.where(THERMAL, THERMAL * 200, -3.4e38)),
    "NaN": np.where(THERMAL, 290 + THERMAL, np.nan),
    "hot pixels": np.uint16(3000 + 1000 * HOT),
}


@pytest.mark.parametrize("name", SENSORS)
def test_a_sensor_keeps_its_contrast(tmp_path, name):
    tifffile.imwrite(tmp_path / "a.tif", SENSORS[name])
    row = ov.io.read_image(tmp_path / "a.tif", gray=True)[1].astype(int)
    assert len(set(row)) >= (120 if name == "hot pixels" else 185) and (np.diff(row) >= 0).all()
    full = ov.io.read_image(tmp_path / "a.tif", gray=True, full_depth=True)
    np.testing.assert_array_equal(full[:, 1:], SENSORS[name][:, 1:])
    assert np.ptp(full[1].astype(float)) <= 1.3 * np.ptp(full[1, 1:].astype(float))


def test_a_stated_no_data_value_becomes_the_darkest(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.int16([[5, 999, 7, 800]]), extratags=[(42113, "s", 0, "999")])
    assert ov.io.read_image(tmp_path / "a.tif", gray=True, full_depth=True).tolist() == [[5, 5, 7, 800]]


COLOURS = np.random.default_rng(0).integers(0, 4096, (24, 32, 3), np.uint16)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "planar.tif", "a.ppm"])
def test_twelve_bit_colour(tmp_path, name):
    path = tmp_path / name
    if name == "a.ppm":
        path.write_bytes(b"P6\n# a camera\n32 24\n4095\n" + COLOURS.astype(">u2").tobytes())
    elif name == "planar.tif":
        tifffile.imwrite(path, COLOURS.transpose(2, 0, 1), photometric="rgb", compression="lzw", byteorder=">")
    else:
        pytest.importorskip("cv2").imwrite(str(path), COLOURS[..., ::-1])
    np.testing.assert_array_equal(ov.io.read_image(path, full_depth=True), COLOURS)
    np.testing.assert_allclose(ov.io.read_image(path), COLOURS * (255 / 4095), atol=0.51)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16])
def test_white_is_zero(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[0, -1]]).astype(dtype), photometric="miniswhite")
    assert ov.io.read_image(tmp_path / "a.tif", gray=True).tolist() == [[255, 0]]


@pytest.mark.parametrize("ending", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_agrees_with_pillow(tmp_path, ending, orientation):
    image = IMAGE.copy()
    image.getexif()[0x0112] = orientation
    saved = image if ending == "jpg" else Image.fromarray(GRAY * np.uint16(257))
    saved.save(tmp_path / f"a.{ending}", exif=image.getexif())
    expected = np.asarray(ImageOps.exif_transpose(image), int)
    assert np.abs(ov.io.read_image(tmp_path / f"a.{ending}", gray=True) - expected).mean() < 2


def test_an_odd_exif_tag_does_no_harm(tmp_path):
    tags = struct.pack("<IH HHIHH HHI4s I", 8, 2, 274, 3, 1, 6, 0, 282, 2, 3, b"72", 0)  # a resolution as text
    IMAGE.save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0" + tags)
    assert ov.io.read_image(tmp_path / "a.jpg").shape == (48, 32, 3)


@pytest.mark.parametrize("ending", ["tif", "gif", "png", "webp"])
def test_a_stack_gives_all_its_frames(tmp_path, ending):
    first, *others = (Image.new("L", (16, 16), 40 * index) for index in range(5))
    first.save(path := tmp_path / f"a.{ending}", save_all=True, append_images=others, lossless=True)
    assert [frame[0, 0] for frame in ov.io.read_frames(path, gray=True)] == [0, 40, 80, 120, 160]
    with pytest.warns(ov.io.InputWarning, match="first of its 5"):
        ov.io.read_image(path)


def test_the_overviews_of_a_tiff_are_no_frames(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(GRAY[::2, ::2], subfiletype=1)
        file.write(GRAY)
    assert [frame.shape for frame in ov.io.read_frames(tmp_path / "a.tif", gray=True)] == [GRAY.shape]


def test_heic(tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Maker"
    heif = pytest.importorskip("pillow_heif").from_bytes("L", (32, 48), np.rot90(GRAY).tobytes())
    heif.save(tmp_path / "a.HEIC", quality=95, exif=exif.tobytes())
    (path,) = ov.io.image_paths(tmp_path)
    assert np.abs(ov.io.read_image(path, gray=True) - GRAY.astype(int)).mean() < 2
    with open_image(path) as image:
        assert image.getexif()[0x010F] == "Maker"
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImportError, match=r"a.HEIC.*outvote\[heic\]"):
        ov.io.read_image(path)


def test_photos_in_unread_formats_are_named(tmp_path):
    for name in "a.jpg", "a.dng", "b.NEF":
        (tmp_path / name).touch()
    with pytest.warns(ov.io.InputWarning, match="left out b.NEF[.]"):
        assert ov.io.image_paths(tmp_path) == [tmp_path / "a.jpg"]


@pytest.mark.parametrize("ending", ["png", "tif", "jpg", "webp"])
@pytest.mark.parametrize("channels", [1, 3])
def test_sixteen_bits_and_xmp_are_written(tmp_path, ending, channels):
    path, packet = tmp_path / f"a.{ending}", '<x:xmpmeta xmlns:x="adobe:ns:meta/">é</x:xmpmeta>'
    pixels = np.dstack([GRAY * np.uint16(256) + 7] * channels)
    ov.io.write_image(path, pixels, xmp=packet)
    assert packet.encode() in path.read_bytes()
    Image.open(path).load()
    back = pytest.importorskip("cv2").imread(str(path), -1).reshape(*GRAY.shape, -1)[..., 0]
    exact = ending in ("png", "tif")
    np.testing.assert_allclose(back, pixels[..., 0] if exact else GRAY.astype(int), atol=0 if exact else 5)


def test_a_deep_drawing_on_a_transparent_sheet(tmp_path):
    pixels = np.full((9, 9, 4), (0, 0, 0, 0), np.uint16)
    pixels[4, :, 3] = 65535
    for name in "a.png", "a.tif":
        ov.io.write_image(tmp_path / name, pixels)
        assert ov.io.read_image(tmp_path / name, gray=True)[3:5, 0].tolist() == [255, 0]


@pytest.mark.parametrize("bands, used", [(2, 1), (6, 3)])
def test_bands_that_are_not_used_are_named(bands, used, tmp_path):
    pixels = np.zeros((8, 8, bands), np.uint8)
    extra = ["unspecified"] * (bands - 1)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="minisblack", planarconfig="contig", extrasamples=extra)
    with pytest.warns(ov.io.InputWarning, match=f"first {used} of a TIFF's {bands} bands"):
        ov.io.read_image(tmp_path / "a.tif")
