"""This module fits a plane in space, by orthogonal distance (total least squares)."""

import math
import numbers
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame
from outvote.models.curved.round import length
from outvote.models.flats.hyperplane import Hyperplane, HyperplaneFamily
from outvote.models.limits import JUST_INSIDE
from outvote.numerics import Scalar, Vector, cross, null_space, unit, where


@dataclass(frozen=True, eq=False)
class Plane(Hyperplane):
    """A plane is the set of points in space with `normal @ x + offset = 0`, for a unit `normal`."""

    family: ClassVar[HyperplaneFamily["Plane"]]

    @classmethod
    def given(cls, *, normal: Any, max_angle: float = 0.0) -> "FacingPlaneFamily":
        """Return the family of planes whose normal is within `max_angle` degrees of this one.

        The fitted normal points the same way.
        """
        try:
            axis = np.asarray(normal, dtype=float)
        except (TypeError, ValueError):
            raise TypeError(f"normal must be three numbers, not {normal!r:.60}.") from None
        if axis.shape != (3,) or not 0 < np.linalg.norm(axis) < math.inf:
            raise ValueError(f"normal must be three finite numbers, not all zero; got {normal!r:.60}.")
        if not isinstance(max_angle, numbers.Real):
            raise TypeError(f"max_angle must be a number of degrees, not {max_angle!r:.60}.")
        if not 0 <= float(max_angle) <= 90:
            raise ValueError(f"max_angle must be between 0 and 90 degrees, not {max_angle}.")
        return FacingPlaneFamily(unit(axis), math.radians(max_angle))


class FacingPlaneFamily(HyperplaneFamily[Plane]):
    """These planes have their normal in a cone.

    `known` holds the cone's axis, the cosine and sine of its angle, and those of an angle just inside.
    """

    has_limits, traces_to_model = True, False

    def __init__(self, axis: np.ndarray, angle: float) -> None:
        super().__init__(Plane, 3)
        self.axis, self.angle = axis, angle
        if not angle:
            self.simpler = None

    @property
    def key(self) -> Hashable:
        return type(self), self.simpler is None

    def known(self, frame: Frame) -> Sequence[float]:
        inside = self.angle * (1 - JUST_INSIDE)
        return *self.axis, math.cos(self.angle), math.sin(self.angle), math.cos(inside), math.sin(inside)

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [_through(sample.sum(axis=0) * (1 / 3), super().solve(sample, known)[0][0, :3], known)]

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        line = simpler.reshape(2, 4)
        return [_through(-line[:, 3] @ line[:, :3], super().complete(simpler, sample, known)[0][:3], known)]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        """Step the plane, but keep a normal that has reached the cone's rim on it, to find the optimum there."""
        normal, axis, around = model[:3], known[:3], cross(known[:3], model[:3])
        is_free = length(around) < 0.5 * (known[4] + known[6])
        moved = unit(normal + where(is_free, delta[:2] @ null_space([normal]), delta[0] * around))
        return np.append(_into_cone(moved, axis, *known[3:5]), model[3] + delta[2])

    def to_model(self, model: np.ndarray, frame: Frame) -> Plane:
        plane = super().to_model(model, frame)
        return plane if plane.normal @ model[:3] > 0 else Plane(-plane.normal, -plane.offset)

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return self.release(super().from_model(model, frame), np.array(self.known(frame))).astype(float)

    def release(self, model: Vector, known: Vector) -> Vector:
        return _through(-model[3] * model[:3], model[:3], known)


def _through(point: Vector, normal: Vector, known: Vector) -> Vector:
    """Return the allowed plane through `point` whose normal is nearest to this one, or to its opposite."""
    normal = _into_cone(where(normal @ known[:3] < 0, -normal, normal), known[:3], *known[5:7])
    return np.append(normal, -(normal @ point))


def _into_cone(normal: Vector, axis: Vector, cosine: Scalar, sine: Scalar) -> Vector:
    along = normal @ axis
    aside = normal - axis * along
    return where((length(aside) > sine) | (along < 0), axis * cosine + aside * (sine / length(aside)), normal)


Plane.family = HyperplaneFamily(Plane, 3)
