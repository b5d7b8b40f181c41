"""Numbers as people spell them."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

SPREADSHEET_ERROR = r"#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)"
MISSING = re.compile(rf"|[-–—?]+|n/?a|nat|null|none|{SPREADSHEET_ERROR}", re.IGNORECASE)
PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\d*,\d+|\.\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
BELOW_THOUSAND = re.compile(r"[-+]?[1-9]\d{0,2}")
IDENTIFIER = re.compile(r"0\d+|\d{16,}")  # digits that a number would lose
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<thousands>[.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)(?P<decimal>[.,])\d+)?")


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip().replace("−", "-")


def is_missing(cell: Any) -> bool:
    return type(cell) is not float and bool(MISSING.fullmatch(_text(cell)))


def is_number(cell: Any) -> bool:
    return type(cell) is float or bool(PLAIN.fullmatch(_text(cell)) or GROUPED.fullmatch(_text(cell)))


@dataclass(frozen=True)
class Notation:
    """This says what a point and a comma mean in a number such as 1,234, which could be read both ways."""

    decimal: frozenset[str]
    thousands: frozenset[str]
    mark: str = "."  # the decimal mark that the file's own numbers have
    is_shown: bool = False  # whether some number can only have decimals

    @classmethod
    def of(cls, columns: Iterable[Iterable[Any]], delimiter: str | None = None) -> "Notation":
        """Learn it from the cells that can be read only one way. Failing those, go by convention."""
        decimal, thousands, undecided, doubtful = set(), set(), set(), set()
        for cells in columns:
            has_whole, suspects = False, set()
            for text in (_text(cell) for cell in cells if isinstance(cell, str)):
                plain, grouped = PLAIN.fullmatch(text), GROUPED.fullmatch(text)
                if grouped and not plain:
                    thousands.add(grouped["thousands"])
                    decimal.add(grouped["decimal"])
                elif plain and not grouped:
                    decimal |= set(text)
                    has_whole |= bool(BELOW_THOUSAND.fullmatch(text))
                elif grouped:
                    undecided.add(mark := grouped["thousands"])
                    # A program that writes the decimals of 1.200 in full writes those of 800 too.
                    if text.endswith("0") or (delimiter, mark) == (";", "."):
                        suspects.add(mark)
            doubtful |= suspects if has_whole and delimiter != "," else set()
        shown = decimal & {".", ","}
        usual = (undecided - thousands or {","}) if delimiter == ";" else {"."}
        decimal = (shown or (usual - doubtful if len(usual) == 1 else set())) - thousands
        mark = "," if decimal == {","} and (shown or undecided) else "."
        return cls(frozenset(decimal), frozenset(thousands - (shown or usual - thousands)), mark, bool(shown))

    def read(self, cell: Any) -> float:
        """Give a cell's number, or NaN if it is empty. The error completes a sentence about the cell."""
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
        """Give a column's numbers. The error names the line of the first cell that is none."""
        if "." in self.decimal and "_" not in "".join([c for c in cells if type(c) is str]):  # Python takes 1_0 for 10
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
