"""MATLAB's .mat files, of formats 5 to 7."""

import io
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np
from scipy.io import matlab

from outvote.io.formats.arrays import Archive, as_arrays
from outvote.io.limits import MOST_BYTES, check_limit
from outvote.io.names import identifiers
from outvote.io.table import Table

# Codes and sizes from MathWorks' "MAT-File Format".
HEADER_BYTES = 128
SUBSYSTEM_OFFSET = slice(116, 124)  # of the header: where the data of objects lies
COMPRESSED = 15
COMPLEX = 0x800
OPAQUE_CLASS = 17
NUMERIC_CLASSES = range(6, 16)
NUMBER_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13}
HEAD_BYTES = 1024  # of a variable: enough for its flags, shape and name


def read(stream: IO[bytes]) -> Archive:
    stream = io.BytesIO(content := stream.read())
    try:
        if matlab.matfile_version(stream)[0] == 2:
            raise ValueError("it is in MATLAB's format 7.3. Save it with the option -v7")
        variables = dict(_variables(stream))
        sizes = {name: size for name, size in variables.items() if size is not None}
        check_limit(8 * sum(sizes.values()), MOST_BYTES, "bytes when unpacked")
        stream.seek(0)
        # MATLAB stores whole doubles in smaller types, and `mat_dtype` gives them their class back.
        arrays = matlab.loadmat(stream, variable_names=list(sizes), mat_dtype=True)
        unread = tuple(name for name in variables if name not in sizes)
        return Archive({name: arrays[name] for name in sizes}, unread, "mat", content)
    except (OSError, LookupError, TypeError, struct.error, zlib.error):
        raise ValueError("it is cut short or damaged") from None


def _variables(stream: IO[bytes]) -> Iterator[tuple[str, int | None]]:
    """Yield each name, with the size of a real array. SciPy trusts the type of its numbers, and may crash on it."""
    stream.seek(HEADER_BYTES - 2)
    order = "<" if stream.read(2) == b"IM" else ">"
    while tag := stream.read(8):
        (kind, length), start = struct.unpack(f"{order}II", tag), stream.tell()
        head = stream.read(min(length, 2 * HEAD_BYTES))
        head = zlib.decompressobj().decompress(head, HEAD_BYTES)[8:] if kind == COMPRESSED else head
        stream.seek(start + length)
        (flags,) = struct.unpack_from(f"{order}I", head, 8)
        _, shape, head = (0, b"", head[16:]) if flags & 0xFF == OPAQUE_CLASS else _element(head[16:], order)
        _, name, head = _element(head, order)
        is_real = flags & 0xFF in NUMERIC_CLASSES and not flags & COMPLEX
        if is_real and _element(head, order)[0] not in NUMBER_TYPES:
            raise TypeError
        if name:  # the data of objects has none
            yield name.decode("latin-1"), math.prod(np.frombuffer(shape, f"{order}u4").tolist()) if is_real else None


def _element(data: bytes, order: str) -> tuple[int, bytes, bytes]:
    """Give the type and content of the first element, and what follows it. A short one lies within its tag."""
    kind, length = struct.unpack_from(f"{order}II", data)
    if short := kind >> 16:
        return kind & 0xFFFF, data[4 : 4 + short], data[8:]
    return kind, data[8 : 8 + length], data[8 + length + -length % 8 :]


def write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray]) -> None:
    """A file of this format keeps its bytes, and so every struct, cell and object. The new variables go among them."""
    old = table.origin.content if is_kept_whole(table) else b""
    arrays = added if old else as_arrays(table) | dict(added)
    matlab.savemat(new := io.BytesIO(), dict(zip(identifiers(arrays), arrays.values(), strict=True)), oned_as="column")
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
    return isinstance(table.origin, Archive) and table.origin.kind == "mat" and table.origin.content[126:128] == b"IM"
