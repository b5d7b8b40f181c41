"""Harris corners (Harris and Stephens 1988), described by the patch around each."""

from typing import Any

import numpy as np

from outvote._jit import kernel
from outvote.features.patches import SIDE, Cutter, smoothed, warps_at
from outvote.features.pixels import blur, check_count
from outvote.features.records import Features

WINDOW_BLUR = 2.0  # pixels over which slopes are pooled; under twice their own blur, a crossing peaks off its center
EDGE_PENALTY = np.float32(0.04)  # Harris's k
MARGIN = SIDE // 2 + 1  # keeps the patch inside the image
SPACING = 2  # a corner is the strongest within this many pixels
WEAKEST = 0.5  # the response to slopes of about one gray level a pixel, which rounding and compression also make


def corners(image: Any, max_features: int = 3000) -> Features:
    """The strongest Harris corners of an image, to a fraction of a pixel.

    A descriptor is the 11×11 patch around the corner, with zero mean and unit length, so the dot product of two is
    their normalized cross-correlation. That suits frames of a video, where little turns or changes size.
    """
    check_count(max_features)
    return find_corners(smoothed(image), max_features)


def find_corners(smooth: np.ndarray, count: int) -> Features:
    """The same, in an image that is `smoothed` already."""
    products = np.zeros((3, *smooth.shape), np.float32)
    _multiply_slopes(smooth, products)
    xx, xy, yy = (blur(product, WINDOW_BLUR) for product in products)
    response = xx * yy - xy * xy - EDGE_PENALTY * (xx + yy) ** 2
    peaks = np.empty((smooth.size // (SPACING + 1) ** 2 + 1, 3))
    peaks = peaks[: _find_peaks(response, peaks)]
    points = peaks[np.argsort(-peaks[:, 2], kind="stable")[:count], :2].copy()
    return Features(points, Cutter.of(smooth).cut(warps_at(points)), np.full(len(points), float(SIDE)))


@kernel
def _multiply_slopes(image: np.ndarray, products: np.ndarray) -> None:
    half = np.float32(0.5)
    for y in range(1, image.shape[0] - 1):
        for x in range(image.shape[1] - 2):
            across, down = half * (image[y, x + 2] - image[y, x]), half * (image[y + 1, x + 1] - image[y - 1, x + 1])
            products[0, y, x + 1] = across * across
            products[1, y, x + 1] = across * down
            products[2, y, x + 1] = down * down


@kernel
def _find_peaks(response: np.ndarray, peaks: np.ndarray) -> int:
    """Write (x, y, response) for each local maximum, at the top of a quadric through its neighbours."""
    count = 0
    for y in range(MARGIN, response.shape[0] - MARGIN):
        above, row, below = response[y - 1], response[y], response[y + 1]
        for x in range(MARGIN, response.shape[1] - MARGIN):
            top = row[x]
            # One rare branch in place of five that cannot be predicted.
            if top < max(WEAKEST, row[x - 1], row[x + 1], above[x], below[x]) or not _is_peak(response, x, y):
                continue
            dx, dy = (row[x + 1] - row[x - 1]) / 2, (below[x] - above[x]) / 2
            xx, yy = 2 * top - row[x + 1] - row[x - 1], 2 * top - below[x] - above[x]
            xy = (below[x - 1] + above[x + 1] - below[x + 1] - above[x - 1]) / 4
            determinant = xx * yy - xy * xy
            shift_x, shift_y = (yy * dx - xy * dy) / determinant, (xx * dy - xy * dx) / determinant
            if determinant > 0 and abs(shift_x) < 1 and abs(shift_y) < 1:
                peaks[count, 0], peaks[count, 1], peaks[count, 2] = x + shift_x, y + shift_y, top
                count += 1
    return count


@kernel
def _is_peak(response: np.ndarray, x: int, y: int) -> bool:
    """Of equal neighbours, as on a drawn checkerboard, the first one wins."""
    for v in range(y - SPACING, y + SPACING + 1):
        for u in range(x - SPACING, x + SPACING + 1):
            if response[v, u] > response[y, x] or (response[v, u] == response[y, x] and (v, u) < (y, x)):
                return False
    return True
