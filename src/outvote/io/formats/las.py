"""LAS and LAZ files from laser scanners."""

import copy
import multiprocessing
import os
import struct
from collections.abc import Mapping
from typing import IO, Any, NamedTuple

import numpy as np

from outvote.io.extras import require
from outvote.io.files import FIRST_PROCESS
from outvote.io.formats.attributes import translated
from outvote.io.formats.bulk import on_all_cores
from outvote.io.limits import MOST_BYTES, MOST_ROWS, check_length, check_limit
from outvote.io.table import Table, from_arrays

STORED_COORDINATES = ("X", "Y", "Z")  # integers, before scale and offset
SHORTEST_HEADER = 227  # bytes
RECORD_HEADER = 54  # bytes
WKT_RECORD = 2112
# Steps that the stored coordinates can count from the offset, a little less than 2**31.
STEPS = 2e9
# So many records stay in the processor's cache while their fields are taken out.
RECORDS_AT_ONCE = 2**15
# The bits by which an extra dimension says that it states its least and greatest value.
HAS_EXTREMES = 0b110


class Stored(NamedTuple):
    """This holds a file's header and records. Unlike laspy's own class, it can be pickled."""

    header: Any
    records: np.ndarray


def read(stream: IO[bytes]) -> Table:
    laspy = require("laspy", "clouds", "LAS")
    _check_records(stream)
    reader = laspy.open(stream, closefd=False)
    header = reader.header
    check_limit(header.point_count, MOST_ROWS, "points")
    check_limit(header.point_count * header.point_format.size, MOST_BYTES, "bytes when unpacked")
    if not header.are_points_compressed:
        check_length(stream, header.point_count * header.point_format.size)
    try:
        if header.are_points_compressed and header.point_count:
            # The parallel decoder sets aside a whole chunk, however large.
            reader.laz_backend = laz_backend(laspy) if _check_chunks(stream, header) > 1 else laspy.LazBackend.Lazrs
        cloud = reader.read()
    except (RuntimeError, LookupError, laspy.LaspyException) as error:
        raise ValueError(f"it is cut short or damaged ({error})") from None
    stored = Stored(cloud.header, cloud.points.array)
    projection = [record for record in (*cloud.vlrs, *(cloud.evlrs or ())) if record.user_id == "LASF_Projection"]
    return from_arrays(_columns(laspy, cloud), origin=stored, is_cloud=True, projection=projection)


def _columns(laspy: Any, cloud: Any) -> dict[str, np.ndarray]:
    """Give each dimension's values. laspy would pass over all records once for each coordinate and each flag."""
    records, header = cloud.points.array, cloud.header
    composed = laspy.point.dims.COMPOSED_FIELDS[header.point_format.id]
    points, packed = np.empty((len(records), 3)), {name: np.empty(len(records), np.uint8) for name in composed}

    def unpack(start: int) -> None:
        part = records[rows := slice(start, start + RECORDS_AT_ONCE)]
        for axis, name in enumerate(STORED_COORDINATES):
            np.add(part[name] * header.scales[axis], header.offsets[axis], out=points[rows, axis])
        for name, column in packed.items():
            column[rows] = part[name]

    on_all_cores(unpack, range(0, len(records), RECORDS_AT_ONCE))
    flags = {flag: (packed[name] & mask) // (mask & -mask) for name in composed for flag, mask in composed[name]}
    columns = dict(zip("xyz", points.T, strict=True))
    for name in list(cloud.point_format.standard_dimension_names)[len(columns) :]:
        columns[name] = flags[name] if name in flags else records[name]
    return columns | {name: np.asarray(cloud[name]) for name in cloud.point_format.extra_dimension_names}


def laz_backend(laspy: Any) -> Any:
    """Choose the LAZ coder. The parallel one waits for ever in a forked process, which lacks its parent's threads."""
    is_child = os.getpid() != FIRST_PROCESS or multiprocessing.parent_process()
    return laspy.LazBackend.Lazrs if is_child else laspy.LazBackend.LazrsParallel


def _check_records(stream: IO[bytes]) -> None:
    """laspy would loop over as many records as a damaged header counts."""
    check_length(stream, SHORTEST_HEADER)
    head = stream.read(247)
    stream.seek(0)
    start, records = struct.unpack_from("<II", head, 96)
    extended = int.from_bytes(head[243:], "little") if head[25] >= 4 else 0  # since version 1.4
    check_length(stream, max(start, (records + extended) * RECORD_HEADER))


def _check_chunks(stream: IO[bytes], header: Any) -> int:
    """Count the compressed chunks. The decompressor trusts their sizes, and a damaged one ends the process."""
    lazrs, position, size = require("lazrs", "clouds"), stream.tell(), stream.seek(0, os.SEEK_END)

    def number_at(offset: int, length: int) -> int:
        stream.seek(offset)
        return int.from_bytes(stream.read(length), "little", signed=True)

    table = number_at(header.offset_to_point_data, 8)
    table = number_at(size - 8, 8) if table == -1 else table  # from a writer that could not go back
    layout = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
    if layout.item_size() != header.point_format.size:
        raise RuntimeError("its two sizes of a point differ")
    if not 0 < table <= size - 8 or not 0 < number_at(table + 4, 4) <= min(size, header.point_count + 1):
        raise RuntimeError("it has no table of chunks")
    stream.seek(header.offset_to_point_data)
    counts, lengths = zip(*lazrs.read_chunk_table(stream, layout), strict=True)
    stream.seek(position)
    if sum(lengths) > size or not sum(counts[:-1]) <= header.point_count <= sum(counts):
        raise RuntimeError("its table of chunks is wrong")
    return len(counts)


def write(stream: IO[bytes], table: Table, added: Mapping[str, np.ndarray], compressed: bool) -> None:
    """A cloud from such a file keeps its header and every field. New columns become extra dimensions."""
    laspy = require("laspy", "clouds", "LAS")
    if isinstance(table.origin, Stored):
        header, columns = copy.deepcopy(table.origin.header), dict(added)
        # COPC's index holds the places of chunks in the old file. Without it, the points are plain LAS.
        for records in header.vlrs, header.evlrs or []:
            records[:] = [record for record in records if record.user_id != "copc"]
        cloud = laspy.LasData(header, laspy.PackedPointRecord(table.origin.records.copy(), header.point_format))
    else:
        columns = translated(table, "las") | dict(added)
        cloud = _new_cloud(laspy, columns, table.projection)
        columns = {name: column for name, column in columns.items() if name not in ("x", "y", "z")}
    standard = set(cloud.point_format.standard_dimension_names)
    fits = {
        name for name in standard & set(columns) if _fits(columns[name], cloud.point_format.dimension_by_name(name))
    }
    columns = {f"{name}_" if name in standard - fits else name: column for name, column in columns.items()}
    kinds = {name: column.dtype.str[1:] for name, column in columns.items() if name not in fits}
    extras = [laspy.ExtraBytesParams(name, {"b1": "u1", "f2": "f4"}.get(kind, kind)) for name, kind in kinds.items()]
    described = _descriptions(cloud)
    cloud.add_extra_dims(extras)
    # laspy describes all extra dimensions anew, without their no-data values, and takes one point for their extremes.
    _descriptions(cloud)[: len(described)] = described
    for description in _descriptions(cloud):
        description.options &= ~HAS_EXTREMES if description.data_type else 0xFF  # without a type, it is a length
    for name, column in columns.items():
        cloud[name] = column.astype(np.asarray(cloud[name]).dtype)
    cloud.write(stream, do_compress=compressed, laz_backend=laz_backend(laspy))


def _descriptions(cloud: Any) -> list[Any]:
    records = cloud.header.vlrs.get("ExtraBytesVlr")
    return records[0].extra_bytes_structs if records else []


def _fits(column: np.ndarray, dimension: Any) -> bool:
    """Tell whether a field of the standard can hold a column of the same name, which is otherwise kept beside it."""
    whole = dimension.dtype == np.float64 or np.array_equal(column, np.round(column))
    return (
        dimension.name not in STORED_COORDINATES
        and whole
        and dimension.min <= column.min() <= column.max() <= dimension.max
    )


def _new_cloud(laspy: Any, columns: Mapping[str, np.ndarray], projection: list[Any]) -> Any:
    points = np.column_stack([columns[axis] for axis in "xyz"]).astype(float)
    if not len(points) or not np.isfinite(points).all():
        raise ValueError("LAS cannot hold a point with a missing coordinate; PLY can")
    # Only the point formats below 6 may state their coordinate system by GeoTIFF's keys.
    is_wkt = not projection or any(record.record_id == WKT_RECORD for record in projection)
    plain, coloured = (6, 7) if is_wkt else (1, 3)
    header = laspy.LasHeader(point_format=coloured if "red" in columns else plain, version="1.4")
    header.global_encoding.wkt = is_wkt
    header.vlrs.extend(projection)
    header.offsets = points.min(axis=0)
    header.scales = 10 ** np.ceil(np.log10(np.maximum(np.ptp(points, axis=0), 1e-9) / STEPS))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = points.T
    return cloud
