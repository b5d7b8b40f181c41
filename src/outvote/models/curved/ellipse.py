"""This module fits an ellipse, by orthogonal distance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Family, Frame, Model
from outvote.models.curved.conic import conic_through
from outvote.models.curved.round import SOFTENING
from outvote.models.flats.line import Line
from outvote.numerics import Scalar, Vector, maximum, only_if, sqrt, unit, vector, where
from outvote.numerics.conics import longest

# The distance takes this many Newton steps. The number is fixed, since a formula cannot branch to stop early.
NEWTON_STEPS = 4


@dataclass(frozen=True, eq=False)
class Ellipse(Model):
    """An ellipse has the semi-axes `radii`, the longer first.

    The longer axis points `angle` degrees from x towards y, within ±90.
    """

    center: np.ndarray
    radii: np.ndarray
    angle: float
    family: ClassVar["EllipseFamily"]

    @property
    def axes(self) -> np.ndarray:
        """Return both semi-axes as rows of vectors: the outline is `center + (cos t, sin t) @ axes`."""
        cosine, sine = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        return self.radii[:, None] * np.array([[cosine, sine], [-sine, cosine]])


class EllipseFamily(Family[Ellipse]):
    """The vector is the centre and (xx, xy, yy) of the shape `axes.T @ axes`, which is smooth even at a circle."""

    name, inputs = "ellipse", {"points": 2}
    sample_size, size, freedoms, codimension = 5, 5, 5, 1
    budget = 50_000
    simpler, completion_size = Line.family, 3
    degeneracy = "they lie on one line, so any long ellipse fits them"

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        xx, xy, yy, x, y, constant = conic_through(sample - sample[0])
        determinant = xx * yy - xy * xy
        inverse = vector(yy, -xy, xx) * (1 / determinant)
        center = -(_matrix(inverse) @ vector(x, y))
        shape = inverse * -(constant + center @ vector(x, y))
        return [only_if(determinant > 0, np.append(center + sample[0], shape))]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        """Return the signed distance, which is the largest by which any tangent falls short of the point.

        Newton's method finds that tangent: it looks at the point from the last one's centre of curvature.
        """
        (xx, xy, yy), shape, offset = model[2:], _matrix(model[2:]), point - model[:2]
        determinant = xx * yy - xy * xy

        def beyond(normal: Vector) -> Scalar:
            return (normal @ offset - sqrt(normal @ shape @ normal)) / sqrt(normal @ normal)

        from_near = _normal_across(model[2:], offset)
        normal = where(beyond(offset) > beyond(from_near), offset, from_near)
        for _ in range(NEWTON_STEPS):
            inverse_reach = 1 / sqrt(normal @ shape @ normal)
            inward = determinant * (normal @ normal) * inverse_reach**2
            normal = offset - (shape @ normal - normal * inward) * inverse_reach
        return [maximum(beyond(normal), beyond(from_near))]  # deep inside, Newton's method can stray

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        stretch = np.array([[1 + delta[2], 0.0], [delta[3], 1 + delta[4]]])
        return np.append(model[:2] + delta[:2], (stretch.T @ _matrix(model[2:]) @ stretch)[np.triu_indices(2)])

    def to_model(self, model: np.ndarray, frame: Frame) -> Ellipse:
        xx, xy, yy = model[2:].tolist()
        mean, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
        radii = np.sqrt([mean + spread, max(mean - spread, 0.0)]) * frame.scale
        return Ellipse(model[:2] * frame.scale + frame.center, radii, math.degrees(math.atan2(2 * xy, xx - yy) / 2))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        axes = model.axes / frame.scale
        return np.append((model.center - frame.center) / frame.scale, (axes.T @ axes)[np.triu_indices(2)])


def _normal_across(shape: Vector, offset: Vector) -> Vector:
    """Return the outline's normal where a point inside meets it along the minor axis. One outside stays in place."""
    xx, xy, yy = shape
    adjugate = _matrix(vector(yy, -xy, xx) * (1 / (xx + yy)))
    minor = unit(longest(np.linalg.matrix_power(adjugate, 8)))  # unlike an eigenvector, this is smooth at a circle
    turned = adjugate @ minor
    aside, inside = turned @ offset, maximum((xx * yy - xy * xy) / (xx + yy) - offset @ adjugate @ offset, 0.0)
    way = (sqrt(aside * aside + (turned @ minor) * inside + SOFTENING) - abs(aside)) / (turned @ minor)
    return adjugate @ offset + turned * where(aside < 0, -way, way)


def _matrix(entries: Vector) -> Vector:
    return np.array([entries[:2], entries[1:]])


Ellipse.family = EllipseFamily()
