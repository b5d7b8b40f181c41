"""This module fits any conic section, by Sampson distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Family, Frame, Model
from outvote.models.flats.line import Line
from outvote.models.views.two_views import frame_from_image, image_from_frame
from outvote.numerics import Scalar, Vector, null_space, sampson_residuals, unit, vector

# This table says where each of the six coefficients stands in the symmetric matrix.
ENTRIES = np.array([[0, 1, 3], [1, 2, 4], [3, 4, 5]])
ROWS, COLUMNS = np.tril_indices(3)


@dataclass(frozen=True, eq=False)
class Conic(Model):
    """A conic is the set of homogeneous points with `xᵀ @ matrix @ x = 0`.

    It is an ellipse, a parabola, a hyperbola or two lines. The matrix is symmetric, and fits give it unit norm.
    """

    matrix: np.ndarray
    family: ClassVar["ConicFamily"]


class ConicFamily(Family[Conic]):
    """The vector is the lower triangle of the matrix."""

    name, inputs = "conic", {"points": 2}
    sample_size, size, freedoms, codimension = 5, 6, 5, 1
    budget = 50_000
    simpler, completion_size = Line.family, 2
    degeneracy = "they lie on one line, which any other line completes to a conic"

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [conic_through(sample)]

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        product = np.outer(simpler, Line.family.solve(sample, known)[0])
        return [unit((product + product.T)[ROWS, COLUMNS])]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        return sampson_residuals([model @ _monomials(*point)], point)

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return unit(model + delta @ null_space([model]))

    def to_model(self, model: np.ndarray, frame: Frame) -> Conic:
        change = frame_from_image(frame, 0)
        return Conic(unit((change.T @ model[ENTRIES] @ change)[ROWS, COLUMNS][ENTRIES]))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        change = image_from_frame(frame, 0)
        return unit((change.T @ model.matrix @ change)[ROWS, COLUMNS])


def conic_through(points: Vector) -> Vector:
    """Return the six coefficients of the conic through five points."""
    return null_space([_monomials(*point) for point in points])[0]


def _monomials(x: Scalar, y: Scalar) -> Vector:
    return vector(x * x, 2 * x * y, y * y, 2 * x, 2 * y, 1.0)


Conic.family = ConicFamily()
