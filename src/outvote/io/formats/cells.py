"""Numbers as people spell them."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

SPREADSHEET_ERROR = r"#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)"
MISSING = re.compile(rf"|[-–—?]+|n/?a|null|none|{SPREADSHEET_ERROR}", re.IGNORECASE)
PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\d*,\d+|\.\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<thousands>[.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)(?P<decimal>[.,])\d+)?")


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip().replace("−", "-")


def is_missing(cell: Any) -> bool:
    return type(cell) is not float and bool(MISSING.fullmatch(_text(cell)))


def is_number(cell: Any) -> bool:
    return type(cell) is float or bool(PLAIN.fullmatch(_text(cell)) or GROUPED.fullmatch(_text(cell)))


@dataclass(frozen=True)
class Notation:
    """What a point and a comma mean in a number such as 1,234, which could be read both ways."""

    decimal: frozenset[str]
    thousands: frozenset[str]

    @classmethod
    def of(cls, cells: Iterable[Any], semicolons: bool = False) -> "Notation":
        """Learn it from the cells that can be read only one way. Failing those, go by convention."""
        decimal, thousands = set(), set()
        for text in (_text(cell) for cell in cells if isinstance(cell, str)):
            plain, grouped = PLAIN.fullmatch(text), GROUPED.fullmatch(text)
            if grouped and not plain:
                thousands.add(grouped["thousands"])
                decimal.add(grouped["decimal"])
            elif plain and not grouped:
                decimal |= set(text)
        decimal = decimal & {".", ","} or ({".", ","} if semicolons else {"."})
        return cls(frozenset(decimal - thousands), frozenset(thousands - decimal))

    def read(self, cell: Any) -> float:
        """A cell's number, or NaN if it is empty. The error completes a sentence about the cell."""
        if type(cell) in (int, float):
            return float(cell)
        text = _text(cell)
        plain, grouped = PLAIN.fullmatch(text), GROUPED.fullmatch(text)
        if grouped and (not plain or grouped["thousands"] in self.thousands):
            return float(text.replace(grouped["thousands"], "").replace(",", "."))
        if grouped and grouped["thousands"] not in self.decimal:
            raise ValueError("may have decimals or thousands; save the file with decimal points and no grouping")
        if plain:
            return float(text.replace(",", "."))
        if is_missing(text):
            return math.nan
        raise ValueError("is not a number")

    def read_all(self, cells: Sequence[Any], lines: Sequence[int]) -> np.ndarray:
        """A column's numbers. The error names the line of the first cell that is none."""
        if "." in self.decimal:
            try:
                return np.array(cells, float)
            except (ValueError, TypeError):
                pass
        values = np.empty(len(cells))
        for index, cell in enumerate(cells):
            try:
                values[index] = self.read(cell)
            except ValueError as error:
                raise ValueError(f"{str(cell).strip()[:40]!r} in line {lines[index]} {error}") from None
        return values
