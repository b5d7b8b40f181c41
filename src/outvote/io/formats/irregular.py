"""Text tables as people save them, in any encoding and dialect, with titles, comments, gaps and footers."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate, islice, pairwise
from typing import IO, Any

import numpy as np

from outvote.io.formats import bulk
from outvote.io.formats.cells import SPREADSHEET_ERROR, is_number
from outvote.io.formats.dialect import Dialect
from outvote.io.formats.layout import SAMPLE_ROWS, Block, Layout, Row
from outvote.io.table import Table

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = "\t;|,"  # a comma comes last, since beside any other it is a decimal mark
COMMENT = re.compile(rf"\s*(?!{SPREADSHEET_ERROR})((?:#+|//|%|```.*) *)")
REMARK = re.compile(r'(?<=\d)[ \t]+# [^"\r\n]*(?=[\r\n]*$)')  # after the last number of a line
SPACED = re.compile(r"(?:^|,)\s*-?\d+(?: +-?\d+)+\s*(?:,|$)")  # "5 2" in "1,5 2,5": those are decimal commas
NOT_TEXT = re.compile(rb"[\0-\x08\x0e-\x1a]")
LINE = re.compile(rb"[\r\n]([^\r\n]*)")
EMPTY_ROW = re.compile(rb'^[ "]*[,;|\t][ ,;|\t"]*\r?$', re.MULTILINE)
MARKED_LINE = re.compile(rb"^\s*(?:[#%]|//)", re.MULTILINE)
# Bytes at the end of a file that are read cell by cell, since they may hold a footer.
TAIL = 2**12
NO_VALUE = {"", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-"}  # the usual spellings, of `cells.MISSING`


def read(content: bytes) -> Table:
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
