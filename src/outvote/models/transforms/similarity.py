"""This module fits a rotation, a uniform scale and a shift between two sets of points (Procrustes analysis)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from outvote.geometry.rotations import triad, turned
from outvote.models.first_input import OnFirstInput
from outvote.models.flats.line import LineFamily
from outvote.models.flats.point import PointFamily
from outvote.models.transforms.family import (
    TransformFamily,
    TransformInParts,
    TransformType,
)
from outvote.numerics import Scalar, Vector, sqrt, unit, vector


@dataclass(frozen=True, eq=False)
class Similarity(TransformInParts):
    """A similarity is `x2 = scale * rotation @ x1 + translation`, in 2D or 3D. It never mirrors."""

    scale: float
    rotation: np.ndarray
    translation: np.ndarray
    family: ClassVar["SimilarityFamily"]

    @classmethod
    def from_parts(cls, linear: np.ndarray, translation: np.ndarray) -> Self:
        scale = sqrt(linear[0].dot(linear[0]))
        return cls(scale, linear / scale, translation)

    def parts(self) -> tuple[np.ndarray, np.ndarray]:
        return self.scale * self.rotation, self.translation


class TurningFamily(TransformFamily[TransformType]):
    """These maps keep angles. Two matches fix one in 2D, and three in 3D."""

    def __init__(self, axes: int) -> None:
        super().__init__(axes)
        self.sample_size, self.freedoms = axes, 3 * (axes - 1)
        self.simpler = OnFirstInput(PointFamily(2) if axes == 2 else LineFamily(3), self.inputs)
        self.degeneracy = f"they lie {'at one place' if axes == 2 else 'on one line'}, about which it could turn"

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        rows = model.reshape(self.axes, -1)
        share = 1 / sqrt(1 + rows[0, :-1] @ rows[0, :-1])  # both ends move to close the gap
        return list((rows @ np.append(point[: self.axes], 1.0) - point[self.axes :]) * share)

    def step_linear(self, linear: Vector, delta: Vector) -> Vector:
        return (_turn(unit(vector(1.0, delta[0]))) if self.axes == 2 else turned(np.eye(3), delta[:3])) @ linear


class SimilarityFamily(TurningFamily[Similarity]):
    name, model_type = "similarity", Similarity
    has_own_scales = True

    def __init__(self, axes: int) -> None:
        super().__init__(axes)
        self.freedoms += 1

    def solve_linear(self, first: Vector, second: Vector) -> Vector:
        return aligning_rotation(first, second) * size_ratio(first, second)

    def step_linear(self, linear: Vector, delta: Vector) -> Vector:
        return super().step_linear(linear, delta) * (1 + 0.5 * delta[-1]) ** 2


def size_ratio(first: Vector, second: Vector) -> Scalar:
    """Return how many times larger the second of two centred samples is."""
    return sqrt(np.sum(second * second) / np.sum(first * first))


def aligning_rotation(first: Vector, second: Vector) -> Vector:
    """Return the least-squares (Procrustes) rotation between centred points in 2D, or centred triangles in 3D."""
    if first.shape[1] == 2:
        (xx, xy), (yx, yy) = first.T @ second
        return _turn(unit(vector(xx + yy, xy - yx)))
    axes1, axes2 = (triad(triangle[1] - triangle[0], triangle[2] - triangle[0]) for triangle in (first, second))
    in_plane = aligning_rotation(first @ axes1[:2].T, second @ axes2[:2].T)
    return axes2[:2].T @ in_plane @ axes1[:2] + np.outer(axes2[2], axes1[2])


def _turn(direction: Vector) -> Vector:
    return np.array([direction * (1, -1), direction[::-1]])


Similarity.family = SimilarityFamily(2)
