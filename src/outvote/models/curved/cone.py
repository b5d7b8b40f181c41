"""This module fits a circular cone without a base, by orthogonal distance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Family, Frame, Model
from outvote.models.curved.cylinder import Cylinder
from outvote.models.curved.revolution import axis_of, meridian, quadratic_part, quadric_terms
from outvote.numerics import Scalar, Vector, null_space, unit, vector

# A sine of the half angle below this would put the apex where float64 cannot tell it from the axis.
LEAST_SINE = 1e-7


@dataclass(frozen=True, eq=False)
class Cone(Model):
    """A cone opens from its `apex` along the unit `direction`. Its side leans from that by `half_angle` degrees."""

    apex: np.ndarray
    direction: np.ndarray
    half_angle: float
    family: ClassVar["ConeFamily"]


class ConeFamily(Family[Cone]):
    """The vector is the axis's point nearest to the origin, its direction, and the side as a line in the meridian.

    Unlike the apex, these stay finite as a cone becomes a cylinder.
    """

    name, inputs = "cone", {"points": 3}
    sample_size, size, freedoms, codimension = 9, 9, 6, 1
    simpler: Family[Any] = Cylinder.family
    degeneracy = "they lie on one cylinder or plane, which leaves the apex open"

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Take the axis from the quadric through the sample, and fit a line to the sample's meridian."""
        (quadric,) = null_space([quadric_terms(point) for point in sample])
        axis, across = axis_of(quadratic_part(quadric))
        origin = (axis * (axis @ quadric[6:9]) - quadric[6:9]) * (0.5 / across)
        profile = np.array([meridian(point, origin, axis) for point in sample])
        mean = profile.sum(axis=0) * (1 / len(profile))
        radii, heights = (profile - mean).T
        normal = unit(vector(heights @ heights, -(radii @ heights)))
        return [np.hstack([origin, axis, normal, normal @ mean])]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        return [model[6:8] @ vector(*meridian(point, model[:3], model[3:6])) - model[8]]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        across = null_space([model[3:6]])
        origin, axis = model[:3] + delta[:2] @ across, unit(model[3:6] + delta[2:4] @ across)
        normal, along = unit(model[6:8] + delta[4] * vector(-model[7], model[6])), axis @ origin
        return np.hstack([origin - axis * along, axis, normal, model[8] + delta[5] + normal[1] * along])

    def to_model(self, model: np.ndarray, frame: Frame) -> Cone:
        cosine, rise, offset = model[6:] * math.copysign(1, model[6])
        direction, sine = model[3:6] * -math.copysign(1, rise), max(abs(rise), LEAST_SINE)
        apex = (model[:3] - direction * (offset / sine)) * frame.scale[0] + frame.center
        return Cone(apex, direction, math.degrees(math.atan2(sine, cosine)))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        apex, angle = (model.apex - frame.center) / frame.scale[0], math.radians(model.half_angle)
        along, sine = model.direction @ apex, math.sin(angle)
        return np.hstack([apex - model.direction * along, model.direction, math.cos(angle), -sine, -sine * along])


Cone.family = ConeFamily()
