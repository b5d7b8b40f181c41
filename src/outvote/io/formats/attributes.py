"""Coordinates, normals and colours, which each format of point clouds names and stores in its own way."""

from collections.abc import Mapping

import numpy as np

from outvote.io.columns import find
from outvote.io.files import listed
from outvote.io.names import identifiers, key
from outvote.io.table import Table

NORMALS = {"ply": ("nx", "ny", "nz"), "pcd": ("normal_x", "normal_y", "normal_z")}
NORMALS["las"] = ("NormalX", "NormalY", "NormalZ")  # as PDAL names them
COLORS = ("red", "green", "blue")
OTHER_COLORS = (("r", "g", "b"), ("diffusered", "diffusegreen", "diffuseblue"))
EIGHT_TO_SIXTEEN_BITS = 257


def unpacked(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Split PCD's field `rgb` or `rgba`, which holds a byte for each channel."""
    result: dict[str, np.ndarray] = {}
    for name, column in columns.items():
        if name in ("rgb", "rgba") and column.itemsize == 4 and "red" not in columns:
            blue, green, red, alpha = np.ascontiguousarray(column).view(np.uint8).reshape(-1, 4).T
            result |= {"red": red, "green": green, "blue": blue} | ({"alpha": alpha} if name == "rgba" else {})
        else:
            result[name] = column
    return result


def translated(table: Table, kind: str) -> dict[str, np.ndarray]:
    """Give a table's numbers under the names, and in the types, that programs expect of this kind of cloud."""
    axes = [find(table, axis) for axis in "xyz"] if table.named else list(table.columns)[:3]
    if len(axes) < 3 or not all(axis in table.columns for axis in axes):
        raise ValueError(f"a point cloud needs the columns x, y and z, and {table.source} has {listed(table.names)}")
    rest = table.regrouped(table.columns) if kind == "pcd" and table.named else dict(table.columns)
    columns = {name: rest.pop(str(axis)) for name, axis in zip("xyz", axes, strict=True)}
    if normals := _take(rest, NORMALS["ply"], NORMALS["pcd"]):
        # PCL and Open3D read only four bytes from PCD, which hold a direction to a ten-millionth.
        normals = [normal.astype(np.float32) for normal in normals] if kind == "pcd" else normals
        columns |= dict(zip(NORMALS[kind], normals, strict=True))
    if (channels := _take(others := dict(rest), COLORS, *OTHER_COLORS)) and (colors := _colors(channels, kind)):
        columns, rest = columns | colors, others
    return dict(zip(identifiers([*columns, *rest]), [*columns.values(), *rest.values()], strict=True))


def _take(columns: dict[str, np.ndarray], *spellings: tuple[str, ...]) -> list[np.ndarray]:
    names = {key(name): name for name, column in reversed(columns.items()) if column.ndim == 1}
    found = next((wanted for wanted in spellings if all(key(name) in names for name in wanted)), ())
    return [columns.pop(names[key(name)]) for name in found]


def _colors(channels: list[np.ndarray], kind: str) -> dict[str, np.ndarray]:
    """Colours run up to 1, 255 or 65535. Only the values tell which, since many LAS files hold eight bits in 16."""
    values = np.array(channels)
    if not values.size or not 0 <= values.min() <= values.max() < 2**16:
        return {}
    white = 1 if values.dtype.kind == "f" and values.max() <= 1 else 255 if values.max() <= 255 else 65535
    deep = np.rint(values * np.float32(65535 / white)).astype(np.uint16)
    if kind == "las":
        return dict(zip(COLORS, deep, strict=True))
    red, green, blue = small = (deep >> 8).astype(np.uint8)
    packed = (red.astype(np.uint32) << 16 | green.astype(np.uint32) << 8 | blue).view(np.float32)
    colors = {"rgb": packed} if kind == "pcd" else dict(zip(COLORS, small, strict=True))
    if not any(np.array_equal(deep, small * np.uint16(step)) for step in (EIGHT_TO_SIXTEEN_BITS, 256)):
        colors |= {f"{name}_full": channel for name, channel in zip(COLORS, channels, strict=True)}
    return colors
