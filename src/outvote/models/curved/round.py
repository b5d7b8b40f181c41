"""What circles, spheres and cylinders share: a radius, which may have limits."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from outvote.consensus.contract import Family, Frame, ModelType
from outvote.models.limits import JUST_INSIDE
from outvote.numerics import Scalar, Vector, maximum, minimum, sqrt, where
from outvote.numerics.linear import solve_linear_system

SOFTENING = 1e-30  # keeps the slope of a length finite at zero, also in float32


def length(offset: Vector) -> Scalar:
    """The length of a vector that may be zero."""
    return sqrt(offset @ offset + SOFTENING)


class RoundFamily(Family[ModelType]):
    """Shapes whose vector ends in a radius. What is `known` is its two limits."""

    budget = 50_000
    radii = 0.0, math.inf

    def within(self, radii: Any) -> Self:
        """This family with the radius held to one number, or between the two of a pair."""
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
        """The radius in the data's units, which rounding must not carry past a limit."""
        return minimum(maximum(model.item(-1) * frame.scale.item(0), self.radii[0]), self.radii[1])


def first_radius(radius: Scalar, limits: Vector) -> Scalar:
    """The allowed radius nearest to that of a sample."""
    least, most = limits
    return minimum(maximum(least * (1 + JUST_INSIDE), minimum(most * (1 - JUST_INSIDE), radius)), most)


def step_radius(radius: Scalar, delta: Scalar, limits: Vector) -> Scalar:
    """A radius that has run into a limit stays there, so that the other numbers find their optimum for it."""
    least, most = limits
    moved = radius + where((radius > least) & (radius < most), delta, 0.0)
    return minimum(most, maximum(least, moved))


def ball_through(points: Vector, limits: Vector) -> tuple[Vector, Scalar]:
    """The centre and radius of the circle or sphere through `points`, or of an allowed one that passes near them."""
    chords = points[1:] - points[0]
    center = solve_linear_system(chords, 0.5 * (chords * chords).sum(axis=1))
    radius, middle = length(center), chords.sum(axis=0) * (1 / len(points))
    allowed, inward = first_radius(radius, limits), center - middle
    # The centre slides away from the points' middle until their mean squared distance fits again.
    slide = sqrt(maximum(1 + (allowed - radius) * (allowed + radius) / (inward @ inward + SOFTENING), 0.0))
    return points[0] + middle + inward * slide, allowed


class BallFamily(RoundFamily[ModelType]):
    """Circles in the plane and spheres in space. The vector is the centre and the radius."""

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
