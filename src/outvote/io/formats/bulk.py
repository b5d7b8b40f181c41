"""Long runs of regular text, which Arrow parses several times faster than NumPy."""

import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import IO, Any, TypeVar

import numpy as np

T = TypeVar("T")

# Bytes. NumPy parses this much in the time that Arrow takes to load.
LONG_TEXT = 2**20
# Bytes that are parsed at once. A flaw sends one such block to a slower parser.
BLOCK = 2**20
NO_VALUE = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-"]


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


def on_all_cores(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Map a function that releases the GIL."""
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(function, items))


def parse(text: bytes, kinds: Sequence[Any], delimiter: str, decimal: str = ".") -> dict[int, np.ndarray] | None:
    """Read the columns whose kind is a dtype and not None. Give None unless all lines have just such cells."""
    import pyarrow
    from pyarrow import csv

    names = list(map(str, range(len(kinds))))
    types = {name: pyarrow.from_numpy_dtype(kind) for name, kind in zip(names, kinds, strict=True) if kind}
    try:
        table = csv.read_csv(
            pyarrow.py_buffer(_single_spaced(text) if delimiter == " " else text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in text),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=NO_VALUE[delimiter == " " :],
                decimal_point=decimal,
            ),
        )
    except pyarrow.ArrowInvalid:
        return None
    columns = {}
    for name in types:  # by their buffers, since `to_numpy` would import pandas
        if table[name].num_chunks != 1:
            return None
        valid, data = table[name].chunk(0).buffers()
        values = columns[int(name)] = np.frombuffer(data, kinds[int(name)], len(table))
        if table[name].null_count:
            if values.dtype.kind != "f":
                return None
            known = np.unpackbits(np.frombuffer(valid, np.uint8), count=len(table), bitorder="little")
            columns[int(name)] = np.where(known, values, np.nan)
    return columns


def _single_spaced(text: bytes) -> bytes:
    """Leave one space between the cells of a line, and none around them."""
    codes = np.frombuffer(text.replace(b"\t", b" ").replace(b"\r\n" if b"\r" in text else b"\r", b"\n"), np.uint8)
    spare = (codes[:-1] == ord(" ")) & (codes[1:] <= ord(" "))
    codes = codes[np.append(~spare, True)] if spare.any() else codes
    leading = (codes[1:] == ord(" ")) & (codes[:-1] == ord("\n"))
    return (codes[np.append(True, ~leading)] if leading.any() else codes).tobytes().strip(b" ")


def read_spaced(text: bytes, fields: np.dtype) -> dict[str, np.ndarray]:
    """Read lines of numbers between white space into an array for each field."""
    widths = [int(np.prod(fields[name].shape)) for name in fields.names or ()]
    kinds = [fields[index].base for index, width in enumerate(widths) for _ in range(width)]
    if len(text) > LONG_TEXT:
        spans = pairwise(block_edges(text, 0, len(text)))
        blocks: list[Any] = on_all_cores(lambda span: parse(text[slice(*span)], kinds, " "), spans)
        if all(blocks):
            columns = (np.concatenate([block[index] for block in blocks]) for index in range(len(kinds)))
            arrays = (np.column_stack([next(columns) for _ in range(n)]) if n > 1 else next(columns) for n in widths)
            return dict(zip(fields.names or (), arrays, strict=True))
    try:
        records = np.loadtxt(io.BytesIO(text), fields, ndmin=1) if text.strip() else np.empty(0, fields)
    except ValueError as error:
        raise ValueError(f"its points are cut short or damaged: {str(error).split(';')[0]}") from None
    return {name: records[name] for name in fields.names or ()}


def write_spaced(stream: IO[bytes], arrays: Mapping[str, np.ndarray], tails: Sequence[bytes] = ()) -> None:
    """Write a line for each row, with the shortest spelling that reads back. Each of `tails` ends its line."""
    columns = [column for array in arrays.values() for column in np.atleast_2d(array.T)]
    words = [map(repr, map(float, column)) if column.dtype == float else map(str, column) for column in columns]
    words += [(tail.decode("latin-1") for tail in tails)] if tails else []  # type: ignore[list-item]
    stream.writelines(f"{' '.join(row)}\n".encode("latin-1") for row in zip(*words, strict=True))
