"""Most fundamental matrices belong to no camera that anyone owns. This module says which do.

A usual camera has square pixels, a principal point near the middle of its image, and a focal length of about the
image's size. With such cameras taken out of a fundamental matrix, an essential one is left.
"""

from typing import NamedTuple

import numpy as np

from outvote.consensus.contract import Box
from outvote.numerics import Scalar, Vector, cofactors, maximum, minimum, null_space, sqrt, unit, vector, where
from outvote.numerics.conics import longest

# A usual focal length is this many times the image's longer side, which is a field of view of 53°.
FOCAL_LENGTH = 1.0


class Spread(NamedTuple):
    """These are the standard deviations of two cameras about the guess, in focal lengths."""

    focal_length: float
    focal_difference: float
    center: float
    center_difference: float
    rest: float  # for skew, pixels that are not square, and distortion


# Either one camera took both images, so that the guess errs alike in both,
ONE_CAMERA = Spread(0.5, 0.02, 0.07, 0.01, 0.01)
# or two did.
TWO_CAMERAS = Spread(0.5, 0.4, 0.05, 0.05, 0.01)
# Two cameras allow more, which costs this many standard deviations.
COST_OF_TWO = 1.0


def guessed_cameras(box: Box) -> tuple[Vector, Vector]:
    """Return the matrices of both views if one camera took them, and if two did. The points fill the images."""
    low, high, origin = (corner.reshape(2, 2) for corner in box)
    low, high = low - origin, high - origin
    shared = vector(*map(minimum, *low)), vector(*map(maximum, *high))
    return np.array([_camera(*shared, zero) for zero in origin]), np.array(list(map(_camera, low, high, origin)))


def unusualness(matrix: Vector, box: Box) -> Vector:
    """Return residuals whose length says how far a fundamental matrix is from usual cameras, in standard deviations."""
    alike, unlike = guessed_cameras(box)
    one = np.append(_kruppa_residuals(matrix, alike, ONE_CAMERA), 0.0)
    two = np.append(_kruppa_residuals(matrix, unlike, TWO_CAMERAS), COST_OF_TWO)
    return where(one @ one < two @ two, one, two)


def _camera(low: Vector, high: Vector, origin: Vector) -> Vector:
    (x, y), focal_length = origin + (low + high) * 0.5, maximum(*(high - low)) * FOCAL_LENGTH
    return np.array([[focal_length, 0.0, x], [0.0, focal_length, y], [0.0, 0.0, 1.0]])


def _kruppa_residuals(matrix: Vector, cameras: Vector, spread: Spread) -> Vector:
    """Return by how many standard deviations the cameras must change to satisfy Kruppa's two equations.

    An essential matrix maps the plane at right angles to its epipole without changing angles. Each equation is a part
    of one complex number that measures that change, and each camera's change moves it linearly.
    """
    essential = cameras[1].T @ matrix @ cameras[0]
    first = null_space([unit(longest(cofactors(essential)))])
    second = first @ essential.T
    second = second * sqrt(2 / (second.ravel() @ second.ravel()))
    violation = np.sum([_product(axis, axis) for axis in second.T], axis=0) * 0.5
    # These are its slopes by the principal point's x and y, and by the focal length.
    slopes1, slopes2 = (np.array([_product(axis, basis[:, 2]) for axis in basis.T]) for basis in (first, second))
    changes = np.vstack(
        [
            (slopes1 + slopes2) * np.array([[spread.center], [spread.center], [spread.focal_length]]),
            (slopes1 - slopes2) * np.array([[spread.center_difference]] * 2 + [[spread.focal_difference]]),
        ]
    )
    return _whitened(violation, changes.T @ changes + spread.rest**2 * np.eye(2))


def _product(a: Vector, b: Vector) -> Vector:
    """Multiply two complex numbers."""
    return vector(a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0])


def _whitened(pair: Vector, covariance: Vector) -> Vector:
    slope: Scalar = covariance[0, 1] / covariance[0, 0]
    rest = covariance[1, 1] - slope * covariance[0, 1]
    return vector(pair[0] / sqrt(covariance[0, 0]), (pair[1] - slope * pair[0]) / sqrt(rest))
