"""This module fits a circular cylinder without ends, by orthogonal distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Family, Frame, Model
from outvote.geometry.rotations import triad
from outvote.models.curved.round import RoundFamily, ball_through, first_radius, length, step_radius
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
    def given(cls, *, radii: float | Sequence[float] | None = None, normals: bool = False) -> "CylinderFamily":
        """Return the family of cylinders with a radius between the two `radii`, or with exactly this one.

        Set `normals` if the data will include them.
        """
        family = WITH_NORMALS if normals else cls.family
        return family if radii is None else family.within(radii)


class CylinderFamily(RoundFamily[Cylinder]):
    """The vector is the point of the axis nearest to the origin, its direction, and the radius."""

    name, inputs = "cylinder", {"points": 3}
    sample_size, size, freedoms, codimension = 5, 7, 5, 1
    budget = 20_000
    simpler: Family[Any] = Plane.family
    completion_size = 2
    degeneracy = "they lie on one plane, so any wide cylinder fits them"

    def for_widths(self, widths: tuple[int, ...]) -> "CylinderFamily":
        return WITH_NORMALS.within(self.radii) if len(widths) == 2 else self

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        roots = []
        for direction in _axes_through((sample[1:] - sample[0]) @ SKEW_FRAME.T):
            direction = direction @ SKEW_FRAME
            across = null_space([direction])
            center, radius = ball_through(sample[:3] @ across.T, known)
            roots.append(np.hstack([center @ across, direction, radius]))
        return roots

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        across = null_space([model[3:6]])
        return [length(across @ point[:3] - across @ model[:3]) - model[6]]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        across = null_space([model[3:6]])
        point, direction = model[:3] + delta[:2] @ across, unit(model[3:6] + delta[2:4] @ across)
        return np.hstack([point - direction * (direction @ point), direction, step_radius(model[6], delta[4], known)])

    def to_model(self, model: np.ndarray, frame: Frame) -> Cylinder:
        point, direction = model[:3] * frame.scale[0] + frame.center[:3], model[3:6]
        return Cylinder(point, direction * positive_sign(direction), self.radius_to_model(model, frame))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        point, direction = (model.point - frame.center[:3]) / frame.scale[0], model.direction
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
        chord, direction = points[1] - points[0], unit(twist)
        first, second = (cross(chord, normal) @ twist / (twist @ twist) for normal in normals[::-1])
        radius = first_radius(0.5 * (abs(first) + abs(second)), known)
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
