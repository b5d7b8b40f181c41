"""Excel's .xlsx files."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import IO, Any

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from outvote.io.files import listed
from outvote.io.formats.arrays import has_identifiers
from outvote.io.formats.layout import SAMPLE_ROWS, Layout, Row, is_blank
from outvote.io.limits import open_archive
from outvote.io.table import Table

MOST_SHEET_ROWS = 2**20 - 1  # Excel's limit, less the header
LARGEST_WHOLE = 1e15  # Excel keeps 15 digits


def read(stream: IO[bytes]) -> Table:
    """Read the first visible sheet that holds a table of numbers."""
    open_archive(stream)
    tables: list[Table] = []
    errors = [ValueError("it has no visible sheet")]
    stream.seek(0)
    book = CalamineWorkbook.from_filelike(stream)
    wanted = SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet
    sheets = [sheet.name for sheet in book.sheets_metadata if (sheet.visible, sheet.typ) == wanted]
    for sheet in sheets:
        rows = list(_rows(book.get_sheet_by_name(sheet, load_merged_cells=False)))
        try:
            layout = Layout.of(rows, spread=rows[SAMPLE_ROWS :: len(rows) // SAMPLE_ROWS + 1])
            tables.append(layout.table([layout.numbers(rows)], partial(_as_shown, rows)))
            tables[-1].others = [f"the sheet {name}" for name in book.sheet_names if name != sheet]
            if len(sheets) > 1:
                tables[-1].remarks.append(f"using the sheet {sheet}, of {listed(sheets)}")
        except ValueError as error:
            errors.append(error)
        if tables and len(tables[-1].columns) > 1:  # a sheet of notes may hold a number or two
            return tables[-1]
    if not tables:
        raise errors[-1]
    return max(tables, key=len)


def _rows(sheet: Any) -> Iterator[Row]:
    first = sheet.start[0] + 1 if sheet.start else 1
    for line, cells in enumerate(sheet.to_python(preserve_errors=True, empty_as_none=True), first):
        if CellError in map(type, cells):
            cells = [cell.value if type(cell) is CellError else cell for cell in cells]
        if type(cells[0]) is float or not all(map(is_blank, cells)):
            yield Row(line, cells)


def _as_shown(rows: list[Row]) -> Iterator[Row]:
    """A sheet has only floats, and shows the whole ones without a point."""
    for line, cells, _ in rows:
        yield Row(line, [int(cell) if type(cell) is float and cell.is_integer() else cell for cell in cells])


def write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray]) -> None:
    import openpyxl  # slow to import, and reading does without
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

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
        if not has_identifiers(numbers, columns.get(name, [])):
            is_exact = numbers.dtype.kind not in "iu" or np.abs(numbers, dtype=float).max(initial=0) < LARGEST_WHOLE
            columns[name] = (numbers if is_exact else numbers.astype(str)).tolist()
    columns |= {name: numbers.tolist() for name, numbers in added.items()}
    sheet.append([cell(name) for name in columns])
    for row in zip(*columns.values(), strict=True):
        sheet.append([cell(value) for value in row])
    book.save(stream)
