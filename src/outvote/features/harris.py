"""Harris corners (Harris and Stephens 1988), described by the patch around each."""

from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, F32_3D, F64_2D
from outvote.features.flags import Flags, list_flagged
from outvote.features.patches import SIDE, PatchSampler, smoothed, warps_at
from outvote.features.records import Features
from outvote.imaging.gradients import central_differences
from outvote.imaging.smoothing import bands, blur
from outvote.numerics.checks import whole

# Pixels over which gradients are pooled. Under twice their own blur, a crossing peaks off its center.
WINDOW_BLUR = 2.0
# Harris's k, at its usual value.
EDGE_PENALTY = np.float32(0.04)
# Pixels, which keep the patch inside the image.
MARGIN = SIDE // 2 + 1
# Pixels: the radius of non-maximum suppression, as wide as the pooling.
SPACING = 2
# The response to gradients of one gray level a pixel, which rounding and compression make.
WEAKEST = np.float32(0.5)
# Rows at a time, which stay in the cache.
BAND = 128
# Rows on either side of a band, for gradients, pooling and spacing.
HALO = 9


def corners(image: Any, max_features: int = 3000) -> Features:
    """The strongest Harris corners of an image, to a fraction of a pixel.

    A descriptor is the 11×11 patch around the corner, with zero mean and unit length, so the dot product of two is
    their normalized cross-correlation. That suits frames of a video, where little turns or changes size.
    """
    whole("max_features", max_features, 1)
    return find_corners(smoothed(image), max_features)


def find_corners(smooth: np.ndarray, count: int) -> Features:
    """Find the `count` strongest corners of an image that is `smoothed` already."""
    height, width = smooth.shape
    products, pooled = np.zeros((2, 3, min(height, BAND + 2 * HALO), width), np.float32)
    found, peaks = [], np.empty((BAND * width // (SPACING + 1) + 1, 3))
    for rows, own in bands(height, BAND, HALO):
        band, length = smooth[rows], rows.stop - rows.start
        _multiply_gradients(band, products)
        xx, xy, yy = (blur(products[k, :length], WINDOW_BLUR, pooled[k, :length]) for k in range(3))
        _respond(xx.ravel(), xy.ravel(), yy.ravel())
        top, bottom = max(own.start, MARGIN), min(own.stop, length - MARGIN)
        found.append(peaks[: _suppress_non_maxima(xx, top, bottom, Flags.of(width), peaks)] + (0, rows.start, 0))
    peaks = np.concatenate(found)
    points = peaks[np.argsort(-peaks[:, 2], kind="stable")[:count], :2]
    return Features(points, PatchSampler.of(smooth).sample(warps_at(points)), np.full(len(points), float(SIDE)))


@kernel
def _multiply_gradients(image: F32_2D, products: F32_3D) -> None:
    half = np.float32(0.5)
    for y in range(len(image)):
        above, row, below = image[max(y - 1, 0)], image[y], image[min(y + 1, len(image) - 1)]
        for x in range(len(row) - 2):
            across, down = central_differences(above, row, below, x)
            across, down = half * across, half * down
            products[0, y, x + 1] = across * across
            products[1, y, x + 1] = across * down
            products[2, y, x + 1] = down * down


@kernel
def _respond(xx: F32_1D, xy: F32_1D, yy: F32_1D) -> None:
    """Harris's response, in place of `xx`."""
    for index in range(len(xx)):
        trace = xx[index] + yy[index]
        xx[index] = xx[index] * yy[index] - xy[index] * xy[index] - EDGE_PENALTY * trace * trace


@kernel
def _suppress_non_maxima(response: F32_2D, first: int, last: int, flags: Flags, peaks: F64_2D) -> int:
    """Write (x, y, response) for each local maximum in some rows, at the top of a quadric through its neighbours."""
    count = 0
    for y in range(first, last):
        above, row, below = response[y - 1], response[y], response[y + 1]
        for index in range(len(row) - 2 * MARGIN):
            x = index + MARGIN
            top = row[x]
            flags.raised[x] = (
                (top >= WEAKEST) & (top > row[x - 1]) & (top >= row[x + 1]) & (top > above[x]) & (top >= below[x])
            )
        for x in flags.places[: list_flagged(flags, len(row))]:
            if not _is_peak(response, x, y):
                continue
            top = row[x]
            dx, dy = (row[x + 1] - row[x - 1]) / 2, (below[x] - above[x]) / 2
            xx, yy = 2 * top - row[x + 1] - row[x - 1], 2 * top - below[x] - above[x]
            xy = (below[x - 1] + above[x + 1] - below[x + 1] - above[x - 1]) / 4
            determinant = xx * yy - xy * xy
            shift_x, shift_y = (yy * dx - xy * dy) / determinant, (xx * dy - xy * dx) / determinant
            if determinant > 0 and abs(shift_x) < 1 and abs(shift_y) < 1:
                peaks[count, 0], peaks[count, 1], peaks[count, 2] = x + shift_x, y + shift_y, top
                count += 1
    return count


@subkernel
def _is_peak(response: np.ndarray, x: int, y: int) -> bool:
    """Whether no neighbour is higher. Among equal ones, as on a drawn checkerboard, the first one wins."""
    for v in range(y - SPACING, y + SPACING + 1):
        for u in range(x - SPACING, x + SPACING + 1):
            if response[v, u] > response[y, x] or (response[v, u] == response[y, x] and (v, u) < (y, x)):
                return False
    return True
