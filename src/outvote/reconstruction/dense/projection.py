"""A view for kernels. Its lens is a table, so that one kernel serves every lens."""

import functools
import math
from typing import NamedTuple

import numpy as np

from outvote._jit import subkernel
from outvote._jit.signatures import F32_3D
from outvote.geometry.cameras import Camera
from outvote.imaging.sampling import bilinear, in_strips
from outvote.numerics.triples import Vector, along, dot, minus
from outvote.reconstruction.result import View
from outvote.stereo.rectification import probes

KNOTS = 129  # along each side of a lens's table, between which it is linear to about a hundredth of a pixel
LEAST_FORWARD = 0.1  # the cosine of a ray's angle to the axis. Depths are along the axis, so they end before 90°.


class Projector(NamedTuple):
    """The pose and the lens of a view."""

    rotation: tuple[Vector, Vector, Vector]
    center: Vector
    table: F32_3D  # the pixel at each knot of an even grid of stereographic coordinates
    origin: tuple[float, float]  # those coordinates at the first knot
    density: tuple[float, float]  # knots for each unit of them
    size: tuple[int, int]
    focal: float

    @classmethod
    def of(cls, view: View) -> "Projector":
        x, y, z = map(tuple, view.rotation.tolist())
        lens, focal = _lens(view.camera, view.size), float(view.camera.matrix[0, 0])
        return cls((x, y, z), tuple(view.center.tolist()), *lens, view.size, focal)


@functools.lru_cache(16)
def _lens(camera: Camera, size: tuple[int, int]) -> tuple[np.ndarray, tuple[float, float], tuple[float, float]]:
    seen = camera.rays(probes(size[::-1]))
    seen = seen[seen[:, 2] > LEAST_FORWARD]
    flat = seen[:, :2] / (1 + seen[:, 2:])
    low, high = flat.min(axis=0) - np.ptp(flat, axis=0) / 64, flat.max(axis=0) + np.ptp(flat, axis=0) / 64
    u, v = np.meshgrid(*np.linspace(low, high, KNOTS).T)
    rays = np.dstack([2 * u, 2 * v, 1 - u * u - v * v]) / (1 + u * u + v * v)[..., None]
    table = camera.project(rays)
    # Outside its image, a lens's polynomial can fold back into it.
    table[~(np.linalg.norm(camera.rays(table) - rays, axis=2) < 1 / camera.matrix[0, 0])] = np.nan
    return table.astype(np.float32), tuple(low.tolist()), tuple(((KNOTS - 1) / (high - low)).tolist())


@functools.lru_cache(4)
def ray_slopes(camera: Camera, size: tuple[int, int]) -> np.ndarray:
    """Return x / z and y / z of each pixel's ray, as (2, height, width)."""

    def slopes(pixels: np.ndarray) -> np.ndarray:
        rays = camera.rays(pixels)
        return rays[..., :2] / np.where(rays[..., 2:] > LEAST_FORWARD, rays[..., 2:], np.nan)

    return np.concatenate([planes for _, planes in in_strips(slopes, size[::-1])], axis=1)


def in_frustum(view: View, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Tell for boxes whether they reach inside all four sides of a view's pyramid."""
    slopes = ray_slopes(view.camera, view.size).reshape(2, -1)
    (left, top), (right, bottom) = np.fmin.reduce(slopes, axis=1), np.fmax.reduce(slopes, axis=1)
    inward = np.array([[1, 0, -left], [0, 1, -top], [-1, 0, right], [0, -1, bottom]]) @ view.rotation
    return np.all(((low + high) / 2 - view.center) @ inward.T + (high - low) / 2 @ abs(inward.T) >= 0, axis=1)


@subkernel
def project(view: Projector, point: Vector) -> Vector:
    """Return the pixel (x, y) of a world point, and its depth. That is NaN if the image does not show the point."""
    offset = minus(point, view.center)
    z = dot(view.rotation[2], offset)
    scale = 1 / (z + math.sqrt(dot(offset, offset)))
    u = (dot(view.rotation[0], offset) * scale - view.origin[0]) * view.density[0]
    v = (dot(view.rotation[1], offset) * scale - view.origin[1]) * view.density[1]
    if not (z > 0 and 0 <= u < KNOTS - 1 and 0 <= v < KNOTS - 1):
        return 0.0, 0.0, math.nan
    x, y = _look_up(view.table, u, v, 0), _look_up(view.table, u, v, 1)
    if not (0 <= x < view.size[0] - 1 and 0 <= y < view.size[1] - 1):
        return 0.0, 0.0, math.nan
    return x, y, z


@subkernel
def _look_up(table: np.ndarray, u: float, v: float, axis: int) -> float:
    left, top = np.uint32(u), np.uint32(v)
    right, bottom = np.uint32(u + 1), np.uint32(v + 1)
    corners = table[top, left, axis], table[top, right, axis], table[bottom, left, axis], table[bottom, right, axis]
    return float(bilinear(corners, np.float32(u - left), np.float32(v - top)))


@subkernel
def direction(view: Projector, slopes: np.ndarray, x: int, y: int) -> Vector:
    """Return a pixel's ray in the world, as long as one unit of depth."""
    return along(along(view.rotation[2], view.rotation[0], slopes[0, y, x]), view.rotation[1], slopes[1, y, x])


@subkernel
def nearest(coordinate: float) -> np.uint32:
    """Return the row or column of a coordinate from `project`."""
    return np.uint32(coordinate + 0.5)
