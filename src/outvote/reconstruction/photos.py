"""The first stage: each image's features, with what else later stages need of it."""

import dataclasses
import functools
import hashlib
import importlib.util
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from outvote import features
from outvote.features.records import Features
from outvote.fitting.parallel import map_in_order
from outvote.geometry import Camera
from outvote.reconstruction.sources import Shot, Source, read_lens
from outvote.reconstruction.store import Arrays, Store, digest

MOST_FEATURES = 4000
TOLERANCE = 0.002  # of the image's diagonal: the error up to which a sighting counts while the model is rough


@dataclass(frozen=True, eq=False)
class Photo:
    """An image, reduced to its features. The arrays have a row for each, strongest first.

    Attributes:
        key: A digest of the content.
        lens: Photos of one size and one `lens` share their intrinsics.
        focal: In pixels, if EXIF gives it; else NaN.
        pixels: Where each feature is in the image.
        points: The same, less any distortion that is known beforehand.
        codes: The descriptors, in bytes, which is a quarter of their memory.
    """

    name: str
    key: str
    size: tuple[int, int]
    lens: str
    focal: float
    pixels: np.ndarray
    points: np.ndarray
    sizes: np.ndarray
    colors: np.ndarray
    codes: np.ndarray

    @property
    def diagonal(self) -> float:
        return math.hypot(*self.size)

    @property
    def middle(self) -> np.ndarray:
        return (np.array(self.size) - 1) / 2

    @property
    def tolerance(self) -> float:
        return max(TOLERANCE * self.diagonal, 2.0)

    def features(self) -> Features:
        descriptors = self.codes.astype(np.float32)
        descriptors /= np.sqrt(np.einsum("ij,ij->i", descriptors, descriptors) + 1e-9)[:, None]
        return Features(self.points, descriptors, self.sizes)

    def keeping(self, rows: Any) -> "Photo":
        """A copy with only some of the features."""
        arrays = {name: value[rows].copy() for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return dataclasses.replace(self, **arrays)


class Unusable(NamedTuple):
    name: str
    reason: str


class _Opened(NamedTuple):
    shot: Shot
    key: str
    stored: Arrays | None = None
    image: np.ndarray | None = None
    failure: str = ""


def read_photos(
    source: Source, camera: Camera | None, store: Store, workers: int | None, executor: Any
) -> Iterator[Photo | Unusable]:
    """Files are read here, so that an executor's workers need no access to them."""
    detector = "sift" if importlib.util.find_spec("cv2") else "corners"
    opened, again = _twice(map_in_order(functools.partial(_open, store, detector), source, workers, chunk_size=1))
    images = (each.image for each in opened)
    for found in map_in_order(functools.partial(_detect, detector), images, workers, executor, chunk_size=1):
        each = next(again)
        if found is not None:
            store.save("features", each.key, found)
        arrays = found or each.stored
        yield Unusable(each.shot.name, each.failure) if arrays is None else _as_photo(each, arrays, camera)


def _twice(items: Iterator[_Opened]) -> tuple[Iterator[_Opened], Iterator[_Opened]]:
    """Like `itertools.tee`, which would hold on to dozens of images. The second must lag behind the first."""
    waiting: list[_Opened] = []
    return (waiting.append(item) or item for item in items), (waiting.pop(0) for _ in itertools.count())  # type: ignore[func-returns-value]


def _open(store: Store, detector: str, shot: Shot) -> _Opened:
    try:
        if isinstance(shot.content, Path):
            with open(shot.content, "rb") as stream:
                key = digest(hashlib.file_digest(stream, "sha256").digest(), detector)
        else:
            key = digest(shot.content, detector)
        stored = store.load("features", key)
        return _Opened(shot, key, stored, None if stored else shot.read())
    except (OSError, ValueError) as error:
        return _Opened(shot, "", failure=str(error))


def _detect(detector: str, image: np.ndarray | None) -> Arrays | None:
    if image is None:
        return None
    found = getattr(features, detector)(image, MOST_FEATURES)
    size = np.array(image.shape[1::-1])
    x, y = np.clip(found.points.round().astype(int), 0, size - 1).T
    largest = np.abs(found.descriptors).max(axis=1, keepdims=True, initial=1e-9)
    codes = np.rint(found.descriptors * (127 / largest)).astype(np.int8)
    return {"size": size, "pixels": found.points, "sizes": found.sizes, "colors": image[y, x], "codes": codes}


def _as_photo(opened: _Opened, arrays: Arrays, camera: Camera | None) -> Photo:
    (name, content), (width, height), pixels = opened.shot, arrays["size"].tolist(), arrays["pixels"]
    lens, focal = read_lens(content) if isinstance(content, Path) else ("", math.nan)
    points = pixels if camera is None else Camera(camera.matrix).project(camera.rays(pixels))
    rest = arrays["sizes"], arrays["colors"], arrays["codes"]
    photo = Photo(name, opened.key, (width, height), lens, focal * math.hypot(width, height), pixels, points, *rest)
    return photo.keeping(np.isfinite(points[:, 0]))
