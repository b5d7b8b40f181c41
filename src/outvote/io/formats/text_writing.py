"""Writing tables as text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import IO, Any

import numpy as np

from outvote.io.formats import bulk
from outvote.io.formats.cells import is_missing, is_number
from outvote.io.formats.dialect import Dialect
from outvote.io.table import Table

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray], delimiter: str) -> None:
    """Write the cells as they were spelled. A CSV file keeps the semicolons that its owner's spreadsheet expects."""
    dialect = table.origin if isinstance(table.origin, Dialect) else Dialect()
    if delimiter == "," and (dialect.delimiter == ";" or dialect.decimal == ","):
        delimiter = ";"
    columns: dict[str, Any] = {**(table.cells() if table.cells else table.columns), **added}
    header = [_as_text(name) for name in columns]
    missing = dict.fromkeys(columns, "")
    if delimiter == " ":
        header = ["_".join(name.split()) for name in header]
        missing = dict.fromkeys(columns, "-") | dict.fromkeys([*table.columns, *added], "nan")
    numbers_only = dialect.plain or not table.cells
    spelled = [
        cells if dialect.plain and name not in added else _spell(cells, dialect.decimal, missing[name])
        for name, cells in columns.items()
    ]
    # Excel reads a file as UTF-8 only if it has a byte-order mark, which would trouble other programs for nothing.
    plain = all("".join(cells).isascii() for cells in (header, *spelled) if isinstance(cells, list))
    text = io.TextIOWrapper(stream, "utf_8" if plain else "utf_8_sig", newline="")
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\r\n" if delimiter in ",;" else "\n")
    if delimiter == " ":
        text.write("# ")
    writer.writerow(header)
    rows = zip(*spelled, strict=True)
    if numbers_only and len(spelled) > 1:  # twice as fast without the search for what needs quotes
        while lines := list(map(delimiter.join, islice(rows, bulk.SPELLED_AT_ONCE))):
            text.write(writer.dialect.lineterminator.join([*lines, ""]))
    else:
        writer.writerows(rows)
    text.detach()


def _spell(cells: Sequence[Any] | np.ndarray, decimal: str, missing: str) -> Iterable[Any]:
    if not isinstance(cells, np.ndarray) or cells.dtype.kind not in "fiub":
        return [_as_text(cell) or missing for cell in cells]
    texts = bulk.spelled(cells)
    if decimal == "." and not np.isnan(cells).any():
        return texts
    return (missing if text == "nan" else text.replace(".", decimal) for text in texts)


def _as_text(cell: Any) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    text = "" if cell is None else str(cell)
    return f"'{text}" if text.startswith(FORMULA_STARTS) and not is_number(text) and not is_missing(text) else text
