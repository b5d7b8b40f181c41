"""Still images that Pillow opens. It converts any of eight bits; other libraries are quicker, or keep more bits."""

import re
import warnings
from functools import partial
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from outvote.io.images.levels import upright
from outvote.io.images.pages import Page, content_of
from outvote.io.limits import MOST_PIXELS, check_limit, read_records

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
DEEP_PNG = re.compile(rb"\x89PNG.{20}\x10", re.DOTALL)
START_OF_JPEG, END_OF_JPEG = b"\xff\xd8\xff", b"\xff\xd9"
BINARY_PNM = re.compile(rb"P([56])(?:(?:\s|#.*\n)+(\d+)){3}\s")  # the last number is the largest value
TRANSPOSES = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_270"}
TRANSPOSES |= {7: "TRANSVERSE", 8: "ROTATE_90"}
# Pixels that are copied out of Pillow at once. So few stay in the processor's cache.
STRIP_PIXELS = 2**17

# Our own limit on pixels is checked instead.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


def open_image(stream: IO[bytes]) -> Image.Image:
    """`Image.open` would import four more formats for a JPEG, and take its previews for frames."""
    if content_of(stream, len(START_OF_JPEG)) != START_OF_JPEG:
        return Image.open(stream, formats=FORMATS)
    from PIL.JpegImagePlugin import JpegImageFile

    return JpegImageFile(stream)


def pages(stream: IO[bytes], head: bytes) -> list[Page]:
    """List the images in a file that begins with `head`."""
    try:
        image = open_image(stream)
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
    return [partial(decode, image, index) for index in range(getattr(image, "n_frames", 1))]


def decode(image: Image.Image, index: int, gray: bool) -> np.ndarray:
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


def _decode_jpeg(stream: IO[bytes], image: Image.Image, gray: bool) -> np.ndarray:
    """Decode straight into an array. Only Pillow notices a file that is cut short, and turns one quickly."""
    import imagecodecs

    content = content_of(stream)
    if image.mode == "CMYK" or not content.endswith(END_OF_JPEG) or _orientation(image) in TRANSPOSES:
        return decode(image, 0, gray)
    return np.atleast_3d(imagecodecs.jpeg8_decode(content, outcolorspace="GRAYSCALE" if gray else "RGB"))


def _decode_png(stream: IO[bytes], image: Image.Image) -> np.ndarray:
    import imagecodecs

    content = content_of(stream)
    orientation = _orientation(image) if b"eXIf" in content else None  # to find that chunk, Pillow decodes the pixels
    return upright(np.atleast_3d(imagecodecs.png_decode(content)), orientation)


def _decode_pnm(stream: IO[bytes], start: int, shape: tuple[int, int, int]) -> np.ndarray:
    stream.seek(start)
    return read_records(stream, np.dtype(">u2"), int(np.prod(shape))).reshape(shape).astype(np.uint16)
