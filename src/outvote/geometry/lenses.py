"""How a lens maps directions to the plane, before the camera matrix turns that plane into pixels.

`flatten` takes the three coordinates of directions and `lift` returns them. What a lens cannot see is NaN.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import Formula, Variables
from outvote.numerics import Scalar, gradient, iterate, only_if, vector

Coefficients = Sequence[float] | np.ndarray

NEWTON_STEPS = 12
CONVERGED = 1e-10  # in focal lengths


def distort(x: Scalar, y: Scalar, coefficients: Coefficients) -> tuple[Scalar, Scalar]:
    """OpenCV's model: radial, tangential and thin-prism terms."""
    k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = coefficients
    r2 = x * x + y * y
    gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6))) + 2 * (p1 * y + p2 * x)
    return x * gain + r2 * (p2 + s1 + s2 * r2), y * gain + r2 * (p1 + s3 + s4 * r2)


def bend(angle: Scalar, coefficients: Coefficients) -> Scalar:
    """The radius at which a fisheye shows an angle from its axis (Kannala and Brandt 2006)."""
    k1, k2, k3, k4 = coefficients
    squared = angle * angle
    return angle * (1 + squared * (k1 + squared * (k2 + squared * (k3 + squared * k4))))


@functools.cache
def _undistort() -> Formula:
    target, coefficients = Variables.column(2), Variables.known(12)

    def newton(x: Scalar, y: Scalar) -> tuple[Scalar, Scalar, Scalar]:
        u, v = distort(x, y, coefficients) - target
        (a, b), (c, d) = gradient(u, [x, y]), gradient(v, [x, y])
        area = a * d - b * c
        # Far from the axis the polynomial folds back, and shows the same pixels again.
        found = (abs(u) + abs(v) < CONVERGED) & (area > 0) & (a > 0)
        return x - (d * u - b * v) / area, y - (a * v - c * u) / area, found

    *point, found = newton(*iterate(NEWTON_STEPS, lambda x, y: newton(x, y)[:2], target))
    return Formula(dict(enumerate(only_if(found, vector(*point)))))


@functools.cache
def _unbend() -> Formula:
    (radius,), coefficients = Variables.column(1), Variables.known(4)

    def newton(angle: Scalar) -> tuple[Scalar, Scalar]:
        miss = bend(angle, coefficients) - radius
        (slope,) = gradient(miss, [angle])
        return angle - miss / slope, (abs(miss) < CONVERGED) & (slope > 0) & (angle >= 0) & (angle <= np.pi)

    angle, found = newton(*iterate(NEWTON_STEPS, lambda angle: newton(angle)[:1], [radius]))
    return Formula({0: only_if(found, angle)})


class Perspective(NamedTuple):
    """A pinhole, with twelve coefficients of distortion or none."""

    coefficients: tuple[float, ...] = ()

    def flatten(self, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
        z = np.where(z > 0, z, np.nan)
        return distort(x / z, y / z, self.coefficients) if self.coefficients else (x / z, y / z)

    def lift(self, u: Any, v: Any) -> tuple[Any, Any, Any]:
        if self.coefficients:
            u, v = _undistort()(np.array([u, v]), known=self.coefficients)
        z = 1 / np.sqrt(1 + u * u + v * v)
        return u * z, v * z, z


class Fisheye(NamedTuple):
    """The distance from the centre grows with the angle from the axis, even beyond 90°."""

    coefficients: tuple[float, ...]

    def flatten(self, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
        aside = np.hypot(x, y) + 1e-300
        radius = bend(np.arctan2(aside, z), self.coefficients)
        return x / aside * radius, y / aside * radius

    def lift(self, u: Any, v: Any) -> tuple[Any, Any, Any]:
        radius = np.sqrt(u * u + v * v) + 1e-300
        (angle,) = _unbend()(radius[None], known=self.coefficients)
        factor = np.sin(angle) / radius
        return u * factor, v * factor, np.cos(angle)


class Equirectangular(NamedTuple):
    """Longitude to the right and latitude downwards, both zero straight ahead."""

    coefficients: tuple[float, ...] = ()

    def flatten(self, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
        return np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))

    def lift(self, u: Any, v: Any) -> tuple[Any, Any, Any]:
        level = np.cos(v)
        return level * np.sin(u), np.sin(v), level * np.cos(u)


LENSES: dict[str, Any] = {"perspective": Perspective, "fisheye": Fisheye, "equirectangular": Equirectangular}
