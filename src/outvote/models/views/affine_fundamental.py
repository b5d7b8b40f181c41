"""This module fits the epipolar geometry of two distant views, in which all epipolar lines are parallel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from outvote.models.flats.family import FlatFamily, positive_sign
from outvote.models.transforms.affine import Affine
from outvote.models.views.fundamental import Fundamental
from outvote.numerics import Vector, sqrt, unit


@dataclass(frozen=True, eq=False)
class AffineFundamental(Fundamental):
    """This `Fundamental` has zeros in its upper left 2×2 block. Matches lie on a hyperplane of (x1, y1, x2, y2)."""

    family: ClassVar["AffineFundamentalFamily"]  # type: ignore[assignment]

    def inverse(self) -> "AffineFundamental":
        """Return the same geometry with the images exchanged."""
        return AffineFundamental(self.matrix.T)

    @classmethod
    def from_equations(cls, normals: np.ndarray, offsets: np.ndarray) -> Self:
        matrix = np.zeros((3, 3), normals.dtype)
        matrix[2, :2], matrix[:2, 2], matrix[2, 2] = normals[0, :2], normals[0, 2:], offsets[0]
        return cls(unit(matrix) * positive_sign(normals[0, :2]))

    def equations(self) -> tuple[np.ndarray, np.ndarray]:
        normal = np.append(self.matrix[2, :2], self.matrix[:2, 2])
        length = np.linalg.norm(normal)
        return normal[None] / length, self.matrix[2, 2:] / length


class AffineFundamentalFamily(FlatFamily[AffineFundamental]):
    noun, budget = "matches", 20_000
    simpler = Affine.family
    degeneracy = "one affine map explains them, so the scene is flat or the view did not turn in depth"

    def __init__(self) -> None:
        super().__init__(AffineFundamental, 3, 4)
        self.name, self.inputs = "affine fundamental matrix", {"x1": 2, "x2": 2}

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Solve by plane and parallax: a match off the plane is displaced along the epipolar lines."""
        equations = np.insert(simpler.reshape(2, 3), [2, 2], -np.eye(2), axis=1)
        across, down = equations @ np.append(sample[0], 1.0)
        equation = equations[0] * down - equations[1] * across
        return [equation * (1 / sqrt(equation[:4] @ equation[:4]))]


AffineFundamental.family = AffineFundamentalFamily()
