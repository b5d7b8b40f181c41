"""Images, as a viewer would show them."""

import re
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from outvote.io.files import PathLike, atomic_write, reading
from outvote.io.limits import MOST_PIXELS, check_limit

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
ENDINGS = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".ppm", ".pgm", ".pbm"}
STRIP_PIXELS = 2**17

# Our own limit on pixels is checked instead.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


def read_image(path: PathLike, gray: bool = False) -> np.ndarray:
    """An image as uint8, turned upright by its EXIF tag: (height, width, 3) in RGB, or (height, width) if `gray`."""
    with reading(path) as stream:
        try:
            image: Image.Image = Image.open(stream, formats=FORMATS)
        except UnidentifiedImageError:
            raise ValueError(f"it is damaged, or not an image in one of {', '.join(FORMATS)}") from None
        check_limit(image.width * image.height, MOST_PIXELS, "pixels")
        if gray:
            image.draft("L", None)  # a JPEG then decodes its brightness alone
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode[0] in "IF":
            image = _with_eight_bits(np.asarray(image))
        if image.has_transparency_data:
            image = _on_backdrop(image.convert("RGBA"))
        mode = "L" if gray else "RGB"
        return _as_array(image if image.mode == mode else image.convert(mode))


def _as_array(image: Image.Image) -> np.ndarray:
    """NumPy gets Pillow's pixels through two more copies, which cost little only while they stay in the cache."""
    pixels = np.empty((image.height, image.width) + ((3,) if image.mode == "RGB" else ()), np.uint8)
    rows = STRIP_PIXELS // image.width + 1
    for top in range(0, image.height, rows):
        pixels[top : top + rows] = np.asarray(image.crop((0, top, image.width, min(top + rows, image.height))))
    return pixels


def _with_eight_bits(values: np.ndarray) -> Image.Image:
    """Sensors store 10, 12 or 14 bits in 16, so white is the end of the range that is in use."""
    levels = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    levels -= min(levels.min(), 0)
    top = levels.max()
    white = 1 if values.dtype.kind == "f" and top <= 1 else 2 ** max(int(top).bit_length(), 8) - 1
    return Image.fromarray(np.rint(levels * (255 / white)).astype(np.uint8))


def _on_backdrop(image: Image.Image) -> Image.Image:
    """Transparent pixels hold arbitrary colours. Put behind them what shows the drawing: white, unless it is light."""
    visible = ImageStat.Stat(image.convert("L"), image.getchannel("A"))
    light = visible.sum[0] > 192 * visible.count[0]
    return Image.alpha_composite(Image.new("RGBA", image.size, "black" if light else "white"), image)


def write_image(path: PathLike, image: np.ndarray) -> None:
    """Write a uint8 image, grey, RGB or RGBA, in the format that the name's ending asks for."""
    ending = Path(path).suffix.lower()
    if ending not in ENDINGS:
        raise ValueError(f"Cannot write {path}: the name of an image must end in .png, .jpg, .tif or the like.")
    with atomic_write(path) as stream:
        kind = Image.registered_extensions()[ending]
        Image.fromarray(image).save(stream, kind, **({"quality": 95} if kind in ("JPEG", "WEBP") else {}))


def image_paths(folder: PathLike) -> list[Path]:
    """The images in a folder, without hidden ones, in natural order: 2.jpg comes before 10.jpg."""
    paths = [path for path in Path(folder).iterdir() if path.suffix.lower() in ENDINGS and path.name[0] != "."]
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda m: m[0].zfill(20), path.name.casefold()), path))
