"""Runs of regular text, which a kernel parses on all cores."""

import io
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import accumulate, chain, pairwise
from typing import IO, Any, TypeVar

import numpy as np

from outvote.io.formats import decimals

T = TypeVar("T")

# Bytes that are parsed at once. A flaw sends one such block to a slower parser.
BLOCK = 2**20
# Lines that show how a column is spelled. A spreadsheet would have dropped a final zero in 99.5% of such runs.
LINES_OF_ONE_FORM = 50
# Numbers that are spelled at once, which bounds the memory.
SPELLED_AT_ONCE = 2**12


def block_edges(text: bytes, start: int, stop: int) -> list[int]:
    """Divide text at the ends of lines that are outside quotes. The last edge lies at or just after `stop`."""
    edges = [start]
    while (start := edges[-1]) < stop:
        end = text.find(b"\n", min(start + BLOCK, stop)) + 1 or len(text)
        if text.find(b'"', start, end) >= 0:
            quotes = text.count(b'"', start, end)
            while quotes % 2 and end < min(start + 2 * BLOCK, len(text)):  # any further, it is a sign for inches
                start_of_line, end = end, text.find(b"\n", end) + 1 or len(text)
                quotes += text.count(b'"', start_of_line, end)
        edges.append(end)
    return edges


def on_all_cores(function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """Map a function that releases the GIL."""
    if len(items) < 2:
        return list(map(function, items))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(function, items))


def count_lines(text: bytes | memoryview) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def parse(
    text: bytes | memoryview, wanted: Sequence[bool], delimiter: str, mark: str = ".", missing: Collection[str] = ()
) -> np.ndarray | None:
    """Read the `wanted` columns side by side. Give None unless each line has a number or a `missing` in each."""
    codes = np.frombuffer(text if text[-1:] == b"\n" else b"".join([text, b"\n"]), np.uint8)
    places = np.array([count - 1 if kept else -1 for kept, count in zip(wanted, accumulate(wanted), strict=True)])
    values = np.empty((min(count_lines(codes.data), len(codes) // len(wanted)) + 1, sum(wanted)))
    unread = np.empty((values.size, 4), np.int64)
    rows, left = decimals.read_lines(codes, ord(delimiter), ord(mark), places, decimals.POWERS, values, unread)
    for row, place, start, end in unread[:left].tolist():
        word = str(text[start:end], "latin-1").rstrip(" \t")
        word = word[1:-1] if word[:1] == '"' == word[-1] else word
        if "_" in word or not word.isascii() or (mark != "." and "." in word):  # Python takes 1_0 for 10
            return None
        try:
            values[row, place] = np.nan if word in missing else float(word.replace(mark, "."))
        except ValueError:
            return None
    return values[:rows] if rows >= 0 else None


def parse_all(text: bytes, start: int, width: int, delimiter: str) -> np.ndarray | None:
    """Read lines that hold `width` numbers and nothing else, or give None."""
    pieces = [memoryview(text)[slice(*span)] for span in pairwise(block_edges(text, start, len(text)))]
    blocks: list[Any] = on_all_cores(lambda piece: parse(piece, [True] * width, delimiter), pieces)
    if not blocks or any(block is None for block in blocks):
        return None
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def check_last_number(text: bytes, column: np.ndarray, mark: str = ".") -> None:
    """Refuse a text that stops within the last number of its last `column`. Many sound ones lack a final newline too.

    But the lines above show how many decimals to expect, and the last one falls short by more than they differ.
    """
    if text.endswith(b"\n") or np.isfinite(column[-LINES_OF_ONE_FORM:]).sum() < LINES_OF_ONE_FORM:
        return
    ending = re.compile(rf"[-+]?\d+(?:\{mark}\d*)?(?:[eE][-+]?\d+)?$")
    lines = text[-BLOCK:].splitlines()[-min(len(column), 4 * LINES_OF_ONE_FORM) :]
    found = [ending.search(line[-40:].decode("latin-1")) for line in lines]
    *above, own = [len(number[0].lstrip("+-").lstrip("0123456789")) if number else 0 for number in found]
    is_short = own < 2 * min(above, default=0) - max(above, default=0)
    if is_short and (number := found[-1]) and float(number[0].replace(mark, ".")) == column[-1]:
        raise ValueError(
            f"it is cut short: it stops at {number[0]}, where the lines above have more digits. "
            "If that number is whole, put a newline after it"
        )


def read_spaced(text: bytes, fields: np.dtype) -> dict[str, np.ndarray]:
    """Read lines of numbers between white space into an array for each field."""
    names = fields.names or ()
    ends = list(accumulate((int(np.prod(fields[name].shape)) for name in names), initial=0))
    if (values := parse_all(text, 0, ends[-1], " ")) is not None and len(values):
        check_last_number(text, values[:, -1])
        parts = {
            name: values[:, slice(*span)].reshape(-1, *fields[name].shape)
            for name, span in zip(names, pairwise(ends), strict=True)
        }
        with np.errstate(all="ignore"):
            arrays = {name: part.astype(fields[name].base, copy=False) for name, part in parts.items()}
        whole = [name for name in names if fields[name].base.kind != "f"]
        if all(np.array_equal(arrays[name], parts[name]) and np.abs(parts[name]).max() < 2**53 for name in whole):
            return arrays
    try:  # this reads whole numbers of 64 bits, and says what is wrong
        records = np.loadtxt(io.BytesIO(text), fields, ndmin=1) if text.strip() else np.empty(0, fields)
    except ValueError as error:
        raise ValueError(f"its points are cut short or damaged: {str(error).split(';')[0]}") from None
    return {name: records[name] for name in names}


def spelled(column: np.ndarray) -> Iterator[str]:
    """Give each number's shortest spelling that reads back. A truth is 0 or 1."""
    import msgspec

    def words(start: int) -> list[str]:
        part = column[start : start + SPELLED_AT_ONCE]
        texts = msgspec.json.encode(part.tolist()).decode()[1:-1].split(",")  # ten times as fast as `repr`
        for index in np.flatnonzero(~np.isfinite(part)).tolist():  # JSON has no word for these
            texts[index] = str(part[index])
        return texts

    if column.dtype.kind == "f" and column.itemsize != 8:  # as Python's floats they would get more digits
        return map(str, column)
    column = column.view(np.uint8) if column.dtype == bool else column
    return chain.from_iterable(map(words, range(0, len(column), SPELLED_AT_ONCE)))


def write_spaced(stream: IO[bytes], arrays: Mapping[str, np.ndarray], tails: Sequence[bytes] = ()) -> None:
    """Write a line for each row, with the shortest spelling that reads back. Each of `tails` ends its line."""
    columns = [column for array in arrays.values() for column in np.atleast_2d(array.T)]
    words = list(map(spelled, columns))
    words += [(tail.decode("latin-1") for tail in tails)] if tails else []
    stream.writelines(f"{' '.join(row)}\n".encode("latin-1") for row in zip(*words, strict=True))
