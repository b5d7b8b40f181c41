"""From what users pass to named photos."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np

from outvote.features.pixels import as_bytes
from outvote.io import image_paths, progress, read_frames, read_image
from outvote.io.images import ENDINGS
from outvote.panorama.photos import Photo
from outvote.panorama.video import key_frames

LONGEST_PHOTO_SIDE = 32_766  # OpenCV's limit for warping


def load_photos(
    images: Any, scale: float, pool: Executor
) -> tuple[dict[str, tuple[Photo, np.ndarray]], dict[str, str]]:
    """Each readable photo with its size before scaling, and why the others are not."""
    sources = _sources(images)

    def load(source: Any) -> tuple[Photo, np.ndarray] | str:
        try:
            pixels = read_image(source) if _is_path(source) else source
        except (ValueError, OSError) as error:
            return str(error)
        photo = Photo(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3))
        if photo.size.max() * scale > LONGEST_PHOTO_SIDE:
            return f"It is over {LONGEST_PHOTO_SIDE:,} pixels long; give a smaller scale."
        return photo.reduced(scale), photo.size

    loaded = dict(zip(sources, progress(pool.map(load, sources.values()), "Reading", len(sources)), strict=True))
    failures = {name: each for name, each in loaded.items() if isinstance(each, str)}
    if len(loaded) - len(failures) < 2:
        count = len(loaded) - len(failures)
        raise ValueError(" ".join([f"A panorama needs two readable images or more, not {count}.", *failures.values()]))
    return {name: each for name, each in loaded.items() if not isinstance(each, str)}, failures


def _sources(images: Any) -> dict[str, Any]:
    """A path or an array for each name."""
    items = [images] if _is_path(images) or not isinstance(images, Iterable) else list(images)
    if (
        len(items) == 1
        and _is_path(items[0])
        and os.path.isfile(items[0])
        and Path(items[0]).suffix.lower() not in ENDINGS
    ):
        return {f"frame {number}": frame for number, frame in key_frames(progress(read_frames(items[0]), "Watching"))}
    sources: dict[str, Any] = {}
    for index, item in enumerate(items):
        if not _is_path(item):
            sources[f"image {index}"] = as_bytes(item, f"images[{index}]")
        elif os.path.exists(item):
            sources |= {str(path): path for path in (image_paths(item) if os.path.isdir(item) else [item])}
        else:  # a misspelt name is a mistake, unlike a damaged file
            raise FileNotFoundError(f"Cannot read {item}: there is no such file or folder.")
    return sources


def _is_path(item: Any) -> bool:
    return isinstance(item, (str, os.PathLike))
