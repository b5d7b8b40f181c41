"""The rows of a file, whatever its format."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from outvote.io import columns as choice
from outvote.io.files import listed

# Rows whose columns are interleaved at once. So few stay in the processor's cache.
ROWS_AT_ONCE = 2**13


@dataclass(eq=False, repr=False)
class Table:
    """A table holds named columns of equal length.

    Attributes:
        columns: Those that hold numbers, each in the type that the file gives it. An empty cell is NaN.
        names: All columns in order, text included. Without a header they are "column1", "column2" and so on.
        named: Whether the file gives the names.
        faults: For a column that is meant for numbers and cannot be read, the reason.
        groups: The columns of each array, in a file of several arrays.
        cells: Reads every column as it is spelled, in a file of text.
        origin: What else the file's own format needs to write it again.
        source: What messages call the file.
        remarks: Where the file could be read in two ways, which way was taken.
        others: The names of what the file holds beside its rows, such as faces or a camera matrix.
        is_cloud: Whether the file's format says that a row is one point.
        projection: The records in which a LAS file states the coordinate system of the rows.
    """

    columns: dict[str, np.ndarray]
    names: list[str] = field(default_factory=list)
    named: bool = True
    faults: dict[str, str] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
    cells: Callable[[], Mapping[str, Any]] | None = None
    origin: Any = None
    source: str = "the table"
    remarks: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    is_cloud: bool = False
    projection: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.columns = {name: np.asarray(column) for name, column in self.columns.items()}
        shape = (len(self),)
        for name, column in self.columns.items():
            if column.shape != shape or column.dtype.kind not in "fiub":
                raise ValueError(f"Each column must hold one number for each row, and {name} does not.")
        self.names = self.names or list(self.columns)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {listed(self.names)}>"

    def __getitem__(self, name: str) -> np.ndarray:
        """Give one column of numbers, as float64."""
        return self.numbers([name])[:, 0]

    def numbers(self, columns: str | Sequence[str | int] | None = None, copy: bool = True) -> np.ndarray:
        """Put columns side by side, as float64: by name or by position from 1, or else all that hold numbers.

        A column of dates gives days since 1970-01-01. Without `copy`, the result may share the table's memory.
        """
        names = choice.numeric(self) if columns is None else choice.resolve(self, columns)
        sources = [self._column(name) for name in names]
        with np.errstate(invalid="ignore"):  # clouds mark missing points with any kind of NaN
            if sources and (rows := _rows_behind(sources)) is not None:
                return rows.astype(float, copy=copy)
            values = np.empty((len(self), len(names)))
            for start in range(0, len(values), ROWS_AT_ONCE):
                for index, source in enumerate(sources):
                    values[start : start + ROWS_AT_ONCE, index] = source[start : start + ROWS_AT_ONCE]
        return values

    def _column(self, name: str) -> np.ndarray:
        if name in self.columns:
            return self.columns[name]
        from outvote.io.dates import as_days

        try:
            if name in self.faults or name not in self.dates:
                raise ValueError(self.faults.get(name, "it is text"))
            return as_days(self.dates[name])
        except ValueError as error:
            column = name if self.named else self.names.index(name) + 1
            raise ValueError(f"Cannot use column {column} of {self.source}: {error}.") from None

    @cached_property
    def dates(self) -> dict[str, list[str]]:
        """Give the columns of dates as text. Times of day in the next column are joined to them."""
        from outvote.io.dates import CLOCK, DATE
        from outvote.io.formats.cells import is_missing

        texts = [name for name in self.names if name not in self.columns and name not in self.faults]
        cells = self.cells() if self.cells and texts else {}
        found = {name: ["" if is_missing(cell) else str(cell).strip() for cell in cells[name]] for name in texts}
        firsts = {name: next(filter(None, column), "") for name, column in found.items()}
        found = {name: column for name, column in found.items() if DATE.match(firsts[name])}
        for day, time in pairwise(self.names):
            if day in found and time in found and CLOCK.match(firsts[time]) and ":" not in firsts[day]:
                found[day] = [" ".join(pair) if all(pair) else "" for pair in zip(found[day], found[time], strict=True)]
        return found

    def inputs(
        self, model: Any, columns: str | Sequence[str | int] | None = None, quality: str | None = None
    ) -> tuple[list[np.ndarray], np.ndarray | None]:
        """Give the arrays that `fit` takes for this kind of model, and the column `quality` if there is one."""
        chosen = choice.choose(self, getattr(model, "family", model), columns)
        quality = quality or choice.find(self, "quality")
        return [self.numbers(names) for names in chosen], self[quality] if quality else None

    def renamed(self, names: Mapping[str, str]) -> "Table":
        """Give the same rows with new names for some columns."""
        return replace(
            self,
            columns=_renamed(self.columns.copy, names),
            faults=_renamed(self.faults.copy, names),
            names=[names.get(name, name) for name in self.names],
            cells=self.cells and partial(_renamed, self.cells, names),
            named=True,
        )

    def regrouped(self, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Join those of `columns` that came from one array into that array again."""
        whole = {names[0]: name for name, names in self.groups.items() if len(names) > 1 and {*names} <= {*columns}}
        parts = {part for name in whole.values() for part in self.groups[name]}
        arrays = {}
        for name, column in columns.items():
            if name in whole:
                arrays[whole[name]] = np.column_stack([columns[part] for part in self.groups[whole[name]]])
            elif name not in parts:
                arrays[name] = column
        return arrays


def _rows_behind(columns: list[np.ndarray]) -> np.ndarray | None:
    """Give the array of which these are all the columns, in order, if there is one."""
    whole, shape, dtype = columns[0].base, (len(columns[0]), len(columns)), columns[0].dtype
    stride = dtype.itemsize * len(columns)
    if any(column.strides != (stride,) or column.dtype != dtype for column in columns):
        return None
    if not isinstance(whole, np.ndarray) or not whole.flags.carray or whole.nbytes < stride * shape[0]:
        return None
    rows = np.ndarray(shape, dtype, whole)
    return rows if all(map(np.may_share_memory, (column[:1] for column in columns), rows[:1].T)) else None


def _renamed(read: Callable[[], Mapping[str, Any]], names: Mapping[str, str]) -> dict[str, Any]:
    return {names.get(name, name): item for name, item in read().items()}


def from_arrays(arrays: Mapping[str, np.ndarray] | np.ndarray, **details: Any) -> Table:
    """Put arrays of equal length, or the fields of one, side by side. Those of an array `a` are `a.1`, `a.2`..."""
    if isinstance(arrays, np.ndarray):
        arrays = {name: arrays[name] for name in arrays.dtype.names or ()}
    columns: dict[str, np.ndarray] = {}
    groups = {}
    for name, array in arrays.items():
        if array.ndim == 1:
            groups[name], columns[name] = [name], array
            continue
        flat = array.reshape(len(array), math.prod(array.shape[1:]))
        groups[name] = [name] if flat.shape[1] == 1 else [f"{name}.{index + 1}" for index in range(flat.shape[1])]
        columns |= dict(zip(groups[name], flat.T, strict=True))
    numeric = {name: column for name, column in columns.items() if column.dtype.kind in "fiub"}
    cells = None if len(numeric) == len(columns) else partial(_as_text, columns)
    return Table(numeric, list(columns), groups=groups, cells=cells, **details)


def _as_text(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        name: np.char.decode(column, errors="replace") if column.dtype.kind == "S" else column.astype(str)
        for name, column in columns.items()
    }


def as_records(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """Pack arrays of equal length into the fields of one."""
    kinds = [(name, array.dtype, array.shape[1:]) for name, array in arrays.items()]
    return np.rec.fromarrays(list(arrays.values()), kinds)
