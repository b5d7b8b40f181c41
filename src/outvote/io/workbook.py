"""Excel's .xlsx files."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import IO, Any

import numpy as np
import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

from outvote.io.layout import Layout, Row, is_blank
from outvote.io.limits import check_archive
from outvote.io.table import Table

MOST_SHEET_ROWS = 2**20 - 1  # Excel's limit, less the header
IDENTIFIER = re.compile(r"0\d+|\d{16,}")  # digits that a number would lose


def read(stream: IO[bytes]) -> Table:
    """The first visible sheet that holds a table of numbers."""
    check_archive(stream)
    tables: list[Table] = []
    errors = [ValueError("it has no visible sheet")]
    for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
        if sheet.sheet_state == "visible":
            rows = list(_rows(sheet))
            try:
                layout = Layout.of(rows)
                tables.append(layout.table([layout.numbers(rows)], partial(iter, rows)))
            except ValueError as error:
                errors.append(error)
        if tables and len(tables[-1].columns) > 1:  # a sheet of notes may hold a number or two
            return tables[-1]
    if not tables:
        raise errors[-1]
    return max(tables, key=len)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    rows = [(line, cells) for line, cells in enumerate(sheet.values, 1) if not all(map(is_blank, cells))]
    used = {index for _, cells in rows for index, cell in enumerate(cells) if cell is not None}
    for line, cells in rows:
        padded = [*cells, *[None] * (max(used) + 1 - len(cells))]
        yield Row(line, padded[min(used) : max(used) + 1])


def write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray]) -> None:
    if len(table) > MOST_SHEET_ROWS:
        raise ValueError(f"a sheet holds {MOST_SHEET_ROWS:,} rows, and there are {len(table):,}")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("outvote")

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if isinstance(value, float) and not math.isfinite(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
        text.data_type = "s"  # never a formula
        return text

    columns: dict[str, Any] = dict(table.cells() if table.cells else {})
    for name, numbers in table.columns.items():
        if not any(IDENTIFIER.fullmatch(str(text)) for text in columns.get(name, ())):
            columns[name] = numbers.tolist()
    columns |= {name: numbers.tolist() for name, numbers in added.items()}
    sheet.append([cell(name) for name in columns])
    for row in zip(*columns.values(), strict=True):
        sheet.append([cell(value) for value in row])
    book.save(stream)
