"""Harris corners (Harris and Stephens 1988), described by the patch around each."""

from typing import Any

import numpy as np

from outvote._jit import kernel
from outvote.features.pixels import as_gray, check_count
from outvote.features.records import Features

IMAGE_BLUR, WINDOW_BLUR = 0.8, 1.5  # standard deviations in pixels: before differences, and of their products
EDGE_PENALTY = np.float32(0.04)  # Harris's k
PATCH_RADIUS = 5
MARGIN = PATCH_RADIUS + 2  # leaves room for the sub-pixel shift and for interpolation
SPACING = 2  # a corner is the strongest within this many pixels
WEAKEST = 0.5  # the response to slopes of about one gray level a pixel, which rounding and compression also make


def corners(image: Any, max_features: int = 3000) -> Features:
    """The strongest Harris corners of an image, to a fraction of a pixel.

    A descriptor is the 11×11 patch around the corner, with zero mean and unit length, so the dot product of two is
    their normalized cross-correlation. That suits frames of a video, where little turns or changes size.
    """
    gray = as_gray(image).astype(np.float32)
    check_count(max_features)
    smooth, products = blur(gray, IMAGE_BLUR), np.zeros((3, *gray.shape), np.float32)
    _multiply_slopes(smooth, products)
    xx, xy, yy = (blur(product, WINDOW_BLUR) for product in products)
    response = xx * yy - xy * xy - EDGE_PENALTY * (xx + yy) ** 2
    peaks = np.empty((gray.size // (SPACING + 1) ** 2 + 1, 3))
    peaks = peaks[: _find_peaks(response, peaks)]
    points = peaks[np.argsort(-peaks[:, 2], kind="stable")[:max_features], :2].copy()
    side = 2 * PATCH_RADIUS + 1
    patches = np.empty((len(points), side * side), np.float32)
    _cut_patches(smooth, points, patches)
    patches -= patches.mean(axis=1, keepdims=True)
    patches /= np.linalg.norm(patches, axis=1, keepdims=True)
    return Features(points, patches, np.full(len(points), float(side)))


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian filter for float32 images, with the border repeated. SciPy's takes ten times as long."""
    radius = round(3 * sigma)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    line, result = np.empty(image.shape[1] + 2 * radius, np.float32), np.zeros_like(image)
    _convolve(image, (weights / weights.sum()).astype(np.float32), line, result)
    return result


@kernel
def _convolve(image: np.ndarray, weights: np.ndarray, line: np.ndarray, result: np.ndarray) -> None:
    (height, width), radius = image.shape, len(weights) // 2
    inner = line[radius:]
    for y in range(height):
        line[:] = 0
        for tap, weight in enumerate(weights):
            _add_scaled(inner, weight, image[min(max(y + tap - radius, 0), height - 1)], width)
        line[:radius] = inner[0]
        inner[width:] = inner[width - 1]
        for tap, weight in enumerate(weights):
            _add_scaled(result[y], weight, line[tap:], width)


@kernel
def _add_scaled(total: np.ndarray, weight: float, values: np.ndarray, count: int) -> None:
    for x in range(count):
        total[x] += weight * values[x]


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


@kernel
def _cut_patches(image: np.ndarray, points: np.ndarray, patches: np.ndarray) -> None:
    side = 2 * PATCH_RADIUS + 1
    for index in range(len(points)):
        left, top = int(points[index, 0]), int(points[index, 1])
        right, down = points[index, 0] - left, points[index, 1] - top
        for v in range(side):
            upper = image[top + v - PATCH_RADIUS, left - PATCH_RADIUS :]
            lower = image[top + v - PATCH_RADIUS + 1, left - PATCH_RADIUS :]
            for u in range(side):
                near, far = upper[u] + down * (lower[u] - upper[u]), upper[u + 1] + down * (lower[u + 1] - upper[u + 1])
                patches[index, v * side + u] = near + right * (far - near)
