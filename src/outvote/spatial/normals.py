"""Surface normals, from the principal axes of each point's neighbourhood (Hoppe et al. 1992)."""

import math

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_2D, I32_2D, ReadOnly
from outvote.spatial.cloud_tree import Mapper

# A thread fits this many planes at a time.
PLANES_AT_ONCE = 1 << 14


def local_planes(points: np.ndarray, graph: np.ndarray, mapping: Mapper = map) -> tuple[np.ndarray, np.ndarray]:
    """Return for each row of `graph` a unit normal of either sign, and the three standard deviations, least first."""
    normals, spreads = np.empty((len(graph), 3)), np.empty((len(graph), 3))
    points = np.ascontiguousarray(points, float)

    def fit(start: int) -> None:
        _fit_planes(points, *(each[start : start + PLANES_AT_ONCE] for each in (graph, normals, spreads)))

    list(mapping(fit, range(0, len(graph), PLANES_AT_ONCE)))
    return normals, spreads


@kernel
def _fit_planes(points: ReadOnly[F64_2D], graph: I32_2D, normals: F64_2D, spreads: F64_2D) -> None:
    share = 1 / graph.shape[1]
    for row in range(len(graph)):
        first = graph[row, 0]
        sx = sy = sz = xx = xy = xz = yy = yz = zz = 0.0
        for other in graph[row]:
            x, y = points[other, 0] - points[first, 0], points[other, 1] - points[first, 1]
            z = points[other, 2] - points[first, 2]
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
        xx, xy, xz = xx - sx * sx * share, xy - sx * sy * share, xz - sx * sz * share
        yy, yz, zz = yy - sy * sy * share, yz - sy * sz * share, zz - sz * sz * share
        least, middle, most = _eigenvalues(xx, xy, xz, yy, yz, zz)
        for axis, value in enumerate((least, middle, most)):
            spreads[row, axis] = math.sqrt(max(value, 0.0) * share)
        normals[row, 0], normals[row, 1], normals[row, 2] = _null_vector(xx - least, xy, xz, yy - least, yz, zz - least)


@subkernel
def _eigenvalues(xx: float, xy: float, xz: float, yy: float, yz: float, zz: float) -> tuple[float, float, float]:
    """Solve the characteristic cubic of a symmetric matrix by the cosine rule."""
    mean = (xx + yy + zz) / 3
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    radius = math.sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    cosine = math.cos(math.acos(min(max(determinant / (2 * radius**3 + 1e-300), -1.0), 1.0)) / 3)
    sine = math.sqrt(3 * max(1 - cosine * cosine, 0.0))
    return mean - radius * (cosine + sine), mean - radius * (cosine - sine), mean + 2 * radius * cosine


@subkernel
def _null_vector(xx: float, xy: float, xz: float, yy: float, yz: float, zz: float) -> tuple[float, float, float]:
    """Return the longest column of the adjugate, at unit length."""
    x, y, z = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    second, third, mixed = xx * zz - xz * xz, xx * yy - xy * xy, xy * xz - xx * yz
    if third > max(x, second):
        x, y, z = z, mixed, third
    elif second > x:
        x, y, z = y, second, mixed
    length = math.sqrt(x * x + y * y + z * z)
    return (x / length, y / length, z / length) if length > 0 else (0.0, 0.0, 1.0)
