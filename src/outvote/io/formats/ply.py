"""PLY files. The vertices are the rows, and whatever follows them, such as faces, is carried along."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np

from outvote.io.limits import MOST_ROWS, check_length, check_limit
from outvote.io.table import Table, from_records

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8"}  # the other spellings, such as uint8, are also NumPy's
BYTE_ORDERS: dict[str, Any] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
LONGEST_HEADER = 2**20


@dataclass(frozen=True)
class Surroundings:
    """The parts of a file around its vertices."""

    encoding: str = "binary_little_endian"
    comments: str = ""
    later_header: str = ""
    later_data: bytes = b""


def read(stream: IO[bytes]) -> Table:
    found = re.match(rb"(.*?)^end_header *\r?\n", stream.read(LONGEST_HEADER), re.DOTALL | re.MULTILINE)
    if not found:
        raise ValueError("its header is cut short")
    stream.seek(found.end())
    before, *elements = re.split(r"^(?=element\s)", found[1].decode("latin-1").replace("\r", ""), flags=re.MULTILINE)
    encoding = re.search(rf"^format\s+({'|'.join(BYTE_ORDERS)})\s", before, re.MULTILINE)
    vertices = re.match(r"element\s+vertex\s+(\d+)\s", elements[0]) if elements else None
    if not encoding or not vertices or re.search(r"^property\s+list\s", elements[0], re.MULTILINE):
        raise ValueError("its header must state a format, and then vertices whose properties are single numbers")
    check_limit(count := int(vertices[1]), MOST_ROWS, "points")
    properties = re.findall(r"^property\s+(\S+)\s+(\S+)", elements[0], re.MULTILINE)
    dtype = np.dtype([(name, TYPES.get(kind, kind)) for kind, name in properties])
    if encoding[1] == "ascii":
        records = _read_text(stream, dtype, count)
    else:
        check_length(stream, count * dtype.itemsize)
        records = np.frombuffer(stream.read(count * dtype.itemsize), dtype.newbyteorder(BYTE_ORDERS[encoding[1]]))
    comments = "".join(re.findall(r"^(?:comment|obj_info).*\n", before, re.MULTILINE))
    return from_records(records, Surroundings(encoding[1], comments, "".join(elements[1:]), stream.read()))


def _read_text(stream: IO[bytes], dtype: np.dtype, count: int) -> np.ndarray:
    check_length(stream, count * len(dtype.descr))
    # Programs write survey coordinates in full, and still declare them as float.
    wide = [(name, float if dtype[name].kind == "f" else dtype[name]) for name in dtype.names or ()]
    lines = islice(filter(bytes.strip, stream), count)
    try:
        records = np.loadtxt(lines, wide, ndmin=1) if count else np.empty(0, wide)
    except ValueError as error:
        raise ValueError(f"its vertices are cut short or damaged: {str(error).split(';')[0]}") from None
    if len(records) < count:
        raise ValueError(f"it is cut short: its header promises {count:,} vertices, and there are {len(records):,}")
    return records


def write(stream: IO[bytes], table: Table, columns: Mapping[str, np.ndarray]) -> None:
    around = table.origin if isinstance(table.origin, Surroundings) else Surroundings()
    kinds = {code: kind for kind, code in TYPES.items()}
    codes = {name: code if (code := column.dtype.str[1:]) in kinds else "f8" for name, column in columns.items()}
    header = f"ply\nformat {around.encoding} 1.0\n{around.comments}element vertex {len(table)}\n"
    header += "".join(f"property {kinds[code]} {name}\n" for name, code in codes.items())
    stream.write(f"{header}{around.later_header}end_header\n".encode("latin-1", "replace"))
    if around.encoding == "ascii":
        stream.writelines(f"{' '.join(map(str, row))}\n".encode() for row in zip(*columns.values(), strict=True))
    else:
        dtype = np.dtype(list(codes.items())).newbyteorder(BYTE_ORDERS[around.encoding])
        stream.write(np.rec.fromarrays(list(columns.values()), dtype).data)
    stream.write(around.later_data)
