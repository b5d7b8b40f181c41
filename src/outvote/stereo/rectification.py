"""Resampling two images so that matching pixels share a row.

Each row is one plane through the baseline, and each column one angle within those planes. Unlike a pair of
homographies, that stays finite for any lens and any motion, also with the epipole in the image.
"""

import functools
import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.geometry.cameras import Camera, as_camera
from outvote.geometry.points import as_points
from outvote.geometry.rotations import cross_matrix, triad
from outvote.imaging.gray import as_numbers
from outvote.imaging.sampling import SPACING, in_strips, sample
from outvote.models.views.fundamental import Fundamental

PROBES = 65  # at most, along each side of the grid of pixels that shows what an image covers
LEAST_MATCHES = 20  # with fewer, their plane says little about the scene
MOST_STRETCH = 2.0  # a factor along the rows; a plane that needs more is seen edge on, or is wrong
MOST_CONDITION = 1e9  # of a map between rays; beyond it, float64 keeps too few digits of its inverse
MOST_GROWTH = 8  # of the number of pixels, and of the longer side; forward motion takes about four


@dataclass(frozen=True)
class View:
    """An image's size and camera, and the matrix from the camera's frame to one whose x axis is the baseline."""

    shape: tuple[int, ...]
    camera: Camera
    matrix: np.ndarray

    def directions(self, pixels: Any) -> np.ndarray:
        """Return what pixels (..., 2) see, in the baseline's frame."""
        return self.camera.rays(pixels) @ self.matrix.T

    def pixels(self, directions: np.ndarray) -> np.ndarray:
        """Return the pixels that see these `directions`."""
        return self.camera.project(directions @ np.linalg.inv(self.matrix).T)

    def covered_angles(self) -> tuple[np.ndarray, np.ndarray]:
        """Return longitudes and tilts that span those of all pixels."""
        angles = np.stack(angles_of(*self.directions(probes(self.shape)).T))
        poles = self.pixels(np.array([[-1.0, 0, 0], [1.0, 0, 0]]))
        for longitude, pole in zip((-math.pi / 2, math.pi / 2), poles, strict=True):
            if (pole >= 0).all() and (pole <= np.subtract(self.shape[1::-1], 1)).all():
                angles = np.hstack([angles, [[longitude, longitude], [-math.pi, math.pi]]])
        longitudes, tilts = angles[:, np.isfinite(angles).all(axis=0)]
        if not len(tilts):
            raise ValueError(f"This camera sees no pixel of an image of the shape {self.shape}: {self.camera}")
        return longitudes, tilts


class Rectification:
    """The maps between two images, numbered 0 and 1, and rectified ones of `shape`.

    Column `x` of image `i` is at the longitude `starts[i] + x * step`: the angle by which a ray leans along the
    baseline. Row `y` is the plane that is tilted about the baseline by `top + y * row_step`.
    """

    def __init__(self, first: View, second: View) -> None:
        self.views = first, second
        longitudes, tilts = zip(first.covered_angles(), second.covered_angles(), strict=True)
        self.starts, self.top = [float(each.min()) for each in longitudes], float(max(map(np.min, tilts)))
        across, down = float(max(map(np.ptp, longitudes))), max(float(min(map(np.max, tilts))) - self.top, 0.0)
        widest_circle = float(np.cos(longitudes[0]).max())  # rows crowd together near the epipole
        coarsest = math.sqrt(across * down * widest_circle / (MOST_GROWTH * first.shape[0] * first.shape[1]))
        narrowest = max(across, down * widest_circle) / (MOST_GROWTH * max(first.shape[:2]))
        self.step = max(1 / first.camera.intrinsics[0], coarsest, narrowest)
        self.row_step = self.step / widest_circle
        self.shape = math.ceil(down / self.row_step) + 1, math.ceil(across / self.step) + 1

    @classmethod
    def from_poses(
        cls, shape1: Sequence[int], shape2: Sequence[int], camera1: Any, camera2: Any, rotation: Any, translation: Any
    ) -> "Rectification":
        """Rectify images with these array shapes and cameras, given the pose `X2 = rotation @ X1 + translation`."""
        rotation, translation = np.asarray(rotation, dtype=float), np.asarray(translation, dtype=float).ravel()
        is_orthogonal = rotation.shape == (3, 3) and abs(rotation @ rotation.T - np.eye(3)).max() < 1e-3
        if not (is_orthogonal and np.linalg.det(rotation) > 0):
            raise ValueError("rotation must be a 3×3 rotation matrix.")
        if translation.shape != (3,) or not 0 < np.linalg.norm(translation) < np.inf:
            raise ValueError(
                "translation must be 3 finite numbers, not all zero: without a baseline there is no depth."
            )
        frame = _baseline_frame(rotation.T @ translation)
        return cls(
            View(_as_shape(shape1), as_camera(camera1), frame),
            View(_as_shape(shape2), as_camera(camera2), frame @ rotation.T),
        )

    @classmethod
    def from_fundamental(
        cls, shape1: Sequence[int], shape2: Sequence[int], fundamental: Any, matches: Any = None
    ) -> "Rectification":
        """Rectify images with these array shapes and no calibration, from a `Fundamental` or its matrix.

        Right `matches=(x1, x2)` line up the columns. Without them, the images must be roughly alike in layout.
        """
        matrix = np.asarray(getattr(fundamental, "matrix", fundamental), dtype=float)
        if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 2:
            raise ValueError("fundamental must be a fitted Fundamental, or a finite 3×3 matrix of rank two.")
        shape1, shape2 = _as_shape(shape1), _as_shape(shape2)
        camera1, camera2 = typical_camera(shape1), typical_camera(shape2)
        alike = probes(shape1), (probes(shape1) + 0.5) * np.divide(shape2[1::-1], shape1[1::-1]) - 0.5
        x1, x2 = alike if matches is None else as_matches(matches, least=3)
        relation = camera2.matrix.T @ matrix @ camera1.matrix
        epipole = Fundamental(relation / np.linalg.norm(relation)).epipoles[0]
        frame = _baseline_frame(epipole)
        homography = _compatible_homography(relation.T, epipole, camera2.rays(x2), camera1.rays(x1))
        if not np.linalg.cond(homography) < MOST_CONDITION:
            raise ValueError("The fundamental matrix and the matches flatten one image to a line in the other.")
        return cls(View(shape1, camera1, frame), View(shape2, camera2, frame @ homography))

    def lined_up(self, matches: Any) -> "Rectification":
        """Stretch image 1 along the rows so that the plane nearest to right `matches` has no disparity.

        Slanted surfaces then look alike in both images, and fewer disparities need to be searched.
        """
        (first, second), (x1, x2), along = self.views, as_matches(matches, least=1), np.array([1.0, 0, 0])
        stretch = _compatible_homography(-cross_matrix(along), along, second.directions(x2), first.directions(x1))
        if len(x1) < LEAST_MATCHES or not stretch[1, 1] / MOST_STRETCH < stretch[0, 0] < stretch[1, 1] * MOST_STRETCH:
            return self
        return Rectification(first, View(second.shape, second.camera, stretch / stretch[1, 1] @ second.matrix))

    def to_rectified(self, points: Any, image: int) -> np.ndarray:
        """Return where pixels (..., 2) of an image are in its rectified one."""
        return np.stack(self.place(*angles_of(*np.moveaxis(self.views[image].directions(points), -1, 0)), image), -1)

    def to_image(self, points: Any, image: int) -> np.ndarray:
        """Return where points (..., 2) of a rectified image are in the original."""
        x, y = np.moveaxis(as_points(points, 2), -1, 0)
        return self.views[image].pixels(direction_of(*self.angles(x, y, image)))

    def warp(self, pixels: Any, image: int) -> np.ndarray:
        """Return the rectified image as float32, with NaN where the original `pixels` do not reach."""
        pixels, expected = as_numbers(pixels, "pixels"), self.views[image].shape[:2]
        if pixels.shape[:2] != expected or pixels.ndim > 3:
            raise ValueError(f"Image {image} must have the height and width {expected}, not {pixels.shape}.")
        return remap(pixels, lambda points: self.to_image(points, image), self.shape)

    def place(self, longitude: np.ndarray, tilt: np.ndarray, image: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the column and the row of these angles."""
        return (longitude - self.starts[image]) / self.step, (tilt - self.top) / self.row_step

    def angles(self, x: np.ndarray, y: np.ndarray, image: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the longitude and the tilt of these columns and rows."""
        return self.starts[image] + x * self.step, self.top + y * self.row_step


def remap(pixels: np.ndarray, source: Callable[[np.ndarray], np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    """Return a float32 image of `shape` that shows at each point what `pixels` show at its `source`, or NaN."""
    channels = np.moveaxis(np.atleast_3d(pixels), -1, 0).astype(np.float32, order="C")
    result = np.empty((*shape, len(channels)), np.float32)
    for rows, (x, y) in in_strips(source, shape):
        for index, channel in enumerate(channels):
            result[rows, :, index] = sample(channel, x, y)
    return result.reshape(*shape, *pixels.shape[2:])


def angles_of(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the longitude and the tilt of directions in the baseline's frame."""
    return np.arctan2(x, np.sqrt(y * y + z * z)), np.arctan2(y, z)


def direction_of(longitude: np.ndarray, tilt: np.ndarray) -> np.ndarray:
    """Return the unit vectors (..., 3) that have these `angles_of`."""
    radius = np.cos(longitude)
    return np.stack([np.sin(longitude), radius * np.sin(tilt), radius * np.cos(tilt)], axis=-1)


@functools.lru_cache(maxsize=8)
def probes(shape: tuple[int, ...]) -> np.ndarray:
    """Return pixels (N, 2) all over an image, out to its corners. Callers share them."""
    grid = np.meshgrid(*(np.linspace(0, size - 1, min(size // SPACING + 3, PROBES)) for size in (shape[1], shape[0])))
    return np.stack(grid, axis=-1).reshape(-1, 2)


def typical_camera(shape: Sequence[int]) -> Camera:
    """Return a normal lens for an image of this shape."""
    return Camera.pinhole(max(shape[:2]), ((shape[1] - 1) / 2, (shape[0] - 1) / 2))


def as_matches(matches: Any, least: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the finite rows of a pair `(x1, x2)`."""
    if len(matches) != 2 or np.shape(matches[0]) != np.shape(matches[1]):
        raise ValueError("matches must be a pair (x1, x2) of arrays with the same shape (N, 2).")
    rows = np.hstack([as_points(points, 2).reshape(-1, 2) for points in matches])
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < least:
        raise ValueError(f"matches must hold at least {least} finite rows, not {len(rows)}.")
    return rows[:, :2], rows[:, 2:]


def _as_shape(shape: Sequence[int]) -> tuple[int, ...]:
    if len(shape) < 2 or not all(isinstance(side, numbers.Integral) and side > 0 for side in shape[:2]):
        raise ValueError(f"An image's shape must begin with its positive height and width, not {shape}.")
    return tuple(map(int, shape))


def _baseline_frame(baseline: np.ndarray) -> np.ndarray:
    """Return axes with x along the baseline. They are near the first camera's, so a sideways pair stays upright."""
    along = baseline / np.linalg.norm(baseline) * (1 if baseline[0] >= 0 else -1)
    x, z, up = triad(along, np.array([0.0, 0, 1] if abs(along[2]) < 1 - 1e-9 else [0.0, 1, 0])).astype(float)
    return np.array([x, -up, z])


def _compatible_homography(
    relation: np.ndarray, epipole: np.ndarray, rays: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Return the map that respects the epipolar lines and takes `rays` nearest to `targets`, and not behind."""
    seen = np.isfinite(rays + targets).all(axis=1)
    rays, targets, across = rays[seen], targets[seen], cross_matrix(epipole) @ relation
    misses, slides = np.cross(targets, rays @ across.T), np.cross(targets, epipole)
    system = (slides[:, :, None] * rays[:, None]).reshape(-1, 3)
    homography = across - np.outer(epipole, np.linalg.lstsq(system, misses.ravel())[0])
    return homography * np.sign(np.sum(rays @ homography.T * targets))
