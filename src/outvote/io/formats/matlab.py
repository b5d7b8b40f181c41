"""MATLAB's .mat files, of formats 5 to 7."""

import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np
from scipy.io import matlab

from outvote.io.columns import identifiers
from outvote.io.formats.arrays import as_arrays
from outvote.io.limits import MOST_BYTES, check_limit
from outvote.io.table import Table

# Codes and sizes from MathWorks' "MAT-File Format".
HEADER_BYTES, COMPRESSED, COMPLEX = 128, 15, 0x800
NUMERIC_CLASSES, NUMBER_TYPES = range(6, 16), {1, 2, 3, 4, 5, 6, 7, 9, 12, 13}
HEAD_BYTES = 1024  # of a variable: enough for its flags, shape and name


def read(stream: IO[bytes]) -> dict[str, np.ndarray]:
    try:
        if matlab.matfile_version(stream)[0] == 2:
            raise ValueError("it is in MATLAB's format 7.3. Save it with the option -v7")
        sizes = dict(_real_arrays(stream))
        check_limit(8 * sum(sizes.values()), MOST_BYTES, "bytes when unpacked")
        stream.seek(0)
        content = matlab.loadmat(stream, variable_names=list(sizes))
        return {name: content[name] for name in sizes}
    except (OSError, LookupError, TypeError, struct.error, zlib.error):
        raise ValueError("it is cut short or damaged") from None


def _real_arrays(stream: IO[bytes]) -> Iterator[tuple[str, int]]:
    """The name and size of each. SciPy trusts the type of their numbers, and a damaged one crashes the process."""
    stream.seek(HEADER_BYTES - 2)
    order = "<" if stream.read(2) == b"IM" else ">"
    while tag := stream.read(8):
        (kind, length), start = struct.unpack(f"{order}II", tag), stream.tell()
        head = stream.read(min(length, 2 * HEAD_BYTES))
        head = zlib.decompressobj().decompress(head, HEAD_BYTES)[8:] if kind == COMPRESSED else head
        stream.seek(start + length)
        (flags,) = struct.unpack_from(f"{order}I", head, 8)
        if flags & 0xFF in NUMERIC_CLASSES and not flags & COMPLEX:
            _, shape, head = _element(head[16:], order)
            _, name, head = _element(head, order)
            if _element(head, order)[0] not in NUMBER_TYPES:
                raise TypeError
            if name:  # the workspace of saved functions has none
                yield name.decode("latin-1"), math.prod(np.frombuffer(shape, f"{order}u4").tolist())


def _element(data: bytes, order: str) -> tuple[int, bytes, bytes]:
    """The type and content of the first element, and what follows it. A short one lies within its tag."""
    kind, length = struct.unpack_from(f"{order}II", data)
    if short := kind >> 16:
        return kind & 0xFFFF, data[4 : 4 + short], data[8:]
    return kind, data[8 : 8 + length], data[8 + length + -length % 8 :]


def write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray]) -> None:
    arrays = as_arrays(table, added)
    matlab.savemat(stream, dict(zip(identifiers(arrays), arrays.values(), strict=True)), oned_as="column")
