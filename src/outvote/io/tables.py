"""Reading and writing rows in every format. A format's module, with its library, loads only when it is needed."""

import importlib
import re
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np

from outvote.io import columns as choice
from outvote.io.files import STANDARD_STREAM, PathLike, atomic_write, name_of, reading
from outvote.io.table import Table

SIGNATURES = {
    "npy": rb"\x93NUMPY",
    "npz": rb"PK\x03\x04.{26}[^\0]{0,200}?\.npy",
    "xlsx": rb"PK\x03\x04",
    "mat": rb"MATLAB \d\.\d MAT-file",
    "ply": rb"ply\s*\nformat |ply\s*\ncomment ",
    "pcd": rb"# \.PCD|(?:#[^\n]*\n)*VERSION [\d.]+\s+FIELDS ",
    "las": rb"LASF",
    "image": rb"\xff\xd8\xff|\x89PNG|II\*\0|MM\0\*|GIF8",
    "xls": rb"\xd0\xcf\x11\xe0",
    "gzip": rb"\x1f\x8b",
    "pdf": rb"%PDF",
}
FOREIGN = {"image": "an image", "xls": "an old Excel workbook", "gzip": "data packed by gzip", "pdf": "a PDF document"}
DELIMITERS = {"csv": ",", "tsv": "\t", "txt": "\t", "xyz": " "}
ARRAYS, CLOUDS = ("npy", "npz", "mat"), ("ply", "pcd", "las", "laz")
FORMATS = (*DELIMITERS, "xlsx", *ARRAYS, *CLOUDS)
XYZ_FIRST = ("xyz", "xyzn", "xyzrgb", "pts", "asc")  # endings of text whose first three columns are the coordinates


def read_table(path: PathLike) -> Table:
    """The rows of a text table, a workbook, a file of arrays or a point cloud. "-" reads standard input."""
    with reading(path) as stream:
        kind = _kind(stream, path)
        if kind in ARRAYS:
            content = _read_arrays(stream, kind)
            table = _module("arrays").as_table(content)
            table.origin = content
        else:
            table = _module({"text": "delimited", "xlsx": "workbook"}.get(kind, kind)).read(stream)
    if not table.named and _ending(path) in XYZ_FIRST and table.names[:3] == choice.numeric(table)[:3]:
        table = table.renamed(dict(zip(table.names, "xyz", strict=False)))
    table.source = name_of(path)
    return table


def read_arrays(path: PathLike) -> dict[str, np.ndarray]:
    """The arrays of an .npz or .mat file by name, in their own shapes. That of an .npy file has the name ""."""
    with reading(path) as stream:
        kind = _kind(stream, path)
        if kind not in ARRAYS:
            raise ValueError("it is not an .npy, .npz or .mat file")
        return _read_arrays(stream, kind)


def _read_arrays(stream: IO[bytes], kind: str) -> dict[str, np.ndarray]:
    return _module("matlab").read(stream) if kind == "mat" else getattr(_module("arrays"), f"read_{kind}")(stream)


def _kind(stream: IO[bytes], path: PathLike) -> str:
    """The format that the first bytes show, which the name must not contradict."""
    head, ending = stream.read(1024), _ending(path)
    stream.seek(0)
    kind = next((kind for kind, signature in SIGNATURES.items() if re.match(signature, head, re.DOTALL)), "text")
    if kind in FOREIGN:
        raise ValueError(f"it holds {FOREIGN[kind]}; rows are read from {', '.join(FORMATS)}")
    if ending in FORMATS and kind != ("text" if ending in DELIMITERS else ending.replace("laz", "las")):
        content = "it does not begin like such a file" if kind == "text" else f"its content is that of a .{kind} file"
        raise ValueError(f"its name ends in .{ending}, but {content}")
    return kind


def output_format(path: PathLike) -> str:
    """The format that `write_table` takes from a name."""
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
        column, taken = np.asarray(values), {choice.key(name) for name in (*table.names, *columns)}
        if column.shape != (len(table),) or column.dtype.kind not in "fiub":
            raise ValueError(
                f"{name} must hold a number for each of the {len(table):,} rows, not shape {column.shape}."
            )
        names = (f"{name}_{count}" if count > 1 else name for count in range(1, len(taken) + 2))
        narrow = column.dtype.kind != "f" and np.array_equal(column, column.astype(np.int32))  # clouds have no int64
        columns[next(n for n in names if choice.key(n) not in taken)] = column.astype(np.int32) if narrow else column
    with nullcontext(sys.stdout.buffer) if str(path) == STANDARD_STREAM else atomic_write(path) as stream:
        try:
            _write(stream, table, columns, ending)
        except ValueError as error:
            raise ValueError(f"Cannot write {path}: {str(error).rstrip('.')}.") from None


def _write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray], ending: str) -> None:
    if ending in DELIMITERS:
        _module("delimited").write(stream, table, added, DELIMITERS[ending])
    elif ending == "xlsx":
        _module("workbook").write(stream, table, added)
    elif ending == "mat":
        _module("matlab").write(stream, table, added)
    elif ending in ARRAYS:
        getattr(_module("arrays"), f"write_{ending}")(stream, table, added)
    elif ending in ("las", "laz"):
        _module("las").write(stream, table, _as_cloud(table) | dict(added), compressed=ending == "laz")
    else:
        _module(ending).write(stream, table, _as_cloud(table) | dict(added))


def _as_cloud(table: Table) -> dict[str, np.ndarray]:
    """The columns of numbers, under names that cloud formats allow, with the coordinates called x, y and z."""
    axes = [choice.find(table, axis) for axis in "xyz"] if table.named else list(table.columns)[:3]
    if len(axes) < 3 or not all(axis in table.columns for axis in axes):
        raise ValueError(
            f"a point cloud needs the columns x, y and z, and {table.source} has {choice.listed(table.names)}"
        )
    names = dict(zip(table.columns, choice.identifiers(table.columns), strict=True))
    names |= dict(zip(axes, "xyz", strict=True))  # type: ignore[arg-type]
    return {names[name]: column for name, column in table.columns.items()}


def _ending(path: PathLike) -> str:
    return Path(path).suffix[1:].lower()


def _module(name: str) -> Any:
    return importlib.import_module(f"outvote.io.formats.{name}")
