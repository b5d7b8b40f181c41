"""This module fits a torus, by orthogonal distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Family, Frame, Model
from outvote.models.curved.cylinder import Cylinder
from outvote.models.curved.revolution import axis_of, meridian, quadratic_part, quadric_terms
from outvote.models.curved.round import length
from outvote.models.flats.family import positive_sign
from outvote.numerics import Scalar, Vector, null_space, sqrt, unit, vector
from outvote.numerics.linear import least_squares


@dataclass(frozen=True, eq=False)
class Torus(Model):
    """A torus is a tube of `minor_radius` around a circle of `major_radius`, about the unit `axis` at `center`."""

    center: np.ndarray
    axis: np.ndarray
    major_radius: float
    minor_radius: float
    family: ClassVar["TorusFamily"]


class TorusFamily(Family[Torus]):
    """The vector is the centre, the axis and both radii."""

    name, inputs = "torus", {"points": 3}
    sample_size, size, freedoms, codimension = 13, 8, 7, 1
    budget = 50_000
    simpler: Family[Any] = Cylinder.family
    degeneracy = "they lie on one cylinder or plane, so any wide torus fits them"

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Take the axis from the Darboux cyclide through the sample, and fit a circle to the sample's meridian.

        A cyclide is |x|⁴ + |x|² l·x + a quadric = 0. Around the centre, the cubic terms vanish.
        """
        rows = [
            np.hstack([np.append(point @ point, point) * (point @ point), quadric_terms(point)]) for point in sample
        ]
        (cyclide,) = null_space(rows)
        cyclide = cyclide * (1 / cyclide[0])
        center = cyclide[1:4] * -0.25
        axis, _ = axis_of(quadratic_part(cyclide[4:]) - 4 * np.outer(center, center))
        profile = np.array([meridian(point, center, axis) for point in sample])
        major, height, rest = least_squares(np.column_stack([2 * profile, np.ones(len(sample))]), (profile**2).sum(1))
        return [np.hstack([center + axis * height, axis, major, sqrt(rest + major * major + height * height)])]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        radius, height = meridian(point, model[:3], model[3:6])
        return [length(vector(radius - model[6], height)) - model[7]]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        axis = unit(model[3:6] + delta[3:5] @ null_space([model[3:6]]))
        return np.hstack([model[:3] + delta[:3], axis, model[6:] + delta[5:]])

    def to_model(self, model: np.ndarray, frame: Frame) -> Torus:
        center, axis = model[:3] * frame.scale[0] + frame.center, model[3:6]
        return Torus(center, axis * positive_sign(axis), *model[6:] * frame.scale[0])

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        radii = np.array([model.major_radius, model.minor_radius]) / frame.scale[0]
        return np.hstack([(model.center - frame.center) / frame.scale[0], model.axis, radii])


Torus.family = TorusFamily()
