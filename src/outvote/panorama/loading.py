"""From what users pass to named photos. Of a video, only the frames that a panorama needs."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from typing import Any

import numpy as np

from outvote.features.matching import match
from outvote.features.records import Features
from outvote.features.sources import Shot, Source
from outvote.io import progress
from outvote.io.images.levels import shown
from outvote.panorama.links import FIXED, LEAST_INLIERS, QUICK, RATIO, describe
from outvote.panorama.photos import Photo
from outvote.viewgraph.key_frames import mark_key_frames
from outvote.viewgraph.photos import load_or_explain, require_two, set_aside

LONGEST_PHOTO_SIDE = 32_766  # OpenCV's limit for warping
STRIDE = 0.35  # units from one frame to the next that is taken: they then share about three quarters
LEAST_MATCHED = 0.15  # of the corners; with fewer, as after a jerk, the next frame might not link at all
LEAST_MOVING = 0.05  # of the corners; fewer may all be mismatches in a frame that stands still


def load_photos(
    images: Any, scale: float, pool: Executor
) -> tuple[dict[str, tuple[Photo, np.ndarray]], dict[str, str]]:
    """Return each readable photo with its size before scaling, and why the others are not."""
    source = Source(images, full_depth=True)
    if source.video:
        shots = {f"frame {shot.number}": shot for shot in _key_frames(progress(source, "Watching"))}
    else:
        shots = {str(shot.path or f"image {shot.number}"): shot for shot in source}

    def load(name: str) -> tuple[str, tuple[Photo, np.ndarray]]:
        photo = _read(shots[name])
        if photo.size.max() * scale > LONGEST_PHOTO_SIDE:
            raise ValueError(f"It is over {LONGEST_PHOTO_SIDE:,} pixels long; give a smaller scale.")
        return name, (photo.reduced(scale), photo.size)

    left_out: dict[str, str] = {}
    attempts = pool.map(lambda name: load_or_explain(name, lambda: load(name)), shots)
    loaded = dict(set_aside(progress(attempts, "Reading", len(shots)), left_out))
    require_two(len(loaded), left_out, "A panorama needs two readable images or more")
    return loaded, left_out


def _read(shot: Shot) -> Photo:
    if (pixels := shot.read(full_depth=True)).dtype in (np.uint8, np.uint16):
        return Photo(pixels)
    with np.errstate(over="ignore"):  # what float32 cannot hold is a no-data value
        return Photo(shown(pixels.astype(np.float32), gray=False, full_depth=True))


def _key_frames(frames: Iterable[Shot]) -> Iterator[Shot]:
    """Yield the first and the last frame, and one whenever the view has moved on."""
    marked = mark_key_frames(frames, lambda frame: describe(_read(frame), *QUICK), _repeats)
    return (frame for frame, is_key in marked if is_key)


def _repeats(key: Features, features: Features, frame: Shot, steps: int) -> bool:
    matches = match(key, features, ratio=RATIO)
    distances = np.linalg.norm(matches.x2 - matches.x1, axis=1)
    moving = distances[distances > FIXED]
    moved = len(moving) > LEAST_MOVING * len(features) and np.median(moving) > STRIDE
    lost = len(matches) < LEAST_MATCHED * len(features)
    return len(features) <= LEAST_INLIERS or not (lost or moved)
