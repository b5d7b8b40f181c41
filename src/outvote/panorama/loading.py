"""From what users pass to named photos. Of a video, only the frames that a panorama needs."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from typing import Any

import numpy as np

from outvote.features.matching import match
from outvote.features.sources import Shot, Source
from outvote.io import progress
from outvote.panorama.links import LEAST_INLIERS, QUICK, RATIO, describe
from outvote.panorama.photos import Photo

LONGEST_PHOTO_SIDE = 32_766  # OpenCV's limit for warping
STRIDE = 0.35  # units from one frame to the next that is taken: they then share about three quarters
LEAST_MATCHED = 0.15  # of the corners; with fewer, as after a jerk, the next frame might not link at all


def load_photos(
    images: Any, scale: float, pool: Executor
) -> tuple[dict[str, tuple[Photo, np.ndarray]], dict[str, str]]:
    """Each readable photo with its size before scaling, and why the others are not."""
    source = Source(images)
    if source.video:
        shots = {f"frame {shot.number}": shot for shot in _key_frames(progress(source, "Watching"))}
    else:
        shots = {str(shot.path or f"image {shot.number}"): shot for shot in source}

    def load(shot: Shot) -> tuple[Photo, np.ndarray] | str:
        try:
            photo = Photo(shot.read())
        except (ValueError, OSError) as error:
            return str(error)
        if photo.size.max() * scale > LONGEST_PHOTO_SIDE:
            return f"It is over {LONGEST_PHOTO_SIDE:,} pixels long; give a smaller scale."
        return photo.reduced(scale), photo.size

    loaded = dict(zip(shots, progress(pool.map(load, shots.values()), "Reading", len(shots)), strict=True))
    failures = {name: each for name, each in loaded.items() if isinstance(each, str)}
    if (count := len(loaded) - len(failures)) < 2:
        raise ValueError(" ".join([f"A panorama needs two readable images or more, not {count}.", *failures.values()]))
    return {name: each for name, each in loaded.items() if not isinstance(each, str)}, failures


def _key_frames(frames: Iterable[Shot]) -> Iterator[Shot]:
    """The first and the last frame, and one whenever the view has moved on."""
    key, skipped = None, None
    for frame in frames:
        features = describe(Photo(frame.read()), *QUICK)
        if key is not None:
            matches = match(key, features, ratio=RATIO)
            moved = np.linalg.norm(matches.x2 - matches.x1, axis=1) > STRIDE
            lost = len(matches) < LEAST_MATCHED * len(features)
            if len(features) <= LEAST_INLIERS or not (lost or moved.mean() > 0.5):
                skipped = frame
                continue
        key, skipped = features, None
        yield frame
    if skipped:
        yield skipped
