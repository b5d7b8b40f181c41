"""Reading still images, each format with the library that suits it."""

import importlib
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np

from outvote.io.extras import require
from outvote.io.files import InputWarning, PathLike, name_of, reading
from outvote.io.images.levels import filled, shown, upright
from outvote.io.images.pages import Page, content_of
from outvote.io.limits import MOST_BYTES, MOST_PIXELS, check_length, check_limit

TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")
HEIF = re.compile(rb"....ftyp(?:hei[cxms]|mif1)", re.DOTALL)
PLAIN_PNG = re.compile(rb"\x89PNG.{8}IHDR(.{4})(.{4})\x08([\x00\x02\x06])", re.DOTALL)  # gray, RGB or RGBA
# Chunks that make a PNG transparent or animated, and those that may say how it is turned.
PNG_EXTRAS = re.compile(rb"tRNS|acTL|eXIf|(?:tEXt|zTXt|iTXt)(?:XML|Raw|exif)")


def read_image(path: PathLike, gray: bool = False, full_depth: bool = False) -> np.ndarray:
    """Read an image, turned upright by its EXIF tag: (height, width, 3) in RGB, or (height, width) if `gray`.

    The result is uint8. With `full_depth` it has the file's own type and values, such as uint16 or float32.
    Only a lowest or highest value far from all others, such as a no-data mark, is moved close to them.
    """
    with reading(path) as stream:
        if not (found := pages(stream)):
            raise ValueError(f"it is damaged, or not an image in one of {', '.join(_pillow().FORMATS)}, HEIC")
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
def open_image(path: PathLike) -> Iterator[Any]:
    """Open an image with Pillow, for its metadata. No pixel is decoded."""
    with reading(path) as stream:
        yield (
            _heif().as_plugin.HeifImageFile(stream)
            if HEIF.match(content_of(stream, 12))
            else _pillow().open_image(stream)
        )


def pages(stream: IO[bytes]) -> list[Page]:
    """List the images in a file: one, those of a stack or an animation, or none if it is of another format."""
    head = content_of(stream, 1024)
    if TIFF.match(head):
        return _tiff_pages(stream)
    if HEIF.match(head):
        return [lambda _: _decode_heif(stream)]
    if (header := PLAIN_PNG.match(head)) and _is_plain_png(stream):
        check_limit(int.from_bytes(header[1]) * int.from_bytes(header[2]), MOST_PIXELS, "pixels")
        return [partial(_decode_plain_png, stream, header[3] == b"\0")]
    return _pillow().pages(stream, head)


def _pillow() -> Any:
    """Import it only for the files that need it, since that takes longer than a small image does."""
    return importlib.import_module("outvote.io.images.pillow")


def _is_plain_png(stream: IO[bytes]) -> bool:
    """Tell whether the chunks reach their end, and none is among the extras."""
    stream.seek(at := 8)
    while len(chunk := stream.read(12)) == 12 and not PNG_EXTRAS.match(chunk, 4) and chunk[4:8] != b"IEND":
        at = stream.seek(at + 12 + int.from_bytes(chunk[:4]))
    return chunk[4:8] == b"IEND"


def _decode_plain_png(stream: IO[bytes], is_gray: bool, gray: bool) -> np.ndarray:
    import imagecodecs

    if gray and not is_gray:
        return _pillow().decode(_pillow().open_image(stream), 0, gray)
    return np.atleast_3d(imagecodecs.spng_decode(content_of(stream)))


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
        return _pillow().decode(_pillow().open_image(stream), page.index, gray)  # it converts palettes and inks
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
