"""Decoding still images. Pillow converts any of eight bits; other libraries are quicker, or keep more bits."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from outvote.io.extras import require
from outvote.io.files import InputWarning, PathLike, name_of, reading
from outvote.io.images.levels import filled, shown, upright
from outvote.io.limits import MOST_BYTES, MOST_PIXELS, check_length, check_limit, read_records

PILLOW_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")
HEIF = re.compile(rb"....ftyp(?:hei[cxms]|mif1)", re.DOTALL)
DEEP_PNG = re.compile(rb"\x89PNG.{20}\x10", re.DOTALL)
PLAIN_PNG = re.compile(rb"\x89PNG.{8}IHDR(.{4})(.{4})\x08([\x00\x02\x06])", re.DOTALL)  # gray, RGB or RGBA
# Chunks that make a PNG transparent or animated, and those that may say how it is turned.
PNG_EXTRAS = re.compile(rb"tRNS|acTL|eXIf|(?:tEXt|zTXt|iTXt)(?:XML|Raw|exif)")
START_OF_JPEG, END_OF_JPEG = b"\xff\xd8\xff", b"\xff\xd9"
BINARY_PNM = re.compile(rb"P([56])(?:(?:\s|#.*\n)+(\d+)){3}\s")  # the last number is the largest value
TRANSPOSES = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_270"}
TRANSPOSES |= {7: "TRANSVERSE", 8: "ROTATE_90"}
# Pixels that are copied out of Pillow at once. So few stay in the processor's cache.
STRIP_PIXELS = 2**17

# Decodes one image of a file into (height, width, channels). Its argument says that gray will do.
Page = Callable[[bool], np.ndarray]

# Our own limit on pixels is checked instead.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


def read_image(path: PathLike, gray: bool = False, full_depth: bool = False) -> np.ndarray:
    """Read an image, turned upright by its EXIF tag: (height, width, 3) in RGB, or (height, width) if `gray`.

    The result is uint8. With `full_depth` it has the file's own type and values, such as uint16 or float32.
    Only a lowest or highest value far from all others, such as a no-data mark, is moved close to them.
    """
    with reading(path) as stream:
        if not (found := pages(stream)):
            raise ValueError(f"it is damaged, or not an image in one of {', '.join(PILLOW_FORMATS)}, HEIC")
        pixels = shown(found[0](gray), gray, full_depth)
    if len(found) > 1:
        warnings.warn(f"{name_of(path)}: using the first of its {len(found):,} images.", InputWarning, stacklevel=2)
    return pixels


def read_depth(path: PathLike) -> np.ndarray:
    """Read a depth image. Unlike `read_image`, this keeps the values that mark a pixel as unknown."""
    with reading(path) as stream:
        pixels = found[0](False) if (found := pages(stream)) else None
        if pixels is None or pixels.dtype == np.uint8 or pixels.shape[2] != 1:
            raise ValueError("it is no depth image, which has one channel of 16 bits or of floats")
    return pixels[..., 0]


@contextmanager
def open_image(path: PathLike) -> Iterator[Image.Image]:
    """Open an image with Pillow, for its metadata. No pixel is decoded."""
    with reading(path) as stream:
        yield _heif().as_plugin.HeifImageFile(stream) if HEIF.match(_content(stream, 12)) else _open(stream)


def _open(stream: IO[bytes]) -> Image.Image:
    """`Image.open` would import four more formats for a JPEG, and take its previews for frames."""
    if _content(stream, len(START_OF_JPEG)) != START_OF_JPEG:
        return Image.open(stream, formats=PILLOW_FORMATS)
    from PIL.JpegImagePlugin import JpegImageFile

    return JpegImageFile(stream)


def pages(stream: IO[bytes]) -> list[Page]:
    """List the images in a file: one, those of a stack or an animation, or none if it is of another format."""
    head = _content(stream, 1024)
    if TIFF.match(head):
        return _tiff_pages(stream)
    if HEIF.match(head):
        return [lambda _: _decode_heif(stream)]
    if (header := PLAIN_PNG.match(head)) and _is_plain_png(stream):
        check_limit(int.from_bytes(header[1]) * int.from_bytes(header[2]), MOST_PIXELS, "pixels")
        return [partial(_decode_plain_png, stream, header[3] == b"\0")]
    try:
        image = _open(stream)
    except (UnidentifiedImageError, SyntaxError):
        return []
    check_limit(image.width * image.height, MOST_PIXELS, "pixels")
    if DEEP_PNG.match(head):
        return [lambda _: _decode_png(stream, image)]
    if (header := BINARY_PNM.match(head)) and int(header[2]) > 255:
        shape = image.height, image.width, 1 if header[1] == b"5" else 3
        return [lambda _: _decode_pnm(stream, header.end(), shape)]
    if image.format == "JPEG":
        return [partial(_decode_jpeg, stream, image)]
    return [partial(_decode, image, index) for index in range(getattr(image, "n_frames", 1))]


def _decode(image: Image.Image, index: int, gray: bool) -> np.ndarray:
    image.seek(index)
    if gray:
        image.draft("L", None)  # a JPEG then decodes its brightness alone
    image.load()
    if transpose := TRANSPOSES.get(_orientation(image)):
        image = image.transpose(Image.Transpose[transpose])
    if image.mode[0] in "IF":
        return np.asarray(image)[..., None]
    mode = "RGBA" if image.has_transparency_data else "L" if gray else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    pixels, rows = np.empty((image.height, image.width, len(mode)), np.uint8), STRIP_PIXELS // image.width + 1
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        pixels[top : top + rows] = np.atleast_3d(np.asarray(strip))
    return pixels


def _orientation(image: Image.Image) -> Any:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError):  # viewers show a photo whose tags are damaged
        return None


def _content(stream: IO[bytes], length: int = -1) -> bytes:
    """Read from the start, and go back there."""
    stream.seek(0)
    content = stream.read(length)
    stream.seek(0)
    return content


def _decode_jpeg(stream: IO[bytes], image: Image.Image, gray: bool) -> np.ndarray:
    """Decode straight into an array. Only Pillow notices a file that is cut short, and turns one quickly."""
    import imagecodecs

    content = _content(stream)
    if image.mode == "CMYK" or not content.endswith(END_OF_JPEG) or _orientation(image) in TRANSPOSES:
        return _decode(image, 0, gray)
    return np.atleast_3d(imagecodecs.jpeg8_decode(content, outcolorspace="GRAYSCALE" if gray else "RGB"))


def _is_plain_png(stream: IO[bytes]) -> bool:
    """Tell whether the chunks reach their end, and none is among the extras."""
    stream.seek(at := 8)
    while len(chunk := stream.read(12)) == 12 and not PNG_EXTRAS.match(chunk, 4) and chunk[4:8] != b"IEND":
        at = stream.seek(at + 12 + int.from_bytes(chunk[:4]))
    return chunk[4:8] == b"IEND"


def _decode_plain_png(stream: IO[bytes], is_gray: bool, gray: bool) -> np.ndarray:
    import imagecodecs

    if gray and not is_gray:
        return _decode(_open(stream), 0, gray)
    return np.atleast_3d(imagecodecs.spng_decode(_content(stream)))


def _decode_png(stream: IO[bytes], image: Image.Image) -> np.ndarray:
    import imagecodecs

    content = _content(stream)
    orientation = _orientation(image) if b"eXIf" in content else None  # to find that chunk, Pillow decodes the pixels
    return upright(np.atleast_3d(imagecodecs.png_decode(content)), orientation)


def _decode_pnm(stream: IO[bytes], start: int, shape: tuple[int, int, int]) -> np.ndarray:
    stream.seek(start)
    return read_records(stream, np.dtype(">u2"), int(np.prod(shape))).reshape(shape).astype(np.uint16)


def _heif() -> Any:
    return require("pillow_heif", "heic", "A HEIC photo")


def _decode_heif(stream: IO[bytes]) -> np.ndarray:
    """The library turns the image upright."""
    image = _heif().open_heif(stream, convert_hdr_to_8bit=False)
    check_limit(image.size[0] * image.size[1], MOST_PIXELS, "pixels")
    return np.atleast_3d(np.array(image))


def _tiff_pages(stream: IO[bytes]) -> list[Page]:
    import tifffile

    file = tifffile.TiffFile(stream, name="image")  # a stream's own name may be a number
    found = [page.aspage() for page in file.pages]
    full = [page for page in found if not page.is_reduced and not page.is_mask] or found[:1]
    return [partial(_decode_tiff, stream, page) for page in full]


def _decode_tiff(stream: IO[bytes], page: Any, gray: bool) -> np.ndarray:
    from tifffile import EXTRASAMPLE, PHOTOMETRIC

    check_limit(page.imagedepth * page.imagelength * page.imagewidth, MOST_PIXELS, "pixels")
    check_limit(page.nbytes, MOST_BYTES, "bytes when unpacked")
    stream.seek(0)
    check_length(stream, max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))))
    if page.photometric not in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB):
        return _decode(Image.open(stream, formats=["TIFF"]), page.index, gray)  # Pillow converts palettes and inks
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    if planes.dtype.kind not in "buif":
        raise ValueError("its pixels are complex numbers")
    pixels = np.concatenate(planes, axis=2) if len(planes) > 1 else planes[0]
    # Bands without a stated meaning are shown as GIS programs show them: the first three as colours.
    has_alpha = bool(page.extrasamples) and page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED
    colors = pixels[..., : 3 if pixels.shape[2] - has_alpha >= 3 else 1]
    if (bands := pixels.shape[2] - has_alpha) > colors.shape[2]:
        warnings.warn(f"Using the first {colors.shape[2]} of a TIFF's {bands} bands.", InputWarning, stacklevel=2)
    colors = colors.astype(np.float32) if colors.dtype == np.float16 else colors
    if page.bitspersample in range(1, 8):
        colors = colors * np.uint8(255 // (2**page.bitspersample - 1))
    if "GDAL_NODATA" in page.tags and colors.dtype != np.uint8:
        colors = filled(colors, float(page.tags.valueof("GDAL_NODATA")))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colors = -colors if colors.dtype.kind == "f" else ~colors
    pixels = np.dstack([colors, pixels[..., -1]]) if has_alpha else colors
    return upright(pixels, page.tags.valueof("Orientation"))
