"""Ground control points in OpenDroneMap's `gcp_list.txt` format."""

import math
import re
from typing import NamedTuple

import numpy as np

from outvote.io import require
from outvote.io.files import PathLike, reading
from outvote.reconstruction.world.geodesy import Position, projection

COLUMNS = "x, y, height, pixel x, pixel y, the photo's name, and optionally the point's name"


class ControlPoint(NamedTuple):
    """A surveyed position, and the pixel at which each of some photos shows it."""

    position: Position
    marks: dict[str, tuple[float, float]]


class Control(NamedTuple):
    """The points by their names, and the file's coordinate system if it is a map projection."""

    points: dict[str, ControlPoint]
    crs: str | None


def read_control(path: PathLike) -> Control:
    """Read a line that names the coordinate system, and then a line for each mark. Heights may be NaN."""
    with reading(path) as stream:
        lines = enumerate(map(str.strip, stream.read().decode("utf-8-sig").splitlines()), 1)
        rows = [(number, line) for number, line in lines if line and not line.startswith("#")]
        if not rows:
            raise ValueError("it is empty")
        transformer, metres = projection(crs := _coordinate_system(rows[0][1]))
        points: dict[str, ControlPoint] = {}
        for number, line in rows[1:]:
            (x, y, height, column, row), photo, name = _parse(number, line)
            longitude, latitude = transformer.transform(x, y, direction="INVERSE")
            if not (abs(latitude) <= 90 and math.isfinite(longitude)):
                raise ValueError(f"line {number} is no place on the Earth; x is the easting or the longitude")
            point = points.setdefault(name, ControlPoint((latitude, longitude, height * metres), {}))
            if not np.array_equal(point.position, (latitude, longitude, height * metres), equal_nan=True):
                raise ValueError(f"line {number} gives {name} other coordinates than an earlier line")
            if point.marks.setdefault(photo, (column, row)) != (column, row):
                raise ValueError(f"line {number} marks {name} a second time in {photo}")
    return Control(points, crs if require("pyproj", "geo").CRS(crs).is_projected else None)


def _coordinate_system(header: str) -> str:
    """Beside what PROJ reads, the format has `WGS84 UTM 32N`."""
    utm = re.fullmatch(r"WGS84\s+UTM\s+(\d+)\s*([NS])", header, re.IGNORECASE)
    return f"EPSG:{(32600 if utm[2] in 'Nn' else 32700) + int(utm[1])}" if utm else header


def _parse(number: int, line: str) -> tuple[list[float], str, str]:
    """Tabs, if they part all columns, let names hold spaces. A point without a name is called by its coordinates."""
    fields = [field.strip() for field in line.split("\t")] if line.count("\t") >= 5 else line.split()
    try:
        values, photo = [float(field) for field in fields[:5]], fields[5]
    except (ValueError, IndexError):
        raise ValueError(f"line {number} must hold {COLUMNS}") from None
    if not math.isfinite(sum(values[:2] + values[3:])) or math.isinf(values[2]):
        raise ValueError(f"line {number} has a number that is not finite; only the height may be NaN")
    return values, photo, fields[6] if len(fields) > 6 and fields[6] else " ".join(fields[:3])
