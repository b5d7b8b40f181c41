"""This module fits a rotation and a shift between two sets of points (the orthogonal Procrustes problem)."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from outvote.models.transforms.family import TransformInParts
from outvote.models.transforms.similarity import TurningFamily, aligning_rotation, size_ratio
from outvote.numerics import Vector, only_if

# A sample that changes its size by more than this factor holds an outlier, or is too small to help.
MOST_STRETCH = 1.25


@dataclass(frozen=True, eq=False)
class Rigid(TransformInParts):
    """A rigid motion is `x2 = rotation @ x1 + translation`, in 2D or 3D. It never mirrors."""

    rotation: np.ndarray
    translation: np.ndarray
    family: ClassVar["RigidFamily"]

    @classmethod
    def from_parts(cls, linear: np.ndarray, translation: np.ndarray) -> Self:
        return cls(linear, translation)

    def parts(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rotation, self.translation


class RigidFamily(TurningFamily[Rigid]):
    name, model_type = "rigid motion", Rigid
    keeps_distances = True

    def solve_linear(self, first: Vector, second: Vector) -> Vector:
        ratio = size_ratio(first, second)
        return only_if((ratio < MOST_STRETCH) & (ratio > 1 / MOST_STRETCH), aligning_rotation(first, second))


Rigid.family = RigidFamily(2)
