"""A lens maps directions to the normalized image plane, which the camera matrix then turns into pixels.

What a lens cannot see is NaN.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote._jit import Formula, Variables
from outvote.numerics import Scalar, Vector, gradient, iterate, only_if, vector

Coefficients = Sequence[float] | np.ndarray

# Undistortion takes this fixed number of Newton steps, since a formula cannot branch to stop early.
NEWTON_STEPS = 12
# Finite differences take this step, in focal lengths. Any lens is linear over it.
DIFFERENCE_STEP = 1e-7
# Undistortion has converged within this many focal lengths, which is far below a pixel.
CONVERGED = 1e-10


def distort(x: Scalar, y: Scalar, coefficients: Coefficients) -> tuple[Scalar, Scalar]:
    """Apply OpenCV's distortion model, with its radial, tangential (Brown-Conrady) and thin-prism terms."""
    k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = coefficients
    r2 = x * x + y * y
    gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6))) + 2 * (p1 * y + p2 * x)
    return x * gain + r2 * (p2 + s1 + s2 * r2), y * gain + r2 * (p1 + s3 + s4 * r2)


def bend(angle: Scalar, coefficients: Coefficients) -> Scalar:
    """Return the radius at which a fisheye shows an angle from its axis (Kannala and Brandt 2006)."""
    k1, k2, k3, k4 = coefficients
    squared = angle * angle
    return angle * (1 + squared * (k1 + squared * (k2 + squared * (k3 + squared * k4))))


@functools.cache
def _undistort() -> Formula:
    """Compile the undistortion. Rows 0 and 1 are the point, and the next nine its local affine map."""
    target, coefficients = Variables.column(2), Variables.known(12)

    def newton(x: Scalar, y: Scalar) -> tuple[Vector, Vector, Scalar]:
        miss = distort(x, y, coefficients) - target
        (a, b), (c, d) = gradient(miss[0], [x, y]), gradient(miss[1], [x, y])
        area = a * d - b * c
        inverse = np.array([[d, -b], [-c, a]]) * (1 / area)
        # Far from the axis the polynomial folds back, and shows the same pixels again.
        found = (abs(miss[0]) + abs(miss[1]) < CONVERGED) & (area > 0) & (a > 0)
        return vector(x, y) - inverse @ miss, inverse, found

    point, inverse, found = newton(*iterate(NEWTON_STEPS, lambda x, y: newton(x, y)[0], target))
    tangent = np.column_stack([inverse, point - inverse @ target])
    return Formula(dict(enumerate(only_if(found, vector(*point, *tangent.ravel(), 0.0, 0.0, 1.0)))))


@functools.cache
def _unbend() -> Formula:
    (radius,), coefficients = Variables.column(1), Variables.known(4)

    def newton(angle: Scalar) -> tuple[Scalar, Scalar]:
        miss = bend(angle, coefficients) - radius
        (slope,) = gradient(miss, [angle])
        return angle - miss / slope, (abs(miss) < CONVERGED) & (slope > 0) & (angle >= 0) & (angle <= np.pi)

    angle, found = newton(*iterate(NEWTON_STEPS, lambda angle: newton(angle)[:1], [radius]))
    return Formula({0: only_if(found, angle)})


@dataclass
class Lens(ABC):
    coefficients: tuple[float, ...] = ()

    @abstractmethod
    def flatten(self, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
        """Map directions to the normalized image plane."""

    @abstractmethod
    def lift(self, u: Any, v: Any) -> tuple[Any, Any, Any]:
        """Map points of the normalized image plane to unit directions."""

    def tangents(self, u: Any, v: Any) -> np.ndarray:
        """Return the matrices (3, 3, N) that take points (u, v, 1) near these to their directions."""
        nudged = self.lift(np.concatenate([u + DIFFERENCE_STEP, u, u]), np.concatenate([v, v + DIFFERENCE_STEP, v]))
        rays = np.array(nudged).reshape(3, 3, len(u))
        rays[:, :2] = (rays[:, :2] - rays[:, 2:]) * (1 / DIFFERENCE_STEP)
        rays[:, 2] -= rays[:, 0] * u + rays[:, 1] * v
        return rays


class Perspective(Lens):
    """A perspective lens is a pinhole, with twelve coefficients of distortion or none."""

    def flatten(self, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
        z = np.where(z > 0, z, np.nan)
        return distort(x / z, y / z, self.coefficients) if self.coefficients else (x / z, y / z)

    def lift(self, u: Any, v: Any) -> tuple[Any, Any, Any]:
        if self.coefficients:
            u, v = _undistort()(np.array([u, v]), known=self.coefficients)[:2]
        z = 1 / np.sqrt(1 + u * u + v * v)
        return u * z, v * z, z

    def tangents(self, u: Any, v: Any) -> np.ndarray:
        return _undistort()(np.array([u, v]), known=self.coefficients or (0.0,) * 12)[2:].reshape(3, 3, len(u))


class Fisheye(Lens):
    """The distance from the centre grows with the angle from the axis, even beyond 90°."""

    def flatten(self, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
        aside = np.hypot(x, y) + 1e-300
        radius = bend(np.arctan2(aside, z), self.coefficients)
        return x / aside * radius, y / aside * radius

    def lift(self, u: Any, v: Any) -> tuple[Any, Any, Any]:
        radius = np.sqrt(u * u + v * v) + 1e-300
        (angle,) = _unbend()(radius[None], known=self.coefficients)
        factor = np.sin(angle) / radius
        return u * factor, v * factor, np.cos(angle)


class Equirectangular(Lens):
    """Longitude grows to the right and latitude downwards, and both are zero straight ahead."""

    def flatten(self, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
        return np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))

    def lift(self, u: Any, v: Any) -> tuple[Any, Any, Any]:
        level = np.cos(v)
        return level * np.sin(u), np.sin(v), level * np.cos(u)


LENSES: dict[str, Any] = {"perspective": Perspective, "fisheye": Fisheye, "equirectangular": Equirectangular}
