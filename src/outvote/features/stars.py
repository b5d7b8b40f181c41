"""Stars all look alike, so those of two images are paired by the patterns that they form."""

from typing import Any

import numpy as np

from outvote.features.records import Features, Matches
from outvote.imaging.gray import as_unit_gray
from outvote.imaging.smoothing import blur
from outvote.models.transforms.similarity import Similarity
from outvote.numerics.probability import gaussian_quantile

# A star is about this wide, and the sky's glow at least this wide, as standard deviations in pixels.
STAR, SKY = 1.2, 5.0
# A star stands this many sigmas above the sky, which noise does once in three million pixels.
LEAST_CONTRAST = 5.0
# In a star field, at most this share of the pixels does. A photo's edges are more.
MOST_BRIGHT = 0.05
# A star's centroid is taken within this many pixels of its peak.
RADIUS = 3
# At that distance a star has fallen below this share of its peak on every side, and an edge has not.
RIM = 0.5
# This many stars are kept, the brightest first. Fainter ones come and go between exposures.
MOST_STARS = 300
# Every so manieth pixel, in each direction, shows the noise.
NOISE_STRIDE = 3


def match_stars(image1: Any, image2: Any, seed: int) -> tuple[tuple[Features, Features], Matches] | None:
    """Return the stars of two images and their pairs, or None unless both show the same stars."""
    from outvote.registration import register  # few pairs get here, and it is slow to import

    first, second = find_stars(as_unit_gray(image1)), find_stars(as_unit_gray(image2))
    if not (found := register(first, second, Similarity, seed=seed)):
        return None
    one, other = (
        Features(xy, np.ones((len(xy), 1), np.float32), np.full(len(xy), 2.0 * RADIUS)) for xy in (first, second)
    )
    rows, partners = found.pairs.T
    return (one, other), Matches(found.pairs, first[rows], second[partners], np.ones(len(rows)))


def find_stars(gray: np.ndarray) -> np.ndarray:
    """Return the centroids (x, y) of small bright spots, the brightest first."""
    contrast = blur(gray, STAR) - blur(gray, SKY)
    noise = np.median(np.abs(contrast[::NOISE_STRIDE, ::NOISE_STRIDE])) / gaussian_quantile(1, 0.5)
    bright = contrast[RADIUS:-RADIUS, RADIUS:-RADIUS] > LEAST_CONTRAST * noise
    if np.count_nonzero(bright) > MOST_BRIGHT * bright.size or not bright.any():
        return np.empty((0, 2))
    corners, width = np.argwhere(bright), 2 * RADIUS + 1
    windows = np.lib.stride_tricks.sliding_window_view(contrast, (width, width))[*corners.T]
    peaks, rims = windows[:, RADIUS, RADIUS], np.ones((width, width), bool)
    rims[1:-1, 1:-1] = False
    is_peak = windows.reshape(len(windows), -1).argmax(axis=1) == width**2 // 2
    stars = np.flatnonzero(is_peak & (windows[:, rims].max(axis=1) < RIM * peaks))
    stars = stars[np.argsort(-peaks[stars])[:MOST_STARS]]
    weights = np.maximum(windows[stars], 0) ** 2
    offsets = np.column_stack([weights.sum(axis=axis) @ np.arange(width) for axis in (1, 2)])
    return corners[stars, ::-1] + offsets / weights.sum(axis=(1, 2))[:, None]
