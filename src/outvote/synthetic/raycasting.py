"""A small renderer: boxes, columns and balls under a sun and a sky."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_2D, F32_3D, F64_1D, F64_2D, F64_3D, I32_2D, I64_1D, I64_2D
from outvote.numerics.triples import product
from outvote.synthetic.textures import Masonry, paint

BOX, COLUMN, BALL = (0, 0, 0), (1, 1, 0), (1, 1, 1)
CUBE = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
CUBE_EDGES = np.array([(a, a | bit) for bit in (1, 2, 4) for a in range(8) if not a & bit])
NEAR = 0.01  # metres: nothing closer to the camera is drawn

SUN = np.array([-0.48, -0.60, 0.64])  # the unit vector towards it
# Colours are in linear RGB.
SUN_COLOR = 1.12, 0.97, 0.76
SHADE_COLOR = 0.34, 0.38, 0.48
HORIZON = 0.80, 0.84, 0.88
ZENITH = 0.10, 0.32, 0.85
SHADOW_SPAN = 42.0  # metres, to cover the square and its houses
SHADOW_PIXELS = 1400  # across that span, so that each covers 3 cm
SUN_DISTANCE = 300.0  # metres, from where its rays are nearly parallel
SHADOW_LIFT = 0.06  # metres off the surface, so that it does not shade itself


class Solid(NamedTuple):
    """A solid is the points `center + axes @ p`, for p in the cube of ±1 with `shape @ p² <= 1`."""

    shape: tuple[int, int, int]
    material: Masonry
    center: np.ndarray
    axes: np.ndarray
    pattern: int = 0


Solids = list[Solid]


class ShadowMap(NamedTuple):
    """This is the scene's depth as the sun sees it. Whatever lies behind that is in shadow."""

    projection: np.ndarray
    depth: np.ndarray

    @classmethod
    def on(cls, solids: Solids) -> "ShadowMap":
        focal, middle = SHADOW_PIXELS * SUN_DISTANCE / SHADOW_SPAN, SHADOW_PIXELS / 2
        K, center = np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]]), SUN * SUN_DISTANCE
        rotation, translation = look_at(center, np.zeros(3))
        depth = _Rays(solids, K @ rotation, center, (SHADOW_PIXELS, SHADOW_PIXELS)).depth
        return cls(K @ np.column_stack([rotation, translation]), depth)


def look_at(center: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the rotation and translation of a level camera, in a world whose z is up."""
    forward = target - center
    right = np.cross(forward, (0, 0, 1))
    rotation = np.array([axis / np.linalg.norm(axis) for axis in (right, np.cross(forward, right), forward)])
    return rotation, -rotation @ center


def photograph(
    solids: Solids, shadows: ShadowMap, K: np.ndarray, rotation: np.ndarray, center: np.ndarray, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Render the RGB image, the depth, and the index of the solid in each pixel (-1 for the sky)."""
    middles = _Rays(solids, K @ rotation, center, size)
    # A second ray through each pixel's corners smooths the edges.
    corners = _Rays(solids, (K + np.outer((0.5, 0.5, 0), (0, 0, 1))) @ rotation, center, (size[0] + 1, size[1] + 1))
    around = corners.colors(shadows, K[0, 0])
    around = around[1:] + around[:-1]
    light = middles.colors(shadows, K[0, 0]) / 2 + (around[:, 1:] + around[:, :-1]) / 8
    return (255 * np.sqrt(np.minimum(light, 1)) + 0.5).astype(np.uint8), middles.depth, middles.seen


class _Rays:
    """This holds what the ray through each pixel meets first, for the camera `pixel ~ matrix @ (X - center)`."""

    def __init__(self, solids: Solids, matrix: np.ndarray, center: np.ndarray, size: tuple[int, int]) -> None:
        shapes, self.materials, centers, axes, patterns = zip(*solids, strict=True)
        self.center, self.world_from_pixel, self.patterns = center, np.linalg.inv(matrix), np.array(patterns)
        self.shapes, self.axes, offsets = np.array(shapes, float), np.array(axes), np.array(centers) - center
        self.solid_from_world = np.linalg.inv(self.axes)
        self.origins = -np.einsum("nij,nj->ni", self.solid_from_world, offsets)
        self.solid_from_pixel = self.solid_from_world @ self.world_from_pixel
        self.depth, self.seen = np.full(size[::-1], np.inf, np.float32), np.full(size[::-1], -1, np.int32)
        bounds = _bounds((CUBE @ self.axes.swapaxes(1, 2) + offsets[:, None]) @ matrix.T, size)
        _cast(self.shapes, self.origins, self.solid_from_pixel, bounds, self.depth, self.seen)

    def colors(self, shadows: ShadowMap, focal_length: float) -> np.ndarray:
        """Give the linear RGB that comes back along each ray."""
        colors = np.empty((*self.depth.shape, 3), np.float32)
        materials = np.array([material.numbers() for material in self.materials])
        solids = self.shapes, self.origins, self.solid_from_pixel, self.solid_from_world
        surfaces = np.linalg.norm(self.axes, axis=1), materials, self.patterns
        camera = self.center, self.world_from_pixel, float(focal_length)
        _shade(solids, surfaces, camera, (shadows.projection, shadows.depth), self.depth, self.seen, colors)
        return colors


def _bounds(corners: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Find the left, top, right and bottom of each solid's pixels, from the homogeneous pixels of its cube."""
    start, end = corners[:, CUBE_EDGES[:, 0]], corners[:, CUBE_EDGES[:, 1]]
    with np.errstate(divide="ignore", invalid="ignore"):
        share = ((NEAR - start[..., 2]) / (end[..., 2] - start[..., 2]))[..., None]
        points = np.concatenate([corners, start + share * (end - start)], axis=1)
        visible = np.concatenate([corners[..., 2:] >= NEAR, (share >= 0) & (share <= 1)], axis=1)
        pixels = points[..., :2] / points[..., 2:]
    low, high = pixels.min(axis=1, where=visible, initial=np.inf), pixels.max(axis=1, where=visible, initial=-np.inf)
    return np.hstack([np.clip(low, 0, size), np.clip(high + 1, 0, size)]).astype(np.int64)


@kernel
def _cast(shapes: F64_2D, origins: F64_2D, maps: F64_3D, bounds: I64_2D, depth: F32_2D, seen: I32_2D) -> None:
    for solid in range(len(shapes)):
        left, top, right, bottom = bounds[solid]
        (wx, wy, wz), (ox, oy, oz) = shapes[solid], origins[solid]
        step_x, step_y, step_z = maps[solid, :, 0]
        outside, is_box = wx * ox * ox + wy * oy * oy + wz * oz * oz - 1, wx == 0
        for y in range(top, bottom):
            first_x, first_y, first_z = product(maps[solid], (float(left), float(y), 1.0))
            depths, indices = depth[y, left:right], seen[y, left:right]
            for x in range(len(depths)):
                dx, dy, dz = first_x + x * step_x, first_y + x * step_y, first_z + x * step_z
                a, b = wx * dx * dx + wy * dy * dy + wz * dz * dz, wx * ox * dx + wy * oy * dy + wz * oz * dz
                discriminant = b * b - a * outside
                root = math.sqrt(max(discriminant, 0.0))
                enter, leave = (-math.inf, math.inf) if is_box else ((-b - root) / a, (root - b) / a)
                enter, leave = _clip(ox, dx, enter, leave)
                enter, leave = _clip(oy, dy, enter, leave)
                enter, leave = _clip(oz, dz, enter, leave)
                if (enter > NEAR) & (enter < leave) & (enter < depths[x]):
                    depths[x], indices[x] = enter, solid


@subkernel
def _clip(origin: float, direction: float, enter: float, leave: float) -> tuple[float, float]:
    """Shorten a ray's interval to where one coordinate is within ±1."""
    inverse = 1 / (direction + 1e-30)
    middle, half = -origin * inverse, abs(inverse)
    return max(enter, middle - half), min(leave, middle + half)


@kernel
def _shade(
    solids: tuple[F64_2D, F64_2D, F64_3D, F64_3D],
    surfaces: tuple[F64_2D, F64_2D, I64_1D],
    camera: tuple[F64_1D, F64_2D, float],
    sun: tuple[F64_2D, F32_2D],
    depth: F32_2D,
    seen: I32_2D,
    colors: F32_3D,
) -> None:
    (shapes, origins, solid_from_pixel, solid_from_world), (sizes, materials, patterns) = solids, surfaces
    center, world_from_pixel, focal_length = camera
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            solid, z = seen[row, column], float(depth[row, column])
            dx, dy, dz = product(world_from_pixel, (float(column), float(row), 1.0))
            if solid < 0:
                height = math.sqrt(max(dz, 0.0) / math.sqrt(dx * dx + dy * dy + dz * dz))
                for channel in range(3):
                    colors[row, column, channel] = HORIZON[channel] + height * (ZENITH[channel] - HORIZON[channel])
                continue
            px, py, pz = product(solid_from_pixel[solid], (column * z, row * z, z))
            ox, oy, oz = origins[solid]
            nx, ny, nz, u, v = _surface(shapes[solid], sizes[solid], ox + px, oy + py, oz + pz)
            nx, ny, nz = product(solid_from_world[solid].T, (nx, ny, nz))
            scale = 1 / math.sqrt(nx * nx + ny * ny + nz * nz)
            nx, ny, nz = nx * scale, ny * scale, nz * scale
            footprint = z / focal_length / math.sqrt(abs(nx * dx + ny * dy + nz * dz) + 0.01)
            color = paint(materials[solid], patterns[solid], u, v, footprint)
            x, y, height = center[0] + z * dx, center[1] + z * dy, center[2] + z * dz
            direct = max(nx * SUN[0] + ny * SUN[1] + nz * SUN[2], 0.0)
            if direct:
                direct *= _sunlit(sun, x + SHADOW_LIFT * nx, y + SHADOW_LIFT * ny, height + SHADOW_LIFT * nz)
            ambient = 0.85 + 0.2 * nz - 0.2 * nx
            for channel in range(3):
                light = direct * SUN_COLOR[channel] + ambient * SHADE_COLOR[channel]
                colors[row, column, channel] = max(color[channel] * light, 0.0)


@subkernel
def _surface(shape: np.ndarray, size: np.ndarray, x: float, y: float, z: float) -> tuple[float, ...]:
    """Give the normal and the texture coordinates, in metres, at a point in a solid's own frame."""
    if shape[2]:
        return x, y, z, math.atan2(y, x) * size[0], math.asin(max(min(z, 1.0), -1.0)) * size[2]
    if abs(z) > (math.sqrt(x * x + y * y) if shape[0] else max(abs(x), abs(y))):
        return 0.0, 0.0, z, y * size[1] + 20 * np.sign(z), x * size[0]
    if shape[0]:
        return x, y, 0.0, math.atan2(y, x) * size[0], (z + 1) * size[2]
    if abs(x) > abs(y):
        return x, 0.0, 0.0, y * size[1] + 40 * np.sign(x), (z + 1) * size[2]
    return 0.0, y, 0.0, x * size[0] + 60 * np.sign(y), (z + 1) * size[2]


@subkernel
def _sunlit(sun: tuple, x: float, y: float, z: float) -> float:
    """Give the share of the sun that a point sees, interpolated between four pixels of the sun's view."""
    projection, depth = sun
    u, v, w = product(projection, (x, y, z))
    w += projection[2, 3]
    u, v = (u + projection[0, 3]) / w, (v + projection[1, 3]) / w
    if not (0 <= u < len(depth) - 1 and 0 <= v < len(depth) - 1):
        return 1.0
    column, row = int(u), int(v)
    right, down = u - column, v - row
    upper = (w < depth[row, column]) * (1 - right) + (w < depth[row, column + 1]) * right
    lower = (w < depth[row + 1, column]) * (1 - right) + (w < depth[row + 1, column + 1]) * right
    return upper + down * (lower - upper)
