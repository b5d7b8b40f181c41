"""Reading and writing rows in every format. A format's module, with its library, loads only when it is needed."""

import importlib
import os
import re
import sys
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from typing import IO, Any

import numpy as np

from outvote.io import columns as choice
from outvote.io.files import STANDARD_STREAM, InputWarning, PathLike, atomic_write, listed, name_of, reading
from outvote.io.names import key, unused
from outvote.io.table import Table

SIGNATURES = {
    "npy": rb"\x93NUMPY",
    "npz": rb"PK\x03\x04.{26}[^\0]{0,200}?\.npy",
    "xlsx": rb"PK\x03\x04",
    "mat": rb"MATLAB \d\.\d MAT-file",
    "ply": rb"ply\s*\n\s*(?:format|comment|obj_info)\s",
    "pcd": rb"# \.PCD|(?:#[^\n]*\n)*(?:VERSION [\d.]+\s+)?FIELDS [^\n]*\nSIZE ",
    "las": rb"LASF",
    "image": rb"\xff\xd8\xff|\x89PNG|II\*\0|MM\0\*|GIF8",
    "xls": rb"\xd0\xcf\x11\xe0",
    "gzip": rb"\x1f\x8b",
    "pdf": rb"%PDF",
}
SIGNATURE = re.compile(b"|".join(b"(?P<%s>%s)" % (kind.encode(), each) for kind, each in SIGNATURES.items()), re.DOTALL)
FOREIGN = {"image": "an image", "xls": "an old Excel workbook", "gzip": "data packed by gzip", "pdf": "a PDF document"}
DELIMITERS = {"csv": ",", "tsv": "\t", "txt": "\t", "xyz": " "}
ARRAYS = ("npy", "npz", "mat")
CLOUDS = ("ply", "pcd", "las", "laz")
FORMATS = (*DELIMITERS, "xlsx", *ARRAYS, *CLOUDS)
# Endings of text clouds, and the columns that they begin with.
TEXT_CLOUDS = dict.fromkeys(["xyz", "pts", "asc"], "x y z") | {"xyzn": "x y z nx ny nz"}
TEXT_CLOUDS |= {"xyzrgb": "x y z red green blue"}


def read_table(path: PathLike) -> Table:
    """Read the rows of a text table, a workbook, a file of arrays or a point cloud. "-" reads standard input."""
    with reading(path) as stream:
        kind = _kind(stream, path)
        if kind in ARRAYS:
            table = _module("arrays").as_table(_read_archive(stream, kind))
        else:
            table = _module({"text": "delimited", "xlsx": "workbook"}.get(kind, kind)).read(stream)
    if not table.named and _ending(path) in TEXT_CLOUDS:
        table = _as_text_cloud(table, TEXT_CLOUDS[_ending(path)].split())
    table.source = name_of(path)
    return table


def _as_text_cloud(table: Table, usual: list[str]) -> Table:
    names = choice.numeric(table)
    if len(names) > len(usual) and choice.may_number_points(table, names):
        table.remarks.append(f"column {table.names.index(names[0]) + 1} is taken for point numbers")
        usual = ["id", *usual]
    return replace(table.renamed(dict(zip(names, usual, strict=False))), is_cloud=True)


def read_arrays(path: PathLike) -> dict[str, np.ndarray]:
    """Read the arrays of an .npz or .mat file by name, in their own shapes. That of an .npy file has the name ""."""
    with reading(path) as stream:
        kind = _kind(stream, path)
        if kind not in ARRAYS:
            raise ValueError("it is not an .npy, .npz or .mat file")
        return {name: np.require(array, requirements="W") for name, array in _read_archive(stream, kind).arrays.items()}


def _read_archive(stream: IO[bytes], kind: str) -> Any:
    return _module("matlab").read(stream) if kind == "mat" else getattr(_module("arrays"), f"read_{kind}")(stream)


def _kind(stream: IO[bytes], path: PathLike) -> str:
    """Name the format that the first bytes show, which the name must not contradict."""
    head, ending = stream.read(1024), _ending(path)
    stream.seek(0)
    kind = str(found.lastgroup) if (found := SIGNATURE.match(head)) else "text"
    if kind == "text" and ending == "bin" and (b"\0" in head or not head.isascii()):
        return "kitti"
    if kind in FOREIGN:
        raise ValueError(f"it holds {FOREIGN[kind]}; rows are read from {', '.join(FORMATS)}")
    if ending in FORMATS and kind != ("text" if ending in DELIMITERS else ending.replace("laz", "las")):
        content = "it does not begin like such a file" if kind == "text" else f"its content is that of a .{kind} file"
        raise ValueError(f"its name ends in .{ending}, but {content}")
    return kind


def output_format(path: PathLike) -> str:
    """Name the format that `write_table` takes from a name."""
    ending = "csv" if str(path) == STANDARD_STREAM else _ending(path)
    if ending not in FORMATS:
        raise ValueError(f"Cannot write {path}: its name must end in one of .{', .'.join(FORMATS)}.")
    return ending


def write_table(path: PathLike, table: Table, /, **added: Any) -> None:
    """Write a table's rows with the columns `added`, in the format that the name asks for. "-" prints CSV.

    A column that the table already has keeps its name, and the added one becomes, say, `label_2`.
    """
    ending = output_format(path)
    columns: dict[str, np.ndarray] = {}
    for name, values in added.items():
        column = np.asarray(values)
        if column.shape != (len(table),) or column.dtype.kind not in "fiub":
            raise ValueError(f"{name} must hold a number for each of the {len(table):,} rows, not {column.shape}.")
        taken = [*table.names, *table.groups, *getattr(table.origin, "arrays", ()), *table.others, *columns]
        if key(name) in map(key, taken):
            name = unused(name, [name, *taken])
        narrow = column.dtype.kind != "f" and np.array_equal(column, column.astype(np.int32))  # clouds have no int64
        columns[name] = column.astype(np.int32) if narrow else column
    with nullcontext(sys.stdout.buffer) if str(path) == STANDARD_STREAM else atomic_write(path) as stream:
        try:
            _write(stream, table, columns, ending)
        except ValueError as error:
            raise ValueError(f"Cannot write {path}: {str(error).rstrip('.')}.") from None
    if (lost := _left_out(table, ending)) and str(path) != STANDARD_STREAM:
        warnings.warn(f"{path} has no place for this, of {table.source}: {listed(lost)}.", InputWarning, stacklevel=2)


def _write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray], ending: str) -> None:
    if ending != "pcd" and isinstance(table.origin, _module("pcd").Header):
        table = replace(table, columns=_module("attributes").unpacked(table.columns), names=[])
    if ending in DELIMITERS:
        _module("text_writing").write(stream, table, added, DELIMITERS[ending])
    elif ending in ("npy", "npz"):
        getattr(_module("arrays"), f"write_{ending}")(stream, table, added)
    elif ending in ("las", "laz"):
        _module("las").write(stream, table, added, compressed=ending == "laz")
    else:
        _module({"xlsx": "workbook", "mat": "matlab"}.get(ending, ending)).write(stream, table, added)


def _left_out(table: Table, ending: str) -> list[str]:
    """Name what the table's file holds and a file with this ending does not."""
    origin, lost = table.origin, table.others
    if isinstance(origin, _module("arrays").Archive) and ending in ("npz", "mat"):
        is_whole = origin.kind == ending and (ending == "npz" or _module("matlab").is_kept_whole(table))
        return [] if is_whole else list(origin.unread)
    if ending == "ply" and isinstance(origin, _module("ply").Surroundings):
        return []
    if ending in CLOUDS or (ending in ARRAYS and not table.named):
        texts = [name for name in table.names if name not in table.columns and table.faults.get(name) != choice.EMPTY]
        lost = [*lost, *(f"the text in {name}" for name in texts)]
    if table.projection and ending not in ("las", "laz"):
        lost = [*lost, "the coordinate system"]
    if ending == "ply":
        wide = {name: column for name, column in table.columns.items() if column.dtype.str[1:] in ("i8", "u8")}
        lost += [f"the last digits of {name}" for name, column in wide.items() if (np.abs(column) > 2**53).any()]
    return lost


def _ending(path: PathLike) -> str:
    return os.path.splitext(path)[1][1:].lower()


@cache
def _module(name: str) -> Any:
    return importlib.import_module(f"outvote.io.formats.{name}")
