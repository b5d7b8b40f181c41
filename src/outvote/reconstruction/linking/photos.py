"""The first stage: each image's features, with what else later stages need of it."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from outvote.features.records import Features
from outvote.features.sift.detector import sift
from outvote.features.sources import Shot, Source
from outvote.fitting.chunks import ASSUMED_WORKERS
from outvote.fitting.parallel import map_in_order
from outvote.geometry import Camera
from outvote.io.files import reading
from outvote.reconstruction.linking.exif import Tags, read_tags
from outvote.reconstruction.store import Arrays, Store, digest
from outvote.viewgraph.photos import Unusable, load_or_explain

# Features for each image. Matching takes time by the square of it, and weaker ones are seldom found again.
MOST_FEATURES = 6000
# The error up to which an observation counts while the model is rough, as a share of the image's diagonal.
TOLERANCE = 0.002


@dataclass(frozen=True, eq=False)
class Photo:
    """An image, reduced to its features. The arrays have a row for each, strongest first.

    Attributes:
        key: A digest of the content.
        tags: What EXIF says of it.
        pixels: Where each feature is in the image.
        points: The same, less any distortion that is known beforehand.
        codes: The descriptors, in bytes, which is a quarter of their memory.
    """

    name: str
    key: str
    size: tuple[int, int]
    tags: Tags
    pixels: np.ndarray
    points: np.ndarray
    sizes: np.ndarray
    colors: np.ndarray
    codes: np.ndarray

    @property
    def diagonal(self) -> float:
        return math.hypot(*self.size)

    @property
    def focal(self) -> float:
        """The focal length in pixels if EXIF gives it, and else NaN."""
        return self.tags.focal * self.diagonal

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


def name_of(shot: Shot) -> str:
    """What the results call an image."""
    return Path(shot.path).name if shot.path else f"{shot.number:06}.jpg"


def read_photos(
    source: Source, camera: Camera | None, store: Store, workers: int | None, executor: Executor | None
) -> Iterator[Photo | Unusable]:
    """Threads here read the files and the store, so that an executor's workers need access to neither."""
    if repeated := [name for name, count in Counter(map(name_of, source.shots)).items() if count > 1]:
        raise ValueError(f"Two images are called {repeated[0]}, but the results tell them apart by name.")

    def load(shot: Shot) -> tuple[str, Arrays | None, list[np.ndarray]]:
        arrays = store.load("features", key := _checksum(shot))
        return key, arrays, [] if arrays else [shot.read()]

    def read(shot: Shot) -> Photo | Unusable:
        loaded = load_or_explain(name_of(shot), lambda: load(shot))
        if isinstance(loaded, Unusable):
            return loaded
        key, arrays, images = loaded
        if not arrays:
            (arrays,) = map_in_order(_detect, images, 1, executor)
            store.save("features", key, arrays)
        return _as_photo(shot, key, arrays, camera)

    return map_in_order(read, source, workers or (None if executor is None else ASSUMED_WORKERS), chunk_size=1)


def _checksum(shot: Shot) -> str:
    if shot.path is None:
        return digest(shot.content)
    with reading(shot.path) as stream:
        return digest(stream.read())


def _detect(image: np.ndarray) -> Arrays:
    found = sift(image, MOST_FEATURES)
    size = np.array(image.shape[1::-1])
    x, y = np.clip(found.points.round().astype(int), 0, size - 1).T
    largest = np.abs(found.descriptors).max(axis=1, keepdims=True, initial=1e-9)
    codes = np.rint(found.descriptors * (127 / largest)).astype(np.int8)
    return {"size": size, "pixels": found.points, "sizes": found.sizes, "colors": image[y, x], "codes": codes}


def _as_photo(shot: Shot, key: str, arrays: Arrays, camera: Camera | None) -> Photo:
    name, (width, height), pixels = name_of(shot), arrays["size"].tolist(), arrays["pixels"]
    tags = read_tags(shot.path) if shot.path else Tags()
    points = pixels if camera is None else Camera(camera.matrix).project(camera.rays(pixels))
    rest = arrays["sizes"], arrays["colors"], arrays["codes"]
    photo = Photo(name, key, (width, height), tags, pixels, points, *rest)
    return photo.keeping(np.isfinite(points[:, 0]))
