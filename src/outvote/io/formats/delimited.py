"""Tables as text: CSV, TSV, and columns between white space."""

import re
from functools import partial
from typing import IO

import numpy as np

from outvote.io.formats import bulk
from outvote.io.formats.dialect import Dialect
from outvote.io.limits import read_rest
from outvote.io.names import distinct
from outvote.io.table import Table

PLAIN_START = re.compile(
    rb"(?:(?:# )?(?P<header>[a-z_]\w*(?:[,\t ][a-z_]\w*)+)\r?\n)?(?P<row> *[-+.\de]+(?P<delimiter>[,\t ]).*)",
    re.IGNORECASE,
)
SURE_POINT = re.compile(rb"\.(?:(?!\d{3}\b)|(?<=\b0\.)|(?<=\d{4}\.))")  # a decimal point that cannot group thousands
# Bytes within which a plain file must show that its points are decimal points.
FIRST_BYTES = 2**16


def read(stream: IO[bytes]) -> Table:
    content = read_rest(stream)
    if (table := _read_plain(content)) is None:
        from outvote.io.formats import irregular

        table = irregular.read(content)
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
    if not all(map(_is_name, names)):
        return None
    first_lines = content[: content.find(b"\n", FIRST_BYTES) + 1 or None]
    if delimiter != "," and b"." in content and not SURE_POINT.search(first_lines):
        return None
    width = len(names) or len(start["row"].split(delimiter.strip(" ").encode() or None))
    values = bulk.parse_all(content, start.start("row"), width, delimiter)
    if width < 2 or values is None or np.isnan(values[0]).any():
        return None
    names = distinct(names or [""] * width)
    columns, cells = dict(zip(names, values.T, strict=True)), partial(_words, content, start.start("row"), names)
    return Table(columns, named=bool(header), cells=cells, origin=Dialect(delimiter, plain=True))


def _is_name(word: str) -> bool:
    from outvote.io.formats.cells import is_number

    return word.isidentifier() and not is_number(word)


def _words(content: bytes, start: int, names: list[str]) -> dict[str, list[str]]:
    words = content[start:].decode().replace(",", " ").split()
    return {name: words[index :: len(names)] for index, name in enumerate(names)}
