"""This module holds what circles, spheres and cylinders share: a radius, which may have limits."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from outvote.consensus.contract import Family, Frame, ModelType
from outvote.models.limits import JUST_INSIDE
from outvote.numerics import Scalar, Vector, maximum, minimum, sqrt, where
from outvote.numerics.linear import solve_linear_system

# This squared length keeps the derivative of a length finite at zero, also in float32.
SOFTENING = 1e-30
# A sample's radius is at most this many frame units. In float32, any point would lie on a far larger circle.
FLATTEST = 1e3


def length(offset: Vector) -> Scalar:
    """Return the length of a vector that may be zero."""
    return sqrt(offset @ offset + SOFTENING)


class RoundFamily(Family[ModelType]):
    """These shapes have a vector that ends in a radius. `known` holds the radius's two limits."""

    budget = 50_000
    radii = 0.0, math.inf

    def within(self, radii: Any) -> Self:
        """Return this family with the radius held to one number, or between the two of a pair."""
        try:
            least, most = np.broadcast_to(np.asarray(radii, dtype=float), 2).tolist()
        except (TypeError, ValueError):
            raise TypeError(f"radii must be one number or a pair (least, most), not {radii!r}.") from None
        if not (0 <= least <= most and most > 0 and least < math.inf):
            raise ValueError(f"radii must be positive, and the least must come first, not {radii!r}.")
        if (least, most) == self.radii:
            return self
        limited = copy.copy(self)
        limited.radii, limited.has_limits, limited.traces_to_model = (least, most), True, False
        return limited

    def known(self, frame: Frame) -> Sequence[float]:
        return self.radii[0] / frame.scale.item(0), self.radii[1] / frame.scale.item(0)

    def release(self, model: Vector, known: Vector) -> Vector:
        return np.append(model[:-1], first_radius(model[-1], known[:2]))

    def radius_to_model(self, model: np.ndarray, frame: Frame) -> float:
        """Return the radius in the data's units, which rounding must not carry past a limit."""
        return minimum(maximum(model.item(-1) * frame.scale.item(0), self.radii[0]), self.radii[1])


def first_radius(radius: Scalar, limits: Vector) -> Scalar:
    """Return the allowed radius nearest to that of a sample."""
    least, most = limits
    return minimum(maximum(least * (1 + JUST_INSIDE), minimum(most * (1 - JUST_INSIDE), radius)), most)


def step_radius(radius: Scalar, delta: Scalar, limits: Vector) -> Scalar:
    """Step the radius, but hold one that has reached a limit, so that the other numbers find their optimum there."""
    least, most = limits
    moved = radius + where((radius > least) & (radius < most), delta, 0.0)
    return minimum(most, maximum(least, moved))


def ball_through(points: Vector, limits: Vector) -> tuple[Vector, Scalar]:
    """Return the centre and radius of the circle or sphere through `points`, or of an allowed one near them."""
    chords = points[1:] - points[0]
    center = solve_linear_system(chords, 0.5 * (chords * chords).sum(axis=1))
    middle = chords.sum(axis=0) * (1 / len(points))
    allowed, inward = first_radius(minimum(length(center), FLATTEST), limits), center - middle
    # The centre slides away from the points' middle until their mean squared distance fits again.
    scatter = (chords * chords).sum() * (1 / len(points)) - middle @ middle
    slid = inward * (sqrt(maximum(allowed * allowed - scatter, 0.0)) / length(inward))
    return points[0] + middle + where(abs(allowed - length(center)) > 0, slid, inward), allowed


class BallFamily(RoundFamily[ModelType]):
    """This family fits circles in the plane and spheres in space. The vector is the centre and the radius."""

    codimension, traces_to_model = 1, True

    def __init__(self, model_type: Any, axes: int) -> None:
        self.model_type, self.name, self.inputs = model_type, model_type.__name__.lower(), {"points": axes}
        self.sample_size = self.size = self.freedoms = axes + 1

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [np.append(*ball_through(sample, known))]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        return [length(point - model[:-1]) - model[-1]]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return np.append(model[:-1] + delta[:-1], step_radius(model[-1], delta[-1], known))

    def to_model(self, model: np.ndarray, frame: Frame) -> ModelType:
        return self.model_type(model[:-1] * frame.scale + frame.center, self.radius_to_model(model, frame))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.append(model.center - frame.center, model.radius) / frame.scale[0]
