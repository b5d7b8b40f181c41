"""Key frames: the images that add a viewpoint (after Torr, Fitzgibbon and Zisserman 1998)."""

import functools
from collections.abc import Iterable, Iterator

import numpy as np

from outvote.features.pairs import RELATIONS, relate
from outvote.features.records import Features
from outvote.models.views.homography import Homography
from outvote.reconstruction.linking.links import FEWEST_MATCHES
from outvote.reconstruction.linking.photos import Photo
from outvote.viewgraph.key_frames import mark_key_frames

COMPARED = 800  # the strongest features of each image
KEPT = 1500  # of a frame that is only to be placed
LEAST_OVERLAP = 0.25  # of those compared: with fewer matches, tracks would break before the next key frame
MOST_MOTION = 0.06  # of the diagonal, for the same reason
MOST_STEP = 0.02  # from one frame to the next: a larger step is that between photos, where every one counts
LEAST_PARALLAX = 0.008  # of the diagonal: GRIC sees a fraction of a pixel, which is too little to measure depth
FEW, LEAST_PARALLAX_OF_FEW = 30, 0.002  # so few images are cheap to adjust together, which is more accurate


def choose_key_frames(photos: Iterable[Photo], count: int) -> Iterator[tuple[Photo, bool]]:
    """Each photo, and whether it is a key frame. In an unordered set every photo is, since it follows a stranger.

    `count` is how many there are, or 0 if that is not known.
    """
    parallax = LEAST_PARALLAX_OF_FEW if 0 < count <= FEW else LEAST_PARALLAX
    marked = mark_key_frames(
        photos, lambda photo: photo.keeping(slice(COMPARED)).features(), functools.partial(_repeats, parallax)
    )
    return ((photo if is_key else photo.keeping(slice(KEPT)), is_key) for photo, is_key in marked)


def _repeats(least_parallax: float, key: Features, features: Features, frame: Photo, steps: int) -> bool:
    pair = relate((key, features), RELATIONS, FEWEST_MATCHES)
    if pair is None or pair.selection is None or len(matches := pair.inliers) < LEAST_OVERLAP * len(key):
        return False
    motion = np.quantile(np.linalg.norm(matches.x2 - matches.x1, axis=1), 0.9)
    if motion > min(MOST_MOTION, steps * MOST_STEP) * frame.diagonal:
        return False
    if isinstance(pair.fit.model, Homography):
        return True
    off_plane = pair.selection.ranking[1].fit.residuals[pair.fit.inliers]
    return bool(np.sort(off_plane)[len(off_plane) * 3 // 4] < least_parallax * frame.diagonal)
