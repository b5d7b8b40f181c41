"""What sparse matches tell of a rectified pair: the disparities to search, and how far its rows are out of line."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial.polynomial import polyvander2d

from outvote.spatial.sweep import nearest_points

Offsets = Callable[[np.ndarray], np.ndarray]

OUTLIER_SHARE = 0.005  # of the matches at either end, which may be wrong and yet lie on their epipolar lines
COMPANIONS = 2  # nearest matches that must share such a match's disparity for it to count
GRADIENT_LIMIT = 0.1  # pixels of disparity for each pixel between them; wrong matches are seldom so close
RANGE_MARGIN = 0.2  # of the matches' range on either side, for surfaces that have no features
LEAST_MARGIN = 4  # pixels, so that a flat scene's range still holds its noise
DEGREE = 3  # of the polynomial of row offsets: that of a lens's radial distortion
MATCHES_PER_TERM = 5  # at least, or the polynomial would follow their noise
LEAST_GAIN = 0.3  # of the offsets' sum of squares that it must explain; by chance it explains a fifth at most
NEGLIGIBLE = 0.1  # pixels of offset, which the matching does not notice
RIDGE = 0.01  # in matches; it keeps the polynomial flat where there are none


def disparity_range(left: np.ndarray, right: np.ndarray) -> tuple[int, int]:
    """Return the disparities to search, given matches (N, 2) in the rectified images."""
    shifts = left[:, 0] - right[:, 0]
    least, most = np.quantile(shifts, [OUTLIER_SHARE, 1 - OUTLIER_SHARE])
    margin = RANGE_MARGIN * (most - least) + LEAST_MARGIN
    # A small near object has only a few matches, but they agree with each other.
    extreme = np.flatnonzero((shifts < least - margin) | (shifts > most + margin))
    distances, rows = nearest_points(left, left[extreme], COMPANIONS + 1)
    agree = abs(shifts[rows] - shifts[extreme, None]) <= 1 + GRADIENT_LIMIT * distances
    kept = shifts[extreme[agree.all(axis=1) & (distances[:, -1] > 1)]]
    least, most = (
        np.min(kept - LEAST_MARGIN, initial=least - margin),
        np.max(kept + LEAST_MARGIN, initial=most + margin),
    )
    return math.floor(least), math.ceil(most)


def row_offsets(left: np.ndarray, right: np.ndarray, shape: tuple[int, int]) -> Offsets:
    """Return a function from points (..., 2) of the right image to the offsets (0, down) that line its rows up.

    Distortion, a rolling shutter or a rough focal length leave such offsets. One pixel is enough to spoil a census.
    """

    def terms(points: np.ndarray) -> np.ndarray:
        x, y = np.moveaxis(np.clip(2 * points / shape[::-1] - 1, -1, 1), -1, 0)
        return polyvander2d(x, y, (DEGREE, DEGREE))

    known, offsets = terms(right), right[:, 1] - left[:, 1]
    weights = np.linalg.solve(known.T @ known + RIDGE * np.eye(known.shape[1]), known.T @ offsets)
    fitted, enough = known @ weights, len(known) >= MATCHES_PER_TERM * len(weights)
    if not enough or np.mean(fitted**2) < max(LEAST_GAIN * np.mean(offsets**2), NEGLIGIBLE**2):
        return np.zeros_like
    return lambda points: np.clip(terms(points) @ weights, fitted.min(), fitted.max())[..., None] * (0, 1)
