"""Tables as text: CSV, TSV, and columns between white space."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice, pairwise
from typing import IO, Any

import numpy as np

from outvote.io.formats import bulk
from outvote.io.formats.cells import SPREADSHEET_ERROR, is_missing, is_number
from outvote.io.formats.layout import SAMPLE_ROWS, Block, Layout, Row
from outvote.io.names import distinct
from outvote.io.table import Table

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = "\t;|,"  # a comma comes last, since beside any other it is a decimal mark
COMMENT = re.compile(rf"\s*(?!{SPREADSHEET_ERROR})((?:#+|//|%|```.*) *)")
REMARK = re.compile(r'(?<=\d)[ \t]+# [^"\r\n]*(?=[\r\n]*$)')  # after the last number of a line
SPACED = re.compile(r"(?:^|,)\s*-?\d+(?: +-?\d+)+\s*(?:,|$)")  # "5 2" in "1,5 2,5": those are decimal commas
NOT_TEXT = re.compile(rb"[\0-\x08\x0e-\x1a]")
PLAIN_START = re.compile(
    rb"(?:(?:# )?(?P<header>[a-z_]\w*(?:[,\t ][a-z_]\w*)+)\r?\n)?(?P<row> *[-+.\de]+(?P<delimiter>[,\t ]).*)",
    re.IGNORECASE,
)
SURE_POINT = re.compile(rb"\.(?:(?!\d{3}\b)|(?<=\b0\.)|(?<=\d{4}\.))")  # a decimal point that cannot group thousands
LINE = re.compile(rb"[\r\n]([^\r\n]*)")
EMPTY_ROW = re.compile(rb'^[ "]*[,;|\t][ ,;|\t"]*\r?$', re.MULTILINE)
MARKED_LINE = re.compile(rb"^\s*(?:[#%]|//)", re.MULTILINE)
# Bytes at the end of a file that are read cell by cell, since they may hold a footer.
TAIL = 2**12
NO_VALUE = {"", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-"}  # the usual spellings, of `cells.MISSING`
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    decimal: str = "."
    plain: bool = False  # no cell needs quotes


def read(stream: IO[bytes]) -> Table:
    content = stream.read()
    table = _read_plain(content) or _read_any(content)
    if table.names[-1] in table.columns:
        bulk.check_last_number(content, table.columns[table.names[-1]], table.origin.decimal)
    return table


def _read_plain(content: bytes) -> Table | None:
    """Most files hold nothing but numbers under a line of names. Finding a layout takes longer than reading those."""
    start = PLAIN_START.match(content)
    if not start or b'"' in content:
        return None
    delimiter, header = start["delimiter"].decode(), (start["header"] or b"").decode()
    names = header.split(delimiter) if header else []
    if not all(name.isidentifier() and not is_number(name) for name in names):
        return None
    first_lines = content[: content.find(b"\n", 16 * TAIL) + 1 or None]
    if delimiter != "," and b"." in content and not SURE_POINT.search(first_lines):
        return None
    width = len(names) or len(start["row"].split(delimiter.strip(" ").encode() or None))
    values = bulk.parse_all(content, start.start("row"), width, delimiter)
    if width < 2 or values is None or np.isnan(values[0]).any():
        return None
    names = distinct(names or [""] * width)
    columns, cells = dict(zip(names, values.T, strict=True)), partial(_words, content, start.start("row"), names)
    return Table(columns, named=bool(header), cells=cells, origin=Dialect(delimiter, plain=True))


def _words(content: bytes, start: int, names: list[str]) -> dict[str, list[str]]:
    words = content[start:].decode().replace(",", " ").split()
    return {name: words[index :: len(names)] for index, name in enumerate(names)}


def _read_any(content: bytes) -> Table:
    content = _as_utf8(content)
    delimiter = _sniff(_lines(content))
    rows = partial(_rows_of, content, delimiter)
    layout = Layout.of(rows(), delimiter, _rows(_spread(content), delimiter))
    table = layout.table(_blocks(content, layout, delimiter), rows)
    table.origin = Dialect(delimiter, "." if delimiter == "," else layout.notation.mark)
    return table


def _as_utf8(content: bytes) -> bytes:
    if not content.isascii() or b"\0" in content:
        import charset_normalizer

        matches = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=np.inf)
        # Its own ranking goes by language, and takes a minus sign in UTF-8 for three letters.
        match = min(matches, key=lambda each: ENCODINGS.index(each.encoding), default=None)
        content = b"\0" if match is None else str(match).lstrip("\ufeff").encode()
    if 8 * len(NOT_TEXT.findall(content[:4096])) > len(content[:4096]):
        raise ValueError("it is no table, or not text in UTF-8, UTF-16 or Windows-1252")
    return content


def _spread(content: bytes) -> Iterator[str]:
    """Pick whole lines from all over the text."""
    found = (LINE.search(content, at) for at in range(0, len(content), max(len(content) // SAMPLE_ROWS, 256)))
    return (line[1].decode() for line in found if line and not line[1].count(b'"') % 2)


def _lines(content: bytes) -> IO[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf_8", newline="")


def _rows_of(content: bytes, delimiter: str, start: int = 1) -> Iterator[Row]:
    return _rows(_lines(content), delimiter, start)


def _sniff(lines: Iterable[str]) -> str:
    """Find the delimiter, or " " for any white space. Only lines of data are asked, without their quoted text."""
    numbered = list(islice((line for line in lines if re.search(r"\d", line)), 5 * SAMPLE_ROWS))
    data = [line for line in numbered if not COMMENT.match(line)] or numbered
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
    """Yield the rows that are not blank. A comment comes apart from its mark, since it may hold the header."""
    first, comment, inside_row = 0, "", False

    def cleaned() -> Iterator[str]:
        nonlocal first, comment, inside_row
        for number, line in enumerate(lines, start):
            if not inside_row:
                mark = COMMENT.match(line)
                first, comment, inside_row = number, mark[1] if mark else "", True
                if mark:
                    line = line[mark.end() :].replace('"', "") if line.count('"') % 2 else line[mark.end() :]
                elif "#" in line and (remark := REMARK.search(line)):
                    before = line[: remark.start()]
                    line = before if is_number(before.split(delimiter.strip(" ") or None)[-1]) else line
            yield " ".join(line.split()) + "\n" if delimiter == " " else line
        if inside_row:
            raise ValueError(f"a quote in line {first} is never closed")

    for cells in csv.reader(cleaned(), delimiter=delimiter, skipinitialspace=True):
        inside_row = False
        if "".join(cells).strip():
            yield Row(first, cells, comment)


def _blocks(content: bytes, layout: Layout, delimiter: str) -> list[Block]:
    """The kernel is a hundred times faster, so only the tail and blocks with a flaw are read cell by cell."""
    start = len("".join(islice(_lines(content), layout.start - 1)).encode())
    edges = bulk.block_edges(content, start, len(content) - TAIL)
    edges = edges[:-1] if len(edges) > 1 and edges[-1] == len(content) else edges
    spans = [slice(*span) for span in pairwise([*edges, len(content)])]
    quick = bulk.on_all_cores(lambda span: _regular(content[span], layout, delimiter), spans[:-1])
    counts = (count for _, count in quick)
    blocks = []
    for span, (block, _), line in zip(
        spans, [*quick, (None, 0)], accumulate(counts, initial=layout.start), strict=True
    ):
        blocks.append(block or layout.numbers(_rows_of(content[span], delimiter, line), span is spans[-1]))
    return blocks


def _regular(text: bytes, layout: Layout, delimiter: str) -> tuple[Any, int]:
    """Give a block's numbers, unless it needs a closer look, and the number of its lines."""
    notation, lines = layout.notation, bulk.count_lines(text)
    marks = notation.decimal - {delimiter}
    # A comment could hide in a column of text.
    if not marks or (0 not in layout.numeric and any(c in text for c in b"#%/") and MARKED_LINE.search(text)):
        return None, lines
    wanted = [index in layout.numeric for index in range(layout.width)]
    values = bulk.parse(text, wanted, delimiter, notation.mark if notation.mark in marks else min(marks), NO_VALUE)
    if values is None or (np.isnan(values[:, 0]).any() and EMPTY_ROW.search(text)):
        return None, lines
    return dict(zip(layout.numeric, values.T, strict=True)), lines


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
