"""Users' own models, from a solver and a residual written in NumPy."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from outvote.consensus.callbacks import Call, Callback
from outvote.consensus.contract import Family, Frame, Model
from outvote.consensus.formulas import Compiled
from outvote.consensus.searching.search import Search
from outvote.consensus.workspace import ERROR, WEIGHT

DIFFERENCE_STEP = 1e-7  # of a parameter's size


@dataclass(frozen=True, eq=False)
class Custom(Model):
    """A model of a `CustomFamily`: the numbers that its solver returns, refined."""

    values: np.ndarray


@dataclass(eq=False)
class CustomFamily(Family[Custom]):
    """A kind of model that works with every verb. Both functions see the data in their own units.

    Args:
        solver: `solver(*sample)` gives the model's `size` numbers, or a row for each of up to `roots` models.
            For a sample without one it gives NaN or None, or raises `numpy.linalg.LinAlgError`.
        distance: `distance(model, *data)` gives each row's distance to the model, in the units of the last
            array. It is best signed; for a `codimension` above one, it may have so many signed columns.
        sample_size: Rows in a minimal sample.
        size: Numbers in a model.
        batched: Both functions take and give a further, leading axis of samples or models. The data that
            `distance` gets has none.
    """

    solver: Callable[..., Any]
    distance: Callable[..., Any]
    sample_size: int = field(kw_only=True)
    size: int = field(kw_only=True)
    codimension: int = field(default=1, kw_only=True)
    roots: int = field(default=1, kw_only=True)
    batched: bool = field(default=False, kw_only=True)
    name: str = field(default="model", kw_only=True)
    inputs: dict[str, int] = field(default_factory=lambda: {"points": 2}, kw_only=True)
    budget: int = field(default=2_000, kw_only=True)
    search = Search  # step by step, so that an exception in a callback is raised

    def __post_init__(self) -> None:
        self.freedoms = self.size
        self._by_widths: dict[tuple[int, ...], CustomFamily] = {}

    def for_widths(self, widths: tuple[int, ...]) -> "CustomFamily":
        if widths == tuple(self.inputs.values()) or 0 in widths:
            return self
        return self._by_widths.setdefault(widths, replace(self, inputs=dict(zip(self.inputs, widths, strict=True))))

    @property
    def key(self) -> Hashable:
        return self.code

    @property
    def units(self) -> Sequence[int]:
        return [len(self.places) - 1 - index for index, place in enumerate(self.places) for _ in place]

    def known(self, frame: Frame) -> Sequence[float]:
        return [*frame.center, *frame.scale]

    def to_model(self, model: np.ndarray, frame: Frame) -> Custom:
        return Custom(model)

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.ravel(getattr(model, "parameters", model)).astype(float)

    @cached_property
    def code(self) -> Compiled:  # type: ignore[override]
        return Interpreted(self)

    def _untraced(self, *_: Any) -> Any:
        raise TypeError("A CustomFamily runs in NumPy and cannot be traced.")

    solve = residuals = step = _untraced  # type: ignore[assignment]


class Interpreted(Compiled):
    """The formulas of a `CustomFamily`, as callbacks. Derivatives are finite differences."""

    family: CustomFamily

    def _build(self) -> None:
        family, size = self.family, self.family.size
        self._triangle = np.tril_indices(1 + size)
        self.trial_errors = Callback(lambda call: self._errors(call, np.float32), 1, dtype=np.float32)
        self.errors = self.plain_errors = Callback(self._errors, 1, ERROR)
        self.distances = Callback(lambda call: np.sqrt(self._errors(call)), 1, ERROR)
        self.step = Callback(lambda call: call.vectors(2 * size).reshape(2, size, 1).sum(axis=0), size)
        self.normal_equations = Callback(self._sum_normal_equations, sums=size * (size + 3) // 2)
        self.quick_normal_equations = self.normal_equations
        self.linearization = Callback(
            lambda call: self._differentiate(call).reshape(-1, call.columns), family.codimension * (1 + size)
        )
        self.solve = Callback(self._solve, family.roots * size)

    def _restore(self, call: Call, points: np.ndarray) -> list[np.ndarray]:
        """The caller's arrays, from normalized points along the last axis."""
        center, scale = call.known(2 * self.width).reshape(2, -1)
        points = points * scale + center
        return [points[..., place.start : place.stop] for place in self.family.places]

    def _solve(self, call: Call) -> np.ndarray:
        family, shape = self.family, (call.columns, self.family.roots, self.family.size)
        samples = self._restore(
            call, call.table(family.sample_size * self.width).T.reshape(call.columns, -1, self.width)
        )
        if family.batched:
            try:
                return np.reshape(family.solver(*samples), shape).reshape(call.columns, -1).T
            except np.linalg.LinAlgError:
                pass  # one singular sample fails NumPy's whole batch
        solutions = np.full(shape, np.nan)
        for index, sample in enumerate(zip(*samples, strict=True)):
            try:
                found = family.solver(*(array[None] for array in sample)) if family.batched else family.solver(*sample)
            except np.linalg.LinAlgError:
                continue
            if found is not None:
                if np.size(found) % family.size or np.size(found) > family.roots * family.size:
                    raise ValueError(
                        f"solver must give at most {family.roots} × {family.size} numbers, not {np.shape(found)}."
                    )
                solutions[index].flat[: np.size(found)] = np.ravel(found)
        return solutions.reshape(call.columns, -1).T

    def _residuals(self, call: Call, models: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """In frame units, with shape (models, points, residuals of a point)."""
        family, data = self.family, self._restore(call, call.table(self.width, dtype).T)
        found = np.asarray(
            family.distance(models, *data) if family.batched else [family.distance(model, *data) for model in models]
        )
        if found.shape[:2] != (len(models), call.columns):
            shape = found.shape if family.batched else found.shape[1:]
            raise ValueError(f"distance must give one value for each of {call.columns} rows, not shape {shape}.")
        return (
            found.reshape(len(models), call.columns, -1) / call.known(2 * self.width)[self.width + self.residual_column]
        )

    def _errors(self, call: Call, dtype: type = np.float64) -> np.ndarray:
        residuals = self._residuals(call, call.vectors(self.family.size).copy(), dtype)
        return np.einsum("mpr,mpr->mp", residuals, residuals)

    def _differentiate(self, call: Call) -> np.ndarray:
        """With shape (codimension, 1 + size, points), as `linearization` has it."""
        (model,), size = call.vectors(self.family.size), self.family.size
        steps = DIFFERENCE_STEP * (np.abs(model) + 1e-3 * np.abs(model).max() + 1e-12)
        values = self._residuals(call, model + np.vstack([np.zeros(size), np.diag(steps)]))
        rows = np.zeros((self.family.codimension, 1 + size, call.columns))
        values[1:] = (values[1:] - values[0]) / steps[:, None, None]
        rows[: values.shape[2]] = values.transpose(2, 0, 1)
        return rows

    def _sum_normal_equations(self, call: Call) -> np.ndarray:
        weights = call.table(1, start=WEIGHT)[0]
        rows = np.where(weights > 0, self._differentiate(call), 0.0)
        products = (rows * weights @ rows.transpose(0, 2, 1)).sum(axis=0)
        return products[self._triangle][1:]
