"""This module fits any linear map and a shift between two sets of points."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from outvote.models.first_input import OnFirstInput
from outvote.models.flats.line import Line
from outvote.models.flats.plane import Plane
from outvote.models.transforms.family import Transform, TransformFamily, homogeneous_matrix
from outvote.numerics import Vector
from outvote.numerics.linear import solve_linear_system


@dataclass(frozen=True, eq=False)
class Affine(Transform):
    """An affine map is `x2 = linear @ x1 + translation`, in 2D or 3D. Both are parts of the homogeneous `matrix`."""

    matrix: np.ndarray
    family: ClassVar["AffineFamily"]

    @property
    def linear(self) -> np.ndarray:
        """Return the upper left block of `matrix`."""
        return self.matrix[:-1, :-1]

    @property
    def translation(self) -> np.ndarray:
        """Return the last column of `matrix`, without its 1."""
        return self.matrix[:-1, -1]

    @classmethod
    def from_parts(cls, linear: np.ndarray, translation: np.ndarray) -> Self:
        return cls(homogeneous_matrix(linear, translation))

    def parts(self) -> tuple[np.ndarray, np.ndarray]:
        return self.linear, self.translation


class AffineFamily(TransformFamily[Affine]):
    has_own_scales = True
    name, model_type = "affine map", Affine

    def __init__(self, axes: int) -> None:
        super().__init__(axes)
        self.sample_size, self.freedoms = axes + 1, self.size
        self.simpler = OnFirstInput(Line.family if axes == 2 else Plane.family, self.inputs)
        self.degeneracy = f"they lie on one {self.simpler.name}, which leaves the map open everywhere else"

    def solve_linear(self, first: Vector, second: Vector) -> Vector:
        return solve_linear_system(first[1:], second[1:]).T

    def step_linear(self, linear: Vector, delta: Vector) -> Vector:
        return linear + delta.reshape(linear.shape)


Affine.family = AffineFamily(2)
