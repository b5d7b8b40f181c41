"""Finding the table in rows of cells: past titles and comments, under its header, and above its totals."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from outvote.io.columns import EMPTY
from outvote.io.dates import DATE
from outvote.io.files import listed
from outvote.io.formats.cells import Notation, is_missing, is_number
from outvote.io.limits import MOST_ROWS, check_limit
from outvote.io.names import COORDINATE, UNIT, distinct, key
from outvote.io.table import Table

SAMPLE_ROWS = 200  # lines, enough to see past a long title
SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average"}

Block = dict[int, np.ndarray | str]


class Row(NamedTuple):
    line: int
    cells: list[Any]
    comment: str = ""  # the mark that was taken off its first cell, with any space after it

    def unmarked(self) -> "Row":
        return Row(self.line, [self.comment + self.cells[0], *self.cells[1:]])


@dataclass
class Layout:
    """This holds what the first rows show about all of them."""

    header: list[str] | None
    width: int
    numeric: list[int]  # the columns that hold numbers
    start: int  # the first line of data
    notation: Notation
    delimiter: str | None
    marked: dict[int, bool] = field(default_factory=dict)  # lines that could be comments or rows: whether each is kept
    totals: list[str] = field(default_factory=list)  # the labels of those that were skipped

    @classmethod
    def of(cls, rows: Iterable[Row], delimiter: str | None = None, spread: Iterable[Row] = ()) -> "Layout":
        """`spread` are further rows from all over the file, for sorted numbers show their notation late."""
        sample = list(islice((row for row in rows if not row.comment or row.line <= SAMPLE_ROWS), 2 * SAMPLE_ROWS))
        body = [row for row in sample if not row.comment and any(map(is_number, row.cells))]
        if len(body) < 2:  # perhaps every name begins like a comment
            named = [row.unmarked() for row in sample if _may_be_name(row) and any(map(is_number, row.cells[1:]))]
            body = named if len(named) > 2 * len(body) else body
        if not body:
            raise ValueError("it has no rows of numbers")
        typical = [row.cells for row in body[len(body) // 4 :]]
        width = Counter(map(len, reversed(typical))).most_common(1)[0][0]
        numeric = [index for index in range(max(map(len, typical))) if _holds_numbers(typical, index)]
        needed = [index for index in numeric if index < width and any(is_number(_at(c, index)) for c in typical)]
        if not needed:
            raise ValueError("it has no column of numbers")
        first = next((row for row in body if _is_data(row.cells, needed)), body[0])
        gaps = [row for row in sample if row.line < first.line and _lacks_numbers(row, width, needed)]
        above = [row for row in sample if row.line < first.line and row not in gaps]
        header = _header(above, typical, needed, delimiter)
        if header and not header.comment:
            first = min(row for row in (*body, *gaps) if row.line > header.line)
        names = header and [_name(cell) for cell in header.cells]
        if names:
            width = len(names)
        elif delimiter == " " and max(map(len, typical)) > needed[-1] + 1:
            width = needed[-1] + 2  # the words after the numbers are one description
        notation = _notation(body, numeric, delimiter)
        if not notation.is_shown:
            body += [row for row in spread if len(row.cells) == width and not row.comment]
            notation = _notation(body, numeric, delimiter)
        numeric = [index for index in range(width) if index in numeric or index >= max(map(len, typical))]
        layout = cls(names, width, numeric, first.line, notation, delimiter)
        earlier = (row.line for row in sample if row.line > (header.line if header else 0) and layout._is_row(row))
        layout.start = min(first.line, next(earlier, first.line))
        return layout

    def _is_row(self, row: Row) -> bool:
        """Tell whether a line that begins like a comment has the shape of a row."""
        if not row.comment or len(row.cells) != self.width:
            return False
        cells = [row.cells[index] for index in self.numeric]
        return any(map(is_number, cells)) and all(is_number(cell) or is_missing(cell) for cell in cells)

    @property
    def names(self) -> list[str]:
        return distinct(self.header or [""] * self.width)

    def body(self, rows: Iterable[Row], final: bool = True) -> Iterator[Row]:
        """Yield the rows of data, each as wide as the table. If no more follow, text after the last is a footer."""
        held: list[Row] = []
        for row in rows:
            if row.comment and row.line >= self.start and self._is_row(row):
                self.marked[row.line] = _may_be_name(row) and 0 not in self.numeric
                row = row.unmarked() if self.marked[row.line] else row
            if row.line < self.start or row.comment or row.cells == self.header:
                continue
            if self.is_remark(row.cells):
                held.append(row)
                continue
            if held:
                yield from map(self._fitted, held)
                held.clear()
            yield row if len(row.cells) == self.width else self._fitted(row)
        if final:
            self.totals = [label for row in held if key(label := _label(row.cells)[1]) in SUMMARIES]
        else:
            yield from map(self._fitted, held)

    def is_remark(self, cells: list[Any]) -> bool:
        """Tell whether a row is a total, or words with no number that are more than a point's name."""
        if type(cells[0]) is float or (type(cells[0]) is str and cells[0][-1:].isdigit() and " " not in cells[0]):
            return False  # most rows, quickly
        index, label = _label(cells)
        is_name = len(cells) == self.width and index not in self.numeric and " " not in label
        return key(label) in SUMMARIES or not (is_name or is_missing(label) or any(map(is_number, cells)))

    def _fitted(self, row: Row) -> Row:
        cells, extra = row.cells[: self.width], [cell for cell in row.cells[self.width :] if not is_blank(cell)]
        ends_in_text = self.width - 1 not in self.numeric
        if extra and ends_in_text:
            cells[-1] = " ".join(map(str, [cells[-1], *extra]))
        elif extra:
            expected = "the header has" if self.header else "most lines have"
            raise ValueError(
                f"line {row.line} has {len(row.cells)} cells, but {expected} {self.width}. "
                "A cell that holds the separator, such as a decimal comma, must be in quotes"
            )
        return Row(row.line, cells + [""] * (self.width - len(cells)))

    def numbers(self, rows: Iterable[Row], final: bool = True) -> Block:
        """Read the columns of numbers in some rows. A column with a cell that is no number gives the reason."""
        body = list(self.body(rows, final))
        if self.delimiter == " ":  # an empty cell leaves no trace, so in a short row any may be the missing one
            body = [row if row.cells[self.numeric[-1]] else Row(row.line, [""] * self.width) for row in body]
        block: Block = {}
        for index in self.numeric:
            try:
                block[index] = self.notation.read_all([row.cells[index] for row in body], [row.line for row in body])
            except ValueError as error:
                block[index] = str(error)
        return block

    def table(self, blocks: Iterable[Block], rows: Callable[[], Iterable[Row]]) -> Table:
        """Make the table of the numbers in `blocks`. `rows()` reads its cells again, should someone ask for them."""
        names, blocks, columns, faults = self.names, list(blocks), {}, {}
        for index in self.numeric:
            parts = [block[index] for block in blocks]
            if reasons := [part for part in parts if isinstance(part, str)]:
                faults[names[index]] = reasons[0]
            elif np.isnan((column := np.concatenate(parts))[:1]).all() and np.isnan(column).all():
                faults[names[index]] = EMPTY
            else:
                check_limit(len(column), MOST_ROWS, "rows")
                columns[names[index]] = column
        cells = partial(self._cells, rows)
        return Table(columns, names, bool(self.header), faults, cells=cells, remarks=list(self._remarks()))

    def _cells(self, rows: Callable[[], Iterable[Row]]) -> dict[str, Sequence[Any]]:
        return dict(zip(self.names, zip(*(row.cells for row in self.body(rows())), strict=True), strict=True))

    def _remarks(self) -> Iterator[str]:
        for kept, fate in (True, "read as rows, though they begin like comments"), (False, "skipped as comments"):
            if lines := [str(line) for line in sorted(self.marked) if self.marked[line] == kept]:
                yield f"these lines are {fate}: {listed(lines)}"
        if self.totals:
            yield f"these rows at the end are skipped: {listed(self.totals)}"
        if self.delimiter == ";" and self.notation.decimal == {"."} and not self.notation.is_shown:
            yield "a point, as in 1.200, is taken for a decimal mark"


def _notation(rows: list[Row], numeric: list[int], delimiter: str | None) -> Notation:
    spelled = [row.cells for row in rows if str in map(type, row.cells)]  # a sheet's own numbers show none
    return Notation.of(([_at(cells, index) for cells in spelled] for index in numeric), delimiter)


def _label(cells: list[Any]) -> tuple[int, str]:
    """Return the place and the text of the first cell that is not blank."""
    return next((index, str(cell).strip()) for index, cell in enumerate(cells) if not is_blank(cell))


def _may_be_name(row: Row) -> bool:
    """A comment has a space after its mark, and "#7" has none. A name such as "% fat" has one too."""
    return bool(row.comment) and (not row.comment[-1].isspace() or row.comment.strip() == "%")


def is_blank(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def _at(cells: list[Any], index: int) -> Any:
    return cells[index] if index < len(cells) else ""


def _name(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _holds_numbers(rows: list[list[Any]], index: int) -> bool:
    """Tell whether a column is meant for numbers, so that those which are spelled wrongly are reported."""
    filled = [cell for cells in rows if not is_missing(cell := _at(cells, index))]
    return 4 * sum(map(is_number, filled)) >= len(filled)


def _is_data(cells: list[Any], needed: list[int]) -> bool:
    """A title may hold a number too, but it is short, or has words where numbers belong."""
    if len(cells) <= needed[-1]:
        return False
    return all(is_number(cells[i]) or is_missing(cells[i]) or re.search(r"\d", str(cells[i])) for i in needed)


def _lacks_numbers(row: Row, width: int, needed: list[int]) -> bool:
    """Tell whether a row has a point's name or a date, and neither numbers nor the names or units of columns."""
    if row.comment or len(row.cells) != width:
        return False
    has_name = any(re.search(r"\w", _name(cell)) for cell in row.cells if not is_missing(cell))
    return (has_name and all(is_missing(row.cells[index]) for index in needed)) or bool(DATE.match(_name(row.cells[0])))


def _header(above: list[Row], typical: list[list[Any]], needed: list[int], delimiter: str | None) -> Row | None:
    """Find the row above the data that is most like names for its columns, and least like a title or units."""
    aligned, widest = delimiter == " ", max(map(len, typical))
    # Decimal commas in a file of commas leave twice as many whole numbers as there are names.
    maybe_split = delimiter == "," and not any("." in cell for cells in typical for cell in cells)

    def coordinates(row: Row) -> int:
        return sum(bool(COORDINATE.fullmatch(key(_name(cell)))) for cell in row.cells)

    def is_possible(row: Row) -> bool:
        names = [cell for cell in row.cells if not is_blank(cell) and not is_number(cell)]
        if len(row.cells) <= needed[-1] or (aligned and len(row.cells) > widest):  # a title, or a fault to report
            return not row.comment and (coordinates(row) > 1 or (maybe_split and 2 * len(names) == widest > 2))
        if (aligned or row.comment) and not coordinates(row):  # any sentence has several words
            return len(row.cells) == len(names) in (needed[-1] + 1, widest)
        return len(names) >= max(len(needed) - 1, min(len(needed), 2))

    def merit(row: Row) -> tuple[int, ...]:
        return coordinates(row), not row.comment, len({key(_name(cell)) for cell in row.cells} - {""}), row.line

    header = max(filter(is_possible, map(_with_units, above) if aligned else above), key=merit, default=None)
    if header and aligned and len(header.cells) > widest:
        raise ValueError(
            f"line {header.line} has {len(header.cells)} names for {widest} columns. Put those with spaces in quotes"
        )
    return header


def _with_units(row: Row) -> Row:
    """In "x (m) y (m)", the units are no columns."""
    return row._replace(cells=[cell for cell in row.cells if not re.fullmatch(UNIT, cell)])
