"""The rows of a file, whatever its format."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from outvote.io import columns as choice


@dataclass(eq=False, repr=False)
class Table:
    """Named columns of equal length.

    Attributes:
        columns: Those that hold numbers, each in the type that the file gives it. An empty cell is NaN.
        names: All columns in order, text included. Without a header they are "column1", "column2" and so on.
        named: Whether the file gives the names.
        faults: For a column that is meant for numbers and cannot be read, the reason.
        groups: The columns of each array, in a file of several arrays.
        cells: Reads every column as it is spelled, in a file of text.
        origin: What else the file's own format needs to write it again.
        source: What messages call the file.
    """

    columns: dict[str, np.ndarray]
    names: list[str] = field(default_factory=list)
    named: bool = True
    faults: dict[str, str] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
    cells: Callable[[], Mapping[str, Any]] | None = None
    origin: Any = None
    source: str = "the table"

    def __post_init__(self) -> None:
        self.names = self.names or list(self.columns)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {choice.listed(self.names)}>"

    def __getitem__(self, name: str) -> np.ndarray:
        """One column of numbers, as float64."""
        return self.numbers([name])[:, 0]

    def numbers(self, columns: str | Sequence[str | int] | None = None) -> np.ndarray:
        """Columns side by side, as float64: by name or by position from 1, or else all that hold numbers."""
        names = choice.numeric(self) if columns is None else choice.resolve(self, columns)
        values = np.empty((len(self), len(names)))
        for index, name in enumerate(names):
            if name not in self.columns:
                column = f"column {name if self.named else self.names.index(name) + 1}"
                raise ValueError(f"Cannot use {column} of {self.source}: {self.faults.get(name, 'it is text')}.")
            with np.errstate(invalid="ignore"):  # clouds mark missing points with any kind of NaN
                values[:, index] = self.columns[name]
        return values

    def inputs(
        self, model: Any, columns: str | Sequence[str | int] | None = None, quality: str | None = None
    ) -> tuple[list[np.ndarray], np.ndarray | None]:
        """The arrays that `fit` takes for this kind of model, and the column `quality` if there is one."""
        chosen = choice.choose(self, getattr(model, "family", model), columns)
        quality = quality or choice.find(self, "quality")
        return [self.numbers(names) for names in chosen], self[quality] if quality else None

    def renamed(self, names: Mapping[str, str]) -> "Table":
        """The same rows, with new names for some columns."""

        def rename(content: Mapping[str, Any]) -> dict[str, Any]:
            return {names.get(name, name): item for name, item in content.items()}

        read = self.cells
        changes = {"columns": rename(self.columns), "faults": rename(self.faults), "named": True}
        changes |= {"names": list(rename(dict.fromkeys(self.names))), "cells": read and (lambda: rename(read()))}
        return replace(self, **changes)  # type: ignore[arg-type]


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with "column3" for an empty third one and a number after each repeated one."""
    seen: Counter[str] = Counter()
    result = []
    for position, name in enumerate(names, 1):
        name = name or f"column{position}"
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return result


def from_records(records: np.ndarray, origin: Any = None) -> Table:
    """The numeric fields of a structured array. A field of several numbers becomes a group of columns."""
    fields = {name: records[name] for name in records.dtype.names or ()}
    return from_arrays(fields, origin)


def from_arrays(arrays: Mapping[str, np.ndarray], origin: Any = None) -> Table:
    """Arrays of equal length side by side. The columns of an array `a` are `a.1`, `a.2` and so on."""
    columns: dict[str, np.ndarray] = {}
    groups = {}
    for name, array in arrays.items():
        flat = array.reshape(len(array), int(np.prod(array.shape[1:])))
        groups[name] = [name] if flat.shape[1] == 1 else [f"{name}.{index + 1}" for index in range(flat.shape[1])]
        columns |= dict(zip(groups[name], flat.T, strict=True))
    numeric = {name: column for name, column in columns.items() if column.dtype.kind in "fiub"}
    cells = None if len(numeric) == len(columns) else {name: columns[name].astype(str) for name in columns}.copy
    return Table(numeric, list(columns), groups=groups, cells=cells, origin=origin)
