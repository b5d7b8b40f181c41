"""The images in a folder."""

import re
import warnings
from pathlib import Path

from outvote.io.files import InputWarning, PathLike, listed, protect

ENDINGS = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp"}
ENDINGS |= {".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".hif"}
UNREAD_ENDINGS = {".avif", ".jxl", ".jp2", ".exr", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}


def image_paths(folder: PathLike) -> list[Path]:
    """List the images in a folder, without hidden ones, in natural order: 2.jpg comes before 10.jpg."""
    files = sorted((path for path in Path(folder).iterdir() if path.name[0] != "."), key=_natural_order)
    paths = [path for path in files if path.suffix.lower() in ENDINGS and not path.is_dir()]
    stems = {path.stem for path in paths}  # a camera may save each photo both raw and as JPEG
    if unread := [path.name for path in files if path.suffix.lower() in UNREAD_ENDINGS and path.stem not in stems]:
        message = f"{folder}: left out {listed(unread)}. Convert such files to JPEG, PNG or TIFF."
        warnings.warn(message, InputWarning, stacklevel=1)  # so that it is shown once, whoever lists the folder
    for path in paths:
        protect(path)
    return paths


def _natural_order(path: Path) -> tuple[str, Path]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold()), path
