"""This module fits a response that is linear in some columns, by vertical distance."""

import functools
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Family, Frame, Model, ModelType
from outvote.numerics import Scalar, Vector
from outvote.numerics.linear import least_squares


@dataclass(frozen=True, eq=False)
class Regression(Model):
    """A linear regression predicts `y = X @ coefficients + intercept`.

    Only `y` is taken to be noisy, and each column may have its own unit.
    """

    coefficients: np.ndarray
    intercept: float
    family: ClassVar["RegressionFamily"]

    def __call__(self, X: Any) -> np.ndarray:
        """Predict y for each row. A single column may be a flat array."""
        rows, width = np.asarray(X, dtype=float), len(self.coefficients)
        rows = rows[..., None] if width == 1 and rows.ndim < 2 else rows
        if rows.shape[-1:] != (width,):
            raise ValueError(f"X must have shape (N, {width}), not {rows.shape}.")
        return rows @ self.coefficients + self.intercept


class TableFamily(Family[ModelType]):
    """The last column is a weighted sum of `terms` of the others. The vector is the weights."""

    noun, codimension, has_response = "rows", 1, True
    pairings = 1  # of the predictors with the response

    def __init__(self, inputs: dict[str, int], terms: int) -> None:
        self.inputs = inputs
        self.sample_size = self.size = self.freedoms = terms
        self.paired_from = self.width - 1

    @abstractmethod
    def terms(self, predictors: Any) -> list[Any]:
        """Return the terms of one traced row, or of columns of numbers. The first is the constant 1."""

    @property
    def places(self) -> Sequence[range]:
        """Return the whole row as one place, since rows that share some columns are still separate measurements."""
        return [range(self.width)]

    @property
    def units(self) -> Sequence[int]:
        return [*range(1, self.width), 0]

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [least_squares(np.array([self.terms(row[:-1]) for row in sample]), sample[:, -1])]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        return [np.array(self.terms(point[:-1])) @ model - point[-1]]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return model + delta


class RegressionFamily(TableFamily[Regression]):
    name = "regression"
    degeneracy = "on them a column is constant or follows from the others, so many coefficients predict alike"

    def __init__(self, predictors: int) -> None:
        super().__init__({"X": predictors, "y": 1}, predictors + 1)

    def for_widths(self, widths: tuple[int, ...]) -> "RegressionFamily":
        return _with_predictors(widths[0]) if widths[0] else self

    def terms(self, predictors: Any) -> list[Any]:
        return [1.0, *predictors]

    def to_model(self, model: np.ndarray, frame: Frame) -> Regression:
        slopes = model[1:] * frame.scale[-1] / frame.scale[:-1]
        return Regression(slopes, float(model[0] * frame.scale[-1] + frame.center[-1] - slopes @ frame.center[:-1]))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        level = model.coefficients @ frame.center[:-1] + model.intercept - frame.center[-1]
        return np.append(level, model.coefficients * frame.scale[:-1]) / frame.scale[-1]


_with_predictors = functools.cache(RegressionFamily)
Regression.family = _with_predictors(1)
