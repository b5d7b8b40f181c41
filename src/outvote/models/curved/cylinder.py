"""This module fits a circular cylinder without ends, by orthogonal distance."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Family, Frame, Model
from outvote.geometry.rotations import triad
from outvote.models.curved.round import RoundFamily, ball_through, first_radius, length, step_radius
from outvote.models.directions import DirectionLimit, checked_limit, first_direction, step_direction
from outvote.models.first_input import OnFirstInput
from outvote.models.flats.family import positive_sign
from outvote.models.flats.plane import Plane
from outvote.numerics import Scalar, Vector, cofactors, cross, null_space, unit, vector
from outvote.numerics.polynomials import product, real_roots, value_at

# The solver fails for axes in a plane of its frame, so that frame is one that nothing built is aligned with.
SKEW_FRAME = triad(np.array([0.83, 0.31, -0.46]), np.array([0.17, 0.71, 0.68])).astype(float)


@dataclass(frozen=True, eq=False)
class Cylinder(Model):
    """A cylinder is the set of points at `radius` from the axis through `point` along the unit `direction`.

    Fits give the point of the axis that is nearest to the middle of the data. They take `points`, or `points`
    and `normals`, with which a sample has two points in place of five. Normals may have any length and sign.
    """

    point: np.ndarray
    direction: np.ndarray
    radius: float
    family: ClassVar["CylinderFamily"]

    @classmethod
    def given(
        cls,
        *,
        radii: float | Sequence[float] | None = None,
        direction: Any = None,
        max_angle: float = 0.0,
        normals: bool = False,
    ) -> "CylinderFamily":
        """Return the family of cylinders within limits.

        Args:
            radii: The least and the largest radius, or the exact one.
            direction: The axis is within `max_angle` degrees of this, as for poles and stems that stand upright.
            normals: Whether they will come with the points.
        """
        if direction is None and max_angle:
            raise ValueError("max_angle needs a direction to be measured from.")
        family = WITH_NORMALS if normals else cls.family
        family = family.along(None if direction is None else checked_limit("direction", direction, max_angle))
        return family if radii is None else family.within(radii)


class CylinderFamily(RoundFamily[Cylinder]):
    """The vector is the point of the axis nearest to the origin, its direction, and the radius."""

    name, inputs = "cylinder", {"points": 3}
    sample_size, size, freedoms, codimension = 5, 7, 5, 1
    budget = 20_000
    simpler: Family[Any] = Plane.family
    completion_size = 2
    degeneracy = "they lie on one plane, so any wide cylinder fits them"

    limit: DirectionLimit | None = None

    def along(self, limit: DirectionLimit | None) -> "CylinderFamily":
        """Return this family with its axis held to a limit, which follows the radii in what is `known`."""
        if limit is None:
            return self
        limited = copy.copy(self)
        limited.limit, limited.has_limits = limit, True
        return limited

    @property
    def key(self) -> Hashable:
        return super().key, self.limit is None

    def known(self, frame: Frame) -> Sequence[float]:
        return *super().known(frame), *(self.limit.known() if self.limit else ())

    def allowed(self, direction: Vector, known: Vector) -> Vector:
        """Return the allowed direction nearest to that of a sample."""
        return first_direction(direction, known[2:]) if self.limit else direction

    def release(self, model: Vector, known: Vector) -> Vector:
        return np.hstack([model[:3], self.allowed(model[3:6], known), first_radius(model[6], known[:2])])

    def for_widths(self, widths: tuple[int, ...]) -> "CylinderFamily":
        return WITH_NORMALS.along(self.limit).within(self.radii) if len(widths) == 2 else self

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        roots = []
        for direction in _axes_through((sample[1:] - sample[0]) @ SKEW_FRAME.T):
            direction = self.allowed(direction @ SKEW_FRAME, known)
            across = null_space([direction])
            center, radius = ball_through(sample[:3] @ across.T, known[:2])
            roots.append(np.hstack([center @ across, direction, radius]))
        return roots

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        across = null_space([model[3:6]])
        return [length(across @ point[:3] - across @ model[:3]) - model[6]]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        across = null_space([model[3:6]])
        point, direction = model[:3] + delta[:2] @ across, unit(model[3:6] + delta[2:4] @ across)
        direction = step_direction(model[3:6], delta[2:4], known[2:]) if self.limit else direction
        radius = step_radius(model[6], delta[4], known[:2])
        return np.hstack([point - direction * (direction @ point), direction, radius])

    def to_model(self, model: np.ndarray, frame: Frame) -> Cylinder:
        point, direction = model[:3] * frame.scale[0] + frame.center[:3], model[3:6]
        return Cylinder(point, direction * positive_sign(direction), self.radius_to_model(model, frame))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        point, direction = (model.point - frame.center[:3]) / frame.scale[0], model.direction
        direction = self.allowed(direction, np.array(self.known(frame))).astype(float)
        return np.hstack([point - direction * (direction @ point), direction, model.radius / frame.scale[0]])


class CylinderWithNormalsFamily(CylinderFamily):
    """Normals, being estimates, only propose cylinders. The points alone judge and refine them."""

    inputs = {"points": 3, "normals": 3}
    sample_size, dimension = 2, 2
    places, units = [range(3)], [0, 0, 0, -1, -1, -1]
    simpler = OnFirstInput(Plane.family, inputs, units)

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Find the centre where both normals meet, as seen along the axis."""
        points, normals = sample[:, :3], np.array([unit(normal) for normal in sample[:, 3:]])
        twist = cross(*normals)
        chord, direction = points[1] - points[0], self.allowed(unit(twist), known)
        first, second = (cross(chord, normal) @ twist / (twist @ twist) for normal in normals[::-1])
        radius = first_radius(0.5 * (abs(first) + abs(second)), known[:2])
        center = 0.5 * (points.sum(axis=0) + radius * (vector(first / abs(first), second / abs(second)) @ normals))
        return [np.hstack([center - direction * (direction @ center), direction, radius])]


def _axes_through(chords: Vector) -> list[Vector]:
    """Return up to six directions d along which the origin and four `chords` p look like points of a circle.

    Its centre c has `2 c·p |d|² = |p × d|²` for each chord. That these four equations agree is a conic in d,
    and that c is across d a cubic. With d = (x, 1, z), eliminating z leaves a sextic in x.
    """
    forms = np.array([np.eye(3) * (chord @ chord) - np.outer(chord, chord) for chord in chords])
    conic = np.tensordot(null_space(chords.T)[0], forms, 1)
    a, b, _ = _in_powers_of_z(conic * (1 / conic[2, 2]))
    # With z² = -b z - a, each coordinate of the centre is linear in z.
    parts = map(_in_powers_of_z, np.tensordot(cofactors(chords[:3]).T, forms[:3], 1))
    (x0, x1), (y0, y1), (z0, z1) = ((low - a * high[0], middle - b * high[0]) for low, middle, high in parts)
    constant = np.append(0.0, x0) + np.append(y0, 0.0) - product(z1, a)
    slope = np.append(0.0, x1) + np.append(y1, 0.0) + z0 - product(z1, b)
    sextic = product(constant, constant - product(b, slope)) + product(a, product(slope, slope))
    return [unit(vector(x, 1.0, -value_at(constant, x) / value_at(slope, x))) for x in real_roots(sextic, 6)]


def _in_powers_of_z(form: Vector) -> tuple[Vector, Vector, Vector]:
    """Return a quadratic form at (x, 1, z), as the polynomials in x that multiply 1, z and z²."""
    return vector(form[1, 1], 2 * form[0, 1], form[0, 0]), 2 * vector(form[1, 2], form[0, 2]), vector(form[2, 2])


Cylinder.family, WITH_NORMALS = CylinderFamily(), CylinderWithNormalsFamily()
