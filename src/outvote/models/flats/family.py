"""This module holds the family of affine subspaces (flats), such as points, lines and planes, in any dimension."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from outvote.consensus.contract import Family, Frame
from outvote.numerics import Scalar, Vector, null_space, unit, where


class Flat(Protocol):
    """A flat is the set of x with `normals @ x + offsets = 0`, for orthonormal `normals`."""

    @classmethod
    def from_equations(cls, normals: np.ndarray, offsets: np.ndarray) -> Self: ...

    def equations(self) -> tuple[np.ndarray, np.ndarray]: ...


FlatType = TypeVar("FlatType", bound=Flat)


class FlatFamily(Family[FlatType], Generic[FlatType]):
    """These flats have `span` directions in a space of `width`. The vector is the matrix [normals | offsets]."""

    budget, traces_to_model = 50_000, True
    blob_thickness = 0.58

    def __init__(self, model_type: type[FlatType], span: int, width: int) -> None:
        self.model_type, self.span, self.name = model_type, span, model_type.__name__.lower()
        self.inputs = {"points": width}
        self.sample_size, self.codimension = span + 1, width - span
        self.size, self.freedoms = self.codimension * (width + 1), self.codimension * (span + 1)

    @property
    def key(self) -> Hashable:
        return type(self), self.model_type, self.span, self.codimension

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        normals = null_space(sample[1:] - sample[0])
        return [np.column_stack([normals, -(normals @ sample[0])])]

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Keep those combinations of the simpler flat's equations that the new point satisfies too."""
        equations = simpler.reshape(self.codimension + 1, -1)
        return [(null_space([equations @ np.append(sample[0], 1.0)]) @ equations).ravel()]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        return list(model.reshape(self.codimension, -1) @ np.append(point, 1.0))

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        equations, delta = model.reshape(self.codimension, -1), delta.reshape(self.codimension, -1)
        tilted = equations[:, :-1] + delta[:, :-1] @ null_space(equations[:, :-1]) if self.span else equations[:, :-1]
        normals: list[Vector] = []
        for normal in tilted:
            normals.append(unit(normal - sum(earlier * (earlier @ normal) for earlier in normals)))
        return np.column_stack([np.array(normals), equations[:, -1] + delta[:, -1]])

    def linear_solution(self, points: np.ndarray, known: np.ndarray) -> np.ndarray:
        center = points.sum(axis=0) / len(points)
        offsets = points - center
        normals = np.linalg.eigh(offsets.T @ offsets)[1].T[: self.codimension]
        return np.column_stack([normals, -normals @ center])

    def to_model(self, model: np.ndarray, frame: Frame) -> FlatType:
        equations = model.reshape(self.codimension, -1)
        normals = equations[:, :-1]
        return self.model_type.from_equations(normals, equations[:, -1] * frame.scale[0] - normals @ frame.center)

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        normals, offsets = model.equations()
        return np.column_stack([normals, (offsets + normals @ frame.center) / frame.scale[0]]).ravel()


def positive_sign(direction: Vector) -> Scalar:
    """Return the sign that makes the largest entry positive, so that equal models have equal numbers."""
    largest = functools.reduce(lambda a, b: where(abs(b) > abs(a), b, a), direction.tolist())
    return where(largest > 0, 1.0, -1.0)
