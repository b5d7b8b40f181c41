"""This module holds what the families with known cameras share.

Formulas know only pinholes. Behind any other lens, each pixel brings nine more columns: the pinhole that
agrees with the lens around that pixel (`Camera.tangents`). So residuals stay in pixels, and all lenses share code.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from outvote.consensus.contract import Family, Frame, ModelType
from outvote.geometry.cameras import Camera, as_camera
from outvote.numerics import Scalar, Vector, cofactors, vector

# `known` holds this many numbers for each camera.
INTRINSICS = 5
# A pixel behind a lens brings this many further columns, which are the 3×3 matrix of its local pinhole.
TANGENT = 9


class Sight(NamedTuple):
    """A sight is one camera's view of one point, in frame units.

    Multiply the matrices first, so that what all points share is computed once.
    """

    pixel: Vector  # homogeneous
    ray_from_pixel: Vector
    pixel_from_ray: Vector
    focal_length: Scalar

    @property
    def ray(self) -> Vector:
        return self.ray_from_pixel @ self.pixel


def given_camera(camera: Any, principal_point: Any) -> Camera:
    """Return the camera of a `given` call. With only a principal point, its focal length is one pixel."""
    if (camera is None) == (principal_point is None):
        raise TypeError("Give either a camera or, if its focal length is unknown, principal_point=(x, y).")
    return as_camera(camera) if principal_point is None else Camera.pinhole(1.0, principal_point)


class CalibratedFamily(Family[ModelType]):
    """The first arrays hold the pixels of `cameras`. With no cameras, it only says that they are missing."""

    noun = "matches"
    usage: str  # how to give the cameras

    def __init__(self, *cameras: Camera) -> None:
        self.cameras, self.stride = cameras, 2
        for camera in cameras:
            if not camera.is_pinhole:
                self.stride = 2 + TANGENT
        self.paired_from = self.stride

    def for_widths(self, widths: tuple[int, ...]) -> Family[ModelType]:
        if not self.cameras:
            raise TypeError(f"To fit the {self.name}, say what is known of the camera: {self.usage}.")
        return self

    def known(self, frame: Frame) -> Sequence[float]:
        center, scale = frame.center.tolist(), 1 / frame.scale.item(0)
        known: list[float] = []
        for view, camera in enumerate(self.cameras):
            (fx, skew, cx, fy, cy), column = camera.intrinsics, view * self.stride
            known += fx * scale, skew * scale, (cx - center[column]) * scale, fy * scale
            known.append((cy - center[column + 1]) * scale)
        return known

    def sight(self, point: Vector, known: Vector, view: int = 0, focal_length: Scalar = None) -> Sight:
        """Return how camera `view` sees `point`, with its own focal length or with this one."""
        columns = point[view * self.stride :][: self.stride]
        fx, skew, cx, fy, cy = known[view * INTRINSICS :][:INTRINSICS]
        if focal_length is not None:
            fx, skew, fy = focal_length, 0.0, focal_length
        matrix = np.array([[fx, skew, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]])
        down = vector(0.0, 1.0, -cy) * (1 / fy)
        inverse = np.array([(vector(1.0, 0.0, -cx) - down * skew) * (1 / fx), down, vector(0.0, 0.0, 1.0)])
        if self.stride > 2:
            tangent = columns[2:].reshape(3, 3)
            matrix, inverse = matrix @ cofactors(tangent).T, tangent @ inverse
        return Sight(vector(*columns[:2], 1.0), inverse, matrix, fx)

    def columns(self, arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        if not self.derives_columns:
            return arrays
        columns = []
        for camera, pixels in zip(self.cameras, arrays, strict=False):
            columns += [pixels, camera.tangents(pixels).reshape(-1, TANGENT)]
        return [*columns, *arrays[len(self.cameras) :]]

    @property
    def derives_columns(self) -> bool:
        return self.stride > 2

    @property
    def key(self) -> Hashable:
        return type(self), self.stride

    @property
    def width(self) -> int:
        return len(self.units)

    @property
    def places(self) -> Sequence[range]:
        return [range(2), range(self.stride, self.stride + list(self.inputs.values())[1])]

    @property
    def units(self) -> Sequence[int]:
        views = len(self.cameras)
        return ([0, 0] + [-1] * (self.stride - 2)) * views + [1] * sum(list(self.inputs.values())[views:])
