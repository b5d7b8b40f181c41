"""What a photo's EXIF tags say of its lens."""

import math

from PIL import ExifTags

from outvote.io.files import PathLike
from outvote.io.images import open_image

FULL_FRAME_DIAGONAL = math.hypot(36, 24)  # mm
MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}  # in each of EXIF's units of resolution
PLAUSIBLE_FOCALS = 0.15, 50.0  # in image diagonals


def read_lens(path: PathLike) -> tuple[str, float]:
    """From EXIF: a name that photos with one lens setting share, and the focal length in image diagonals, or NaN."""
    tag = ExifTags.Base
    try:
        with open_image(path) as image:
            exif, size = image.getexif(), image.size
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        settings = tag.Make, tag.Model, tag.LensModel, tag.FocalLength, tag.FocalLengthIn35mmFilm, tag.DigitalZoomRatio
        name = "|".join(str(tags.get(setting, "")) for setting in settings)
        focal = float(tags.get(tag.FocalLengthIn35mmFilm, 0)) / FULL_FRAME_DIAGONAL
        if not focal:
            density = float(tags.get(tag.FocalPlaneXResolution, 0))
            density /= MILLIMETRES.get(tags.get(tag.FocalPlaneResolutionUnit, 2), math.inf)
            # The density is that of the photo as it was taken, before any resizing.
            taken = tags.get(tag.ExifImageWidth, size[0]), tags.get(tag.ExifImageHeight, size[1])
            focal = float(tags.get(tag.FocalLength, 0)) * density / math.hypot(*taken)
    except (OSError, ValueError, TypeError, ImportError, ArithmeticError):  # damaged tags are as good as none
        return "", math.nan
    return name, focal if PLAUSIBLE_FOCALS[0] < focal < PLAUSIBLE_FOCALS[1] else math.nan
