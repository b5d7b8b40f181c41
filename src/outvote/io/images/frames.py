"""The frames of a video, of a stack or an animation, or of a folder of images."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from outvote.io.files import PathLike, name_of, reading
from outvote.io.images import video
from outvote.io.images.folders import ENDINGS, image_paths
from outvote.io.images.levels import shown
from outvote.io.images.reading import pages, read_image


def read_frames(source: PathLike, gray: bool = False, full_depth: bool = False) -> Iterator[np.ndarray]:
    """Yield one frame at a time, as `read_image` gives them. A video needs the `photos` extra."""
    if not os.path.isdir(source):
        return _frames_of_file(source, gray, full_depth)
    paths = image_paths(source)
    if not paths:
        raise ValueError(f"There are no images in {source}.")
    return (read_image(path, gray, full_depth) for path in paths)


def is_sequence(path: PathLike) -> bool:
    """Tell whether a file is a video, a stack or an animation, and so is meant for `read_frames`."""
    if Path(path).suffix.lower() not in ENDINGS:
        return True
    with reading(path) as stream:
        return len(pages(stream)) > 1


def _frames_of_file(path: PathLike, gray: bool, full_depth: bool) -> Iterator[np.ndarray]:
    with reading(path) as stream:
        found = pages(stream)
        frames = (page(gray) for page in found) if found else video.decode(stream, name_of(path), gray, full_depth)
        for pixels in frames:
            yield shown(pixels, gray, full_depth)
