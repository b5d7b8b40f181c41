"""The images that go in: a folder, a video, or a list of files or arrays."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from outvote.io import image_paths, read_frames, read_image
from outvote.io.files import reading
from outvote.reconstruction.store import digest

FULL_FRAME_DIAGONAL = math.hypot(36, 24)  # mm
MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}  # in each of EXIF's units of resolution
PLAUSIBLE_FOCALS = 0.15, 50.0  # in image diagonals


class Shot(NamedTuple):
    """One image, which may not have been read yet."""

    name: str
    content: Path | np.ndarray

    def checksum(self) -> str:
        if not isinstance(self.content, Path):
            return digest(self.content)
        with reading(self.content) as stream:
            return digest(stream.read())

    def read(self) -> np.ndarray:
        """Upright, in RGB."""
        if isinstance(self.content, Path):
            return read_image(self.content)
        return self.content if self.content.ndim == 3 else np.repeat(self.content[..., None], 3, axis=2)


class Source:
    """Shots in order, as often as they are asked for. A video is decoded anew each time, to spare memory."""

    def __init__(self, images: Any) -> None:
        self.video, self.shots = None, []
        if not isinstance(images, (str, os.PathLike)):
            self.shots = [_as_shot(index, image) for index, image in enumerate(images)]
        elif os.path.isdir(images):
            self.shots = [Shot(path.name, path) for path in image_paths(images)]
            if not self.shots:
                raise ValueError(f"There are no images in {images}.")
        else:
            self.video = images
        if repeated := [name for name, count in Counter(shot.name for shot in self.shots).items() if count > 1]:
            raise ValueError(f"Two images are called {repeated[0]}, but the results tell them apart by name.")

    def __iter__(self) -> Iterator[Shot]:
        if self.video is None:
            return iter(self.shots)
        return (Shot(_frame_name(index), frame) for index, frame in enumerate(read_frames(self.video)))


def _frame_name(index: int) -> str:
    return f"{index:06}.jpg"


def _as_shot(index: int, image: Any) -> Shot:
    if isinstance(image, (str, os.PathLike)):
        return Shot(Path(image).name, Path(image))
    array = np.asarray(image)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,)) or not array.size:
        raise ValueError(
            f"images[{index}] must be a path or a grey or RGB array of uint8, not {array.dtype} {array.shape}."
        )
    return Shot(_frame_name(index), array)


def read_lens(path: Path) -> tuple[str, float]:
    """From EXIF: a name that photos with one lens setting share, and the focal length in image diagonals, or NaN."""
    tag = ExifTags.Base
    try:
        with Image.open(path) as image:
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
    except (OSError, ValueError, TypeError, SyntaxError, ArithmeticError):  # damaged tags are as good as none
        return "", math.nan
    return name, focal if PLAUSIBLE_FOCALS[0] < focal < PLAUSIBLE_FOCALS[1] else math.nan
