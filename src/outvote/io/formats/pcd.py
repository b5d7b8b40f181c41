"""The Point Cloud Library's PCD files."""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

from outvote.io.formats.attributes import translated
from outvote.io.formats.bulk import read_spaced, write_spaced
from outvote.io.limits import MOST_BYTES, MOST_ROWS, check_length, check_limit, read_records, read_rest
from outvote.io.names import distinct
from outvote.io.table import Table, as_records, from_arrays

LONGEST_HEADER = 100  # lines
# As a share of a cloud's extent. Rounding by so little is far below the noise of any scanner.
ROUNDING = 1e-6
PADDING = "_"
# LZF repeats at most 264 bytes for every 3 that it stores.
BEST_COMPRESSION = 88


class Header(NamedTuple):
    """This holds the entries of a header, and the fields that it declares."""

    entries: dict[str, list[str]]
    fields: np.dtype


def read(stream: IO[bytes]) -> Table:
    entries, fields = header = _read_header(stream)
    count = int(entries["POINTS"][0]) if "POINTS" in entries else int(entries["WIDTH"][0]) * int(entries["HEIGHT"][0])
    check_limit(count, MOST_ROWS, "points")
    check_limit(count * fields.itemsize, MOST_BYTES, "bytes when unpacked")
    every = fields.names or ()
    names = [name for name in every if name.partition("#")[0] != PADDING]
    if entries["DATA"] == ["ascii"]:
        # Programs write survey coordinates in full, and still declare four bytes. A colour's bits must stay, though.
        wide = np.dtype([(name, float if name in ("x", "y", "z") else fields[name]) for name in every])
        arrays = read_spaced(read_rest(stream), wide)
    elif entries["DATA"] == ["binary"] or not count:
        arrays = read_records(stream, fields, count)
    elif entries["DATA"] == ["binary_compressed"]:
        arrays = _unpack(stream, fields, names, count)
    else:
        raise ValueError("its DATA is none of ascii, binary and binary_compressed")
    table = from_arrays({name: arrays[name] for name in names}, origin=header, is_cloud=True)
    if len(table) != count:
        raise ValueError(f"it is cut short or damaged: its header promises {count:,} points, not {len(table):,}")
    return table


def _read_header(stream: IO[bytes]) -> Header:
    entries: dict[str, list[str]] = {"HEIGHT": ["1"], "VIEWPOINT": list("0001000")}
    for line in islice(stream, LONGEST_HEADER):
        name, *entries[name] = line.decode("latin-1").split() or ["#"]
        if name == "DATA":
            break
    if missing := [name for name in ("FIELDS", "SIZE", "TYPE", "WIDTH", "DATA") if not entries.get(name)]:
        raise ValueError(f"its header is cut short or damaged: it lacks {min(missing)}")
    for name in "WIDTH", "HEIGHT", "POINTS":
        if name in entries and not ((number := " ".join(entries[name])).isdecimal() and len(number) <= 20):
            raise ValueError(f"its {name} is no whole number")
    declared = entries["FIELDS"], entries["TYPE"], entries["SIZE"], entries.get("COUNT", ["1"] * len(entries["FIELDS"]))
    return Header(entries, _fields(*map(tuple, declared)))


@lru_cache
def _fields(titles: Sequence[str], types: Sequence[str], sizes: Sequence[str], counts: Sequence[str]) -> np.dtype:
    """The frames of one sensor all declare the same."""
    names, kinds = distinct(titles), [f"{kind.lower()}{size}" for kind, size in zip(types, sizes, strict=False)]
    known = {f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)} | {"f4", "f8"}
    if not len(names) == len(kinds) == len(counts) or {*kinds} - known or not all(map(str.isdecimal, counts)):
        raise ValueError("its FIELDS, SIZE, TYPE and COUNT do not agree")
    check_limit(sum(map(int, counts)), 2**16, "numbers for each point")
    shapes = [() if count == "1" else (int(count),) for count in counts]
    return np.dtype(list(zip(names, kinds, shapes, strict=True)))


def _unpack(stream: IO[bytes], fields: np.dtype, names: list[str], count: int) -> dict[str, np.ndarray]:
    """Compressed data holds one field after another, and PCL leaves the padding out."""
    import imagecodecs

    check_length(stream, 8)
    packed, size = struct.unpack("<II", stream.read(8))
    check_length(stream, max(packed, size // BEST_COMPRESSION))
    data, start, arrays = imagecodecs.lzf_decode(stream.read(packed), out=size), 0, {}
    for name in (fields.names or ()) if size == count * fields.itemsize else names:
        arrays[name] = np.frombuffer(data, fields[name], count, start)
        start += arrays[name].nbytes
    return arrays


def write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray]) -> None:
    """A cloud from such a file keeps its fields, its grid and its viewpoint."""
    if isinstance(table.origin, Header):
        (entries, declared), arrays = table.origin, table.regrouped(table.columns)
        types, as_text = {name: declared[name].base for name in declared.names or ()}, entries["DATA"] == ["ascii"]
    else:
        entries, types, arrays = {}, {}, translated(table, "pcd")
        # Open3D reads eight-byte coordinates as zeros, unless they are text.
        as_text = not _four_bytes_suffice(np.column_stack([arrays[axis] for axis in "xyz"]))
        arrays |= {axis: arrays[axis].astype(float if as_text else np.float32) for axis in "xyz"}
        arrays |= {"rgb": arrays["rgb"].view(np.uint32)} if as_text and "rgb" in arrays else {}
    arrays = {name: _storable(array) for name, array in (arrays | dict(added)).items()}
    kinds = [types.get(name, array.dtype) if as_text else array.dtype for name, array in arrays.items()]
    lines = {
        "FIELDS": list(arrays),
        "SIZE": [kind.itemsize for kind in kinds],
        "TYPE": [kind.kind.upper() for kind in kinds],
        "COUNT": [array.shape[1] if array.ndim > 1 else 1 for array in arrays.values()],
        "WIDTH": entries.get("WIDTH", [len(table)]),
        "HEIGHT": entries.get("HEIGHT", [1]),
        "VIEWPOINT": entries.get("VIEWPOINT", [0, 0, 0, 1, 0, 0, 0]),
        "POINTS": [len(table)],
        "DATA": ["ascii" if as_text else "binary"],
    }
    header = "".join(f"{name} {' '.join(map(str, words))}\n" for name, words in lines.items())  # type: ignore[call-overload]
    stream.write(f"# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7\n{header}".encode("latin-1", "replace"))
    if as_text:
        write_spaced(stream, arrays)
    else:
        stream.write(as_records(arrays).view(np.uint8).data)


def _storable(array: np.ndarray) -> np.ndarray:
    kind = {"b1": "u1", "f2": "f4", "f16": "f8"}.get(array.dtype.str[1:], array.dtype.str[1:])
    return array.astype(kind, copy=False)


def _four_bytes_suffice(points: np.ndarray) -> bool:
    points = points[np.isfinite(points).all(axis=1)].astype(float)
    with np.errstate(over="ignore"):
        return not len(points) or np.abs(points.astype(np.float32) - points).max() <= ROUNDING * np.ptp(points, 0).max()
