"""This module fits a plane in space, by orthogonal distance (total least squares)."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame
from outvote.models.directions import DirectionLimit, checked_limit, first_direction, step_direction
from outvote.models.flats.hyperplane import Hyperplane, HyperplaneFamily
from outvote.numerics import Vector


@dataclass(frozen=True, eq=False)
class Plane(Hyperplane):
    """A plane is the set of points in space with `normal @ x + offset = 0`, for a unit `normal`."""

    family: ClassVar[HyperplaneFamily["Plane"]]

    @classmethod
    def given(cls, *, normal: Any, max_angle: float = 0.0) -> "FacingPlaneFamily":
        """Return the family of planes whose normal is within `max_angle` degrees of this one.

        The fitted normal points the same way.
        """
        return FacingPlaneFamily(checked_limit("normal", normal, max_angle))


class FacingPlaneFamily(HyperplaneFamily[Plane]):
    """These planes have their normal in a cone."""

    has_limits, traces_to_model = True, False

    def __init__(self, limit: DirectionLimit) -> None:
        super().__init__(Plane, 3)
        self.limit = limit
        if not limit.angle:
            self.simpler = None

    @property
    def key(self) -> Hashable:
        return type(self), self.simpler is None

    def known(self, frame: Frame) -> Sequence[float]:
        return self.limit.known()

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [_through(sample.sum(axis=0) * (1 / 3), super().solve(sample, known)[0][0, :3], known)]

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        line = simpler.reshape(2, 4)
        return [_through(-line[:, 3] @ line[:, :3], super().complete(simpler, sample, known)[0][:3], known)]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return np.append(step_direction(model[:3], delta[:2], known), model[3] + delta[2])

    def to_model(self, model: np.ndarray, frame: Frame) -> Plane:
        plane = super().to_model(model, frame)
        return plane if plane.normal @ model[:3] > 0 else Plane(-plane.normal, -plane.offset)

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return self.release(super().from_model(model, frame), np.array(self.known(frame))).astype(float)

    def release(self, model: Vector, known: Vector) -> Vector:
        return _through(-model[3] * model[:3], model[:3], known)


def _through(point: Vector, normal: Vector, known: Vector) -> Vector:
    """Return the allowed plane through `point` whose normal is nearest to this one, or to its opposite."""
    normal = first_direction(normal, known)
    return np.append(normal, -(normal @ point))


Plane.family = HyperplaneFamily(Plane, 3)
