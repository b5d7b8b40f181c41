"""MATLAB's .mat files, of formats 5 to 7."""

import io
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np

from outvote.io.formats.arrays import Archive, as_arrays
from outvote.io.limits import MOST_BYTES, check_limit, read_records
from outvote.io.names import identifiers
from outvote.io.table import Table

# Codes and sizes from MathWorks' "MAT-File Format".
HEADER_BYTES = 128
SUBSYSTEM_OFFSET = slice(116, 124)  # of the header: where the data of objects lies
VERSION = slice(124, 128)  # of the header: the format's version, and the order of its bytes
COMPRESSED = 15
COMPLEX, LOGICAL = 0x800, 0x200
OPAQUE_CLASS = 17
# An array's class is its type. Whole numbers may be stored in a smaller one.
CLASSES = dict(enumerate(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 6))
STORED_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
HEAD_BYTES = 1024  # of a variable: enough for its flags, shape and name


def read(stream: IO[bytes]) -> Archive:
    """SciPy's reader would crash on a damaged type, and checking for that is most of the work of reading."""
    size, _ = stream.seek(0, io.SEEK_END), stream.seek(0)
    content = read_records(stream, np.dtype(np.uint8), size)
    if (version := content[VERSION].tobytes()) in (b"\0\2IM", b"\2\0MI"):
        raise ValueError("it is in MATLAB's format 7.3. Save it with the option -v7")
    try:
        order = {b"\0\1IM": "<", b"\1\0MI": ">"}[version]
        variables = dict(_variables(content.data[HEADER_BYTES:], order))
    except (LookupError, struct.error, zlib.error):
        raise ValueError("it is cut short or damaged") from None
    variables.pop("", None)  # the data of objects
    arrays = {name: array for name, array in variables.items() if array is not None}
    return Archive(arrays, tuple(name for name in variables if name not in arrays), "mat", content)


def _variables(data: memoryview, order: str) -> Iterator[tuple[str, np.ndarray | None]]:
    """Yield each name, with its array if that is of real numbers."""
    unpacked = 0
    while data:
        kind, length = struct.unpack_from(f"{order}II", data)
        stored, data = data[8 : 8 + length], data[8 + length :]
        if len(stored) < length:
            raise LookupError
        flags, shape, name, numbers = _parts(_inflated(stored, HEAD_BYTES)[0] if kind == COMPRESSED else stored, order)
        if flags & 0xFF not in CLASSES or flags & COMPLEX:
            yield name, None
            continue
        check_limit(unpacked := unpacked + 8 * math.prod(shape), MOST_BYTES, "bytes when unpacked")
        if kind == COMPRESSED:
            whole, is_checked = _inflated(stored, HEAD_BYTES + 8 * math.prod(shape))
            numbers = _parts(whole if is_checked else whole[:0], order)[3]
        code, values, _ = _element(numbers, order)
        if len(values) != math.prod(shape) * (dtype := np.dtype(order + STORED_TYPES[code])).itemsize:
            raise LookupError
        array = np.frombuffer(values, dtype).astype(bool if flags & LOGICAL else CLASSES[flags & 0xFF], copy=False)
        yield name, array.reshape(shape, order="F")


def _inflated(data: memoryview, most: int) -> tuple[memoryview, bool]:
    """Give the start of a compressed variable, and whether that reaches its checksum."""
    inflater = zlib.decompressobj()
    return memoryview(inflater.decompress(data, most))[8:], inflater.eof


def _parts(variable: memoryview, order: str) -> tuple[int, tuple[int, ...], str, memoryview]:
    """Give a variable's flags, shape and name, and what follows them."""
    (flags,), rest = struct.unpack_from(f"{order}I", variable, 8), variable[16:]
    _, shape, rest = (0, rest[:0], rest) if flags & 0xFF == OPAQUE_CLASS else _element(rest, order)
    _, name, rest = _element(rest, order)
    return flags, struct.unpack(f"{order}{len(shape) // 4}I", shape), str(name, "latin-1"), rest


def _element(data: memoryview, order: str) -> tuple[int, memoryview, memoryview]:
    """Give the type and content of the first element, and what follows it. A short one lies within its tag."""
    kind, length = struct.unpack_from(f"{order}II", data)
    if short := kind >> 16:
        return kind & 0xFFFF, data[4 : 4 + short], data[8:]
    return kind, data[8 : 8 + length], data[8 + length + -length % 8 :]


def write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray]) -> None:
    """A file of this format keeps its bytes, and so every struct, cell and object. The new variables go among them."""
    from scipy.io import savemat

    old = bytes(table.origin.content) if is_kept_whole(table) else b""
    arrays = added if old else as_arrays(table) | dict(added)
    savemat(new := io.BytesIO(), dict(zip(identifiers(arrays), arrays.values(), strict=True)), oned_as="column")
    if not old:
        stream.write(new.getbuffer())
        return
    content, variables = bytearray(old), new.getbuffer()[HEADER_BYTES:]
    end = int.from_bytes(old[SUBSYSTEM_OFFSET], "little")
    if HEADER_BYTES <= end < len(old):  # the data of objects must stay last
        content[SUBSYSTEM_OFFSET] = (end + len(variables)).to_bytes(8, "little")
    else:
        end = len(old)
    stream.writelines([content[:end], variables, content[end:]])


def is_kept_whole(table: Table) -> bool:
    """SciPy writes little-endian variables, which only a file of that order can take."""
    origin = table.origin
    return isinstance(origin, Archive) and origin.kind == "mat" and bytes(origin.content[VERSION]).endswith(b"IM")
