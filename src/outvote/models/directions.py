"""A direction can be held within an angle of a given one, as a plane's normal or a cylinder's axis."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from outvote.models.curved.round import length
from outvote.models.limits import JUST_INSIDE
from outvote.numerics import Scalar, Vector, cross, null_space, unit, where


class DirectionLimit(NamedTuple):
    """It is a cone of directions around a unit `axis`, with an `angle` in radians."""

    axis: np.ndarray
    angle: float

    def known(self) -> tuple[float, ...]:
        """Return the axis, and the cosines and sines of the rim and of just inside it. Formulas call this `limit`."""
        inside = self.angle * (1 - JUST_INSIDE)
        return *self.axis, math.cos(self.angle), math.sin(self.angle), math.cos(inside), math.sin(inside)


def checked_limit(name: str, direction: Any, max_angle: Any) -> DirectionLimit:
    """Return the limit that a caller gave, with `max_angle` in degrees."""
    try:
        axis = np.asarray(direction, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be three numbers, not {direction!r:.60}.") from None
    if axis.shape != (3,) or not 0 < np.linalg.norm(axis) < math.inf:
        raise ValueError(f"{name} must be three finite numbers, not all zero; got {direction!r:.60}.")
    if not isinstance(max_angle, numbers.Real):
        raise TypeError(f"max_angle must be a number of degrees, not {max_angle!r:.60}.")
    if not 0 <= float(max_angle) <= 90:
        raise ValueError(f"max_angle must be between 0 and 90 degrees, not {max_angle}.")
    return DirectionLimit(unit(axis), math.radians(max_angle))


def first_direction(direction: Vector, limit: Vector) -> Vector:
    """Return the allowed direction that is nearest to this one, or to its opposite."""
    return _into_cone(where(direction @ limit[:3] < 0, -direction, direction), limit[:3], *limit[5:7])


def step_direction(direction: Vector, delta: Vector, limit: Vector) -> Vector:
    """Step a direction, but keep one that has reached the cone's rim on it, to find the optimum there."""
    around = cross(limit[:3], direction)
    is_free = length(around) < 0.5 * (limit[4] + limit[6])
    moved = unit(direction + where(is_free, delta @ null_space([direction]), delta[0] * around))
    return _into_cone(moved, limit[:3], *limit[3:5])


def _into_cone(direction: Vector, axis: Vector, cosine: Scalar, sine: Scalar) -> Vector:
    along = direction @ axis
    aside = direction - axis * along
    return where((length(aside) > sine) | (along < 0), axis * cosine + aside * (sine / length(aside)), direction)
