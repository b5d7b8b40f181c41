"""An evaluator runs a family's formulas from Python, on any points and models of one frame."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote._jit import Formula, Variables, evaluate, kernel
from outvote._jit.derivatives import at_zero, gradient
from outvote._jit.signatures import F64_1D, F64_2D
from outvote.consensus.contract import Family, Frame
from outvote.consensus.data.framing import residual_unit
from outvote.consensus.data.subsets import copy
from outvote.consensus.formulas.registry import compiled
from outvote.consensus.formulas.traced import Compiled
from outvote.consensus.state import PADDING
from outvote.numerics import sampson_residuals
from outvote.numerics.differences import jacobian

# A step of this many frame units is linear, and yet far above rounding error.
PROBE = 1e-6


class Evaluator:
    """Points are the columns of a table, models are vectors, and distances are in frame units of length `unit`."""

    def __init__(self, family: Family[Any], frame: Frame) -> None:
        self.family, self.frame, self._code = family, frame, compiled(family)
        self._known, self.unit = np.array(family.known(frame), float), residual_unit(frame.scale, self._code.own.units)

    def points(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        """Return the table of the caller's rows."""
        return ((np.hstack(list(self.family.columns(arrays))) - self.frame.center) / self.frame.scale).T

    def errors(self, points: np.ndarray, vectors: Any) -> np.ndarray:
        """Return the squared distances, with a row for each vector."""
        return self._code.errors(points, vectors, self._known)

    def linearize(self, points: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """Return each residual and its derivatives by a step, with shape (codimension, 1 + freedoms, points)."""
        rows = self._code.linearization(points, vector, self._known)
        return rows.reshape(self.family.codimension, 1 + self.family.freedoms, -1)

    def correct(self, measured: np.ndarray, corrected: np.ndarray, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the points nearest to `measured` on the tangent space at `corrected`, and their `linearize`."""
        output, width = correction(self._code)(np.vstack([measured, corrected]), vector, self._known), len(measured)
        return output[:width], output[width:].reshape(self.family.codimension, 1 + self.family.freedoms, -1)

    def stepped(self, vector: np.ndarray, deltas: np.ndarray) -> np.ndarray:
        """Return a row for the model that each row of `deltas` leads to from `vector`."""
        size = self.family.size
        rows = np.empty((len(deltas), size + self.family.freedoms))
        rows[:, :size], rows[:, size:] = vector, deltas
        _step_in_place(self._code.step.address, self._known, rows, np.empty((size, PADDING)))
        return rows[:, :size]

    def parameter_slopes(self, vector: np.ndarray, delta: np.ndarray) -> np.ndarray:
        """Return the derivatives of the `parameters` that users would see, by the step `delta` from `vector`."""

        def parameters(step: np.ndarray) -> np.ndarray:
            return self.family.to_model(self.stepped(vector, step[None])[0], self.frame).parameters

        return jacobian(parameters, delta, np.full(len(delta), PROBE))


@kernel
def _step_in_place(step: int, known: F64_1D, rows: F64_2D, output: F64_2D) -> None:
    for row in range(len(rows)):
        evaluate(step, known, rows[row], 1, output, 1, output, output[0])
        copy(rows[row], output[:, 0], len(output))


@functools.lru_cache
def correction(code: Compiled) -> Formula:
    """Return the formula behind `Evaluator.correct`."""
    return code._formula("correction", lambda: _trace_correction(code))


def _trace_correction(code: Compiled) -> Formula:
    family = code.family
    noisy, (measured, corrected) = np.equal(family.units, 0), Variables.column(2 * family.width).reshape(2, -1)
    slopes = [gradient(value, list(corrected[noisy])) for value in family.residuals(code.model, corrected, code.known)]
    offsets = np.array(slopes, dtype=object) @ (measured - corrected)[noisy]
    tangent = np.array(family.residuals(code.stepped, corrected, code.known), dtype=object) + offsets
    residuals = sampson_residuals(list(tangent), measured[noisy])
    nearest = measured - sum(np.array(gradient(value, list(measured)), dtype=object) * value for value in residuals)
    rows = [entry for value in residuals for entry in (value, *gradient(value, list(code.delta)))]
    return Formula(dict(enumerate(at_zero([*nearest, *rows], list(code.delta)))))
