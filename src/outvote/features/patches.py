"""Square patches of an image, and their alignment by normalized cross-correlation."""

from dataclasses import replace
from typing import Any

import numpy as np

from outvote._jit import kernel
from outvote.features.pixels import as_gray, blur
from outvote.features.records import Matches

SIDE = 11
IMAGE_BLUR = 0.8  # pixels: enough for slopes and interpolation to be smooth
STEPS = 6
STIFFNESS = 0.05  # damps the change of shape, which a patch's texture often leaves open
LEAST_CORRELATION = 0.93  # below this, an aligned patch spans an occlusion or shows something else
BLANK = 0.01 / SIDE**2  # a half with a hundredth of the patch's variance is blank, and agrees with another such
LONGEST_SHIFT = 2.5  # pixels; a patch that slides farther has left its feature


def smoothed(image: Any) -> np.ndarray:
    """The float32 brightness that patches are cut from."""
    return blur(as_gray(image).astype(np.float32), IMAGE_BLUR)


def cut_patches(smooth: np.ndarray, points: np.ndarray, shapes: np.ndarray | None = None) -> np.ndarray:
    """A row of zero mean and unit length for each point. The 2×2 `shapes` map a patch's offsets into the image."""
    patches = np.empty((len(points), SIDE * SIDE), np.float32)
    shapes = np.tile(np.eye(2), (len(points), 1, 1)) if shapes is None else shapes
    _sample(smooth, np.ascontiguousarray(points, float), shapes, patches)
    return patches


def align(image1: Any, image2: Any, matches: Matches) -> Matches:
    """Move each `x2` to where the patch at `x1` correlates best, and drop the matches that do not hold up.

    The patch may stretch and shear (Gruen 1985), starting from no change, so this suits frames of a video.
    """
    first, second = smoothed(image1), smoothed(image2)
    wanted = cut_patches(first, matches.x1)
    solvers = _step_matrices(wanted)
    points, shapes = matches.x2.copy(), np.tile(np.eye(2), (len(matches), 1, 1))
    # Inverse compositional steps (Baker and Matthews 2004), to first order.
    for _ in range(STEPS):
        steps = shapes @ (solvers @ (cut_patches(second, points, shapes) - wanted)[:, :, None]).reshape(-1, 2, 3)
        points, shapes = points - steps[:, :, 2], shapes - steps[:, :, :2]
    correlations = _weakest_half(cut_patches(second, points, shapes), wanted)
    stayed = np.linalg.norm(points - matches.x2, axis=1) <= LONGEST_SHIFT
    return replace(matches, x2=points)[stayed & (correlations >= LEAST_CORRELATION)]


def _weakest_half(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The lowest correlation in the left, right, upper or lower half of two patches.

    A silhouette correlates well as a whole, but the background beside it has moved.
    """
    y, x = np.indices((SIDE, SIDE)).reshape(2, -1) - SIDE // 2
    halves = np.array([x < 0, x > 0, y < 0, y > 0], np.float32).T / (SIDE * (SIDE // 2))

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (a * b) @ halves - (a @ halves) * (b @ halves) + BLANK

    return np.min(covariance(first, second) / np.sqrt(covariance(first, first) * covariance(second, second)), axis=1)


def _step_matrices(patches: np.ndarray) -> np.ndarray:
    """For each patch, the least-squares map from a change of its values to a change of its affine warp."""
    slopes = np.stack(np.gradient(patches.reshape(-1, SIDE, SIDE), axis=(2, 1)), axis=1)
    y, x = np.mgrid[:SIDE, :SIDE] - SIDE // 2
    jacobians = (slopes[:, :, None] * np.array([x, y, np.ones_like(x)], np.float32)).reshape(-1, 6, SIDE * SIDE)
    # Normalizing a patch undoes any change of its brightness or contrast.
    jacobians -= jacobians.mean(axis=2, keepdims=True) + (jacobians @ patches[:, :, None]) * patches[:, None]
    damping = np.diag(np.array([STIFFNESS, STIFFNESS, 1e-6] * 2, np.float32))
    return np.linalg.inv(jacobians @ jacobians.swapaxes(1, 2) + damping) @ jacobians


@kernel
def _sample(image: np.ndarray, points: np.ndarray, shapes: np.ndarray, patches: np.ndarray) -> None:
    """Bilinear, with the border repeated."""
    last_x, last_y = image.shape[1] - 1.001, image.shape[0] - 1.001
    for index in range(len(points)):
        (center_x, center_y), (a, b), (c, d), patch = points[index], shapes[index, 0], shapes[index, 1], patches[index]
        total = squares = 0.0
        for row in range(SIDE):
            for column in range(SIDE):
                u, v = column - SIDE // 2, row - SIDE // 2
                x, y = center_x + a * u + b * v, center_y + c * u + d * v
                x, y = min(x, last_x) if x > 0 else 0.0, min(y, last_y) if y > 0 else 0.0  # also for NaN
                left, top = np.uint32(x), np.uint32(y)
                right, down = x - left, y - top
                upper = image[top, left] * (1 - right) + image[top, left + 1] * right
                lower = image[top + 1, left] * (1 - right) + image[top + 1, left + 1] * right
                patch[row * SIDE + column] = value = upper + down * (lower - upper)
                total, squares = total + value, squares + value * value
        mean, scale = total / len(patch), 1 / np.sqrt(max(squares - total * total / len(patch), 1e-6))
        for entry in range(len(patch)):
            patch[entry] = (patch[entry] - mean) * scale
