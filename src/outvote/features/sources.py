"""The many images that a panorama or a 3D model is made from: a folder, a video, or a list of files or arrays."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from outvote.imaging.contrast import SAMPLE_SIZE
from outvote.imaging.gray import as_bytes, without_opacity
from outvote.io import image_paths, read_frames, read_image
from outvote.io.files import PathLike
from outvote.io.images import ENDINGS, is_sequence
from outvote.io.images.levels import shown

# The bulk of an image is this share of its pixels. The rest may be lamps and highlights.
BULK = 0.95
# A bulk below this level would get too few of the 256, as in linear data of a night scene.
DARK = 32


class Shot(NamedTuple):
    """One image, which may not have been read yet. `number` is its place in the list or the video."""

    number: int
    content: PathLike | np.ndarray

    @property
    def path(self) -> PathLike | None:
        return None if isinstance(self.content, np.ndarray) else self.content

    def read(self, full_depth: bool = False) -> np.ndarray:
        """Return it upright and in RGB. Without `full_depth` it has eight bits."""
        if not isinstance(self.content, np.ndarray):
            return _at_depth(read_image(self.content, full_depth=True), full_depth)
        return self.content if self.content.ndim == 3 else np.dstack([self.content] * 3)


class Source:
    """Shots in order, as often as they are asked for. A video is decoded anew each time, to spare memory.

    With `full_depth`, frames and arrays keep their type.
    """

    def __init__(self, images: Any, full_depth: bool = False) -> None:
        items = [images] if _is_path(images) or not isinstance(images, Iterable) else list(images)
        self.video = items[0] if len(items) == 1 and _is_video(items[0]) else None
        self.shots = [] if self.video else [shot for each in enumerate(items) for shot in _shots_of(*each, full_depth)]
        self.full_depth = full_depth

    def __iter__(self) -> Iterator[Shot]:
        if not self.video:
            return iter(self.shots)
        is_stack = Path(self.video).suffix.lower() in ENDINGS  # which may be linear, unlike a video of ten bits
        frames = read_frames(self.video, full_depth=self.full_depth or is_stack)
        return (Shot(number, _at_depth(frame, self.full_depth)) for number, frame in enumerate(frames))


def _at_depth(pixels: np.ndarray, full_depth: bool) -> np.ndarray:
    return pixels if full_depth else _unless_dark(shown(pixels, gray=False, full_depth=False), pixels)


def _unless_dark(reduced: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Keep the exposure of an image's eight bits, which textures show, unless too little is left for features."""
    if image.dtype == np.uint8 or np.quantile(reduced.flat[:: reduced.size // SAMPLE_SIZE | 1], BULK) >= DARK:
        return reduced
    return as_bytes(image, brighten=True)


def _shots_of(number: int, item: Any, full_depth: bool) -> list[Shot]:
    if not _is_path(item):
        colours = without_opacity(item, name := f"images[{number}]")
        if full_depth:
            return [Shot(number, colours[..., 0] if colours.shape[2] == 1 else np.ascontiguousarray(colours))]
        return [Shot(number, _unless_dark(as_bytes(colours, name), colours))]
    if not os.path.exists(item):  # a misspelt name is a mistake, unlike a damaged file
        raise FileNotFoundError(f"Cannot read {item}: there is no such file or folder.")
    if not (paths := image_paths(item) if os.path.isdir(item) else [item]):
        raise ValueError(f"There are no images in {item}.")
    return [Shot(number, path) for path in paths]


def _is_path(item: Any) -> bool:
    return isinstance(item, (str, os.PathLike))


def _is_video(item: Any) -> bool:
    return _is_path(item) and os.path.isfile(item) and is_sequence(item)
