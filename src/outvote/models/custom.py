"""Users make their own models from a solver and a residual that are written in NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from outvote.consensus.contract import Frame, Model, NumPyFamily


@dataclass(frozen=True, eq=False)
class Custom(Model):
    """A model of a `CustomFamily` holds the numbers that its solver returned, after refinement."""

    values: np.ndarray


@dataclass(eq=False)
class CustomFamily(NumPyFamily[Custom]):
    """Define a kind of model that works with every verb. Both functions see the data in their own units.

    Args:
        solver: `solver(*sample)` gives the model's `size` numbers, or a row for each of up to `roots` models.
            For a sample without one it gives NaN or None, or raises `numpy.linalg.LinAlgError`.
        distance: `distance(model, *data)` gives each row's distance to the model, in the units of the last
            array. It is best signed; for a `codimension` above one, it may have so many signed columns.
        sample_size: The number of rows in a minimal sample.
        size: The count of numbers in a model.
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

    def __post_init__(self) -> None:
        self.freedoms = self.size
        self._by_widths: dict[tuple[int, ...], CustomFamily] = {}

    def for_widths(self, widths: tuple[int, ...]) -> "CustomFamily":
        if widths == tuple(self.inputs.values()) or 0 in widths:
            return self
        return self._by_widths.setdefault(widths, replace(self, inputs=dict(zip(self.inputs, widths, strict=True))))

    @property
    def units(self) -> Sequence[int]:
        return [len(self.places) - 1 - index for index, place in enumerate(self.places) for _ in place]

    def to_model(self, model: np.ndarray, frame: Frame) -> Custom:
        return Custom(model)

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.ravel(getattr(model, "parameters", model)).astype(float)

    def solve_samples(self, samples: Sequence[np.ndarray]) -> np.ndarray:
        shape = len(samples[0]), self.roots, self.size
        if self.batched:
            try:
                return np.reshape(self.solver(*samples), shape)
            except np.linalg.LinAlgError:
                pass  # one singular sample fails NumPy's whole batch
        solutions = np.full((shape[0], self.roots * self.size), np.nan)
        for index, sample in enumerate(zip(*samples, strict=True)):
            try:
                found = self.solver(*(array[None] for array in sample)) if self.batched else self.solver(*sample)
            except np.linalg.LinAlgError:
                continue
            if found is not None:
                values = np.asarray(found).ravel()
                if len(values) % self.size or len(values) > self.roots * self.size:
                    raise ValueError(
                        f"solver must give at most {self.roots} × {self.size} numbers, not {np.shape(found)}."
                    )
                solutions[index, : len(values)] = values
        return solutions.reshape(shape)

    def measure(self, models: np.ndarray, data: Sequence[np.ndarray]) -> np.ndarray:
        rows = len(data[0])
        found = np.asarray(
            self.distance(models, *data) if self.batched else [self.distance(one, *data) for one in models]
        )
        if found.shape[:2] != (len(models), rows):
            shape = found.shape if self.batched else found.shape[1:]
            raise ValueError(f"distance must give one value for each of {rows} rows, not shape {shape}.")
        return found.reshape(len(models), rows, -1)
