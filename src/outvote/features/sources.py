"""The many images that a panorama or a 3D model is made from: a folder, a video, or a list of files or arrays."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from outvote.imaging.gray import as_bytes
from outvote.io import image_paths, read_frames, read_image
from outvote.io.files import PathLike
from outvote.io.images import is_sequence


class Shot(NamedTuple):
    """One image, which may not have been read yet. `number` is its place in the list or the video."""

    number: int
    content: PathLike | np.ndarray

    @property
    def path(self) -> PathLike | None:
        return None if isinstance(self.content, np.ndarray) else self.content

    def read(self) -> np.ndarray:
        """Upright, in RGB."""
        if not isinstance(self.content, np.ndarray):
            return read_image(self.content)
        return self.content if self.content.ndim == 3 else np.dstack([self.content] * 3)


class Source:
    """Shots in order, as often as they are asked for. A video is decoded anew each time, to spare memory."""

    def __init__(self, images: Any) -> None:
        items = [images] if _is_path(images) or not isinstance(images, Iterable) else list(images)
        self.video = items[0] if len(items) == 1 and _is_video(items[0]) else None
        self.shots = [] if self.video else [shot for each in enumerate(items) for shot in _shots_of(*each)]

    def __iter__(self) -> Iterator[Shot]:
        return (Shot(*each) for each in enumerate(read_frames(self.video))) if self.video else iter(self.shots)


def _shots_of(number: int, item: Any) -> list[Shot]:
    if not _is_path(item):
        return [Shot(number, as_bytes(item, f"images[{number}]"))]
    if not os.path.exists(item):  # a misspelt name is a mistake, unlike a damaged file
        raise FileNotFoundError(f"Cannot read {item}: there is no such file or folder.")
    if not (paths := image_paths(item) if os.path.isdir(item) else [item]):
        raise ValueError(f"There are no images in {item}.")
    return [Shot(number, path) for path in paths]


def _is_path(item: Any) -> bool:
    return isinstance(item, (str, os.PathLike))


def _is_video(item: Any) -> bool:
    return _is_path(item) and os.path.isfile(item) and is_sequence(item)
