"""Tables as text: CSV, TSV, and columns between white space."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np

from outvote.io.formats.cells import SPREADSHEET_ERROR, is_missing, is_number
from outvote.io.formats.layout import SAMPLE_ROWS, Block, Layout, Row
from outvote.io.limits import MOST_ROWS, check_limit
from outvote.io.table import Table, distinct

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = "\t;|,"  # a comma comes last, since beside any other it is a decimal mark
COMMENT = re.compile(rf"\s*(?!{SPREADSHEET_ERROR})(?:#+|//|%|```.*)")
REMARK = re.compile(r'(?<=\d)[ \t]+# [^"\r\n]*(?=[\r\n]*$)')  # after the last number of a line
SPACED = re.compile(r"(?:^|,)\s*-?\d+(?: +-?\d+)+\s*(?:,|$)")  # "5 2" in "1,5 2,5": those are decimal commas
NOT_TEXT = re.compile(r"[\0-\x08\x0e-\x1a]")
PLAIN_START = re.compile(
    rb"(?:(?:# )?(?P<header>[a-z_]\w*(?:[,\t ][a-z_]\w*)+)\r?\n)? *[-+.\de]+(?P<delimiter>[,\t ])", re.IGNORECASE
)
BLOCK_LINES, LONGEST_FOOTER = 1024, 32
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    decimal: str = "."
    plain: bool = False  # no cell needs quotes


def read(stream: IO[bytes]) -> Table:
    content = stream.read()
    return _read_plain(content) or _read_any(content)


def _read_plain(content: bytes) -> Table | None:
    """Most files hold nothing but numbers under a line of names. Finding a layout takes longer than reading those."""
    start = PLAIN_START.match(content)
    if not start or not content.isascii():
        return None
    delimiter, header = start["delimiter"].decode(), (start["header"] or b"").decode()
    names = header.split(delimiter) if header else []
    if not all(name.isidentifier() and not is_number(name) for name in names):
        return None
    try:
        lines = io.TextIOWrapper(io.BytesIO(content), "ascii")
        values = np.loadtxt(lines, float, None, delimiter.strip(" ") or None, skiprows=1 if header else 0, ndmin=2)
    except ValueError:
        return None
    width = values.shape[1]
    if width < 2 or len(names) not in (0, width) or np.isnan(values[0]).any():
        return None
    check_limit(len(values), MOST_ROWS, "rows")
    names = distinct(names or [""] * width)

    def cells() -> dict[str, list[str]]:
        words = content[max(start.end("header"), 0) :].decode().replace(",", " ").split()
        return {name: words[index::width] for index, name in enumerate(names)}

    columns = dict(zip(names, values.T, strict=True))
    return Table(columns, named=bool(header), cells=cells, origin=Dialect(delimiter, plain=True))


def _read_any(content: bytes) -> Table:
    import charset_normalizer

    match = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=np.inf).best()
    if match is None:
        raise ValueError("it is no table, or not text in UTF-8, UTF-16 or Windows-1252")
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    del match  # it holds a decoded copy

    def lines() -> IO[str]:
        return io.TextIOWrapper(io.BytesIO(content), encoding, newline="")

    head = lines().read(4096)
    if 8 * len(NOT_TEXT.findall(head)) > len(head):
        raise ValueError("it is no table, or not text in UTF-8, UTF-16 or Windows-1252")
    delimiter = _sniff(lines())
    layout = Layout.of(_rows(lines(), delimiter), delimiter)
    decimal = "," if layout.notation.decimal == {","} and delimiter != "," else "."
    dialect = Dialect(delimiter, decimal)
    table = layout.table(_blocks(lines(), layout, dialect), lambda: _rows(lines(), delimiter))
    table.origin = dialect
    return table


def _sniff(lines: Iterable[str]) -> str:
    """The delimiter, or " " for any white space. Only lines of data are asked, with their quoted text left out."""
    data = (line for line in lines if re.search(r"\d", line) and not COMMENT.match(line))
    sample = [re.sub(r'"[^"]*"', "_", REMARK.sub("", line)).rstrip("\r\n")[:2000] for line in islice(data, SAMPLE_ROWS)]
    sample = sample[len(sample) // 4 :][-20:] or [""]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    # If the lines disagree, as where empty cells at their ends are left off, one of middling length decides.
    for text in ("\n".join(sample), sorted(sample, key=len)[len(sample) // 2]):
        try:
            delimiter = sniffer.sniff(text.replace("'", ""), DELIMITERS).delimiter
        except csv.Error:
            continue
        return " " if delimiter == "," and 2 * sum(map(bool, map(SPACED.search, sample))) > len(sample) else delimiter
    return " "


def _rows(lines: Iterable[str], delimiter: str, start: int = 1) -> Iterator[Row]:
    """Those that are not blank. A comment comes without its mark, since it may hold the header."""
    first, comment, inside_row = 0, False, False

    def cleaned() -> Iterator[str]:
        nonlocal first, comment, inside_row
        for number, line in enumerate(lines, start):
            if not inside_row:
                mark = COMMENT.match(line)
                first, comment, inside_row = number, bool(mark), True
                line = line[mark.end() :].replace('"', "") if mark else REMARK.sub("", line) if "#" in line else line
            yield " ".join(line.split()) + "\n" if delimiter == " " else line
        if inside_row:
            raise ValueError(f"a quote in line {first} is never closed")

    for cells in csv.reader(cleaned(), delimiter=delimiter, skipinitialspace=True):
        inside_row = False
        if "".join(cells).strip():
            yield Row(first, cells, comment)


def _blocks(lines: Iterator[str], layout: Layout, dialect: Dialect) -> Iterator[Block]:
    """NumPy's parser is twenty times faster, so only a block that is not regular is read cell by cell."""
    start, following = layout.start, list(islice(lines, layout.start - 1, layout.start))
    while following:
        block, following = following + list(islice(lines, BLOCK_LINES)), list(islice(lines, LONGEST_FOOTER))
        while following and "".join(block).count('"') % 2 and len(block) < 2 * BLOCK_LINES:  # inside a quoted cell
            block.append(following.pop(0))
            following += islice(lines, 1)
        if len(following) < LONGEST_FOOTER:
            block, following = block + following, []
        yield _regular(block, layout, dialect) or layout.numbers(_rows(block, dialect.delimiter, start), not following)
        start += len(block)


def _regular(lines: list[str], layout: Layout, dialect: Dialect) -> Block | None:
    text = "".join(lines)
    if dialect.decimal not in layout.notation.decimal or text.count('"') % 2 or text.isspace():
        return None
    if dialect.decimal == ",":
        lines = [line.replace(".", "?").replace(",", ".") for line in lines]
    # A comment or a total could hide in a column of text, so enough of the first one is kept to see it.
    kinds = [float if index in layout.numeric else "U1" if index else "U16" for index in range(layout.width)]
    try:
        delimiter = dialect.delimiter.strip(" ") or None
        records = np.loadtxt(lines, [("", kind) for kind in kinds], None, delimiter, quotechar='"', ndmin=1)
    except ValueError:
        return None
    if 0 not in layout.numeric:
        labels = np.strings.lstrip(records["f0"])
        if layout.is_remark([labels[-1].item(), "0"]) or np.isin(labels.astype("U1"), list("#/%")).any():
            return None
    return {index: records[f"f{index}"] for index in layout.numeric}


def write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray], delimiter: str) -> None:
    """The cells as they were spelled. A CSV file keeps its semicolons, which its owner's spreadsheet expects."""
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
        text.writelines(delimiter.join(row) + writer.dialect.lineterminator for row in rows)
    else:
        writer.writerows(rows)
    text.detach()


def _spell(cells: Sequence[Any] | np.ndarray, decimal: str, missing: str) -> Iterable[Any]:
    if not isinstance(cells, np.ndarray) or cells.dtype.kind not in "fiub":
        return [_as_text(cell) or missing for cell in cells]
    if cells.dtype.kind != "f":
        return map(str, map(int, cells))
    texts = map(repr, map(float, cells)) if cells.itemsize == 8 else map(str, cells)  # the shortest that reads back
    if decimal == "." and not np.isnan(cells).any():
        return texts
    return (missing if text == "nan" else text.replace(".", decimal) for text in texts)


def _as_text(cell: Any) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    text = "" if cell is None else str(cell)
    return f"'{text}" if text.startswith(FORMULA_STARTS) and not is_number(text) and not is_missing(text) else text
