"""The frames of a pan that a panorama needs."""

from collections.abc import Iterable, Iterator

import numpy as np

from outvote.features.matching import match
from outvote.panorama.links import LEAST_INLIERS, QUICK, RATIO, describe
from outvote.panorama.photos import Photo

STRIDE = 0.35  # units: neighbours then share about three quarters
LEAST_MATCHED = 0.15  # of the corners; with fewer, as after a jerk, the next frame might not link at all


def key_frames(frames: Iterable[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """The first and the last frame, and one whenever the view has moved on, each with its number."""
    key, skipped = None, None
    for number, frame in enumerate(frames):
        features = describe(Photo(frame), *QUICK)
        if key is not None:
            matches = match(key, features, ratio=RATIO)
            moved = np.linalg.norm(matches.x2 - matches.x1, axis=1) > STRIDE
            lost = len(matches) < LEAST_MATCHED * len(features)
            if len(features) <= LEAST_INLIERS or not (lost or moved.mean() > 0.5):
                skipped = number, frame
                continue
        key, skipped = features, None
        yield number, frame
    if skipped:
        yield skipped
