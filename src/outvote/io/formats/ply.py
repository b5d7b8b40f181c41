"""PLY files. The vertices are the rows, and all else, such as faces, is carried along as it is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import IO, Any, NamedTuple

import numpy as np

from outvote.io.formats.attributes import translated
from outvote.io.formats.bulk import read_spaced, write_spaced
from outvote.io.limits import MOST_ROWS, check_length, check_limit, read_records, read_rest
from outvote.io.names import distinct
from outvote.io.table import Table, as_records, from_arrays

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8"}
SIZED_TYPE = re.compile(r"u?int(8|16|32|64)|float(32|64)")  # the other spellings, which are also NumPy's
BYTE_ORDERS: dict[str, Any] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
LONGEST_HEADER = 2**20  # bytes


class Property(NamedTuple):
    name: str
    dtype: np.dtype
    length: np.dtype | None  # the type of a list's length


@dataclass
class Surroundings:
    """These are the parts of a file around the numbers of its vertices."""

    encoding: str = "binary_little_endian"
    earlier_header: str = ""
    earlier_data: bytes = b""
    later_header: str = ""
    later_data: bytes = b""
    lists: Sequence[bytes] = ()  # each vertex's list properties, which `later_header` begins with
    declared: dict[str, np.dtype] = field(default_factory=dict)


def read(stream: IO[bytes]) -> Table:
    head = stream.read(LONGEST_HEADER // 256)
    head += b"" if b"end_header" in head[:-16] else stream.read(LONGEST_HEADER)
    if not (end := re.search(rb"^end_header[ \t]*\r?\n", head, re.MULTILINE)):
        raise ValueError("its header is cut short")
    stream.seek(end.end())
    header = re.sub(r"(?m)^[ \t]+|\r", "", head[: end.start()].decode("latin-1"))
    before, *elements = re.split(r"(?m)^(?=element\s)", header)
    encoding = re.search(rf"(?m)^format\s+({'|'.join(BYTE_ORDERS)})\s", before)
    titles = [re.match(r"element\s+(\S+)\s+(\d+)\s", element) for element in elements]
    counts = {title[1]: int(title[2]) for title in titles if title}
    if not encoding or "vertex" not in counts or len(counts) < len(elements):
        raise ValueError("its header must state a format, and the number of vertices and of every other element")
    check_limit(max(counts.values()), MOST_ROWS, "points or faces")
    at = list(counts).index("vertex")
    for element, count in zip(elements[:at], counts.values(), strict=False):
        _read_element(stream, element, count, encoding[1])
    size = stream.tell() - end.end()
    stream.seek(end.end())
    earlier = stream.read(size)
    arrays, lists = _read_element(stream, elements[at], counts["vertex"], encoding[1])
    around = Surroundings(
        encoding[1],
        "".join(re.findall(r"(?m)^(?:comment|obj_info).*\n", before + elements[at]) + elements[:at]),
        earlier,
        "".join(re.findall(r"(?m)^property\s+list\s.*\n", elements[at]) + elements[at + 1 :]),
        stream.read(),
        lists,
        {name: dtype for name, dtype, _ in _properties(elements[at].partition("\n")[2], BYTE_ORDERS[encoding[1]])[0]},
    )
    others = [f"the element {name}" for name, count in counts.items() if count and name != "vertex"]
    others += [name for name in around.declared if name not in arrays]
    return from_arrays(arrays, origin=around, others=others, is_cloud=True)


@lru_cache
def _properties(lines: str, order: Any) -> tuple[list[Property], np.dtype]:
    """Give the properties that an element's lines declare, and the fields of those that are one number."""

    def dtype(kind: str) -> np.dtype:
        if kind not in TYPES and not SIZED_TYPE.fullmatch(kind):
            raise ValueError(f"its header has a property of the unknown type {kind[:20]}")
        return np.dtype(TYPES.get(kind, kind)).newbyteorder(order)

    found = re.findall(r"(?m)^property[ \t]+(?:list[ \t]+(\S+)[ \t]+)?(\S+)[ \t]+(\S+)", lines)
    names = distinct(name for *_, name in found)
    properties = [
        Property(name, dtype(kind), dtype(n) if n else None) for name, (n, kind, _) in zip(names, found, strict=True)
    ]
    return properties, np.dtype([(name, kind) for name, kind, length in properties if length is None])


def _read_element(stream: IO[bytes], element: str, count: int, encoding: str) -> tuple[Any, list[bytes]]:
    """Read an array for each property that is one number, and each row's lists as they are stored."""
    (properties, fields), lists = _properties(element.partition("\n")[2], BYTE_ORDERS[encoding]), list[bytes]()
    has_lists = len(fields.names or ()) < len(properties)
    if not properties:
        return {}, lists
    check_length(stream, count * len(properties))
    if encoding == "ascii":
        text = _read_lines(stream, count)
        if has_lists:
            rows = [_split_line(line.split(), properties) for line in text.splitlines() if line.strip()]
            text, lists = b"\n".join(numbers for numbers, _ in rows), [tail for _, tail in rows]
        # Programs write survey coordinates in full, and still declare them as float.
        wide = [(name, float if fields[name].kind == "f" else fields[name]) for name in fields.names or ()]
        arrays = read_spaced(text, np.dtype(wide))
        if any(len(array) != count for array in arrays.values()):
            raise ValueError(f"it is damaged: its header promises {count:,} rows, and there are more or fewer")
        return arrays, lists
    if has_lists:
        numbers, lists = _split_rows(stream, properties, count, "big" if "big" in encoding else "little")
        records = np.frombuffer(numbers, fields) if fields.names else np.empty(0, fields)
    else:
        records = read_records(stream, fields, count)
    return {name: records[name] for name in fields.names or ()}, lists


def _read_lines(stream: IO[bytes], count: int) -> bytes:
    """Read so many lines that are not empty."""
    start, text = stream.tell(), read_rest(stream)
    codes = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(codes == ord("\n")) + 1
    ends = ends if text.endswith(b"\n") or not text else np.append(ends, len(text))
    starts = np.append(0, ends)[:-1]
    ends = np.append(0, ends[(ends - starts > len(b"\r\n")) | (codes[starts] > ord(" "))])
    if len(ends) <= count:
        raise ValueError(f"it is cut short: its header promises {count:,} rows, and there are {len(ends) - 1:,}")
    stream.seek(start + int(ends[count]))
    return text[: ends[count]]


def _split_line(words: list[bytes], properties: list[Property]) -> tuple[bytes, bytes]:
    numbers, lists, at = list[bytes](), list[bytes](), 0
    for each in properties:
        if at >= len(words) or (each.length is not None and not words[at].isdigit()):
            raise ValueError("a line is cut short or damaged")
        size = 1 if each.length is None else 1 + int(words[at])
        (numbers if each.length is None else lists).extend(words[at : at + size])
        at += size
    if at != len(words):
        raise ValueError("a line has more or fewer numbers than its lists state")
    return b" ".join(numbers), b" ".join(lists)


def _split_rows(stream: IO[bytes], properties: list[Property], count: int, order: Any) -> tuple[bytes, list[bytes]]:
    """Rows with lists differ in length, so each begins where the last was found to end."""
    steps, run = [], 0  # for each list: the bytes of numbers before it, of its length, and of one entry
    for _, dtype, length in properties:
        if length is not None:
            steps.append((run, length.itemsize, dtype.itemsize))
        run = run + dtype.itemsize if length is None else 0
    start, data, at, numbers, lists = stream.tell(), read_rest(stream), 0, [], []
    for _ in range(count):
        tail = b""
        for before, length_size, entry_size in steps:
            numbers.append(data[at : (at := at + before)])
            size = length_size + entry_size * int.from_bytes(data[at : at + length_size], order)
            tail += data[at : (at := at + size)]
        numbers.append(data[at : (at := at + run)])
        lists.append(tail)
        if at > len(data):
            raise ValueError(f"it is cut short: its header promises {count:,} rows, and there are {len(lists) - 1:,}")
    stream.seek(start + at)
    return b"".join(numbers), lists


def write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray]) -> None:
    own = isinstance(table.origin, Surroundings)
    around = table.origin if own else Surroundings()
    columns = (table.columns if own else translated(table, "ply")) | dict(added)
    kinds, as_text = {code: kind for kind, code in TYPES.items()}, around.encoding == "ascii"
    codes = {name: (around.declared if as_text else {}).get(name, col.dtype).str[1:] for name, col in columns.items()}
    codes = {name: code if code in kinds else "u1" if code == "b1" else "f8" for name, code in codes.items()}
    header = f"ply\nformat {around.encoding} 1.0\n{around.earlier_header}element vertex {len(table)}\n"
    header += "".join(f"property {kinds[code]} {name}\n" for name, code in codes.items())
    stream.write(f"{header}{around.later_header}end_header\n".encode("latin-1", "replace") + around.earlier_data)
    if as_text:
        write_spaced(stream, columns, around.lists)
    else:
        order = BYTE_ORDERS[around.encoding]
        records = as_records({name: column.astype(order + codes[name], copy=False) for name, column in columns.items()})
        if around.lists:
            stream.writelines(map(bytes.__add__, records.view(f"V{records.itemsize}").tolist(), around.lists))
        else:
            stream.write(records.view(np.uint8).data)
    stream.write(around.later_data)
