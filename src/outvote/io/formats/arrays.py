"""NumPy's .npy and .npz files, and arrays as a table. Nothing is ever unpickled."""

import math
import zipfile
from collections import Counter
from collections.abc import Mapping
from typing import IO

import numpy as np
from numpy.lib import format as npy

from outvote.io.limits import MOST_ROWS, check_archive, check_length, check_limit
from outvote.io.table import Table, distinct, from_arrays, from_records


def read_npy(stream: IO[bytes], size: int | None = None) -> dict[str, np.ndarray]:
    """`size` is the stream's length, where seeking its end would be slow."""
    header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = header(stream)
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which could run code. Save arrays of numbers instead")
    check_limit(max(shape, default=1), MOST_ROWS, "rows")
    if size is None:
        check_length(stream, math.prod(shape) * dtype.itemsize)
    elif size < math.prod(shape) * dtype.itemsize:
        raise ValueError("one of its arrays is cut short")
    stream.seek(0)
    return {"": npy.read_array(stream, allow_pickle=False)}


def read_npz(stream: IO[bytes]) -> dict[str, np.ndarray]:
    check_archive(stream)
    archive = zipfile.ZipFile(stream)
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    return {member.filename[:-4]: read_npy(archive.open(member), member.file_size)[""] for member in members}


def as_table(arrays: Mapping[str, np.ndarray]) -> Table:
    """The arrays that have a row for each point, side by side. Others, such as a camera matrix, are left out."""
    arrays = {name: _upright(array) for name, array in arrays.items() if array.ndim and array.dtype.kind in "fiubV"}
    if not arrays:
        raise ValueError("it holds no array of real numbers")
    sizes: Counter[int] = Counter()
    for array in arrays.values():
        sizes[len(array)] += array.size
    arrays = {name: array for name, array in arrays.items() if len(array) == sizes.most_common(1)[0][0]}
    first = next(iter(arrays.values()))
    if first.dtype.names:
        return from_records(first)
    table = from_arrays(arrays)
    if len(arrays) > 1:
        return table
    return Table(dict(zip(distinct([""] * len(table.columns)), table.columns.values(), strict=True)), named=False)


def _upright(array: np.ndarray) -> np.ndarray:
    """MATLAB's users keep a point in each column. No model fits so few points of so many coordinates."""
    return array.T if array.ndim == 2 and len(array) <= 6 and array.shape[1] > 8 else array


def as_records(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.rec.fromarrays(list(columns.values()), [(name, column.dtype) for name, column in columns.items()])


def write_npy(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray]) -> None:
    """A plain array stays plain, with more columns. Named columns become fields."""
    columns = _columns(table, added)
    np.save(stream, as_records(columns) if table.named else np.column_stack(list(columns.values())))


def write_npz(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray]) -> None:
    with zipfile.ZipFile(stream, "w") as archive:  # np.savez would take a column named "file" for its argument
        for name, array in as_arrays(table, added).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


def _columns(table: Table, added: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    numbers = table.columns
    cells = table.cells() if table.cells and table.named and len(numbers) < len(table.names) else {}
    return {name: np.array(text, str) for name, text in cells.items()} | numbers | dict(added)


def as_arrays(table: Table, added: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    if isinstance(table.origin, dict):
        return {name or "data": array for name, array in table.origin.items()} | dict(added)
    return _columns(table, added) if table.named else {"data": table.numbers(list(table.columns)), **added}
