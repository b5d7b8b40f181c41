"""This module fits a shift between two sets of points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from outvote.models.transforms.family import TransformFamily, TransformInParts
from outvote.numerics import Scalar, Vector


@dataclass(frozen=True, eq=False)
class Translation(TransformInParts):
    """A translation is `x2 = x1 + translation`, in 2D or 3D."""

    translation: np.ndarray
    family: ClassVar["TranslationFamily"]

    @classmethod
    def from_parts(cls, linear: np.ndarray, translation: np.ndarray) -> Self:
        return cls(translation)

    def parts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.eye(len(self.translation)), self.translation


class TranslationFamily(TransformFamily[Translation]):
    name, model_type = "translation", Translation
    sample_size, budget = 1, 5_000

    def __init__(self, axes: int) -> None:
        super().__init__(axes)
        self.freedoms = axes

    def solve_linear(self, first: Vector, second: Vector) -> Vector:
        return np.eye(self.axes)

    def step_linear(self, linear: Vector, delta: Vector) -> Vector:
        return linear

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        """Return the distance by which both ends must move, if each moves half the way."""
        return list((point[: self.axes] + model.reshape(self.axes, -1)[:, -1] - point[self.axes :]) * 0.5**0.5)


Translation.family = TranslationFamily(2)
