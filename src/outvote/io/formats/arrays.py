"""NumPy's .npy and .npz files, and arrays as a table. Nothing is ever unpickled."""

import ast
import io
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from outvote.io.formats.cells import IDENTIFIER
from outvote.io.limits import MOST_ROWS, check_length, check_limit, open_archive, read_records, read_rest
from outvote.io.names import distinct
from outvote.io.table import Table, as_records, from_arrays

PICKLED = "it holds pickled Python objects, which could run code. Save arrays of numbers instead"
# Columns. A point with its normal, colour and a few more values has no more; an image or a descriptor does.
WIDEST_POINT = 16
USUAL_NAMES = {"x1", "x2", "points", "X", "x", "y"}
# NumPy would compile a header as Python, twice, which takes longer than reading ten thousand points.
USUAL_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00(?P<length>..)\{'descr': (?P<dtype>.+?), "
    rb"'fortran_order': False, 'shape': \((?P<shape>[\d, ]+)\), \} *\n",
    re.DOTALL,
)
LONGEST_USUAL_HEADER = 512  # bytes


class Archive(NamedTuple):
    """This is a file of several arrays. It is written again byte for byte, with more arrays."""

    arrays: dict[str, np.ndarray]
    unread: tuple[str, ...] = ()
    kind: str = "npy"
    content: Any = b""  # its bytes


def read_npy(stream: IO[bytes]) -> Archive:
    if (array := _read_array(stream)) is None:
        raise ValueError(PICKLED)
    return Archive({"": array})


def _read_array(stream: IO[bytes], size: int | None = None) -> np.ndarray | None:
    """Give None for a pickle. `size` is the stream's length, where seeking its end would be slow."""
    usual = USUAL_HEADER.match(stream.read(LONGEST_USUAL_HEADER))
    if usual and int.from_bytes(usual["length"], "little") == usual.end() - usual.end("length"):
        shape, dtype = tuple(map(int, usual["shape"].replace(b",", b" ").split())), _dtype(usual["dtype"])
        stream.seek(usual.end())
    else:
        stream.seek(0)
        header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        (shape, _, dtype), usual = header(stream), None
    if dtype.hasobject:
        return None
    check_limit(max(shape, default=1), MOST_ROWS, "rows")
    if size is not None and size < math.prod(shape) * dtype.itemsize:
        raise ValueError("one of its arrays is cut short")
    if size is None and usual:
        return read_records(stream, dtype, math.prod(shape)).reshape(shape)
    if size is None:
        check_length(stream, math.prod(shape) * dtype.itemsize)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


@lru_cache
def _dtype(description: bytes) -> np.dtype:
    return npy.descr_to_dtype(ast.literal_eval(description.decode("latin-1")))


def read_npz(stream: IO[bytes]) -> Archive:
    file = open_archive(io.BytesIO(content := read_rest(stream)))
    members = [member for member in file.infolist() if member.filename.endswith(".npy")]
    found = {member.filename[:-4]: _read_array(file.open(member), member.file_size) for member in members}
    arrays = {name: array for name, array in found.items() if array is not None}
    if found and not arrays:
        raise ValueError(PICKLED)
    return Archive(arrays, tuple(name for name in found if name not in arrays), "npz", content)


def as_table(archive: Archive) -> Table:
    """Put the arrays that have a row for each point side by side. Others, such as a camera matrix, are left out."""
    arrays = {name: _upright(array) for name, array in archive.arrays.items() if array.ndim and array.size}
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "fiubV"}
    if not numeric:
        raise ValueError("it holds no array of real numbers")
    narrow = {name: array for name, array in numeric.items() if array.size <= WIDEST_POINT * len(array)}
    usual = {name: array for name, array in narrow.items() if name in USUAL_NAMES}
    sizes: dict[int, int] = defaultdict(int)
    for array in (usual or narrow or numeric).values():
        sizes[len(array)] += array.size
    count = max(sizes, key=sizes.__getitem__)
    rows = {
        name: array
        for name, array in arrays.items()
        if len(array) == count
        and (name in narrow or array.dtype.kind in "USM" or (name in numeric and (array.ndim == 2 or not narrow)))
    }
    records = next((name for name, array in rows.items() if array.dtype.names), None)
    others = [
        name for name in (*archive.arrays, *archive.unread) if name not in (rows if records is None else [records])
    ]
    table = from_arrays(rows if records is None else rows[records], origin=archive, others=others)
    if records is not None or len(rows) > 1:
        return table
    columns = dict(zip(distinct([""] * len(table.columns)), table.columns.values(), strict=True))
    return Table(columns, named=False, origin=archive, others=others)


def _upright(array: np.ndarray) -> np.ndarray:
    """MATLAB's users keep a point in each column. No model fits so few points of so many coordinates."""
    return array.T if array.ndim == 2 and len(array) <= 6 and array.shape[1] > 8 else array


def write_npy(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray]) -> None:
    """A plain array stays plain, with more columns. Named columns become fields."""
    columns = _columns(table) | dict(added)
    np.save(stream, as_records(columns) if table.named else np.column_stack(list(columns.values())))


def write_npz(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray]) -> None:
    import zipfile

    own = isinstance(table.origin, Archive) and table.origin.kind == "npz"
    buffer = io.BytesIO(table.origin.content if own else b"")
    with zipfile.ZipFile(buffer, "a") as file:  # np.savez would take a column named "file" for its argument
        for name, array in (added if own else as_arrays(table) | dict(added)).items():
            with file.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)
    stream.write(buffer.getbuffer())


def _columns(table: Table) -> dict[str, np.ndarray]:
    """Text stays text, and so do digits that a number would lose."""
    cells = table.cells() if table.cells and table.named else {}
    texts = {name for name in cells if name not in table.columns or has_identifiers(table.columns[name], cells[name])}
    return table.regrouped(
        {name: np.array(cells[name], str) if name in texts else table.columns[name] for name in cells or table.columns}
    )


def has_identifiers(numbers: np.ndarray, cells: list[str]) -> bool:
    """Tell whether a column of whole numbers has leading zeros, or more digits than a float holds."""
    whole = numbers.dtype.kind == "f" and not (np.rint(numbers) != numbers)[np.isfinite(numbers)].any()
    return whole and any(IDENTIFIER.fullmatch(str(cell)) for cell in cells)


def as_arrays(table: Table) -> dict[str, np.ndarray]:
    """Give the arrays for a file of another format."""
    if isinstance(table.origin, Archive):
        return {name or "data": array for name, array in table.origin.arrays.items()}
    return _columns(table) if table.named else {"data": table.numbers(list(table.columns))}
