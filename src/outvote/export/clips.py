"""A video with its tracks painted in, each in the colour of its motion."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from outvote.imaging.gray import as_gray
from outvote.io.files import PathLike, atomic_write
from outvote.io.images import video

# Bright enough to stand out on a photo. The first six are Okabe and Ito's, which colour-blind readers can tell apart.
COLORS: tuple[str, ...] = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#f0e442")
COLORS += ("#7b4fe0", "#e6194b", "#8fd400", "#00d5c8", "#8c564b", "#0040c0")
OUTLIER_COLOR = "#909090"
CLIP_ENDINGS = (".gif", ".mp4", ".avi")
TRAIL = 6  # frames, which show a track's direction and hide little
GIF_SIDE = 640  # pixels; its writer holds every frame in memory


def color_of(label: int) -> str:
    """Give the colour that a structure or a motion has in every picture."""
    return OUTLIER_COLOR if label < 0 else COLORS[label % len(COLORS)]


def backdrop(frame: Any) -> Image.Image:
    """Give a frame in dim grey, on which colours show."""
    return Image.fromarray(as_gray(frame) // 3 * 2).convert("RGB")


def write_clip(path: PathLike, frames: Iterable[Any], tracks: Any, labels: Any, rate: float = 15.0) -> None:
    """Write the frames with their tracks as a .gif, or with the `photos` extra as .mp4 or .avi, at `rate` a second."""
    ending = Path(path).suffix.lower()
    if ending not in CLIP_ENDINGS:
        raise ValueError(f"Cannot write {path}: the name of a clip must end in {', '.join(CLIP_ENDINGS)}.")
    painted = _painted(frames, np.asarray(tracks), np.asarray(labels), GIF_SIDE if ending == ".gif" else None)
    if (first := next(painted, None)) is None:
        raise ValueError(f"Cannot write {path}: there are no frames.")
    with atomic_write(path) as stream:
        if ending == ".gif":
            first.save(stream, "GIF", save_all=True, append_images=painted, duration=round(1000 / rate), loop=0)
        else:
            video.encode(stream, ending[1:], map(np.asarray, itertools.chain([first], painted)), rate)


def _painted(frames: Iterable[Any], tracks: np.ndarray, labels: np.ndarray, side: int | None) -> Iterator[Image.Image]:
    for index, frame in zip(range(tracks.shape[1]), frames, strict=False):
        image = backdrop(frame)
        width = image.width
        image.thumbnail((side, side) if side else image.size)
        pen, radius = ImageDraw.Draw(image), max(max(image.size) / 320, 1.5)
        for track in np.flatnonzero(np.isfinite(tracks[:, index, 0])):
            trail = tracks[track, max(index - TRAIL, 0) : index + 1] * (image.width / width)
            trail, color = trail[np.isfinite(trail[:, 0])], color_of(labels[track])
            pen.line(trail.ravel().tolist(), color, round(radius / 2))
            pen.ellipse([*(trail[-1] - radius), *(trail[-1] + radius)], color)
        yield image
