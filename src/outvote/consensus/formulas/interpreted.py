"""The formulas of a family that is written in NumPy are callbacks. Its derivatives are finite differences."""

from typing import Any

import numpy as np

from outvote.consensus.contract import NumPyFamily
from outvote.consensus.data.framing import residual_unit
from outvote.consensus.formulas.callbacks import Call, Callback
from outvote.consensus.formulas.traced import Compiled
from outvote.consensus.state import normal_length

# A finite difference moves a parameter by this share of its size, about the root of float64's precision.
DIFFERENCE_STEP = 1e-7


class Interpreted(Compiled):
    """What is `known` is the frame, since the family's functions see the data in their own units."""

    family: NumPyFamily[Any]
    in_python = True

    def _build(self) -> None:
        family, size = self.family, self.family.size
        self._triangle = np.tril_indices(1 + size)
        self.errors32 = Callback(lambda call: self._errors(call, np.float32), 1, dtype=np.float32)
        self.errors = self.plain_errors = Callback(self._errors, 1)
        self.distances = Callback(lambda call: np.sqrt(self._errors(call)), 1)
        self.residuals = Callback(lambda call: self._differentiate(call)[:, 0], family.codimension)
        self.step = Callback(lambda call: call.vectors(2 * size).reshape(2, size, 1).sum(axis=0), size)
        self.normal_equations = self.normal_equations32 = Callback(self._sum_normal_equations, sums=normal_length(size))
        self.linearization = Callback(
            lambda call: self._differentiate(call).reshape(-1, call.columns), family.codimension * (1 + size)
        )
        self.solve = Callback(self._solve, family.roots * size)

    def _restore(self, call: Call, points: np.ndarray) -> list[np.ndarray]:
        """Return the caller's arrays, given normalized points along the last axis."""
        center, scale = call.known(2 * self.width).reshape(2, -1)
        points = points * scale + center
        return [points[..., place.start : place.stop] for place in self.family.places]

    def _solve(self, call: Call) -> np.ndarray:
        samples = call.table(self.family.sample_size * self.width).T.reshape(call.columns, -1, self.width)
        return self.family.solve_samples(self._restore(call, samples)).reshape(call.columns, -1).T

    def _residuals(self, call: Call, models: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        residuals = self.family.measure(models, self._restore(call, call.table(self.width, dtype).T))
        return residuals / residual_unit(call.known(2 * self.width)[self.width :], self.own.units)

    def _errors(self, call: Call, dtype: type = np.float64) -> np.ndarray:
        residuals = self._residuals(call, call.vectors(self.family.size).copy(), dtype)
        return np.einsum("mpr,mpr->mp", residuals, residuals)

    def _differentiate(self, call: Call) -> np.ndarray:
        """Return the rows of `linearization`, with shape (codimension, 1 + size, points)."""
        (model,), size = call.vectors(self.family.size), self.family.size
        steps = DIFFERENCE_STEP * (np.abs(model) + 1e-3 * np.abs(model).max() + 1e-12)
        values = self._residuals(call, model + np.vstack([np.zeros(size), np.diag(steps)]))
        rows = np.zeros((self.family.codimension, 1 + size, call.columns))
        values[1:] = (values[1:] - values[0]) / steps[:, None, None]
        rows[: values.shape[2]] = values.transpose(2, 0, 1)
        return rows

    def _sum_normal_equations(self, call: Call) -> np.ndarray:
        weights = call.outputs(1)[0, : call.columns]
        rows = np.where(weights > 0, self._differentiate(call), 0.0)
        products = (rows * weights @ rows.transpose(0, 2, 1)).sum(axis=0)
        return products[self._triangle][1:]
