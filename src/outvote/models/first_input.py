"""This module fits a model to the first of several arrays, to detect points that are too flat to fix a map."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from outvote.consensus.contract import Family, Frame, ModelType
from outvote.numerics import Scalar, Vector


class OnFirstInput(Family[ModelType]):
    """This family fits `inner` to the first array of `inputs`. Its models are those of `inner`."""

    budget = 2_000
    pairings = 0

    def __init__(self, inner: Family[ModelType], inputs: dict[str, int], units: Sequence[int] | None = None) -> None:
        self.inner, self.inputs, self._units = inner, inputs, units
        self.name, self.degeneracy = inner.name, inner.degeneracy
        self.sample_size, self.size = inner.sample_size, inner.size
        self.freedoms, self.codimension = inner.freedoms, inner.codimension
        self.simpler = inner.simpler and OnFirstInput(inner.simpler, inputs, units)

    @property
    def places(self) -> Sequence[range]:
        return [range(self.inner.width)]

    @property
    def units(self) -> Sequence[int]:
        return self._units or [0] * self.inner.width + [1] * (self.width - self.inner.width)

    @property
    def key(self) -> Hashable:
        return type(self), self.inner.key, *self.units

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return self.inner.solve(sample[:, : self.inner.width], known)

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        return self.inner.residuals(model, point[: self.inner.width], known)

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return self.inner.step(model, delta, known)

    def to_model(self, model: np.ndarray, frame: Frame) -> ModelType:
        return self.inner.to_model(model, self._inner_frame(frame))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return self.inner.from_model(model, self._inner_frame(frame))

    def _inner_frame(self, frame: Frame) -> Frame:
        return Frame(frame.center[: self.inner.width], frame.scale[: self.inner.width])
