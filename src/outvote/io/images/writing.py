"""Encoding still images."""

import struct
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

from outvote.io.files import PathLike, atomic_write

FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".jfif": "JPEG", ".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF"}
FORMATS |= {".bmp": "BMP", ".gif": "GIF", ".webp": "WEBP", ".ppm": "PPM", ".pgm": "PPM", ".pbm": "PPM", ".pfm": "PPM"}
LONGEST_SIDES = {"JPEG": 65_500, "WEBP": 16_383, "GIF": 65_535}  # pixels
# On libjpeg's scale up to 100. At 95 the artefacts lie below a camera's noise.
QUALITY = 95
# Where XMP goes, from part 3 of Adobe's specification.
JPEG_XMP, PNG_XMP, TIFF_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"iTXtXML:com.adobe.xmp\0\0\0\0\0", 700
PNG_HEADER_BYTES = 33


def write_image(path: PathLike, image: np.ndarray, xmp: str | None = None) -> None:
    """Write a gray, RGB or RGBA image in the format that the name's ending asks for.

    PNG and TIFF keep uint16, which other formats round to eight bits. TIFF also holds any other type of number, and
    PFM gray floats. `xmp` is a packet of metadata for JPEG, PNG, TIFF and WebP.
    """
    kind, image, packet = image_format(path), np.asarray(image), (xmp or "").encode()
    if not image.size or not (image.ndim == 2 or (image.ndim == 3 and 1 <= image.shape[2] <= 4)):
        raise ValueError(f"Cannot write {path}: an image has shape (height, width[, channels]), not {image.shape}.")
    if max(image.shape) > LONGEST_SIDES.get(kind, np.inf):
        raise ValueError(f"Cannot write {path}: {kind} holds {LONGEST_SIDES[kind]:,} pixels a side. Use PNG or TIFF.")
    image = image[..., 0] if image.shape[2:] == (1,) else image
    if Path(path).suffix.lower() == ".pfm" and image.ndim == 2:
        image = image.astype(np.float32)
    elif image.dtype not in (bool, np.uint8, np.uint16) and (kind != "TIFF" or image.dtype.kind not in "iuf"):
        raise ValueError(f"Cannot write {path}: {kind} holds no {image.dtype}. Use uint8, or numbers in a TIFF.")
    with atomic_write(path) as stream:
        if kind == "TIFF":
            _write_tiff(stream, image, packet)
        elif kind == "PNG":
            _write_png(stream, image, packet)
        else:
            _write_with_pillow(stream, image, packet, kind)


def image_format(path: PathLike) -> str:
    """Name the format that `write_image` takes from a name."""
    if (kind := FORMATS.get(Path(path).suffix.lower())) is None:
        raise ValueError(f"Cannot write {path}: the name of an image must end in .png, .jpg, .tif or the like.")
    return kind


def holds(path: PathLike, dtype: np.dtype) -> bool:
    """Tell whether an image of this name keeps pixels of this type as they are."""
    return dtype == np.uint8 or image_format(path) == "TIFF" or (image_format(path) == "PNG" and dtype == np.uint16)


def _write_tiff(stream: IO[bytes], image: np.ndarray, xmp: bytes) -> None:
    import tifffile

    channels = np.atleast_3d(image).shape[2]
    tifffile.imwrite(
        stream,
        image,
        photometric="rgb" if channels > 2 else "minisblack",
        extrasamples=["unassalpha"] if channels in (2, 4) else None,
        extratags=[(TIFF_XMP, "B", len(xmp), xmp, True)] if xmp else None,
        metadata=None,
    )


def _write_png(stream: IO[bytes], image: np.ndarray, xmp: bytes) -> None:
    import imagecodecs

    pixels = image * np.uint8(255) if image.dtype == bool else np.ascontiguousarray(image)
    content, chunk = memoryview(imagecodecs.png_encode(pixels)), PNG_XMP + xmp
    stream.write(content[:PNG_HEADER_BYTES])
    if xmp:
        stream.write(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)))
    stream.write(content[PNG_HEADER_BYTES:])


def _write_with_pillow(stream: IO[bytes], image: np.ndarray, xmp: bytes, kind: str) -> None:
    from PIL import Image

    if image.dtype == np.uint16:
        image = ((image + np.uint32(128)) // 257).astype(np.uint8)
    options: dict[str, Any] = {"quality": QUALITY} if kind in ("JPEG", "WEBP") else {}
    if xmp and kind == "JPEG":
        options["extra"] = b"\xff\xe1" + struct.pack(">H", 2 + len(JPEG_XMP + xmp)) + JPEG_XMP + xmp
    if xmp and kind == "WEBP":
        options["xmp"] = xmp
    Image.fromarray(image).save(stream, kind, **options)
