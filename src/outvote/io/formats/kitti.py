"""KITTI's lidar scans have no header: each point is four little-endian floats."""

from typing import IO

import numpy as np

from outvote.io.limits import MOST_ROWS, check_limit, read_rest
from outvote.io.table import Table, from_arrays

RECORD = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")])
# No lidar sees this many metres far. Other bytes, read as floats, soon exceed it.
FARTHEST = 1e5
# Intensities end at 1 or at this. Read with five numbers a point, as nuScenes has, coordinates would land among them.
BRIGHTEST = 255

EXPECTED = "a .bin file must hold x, y, z and intensity as float32, as KITTI's do"


def read(stream: IO[bytes]) -> Table:
    count, rest = divmod(stream.seek(0, 2), RECORD.itemsize)
    check_limit(count, MOST_ROWS, "points")
    stream.seek(0)
    records = np.frombuffer(read_rest(stream), RECORD, count)
    with np.errstate(invalid="ignore"):
        is_far, intensities = np.abs(records.view("<f4")) > FARTHEST, records["intensity"]
        is_odd = (intensities < 0) | (intensities > BRIGHTEST)
    if rest:
        raise ValueError(f"{EXPECTED}, but it ends within a point")
    if is_far.any():
        raise ValueError(f"{EXPECTED}, but point {is_far.argmax() // 4 + 1:,} is beyond any lidar's range")
    if is_odd.any():
        odd = f"point {is_odd.argmax() + 1:,} has the intensity {intensities[is_odd.argmax()]:g}"
        raise ValueError(f"{EXPECTED}, but {odd}, which is not within 0 to {BRIGHTEST}")
    return from_arrays(records, is_cloud=True)
