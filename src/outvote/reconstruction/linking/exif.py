"""What a photo's EXIF tags say of its lens, of where it was taken, and of how it is stored."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from PIL.ExifTags import GPS, IFD, Base

from outvote.io.files import PathLike
from outvote.io.images import open_image

# The diagonal of 35 mm film, in millimetres.
FULL_FRAME_DIAGONAL = math.hypot(36, 24)
# The millimetres in each of EXIF's units of resolution.
MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}
# Focal lengths in diagonals, from the widest lens to 2,000 mm on a full frame. Tags beyond them are placeholders.
PLAUSIBLE_FOCALS = 0.15, 50.0

# Damaged tags are as good as none.
_DAMAGE = OSError, ValueError, TypeError, ImportError, ArithmeticError, LookupError, SyntaxError


class Fix(NamedTuple):
    """A GPS position in degrees and metres, and its stated standard deviation. The last two may be NaN."""

    latitude: float
    longitude: float
    height: float
    deviation: float


class Tags(NamedTuple):
    """A name that photos with one lens setting share, the focal length in diagonals, the GPS, and the orientation."""

    lens: str = ""
    focal: float = math.nan
    fix: Fix | None = None
    orientation: int = 1


def read_tags(path: PathLike) -> Tags:
    """Read a photo's tags. What is missing or damaged keeps its default."""
    found = Tags()
    with contextlib.suppress(*_DAMAGE), open_image(path) as image:
        exif = image.getexif()
        if exif.get(Base.Orientation) in range(1, 9):
            found = found._replace(orientation=int(exif[Base.Orientation]))
        with contextlib.suppress(*_DAMAGE):
            tags = {**exif, **exif.get_ifd(IFD.Exif)}
            found = found._replace(lens=_lens_name(tags), focal=_focal(tags, image.size))
        found = found._replace(fix=_fix(exif.get_ifd(IFD.GPSInfo)))
    return found


def _lens_name(tags: Mapping[int, Any]) -> str:
    settings = (
        Base.Make,
        Base.Model,
        Base.LensModel,
        Base.FocalLength,
        Base.FocalLengthIn35mmFilm,
        Base.DigitalZoomRatio,
    )
    return "|".join(str(tags.get(setting, "")) for setting in settings)


def _focal(tags: Mapping[int, Any], size: tuple[int, int]) -> float:
    focal = float(tags.get(Base.FocalLengthIn35mmFilm, 0)) / FULL_FRAME_DIAGONAL
    if not focal:
        density = float(tags.get(Base.FocalPlaneXResolution, 0))
        density /= MILLIMETRES.get(tags.get(Base.FocalPlaneResolutionUnit, 2), math.inf)
        # The density is that of the photo as it was taken, before any resizing.
        taken = tags.get(Base.ExifImageWidth, size[0]), tags.get(Base.ExifImageHeight, size[1])
        focal = float(tags.get(Base.FocalLength, 0)) * density / math.hypot(*taken)
    return focal if PLAUSIBLE_FOCALS[0] < focal < PLAUSIBLE_FOCALS[1] else math.nan


def _fix(tags: Mapping[int, Any]) -> Fix | None:
    """A receiver without a signal writes zeros, or the status V."""
    latitude = _degrees(tags[GPS.GPSLatitude]) * (-1 if "S" in str(tags[GPS.GPSLatitudeRef]) else 1)
    longitude = _degrees(tags[GPS.GPSLongitude]) * (-1 if "W" in str(tags[GPS.GPSLongitudeRef]) else 1)
    if (
        not (abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude))
        or tags.get(GPS.GPSStatus) == "V"
    ):
        return None
    height = float(tags.get(GPS.GPSAltitude, math.nan)) * (-1 if tags.get(GPS.GPSAltitudeRef) in (1, b"\x01") else 1)
    # The stated error is a radius, which two axes share.
    return Fix(latitude, longitude, height, float(tags.get(GPS.GPSHPositioningError, 0)) / math.sqrt(2) or math.nan)


def _degrees(parts: Any) -> float:
    degrees, minutes, seconds = map(float, parts)
    return degrees + minutes / 60 + seconds / 3600
