"""The Point Cloud Library's PCD files."""

from collections.abc import Mapping
from itertools import islice
from typing import IO

import numpy as np

from outvote.io.extras import require
from outvote.io.limits import MOST_BYTES, MOST_ROWS, check_length, check_limit
from outvote.io.table import Table, from_records

LONGEST_HEADER = 100  # lines
ROUNDING = 1e-6  # of a cloud's extent


def read(stream: IO[bytes]) -> Table:
    pypcd4 = require("pypcd4", "clouds")
    lines = []
    for line in islice(stream, LONGEST_HEADER):
        lines.append(line.decode("latin-1").strip())
        if line.startswith(b"DATA"):
            break
    else:
        raise ValueError("its header is cut short")
    header = pypcd4.MetaData.parse_header(lines)
    size = header.points * int(np.dot(header.size, header.count))
    check_limit(header.points, MOST_ROWS, "points")
    check_limit(size, MOST_BYTES, "bytes when unpacked")
    if header.data == pypcd4.Encoding.ASCII:
        # Programs write survey coordinates in full, and still declare four bytes. A colour's bits must stay, though.
        dtype = header.build_dtype()
        wide = [(name, float if name in ("x", "y", "z") else dtype[name]) for name in dtype.names]
        check_length(stream, header.points * len(wide))
        records = np.loadtxt(stream, wide, ndmin=1) if header.points else np.empty(0, wide)
    else:
        packed = header.data != pypcd4.Encoding.BINARY and header.points
        check_length(stream, int.from_bytes(stream.read(8)[:4], "little") if packed else size)
        stream.seek(0)
        records = pypcd4.PointCloud.from_fileobj(stream).pc_data
    if len(records) != header.points:
        raise ValueError(
            f"it is cut short: its header promises {header.points:,} points, and there are {len(records):,}"
        )
    return from_records(records, header)


def write(stream: IO[bytes], table: Table, columns: Mapping[str, np.ndarray]) -> None:
    """An organized cloud keeps its grid and its viewpoint."""
    pypcd4 = require("pypcd4", "clouds")
    # PCL and Open3D read only four-byte coordinates, so eight are kept for those that need them, as a survey's do.
    if _four_bytes_suffice(np.column_stack([columns[axis] for axis in "xyz"])):
        columns = {**columns, **{axis: columns[axis].astype(np.float32) for axis in "xyz"}}
    types = [
        np.dtype(np.uint8) if column.dtype == bool else column.dtype.newbyteorder("=") for column in columns.values()
    ]
    kept = isinstance(table.origin, pypcd4.MetaData)
    shape = {name: getattr(table.origin, name) for name in ("width", "height", "viewpoint")} if kept else {}
    header = pypcd4.MetaData(
        fields=tuple(columns),
        size=tuple(dtype.itemsize for dtype in types),
        type=tuple(dtype.kind.upper() for dtype in types),
        count=(1,) * len(types),
        points=len(table),
        **(shape or {"width": len(table)}),
    )
    records = np.rec.fromarrays(list(columns.values()), list(zip(columns, types, strict=True)))
    pypcd4.PointCloud(header, records).save(stream)


def _four_bytes_suffice(points: np.ndarray) -> bool:
    points = points[np.isfinite(points).all(axis=1)]
    return not len(points) or np.abs(points).max() * np.finfo(np.float32).eps <= ROUNDING * np.ptp(points, axis=0).max()
