"""Following corners through the frames of a video."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from outvote.features.alignment import find_patches
from outvote.features.harris import MARGIN, find_corners
from outvote.features.matching import match
from outvote.features.patches import smoothed
from outvote.features.records import Matches
from outvote.numerics.checks import whole
from outvote.spatial.sweep import nearest_points

# The share of the image's longer side that a corner moves in one frame, as in a quick pan.
FASTEST = 0.1
# Corners detected for each track, to show how the image moves.
SPARE_CORNERS = 2
# Pixels from a new track to the living ones: half a patch.
SPACING = 5.0
# Frames. A shorter track is as a rule a chance resemblance.
SHORTEST = 3
# Tracks times frames, which is 800 MB.
MOST_POSITIONS = 10**8


def track(frames: Iterable[Any], max_features: int = 1000) -> np.ndarray:
    """Tracks of shape (tracks, frames, 2), with NaN where unseen, as `segment_tracks` takes them.

    Each track's patch is aligned from frame to frame, and new corners replace the tracks that are lost.

    Args:
        frames: Gray or RGB images of one size, as from `io.read_frames`. Only two are held at a time.
        max_features: The most tracks in one frame.
    """
    whole("max_features", max_features, 1)
    history: list[tuple[np.ndarray, np.ndarray]] = []
    numbers, points, velocities, total, before = np.empty(0, int), np.empty((0, 2)), np.empty((0, 2)), 0, None
    for frame in frames:
        image = smoothed(frame, f"frame {len(history) + 1}")
        features = find_corners(image, SPARE_CORNERS * max_features)
        if before is not None:
            if image.shape != before[0].shape:
                sizes = (f"{width}×{height}" for height, width in (image.shape, before[0].shape))
                raise ValueError(
                    "Frame {} has {} pixels, but those before it have {}.".format(len(history) + 1, *sizes)
                )
            flow = match(before[1], features, radius=FASTEST * max(image.shape))
            kept, moved = _follow(before[0], image, points, velocities, flow)
            numbers, points, velocities = numbers[kept], moved, moved - points[kept]
        new = features.points[nearest_points(points, features.points, 1)[0][:, 0] > SPACING][
            : max_features - len(points)
        ]
        numbers, total = np.append(numbers, total + np.arange(len(new))), total + len(new)
        points, velocities = np.vstack([points, new]), np.vstack([velocities, np.zeros_like(new)])
        history.append((numbers, points))
        before = image, features
        if total * len(history) > MOST_POSITIONS:
            raise ValueError(f"At frame {len(history):,}, tracks times frames pass the limit of {MOST_POSITIONS:,}.")
    tracks = np.full((total, len(history), 2), np.nan, np.float32)
    for index, (numbers, points) in enumerate(history):
        tracks[numbers, index] = points
    return tracks[np.isfinite(tracks[..., 0]).sum(axis=1) >= min(SHORTEST, len(history))]


def _follow(
    first: np.ndarray, second: np.ndarray, points: np.ndarray, velocities: np.ndarray, flow: Matches
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the points that are found again, and where.

    Each is sought where the nearest matched corners went, and failing that where its own velocity leads.
    """
    guesses = [velocities]
    if len(flow) > 3 and len(points):
        shifts = (flow.x2 - flow.x1)[nearest_points(flow.x1, points, 3)[1]]
        guesses = [np.median(shifts, axis=1), velocities, shifts[:, 0]]
    found = np.full_like(points, np.nan)
    for guess in guesses:
        if len(lost := np.flatnonzero(np.isnan(found[:, 0]))):
            found[lost] = find_patches(first, second, points[lost], (points + guess)[lost])
    kept = np.flatnonzero(((found >= MARGIN - 1) & (found <= np.array(second.shape[::-1]) - MARGIN)).all(axis=1))
    return kept, found[kept]
