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

# The strongest features of each image that are compared. They show the motion, in a fiftieth of the time of all.
COMPARED = 800
# Features that a frame keeps if it is only to be placed. More would not move its pose, and a video has many frames.
KEPT = 1500
# The share of the compared features that must match. With fewer, tracks would break before the next key frame.
LEAST_OVERLAP = 0.25
# The motion since the last key frame, as a share of the diagonal, beyond which they would break too.
MOST_MOTION = 0.06
# The same for one step. A larger step is that between photos, where every one counts.
MOST_STEP = 0.02
# The parallax that makes a key frame, as a share of the diagonal. GRIC sees less, but that does not measure depth.
LEAST_PARALLAX = 0.008
# So few images are cheap to adjust together, which is more accurate.
FEW = 30
# Among few, this share of the diagonal is therefore enough.
LEAST_PARALLAX_OF_FEW = 0.002


def choose_key_frames(photos: Iterable[Photo], count: int) -> Iterator[tuple[Photo, bool]]:
    """Yield each photo, and whether it is a key frame. In an unordered set all are, since none repeats the last.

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
