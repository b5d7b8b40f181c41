"""Two views from one place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame, Model
from outvote.geometry.cameras import as_camera
from outvote.geometry.points import as_points
from outvote.geometry.rotations import aligning, turned
from outvote.models.calibrated import CalibratedFamily
from outvote.numerics import Scalar, Vector, only_if, sampson_residuals


@dataclass(frozen=True, eq=False)
class Rotation(Model):
    """`ray2 = rotation @ ray1`."""

    rotation: np.ndarray
    family: ClassVar["RotationFamily"]

    @staticmethod
    def given(camera1: Any, camera2: Any = None) -> "RotationFamily":
        """Each camera is a `Camera` or a 3×3 matrix. By default the second is like the first."""
        first = as_camera(camera1)
        return RotationFamily(first, first if camera2 is None else as_camera(camera2))

    def __call__(self, rays: Any) -> np.ndarray:
        """Bring directions (..., 3) from the first camera's frame into the second's."""
        return as_points(rays, 3) @ self.rotation.T


class RotationFamily(CalibratedFamily[Rotation]):
    name, usage = "rotation", "Rotation.given(K1, K2), or Rotation.given(principal_point=(x, y))"
    inputs = {"x1": 2, "x2": 2}
    sample_size, size, freedoms, codimension = 2, 9, 3, 2
    budget = 10_000

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [self._align(sample, known, 1.0)]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        first, second = (self.sight(point, known, view, *model[9:]) for view in range(2))
        x, y, w = (second.pixel_from_ray @ model[:9].reshape(3, 3) @ first.ray_from_pixel) @ first.pixel
        w = only_if(w > 0, w)
        equations = [second.pixel[0] * w - x, second.pixel[1] * w - y]
        return sampson_residuals(equations, np.append(first.pixel[:2], second.pixel[:2]))

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return turned(model[:9].reshape(3, 3), delta[:3])

    def to_model(self, model: np.ndarray, frame: Frame) -> Rotation:
        return Rotation(model.reshape(3, 3))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.ravel(model.rotation)

    def _align(self, sample: Vector, known: Vector, zoom: Scalar) -> Vector:
        return aligning(*(np.array([self.sight(match, known, view, zoom).ray for match in sample]) for view in (0, 1)))


Rotation.family = RotationFamily()
