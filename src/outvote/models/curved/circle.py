"""This module fits a circle in the plane or in space, by orthogonal distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Family, Frame, Model
from outvote.models.curved.round import BallFamily, RoundFamily, ball_through, length, step_radius
from outvote.models.flats.family import positive_sign
from outvote.models.flats.line import Line, LineFamily
from outvote.numerics import Scalar, Vector, cross, null_space, unit


@dataclass(frozen=True, eq=False)
class Circle(Model):
    """A circle is the set of points at `radius` from `center`. Points with three columns give a `Circle3D`."""

    center: np.ndarray
    radius: float
    family: ClassVar[RoundFamily[Any]]

    @classmethod
    def given(cls, *, radii: float | Sequence[float]) -> "Family[Circle]":
        """Return the family of circles with a radius between the two `radii`, or with exactly this one."""
        return cls.family.within(radii)


@dataclass(frozen=True, eq=False)
class Circle3D(Circle):
    """A circle in space lies in the plane with the unit `normal`."""

    normal: np.ndarray


class CircleFamily(BallFamily[Circle]):
    simpler: Family[Any] = Line.family
    degeneracy = "they lie on one line, so any large circle fits them"

    def for_widths(self, widths: tuple[int, ...]) -> Family[Circle]:
        return Circle3D.family.within(self.radii) if widths[0] == 3 else self


class Circle3DFamily(RoundFamily[Circle3D]):
    """The vector is the centre, the normal and the radius."""

    name, inputs = "circle", {"points": 3}
    sample_size, size, freedoms, codimension = 3, 7, 6, 2
    simpler, degeneracy = LineFamily(3), CircleFamily.degeneracy

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        chords = sample - sample[0]
        normal = unit(cross(chords[1], chords[2]))
        axes = null_space([normal])
        center, radius = ball_through(chords @ axes.T, known)
        return [np.hstack([sample[0] + center @ axes, normal, radius])]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        offset, normal = point - model[:3], model[3:6]
        return [offset @ normal, length(cross(offset, normal)) - model[6]]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        normal = unit(model[3:6] + delta[3:5] @ null_space([model[3:6]]))
        return np.hstack([model[:3] + delta[:3], normal, step_radius(model[6], delta[5], known)])

    def to_model(self, model: np.ndarray, frame: Frame) -> Circle3D:
        center, normal = model[:3] * frame.scale + frame.center, model[3:6]
        return Circle3D(center, self.radius_to_model(model, frame), normal * positive_sign(normal))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.hstack([(model.center - frame.center) / frame.scale, model.normal, model.radius / frame.scale[0]])


Circle.family, Circle3D.family = CircleFamily(Circle, 2), Circle3DFamily()
