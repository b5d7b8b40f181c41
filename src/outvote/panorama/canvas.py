"""The surface that the photos are drawn on: a plane, or longitude and latitude around a rotating camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_3D, F64_1D, F64_2D
from outvote.io import require
from outvote.panorama.alignment import Alignment
from outvote.panorama.motions import RotatingCamera
from outvote.panorama.photos import Photo, undistort

LEVEL_GAZE = 0.02  # the weight of "cameras look at the horizon" against "cameras are held level"


@dataclass(frozen=True, eq=False)
class Canvas:
    """Its pixel (x, y) shows the place `origin + (x, y) / zoom` of the surface."""

    spherical: bool
    placements: np.ndarray
    distortion: float
    zoom: float
    origin: np.ndarray
    boxes: np.ndarray  # for each photo: (left, top), (right, bottom), in pixels; infinite past a plane's horizon
    period: int | None  # the width in pixels, if it goes all round
    radius: float  # of a typical photo, on the surface

    @classmethod
    def around(cls, photos: Sequence[Photo], alignment: Alignment) -> "Canvas":
        """Return the smallest canvas that holds all photos, at the resolution of a typical one."""
        spherical, placements = isinstance(alignment.motion, RotatingCamera), alignment.placements
        if spherical:
            placements = _leveling(placements) @ placements
            magnifications = np.linalg.norm(placements[:, :, 2], axis=1)
        else:
            magnifications = np.sqrt(abs(placements[:, 2, 2] ** 3 / np.linalg.det(placements)))
        zoom, period = float(np.median(magnifications * [photo.radius for photo in photos])), None
        boxes = np.array(
            [_box(*each, alignment.distortion, spherical) for each in zip(photos, placements, strict=True)]
        )
        corner = np.nan_to_num(boxes[:, 0].min(axis=0), neginf=0)
        if spherical and corner[0] == -np.pi:  # viewers take it for a part of a whole sphere of 2n × n pixels
            period = 2 * round(np.pi * zoom)
            zoom = period / (2 * np.pi)
            corner[1] = round((corner[1] + np.pi / 2) * zoom) / zoom - np.pi / 2
        origin, radius = corner + 0.5 / zoom, float(np.median(1 / magnifications))
        boxes = (boxes - origin) * zoom + 0.5
        return cls(spherical, placements, alignment.distortion, zoom, origin, boxes, period, radius)

    @property
    def size(self) -> np.ndarray:
        """Width and height, as floats, since they may be infinite."""
        return np.maximum(np.rint(self.boxes[:, 1].max(axis=0)), 1)

    def locate(self, index: int, points: np.ndarray) -> np.ndarray:
        """Return the pixels that show points of a photo, which are in units."""
        rays = undistort(points, self.distortion) @ self.placements[index].T
        return (_places(rays, self.spherical) - self.origin) * self.zoom

    def squared_distances(self, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        """Return how far a grid of pixels is from the middle of each photo, in radii: (rows, columns, photos)."""
        (across, depth), (down, level), middles = *self._rays(xs, ys), self.placements[:, :, 2]
        rays = np.stack(np.broadcast_arrays(np.outer(level, across), down[:, None], np.outer(level, depth)), axis=-1)
        middles = middles / (np.linalg.norm(middles, axis=1, keepdims=True) if self.spherical else middles[:, 2:])
        return np.square((rays[:, :, None] - middles) / self.radius).sum(axis=3)

    def warp(self, index: int, photo: Photo, xs: Any, ys: Any, sharp: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return a photo at a grid of canvas pixels, and three maps.

        They hold each pixel's x and y in the photo, and how far inside it is: 1 in the middle, 0 outside.
        """
        cv2, maps = require("cv2", "photos"), np.empty((3, len(ys), len(xs)), np.float32)
        lens = np.array([self.distortion, photo.radius, *photo.size], float)
        _map_into_photo(np.linalg.inv(self.placements[index]), lens, *self._rays(xs, ys), maps)
        interpolation = cv2.INTER_CUBIC if sharp else cv2.INTER_LINEAR
        return cv2.remap(photo.pixels, maps[0], maps[1], interpolation, borderMode=cv2.BORDER_REPLICATE), maps

    def _rays(self, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return for columns and for rows their sines and cosines on a sphere, or coordinates and ones on a plane."""
        x, y = self.origin[0] + xs / self.zoom, self.origin[1] + ys / self.zoom
        if self.spherical:
            return np.array([np.sin(x), np.cos(x)]), np.array([np.sin(y), np.cos(y)])
        return np.array([x, np.ones_like(x)]), np.array([y, np.ones_like(y)])


def _leveling(placements: np.ndarray) -> np.ndarray:
    """Return the rotation that straightens the horizon: cameras seldom roll (Brown and Lowe 2007)."""
    right, down, forward = (placements / np.linalg.norm(placements, axis=1, keepdims=True)).transpose(2, 0, 1)
    typical = down[np.argmax(down @ down.sum(axis=0))]
    right = np.where(abs(right @ typical)[:, None] > np.sqrt(0.5), down, right)  # a photo that lies on its side
    vertical = np.linalg.eigh(right.T @ right + LEVEL_GAZE * forward.T @ forward)[1][:, 0]
    vertical *= np.copysign(1, vertical @ typical)
    across = np.cross(vertical, forward.sum(axis=0) + 1e-3 * (forward[0] + down[0]))
    across /= np.linalg.norm(across)
    return np.array([across, vertical, np.cross(across, vertical)])


def _places(rays: np.ndarray, spherical: bool) -> np.ndarray:
    x, y, z = np.moveaxis(rays, -1, 0)
    return np.stack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))] if spherical else [x / z, y / z], axis=-1)


def _box(photo: Photo, placement: np.ndarray, distortion: float, spherical: bool) -> np.ndarray:
    rays = undistort(photo.outline(), distortion) @ placement.T
    if not spherical and rays[:, 2].min() <= 0:
        return np.array([[-np.inf] * 2, [np.inf] * 2])
    places = _places(rays, spherical)
    box = np.array([places.min(axis=0), places.max(axis=0)])
    if spherical and box[1, 0] - box[0, 0] > np.pi:  # it crosses the ends of the canvas, or holds a pole
        box[:, 0] = -np.pi, np.pi
        pole = np.linalg.inv(placement)[:, 1]
        if np.all(abs(pole[:2]) < photo.extent * abs(pole[2])):
            box[int(pole[2] > 0), 1] = np.copysign(np.pi / 2, pole[2])
    return box


@kernel
def _map_into_photo(matrix: F64_2D, lens: F64_1D, columns: F64_2D, rows: F64_2D, maps: F32_3D) -> None:
    """Fill the maps of `Canvas.warp`, for the `columns` and `rows` of `Canvas._rays`."""
    distortion, radius, width, height = lens
    (a, b, c), (d, e, f), (g, h, i) = matrix[0], matrix[1], matrix[2]
    for row in range(rows.shape[1]):
        y, level = rows[0, row], rows[1, row]
        for column in range(columns.shape[1]):
            x, z = columns[0, column] * level, columns[1, column] * level
            u, v, w = a * x + b * y + c * z, d * x + e * y + f * z, g * x + h * y + i * z
            # The inverse of `undistort`, in pixels.
            discriminant = w * w - 4 * distortion * (u * u + v * v)
            scale = 2 * radius / (abs(w) + np.sqrt(abs(discriminant)) + 1e-9)
            u, v = min(max(u * scale, -width), width), min(max(v * scale, -height), height)
            inside = min(1 - 2 * abs(u) / width, 1 - 2 * abs(v) / height)
            maps[0, row, column], maps[1, row, column] = u + (width - 1) / 2, v + (height - 1) / 2
            maps[2, row, column] = inside if (inside > 0) & (w > 0) & (discriminant > 0) else 0.0
