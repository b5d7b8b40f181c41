"""This module holds what the maps `x2 = linear @ x1 + translation` share, in 2D and 3D."""

import functools
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self, TypeVar

import numpy as np

from outvote.consensus.contract import Family, Frame, Model
from outvote.numerics import Scalar, Vector, sampson_residuals


class Transform(Model):
    """A transform keeps parallel lines parallel. Its `matrix` is homogeneous: 3×3 in 2D and 4×4 in 3D."""

    @classmethod
    @abstractmethod
    def from_parts(cls, linear: np.ndarray, translation: np.ndarray) -> Self:
        """Return the map `linear @ x + translation`, for a `linear` that this kind allows."""

    @abstractmethod
    def parts(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the linear part and the translation."""

    def __call__(self, points: Any) -> np.ndarray:
        """Map points of the first set into the second."""
        (linear, translation), points = self.parts(), np.asarray(points, dtype=float)
        if points.shape[-1:] != translation.shape:
            raise ValueError(f"points must have shape (N, {len(translation)}), not {points.shape}.")
        return points @ linear.T + translation

    def inverse(self) -> Self:
        """Return the map from the second set to the first."""
        linear, translation = self.parts()
        inverse = np.linalg.inv(linear)
        return self.from_parts(inverse, -inverse @ translation)


class TransformInParts(Transform):
    """This transform stores its parts, and computes the matrix from them."""

    @property
    def matrix(self) -> np.ndarray:
        """Return the same map on homogeneous coordinates."""
        return homogeneous_matrix(*self.parts())


def homogeneous_matrix(linear: np.ndarray, translation: np.ndarray) -> np.ndarray:
    """Return both parts of a map in one square matrix."""
    matrix = np.eye(len(translation) + 1, dtype=np.result_type(linear, translation))
    matrix[:-1, :-1], matrix[:-1, -1] = linear, translation
    return matrix


TransformType = TypeVar("TransformType", bound=Transform)


class TransformFamily(Family[TransformType]):
    """These maps act on a space with `axes` dimensions. The vector is the matrix [linear | translation]."""

    noun = "matches"
    budget, traces_to_model = 100_000, True
    model_type: type[TransformType]

    def __init__(self, axes: int) -> None:
        self.axes, self.inputs = axes, {"x1": axes, "x2": axes}
        self.size, self.codimension = axes * (axes + 1), axes

    @abstractmethod
    def solve_linear(self, first: Vector, second: Vector) -> Vector:
        """Return the linear part that takes the rows of `first` to those of `second`. Both have mean zero."""

    @abstractmethod
    def step_linear(self, linear: Vector, delta: Vector) -> Vector:
        """Return the allowed linear part that lies `delta` away."""

    def for_widths(self, widths: tuple[int, ...]) -> "TransformFamily[TransformType]":
        return _in_dimension(type(self), widths[0]) if widths[0] in (2, 3) and widths[0] != self.axes else self

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        mean = sample.sum(axis=0) * (1 / len(sample))
        linear = self.solve_linear(*np.hsplit(sample - mean, 2))
        return [np.column_stack([linear, mean[self.axes :] - linear @ mean[: self.axes]])]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        mapped = model.reshape(self.axes, -1) @ np.append(point[: self.axes], 1.0)
        return sampson_residuals(list(mapped - point[self.axes :]), point)

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        rows = model.reshape(self.axes, -1)
        return np.column_stack([self.step_linear(rows[:, :-1], delta[self.axes :]), rows[:, -1] + delta[: self.axes]])

    def to_model(self, model: np.ndarray, frame: Frame) -> TransformType:
        axes, rows = self.axes, model.reshape(self.axes, -1)
        linear = rows[:, :-1] * (frame.scale[axes] / frame.scale[0]) if self.has_own_scales else rows[:, :-1]
        shift = rows[:, -1] * frame.scale[axes] + frame.center[axes:] - linear.dot(frame.center[:axes])
        return self.model_type.from_parts(linear, shift)

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        shift = (model(frame.center[: self.axes]) - frame.center[self.axes :]) / frame.scale[self.axes]
        return np.column_stack([model.parts()[0] * (frame.scale[0] / frame.scale[self.axes]), shift]).ravel()


@functools.cache
def _in_dimension(kind: Any, axes: int) -> Any:
    return kind(axes)
