"""This module fits the pure rotation between two views from one place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame, Model
from outvote.geometry.cameras import as_camera
from outvote.geometry.points import as_points
from outvote.geometry.rotations import aligning, turned
from outvote.models.poses.calibrated import CalibratedFamily, given_camera
from outvote.models.transforms.rigid import Rigid
from outvote.numerics import Scalar, Vector, cubic_roots, only_if, sampson_residuals, sqrt, vector
from outvote.numerics.polynomials import product


@dataclass(frozen=True, eq=False)
class Rotation(Model):
    """A rotation relates two views from one place: `ray2 = rotation @ ray1`."""

    rotation: np.ndarray
    family: ClassVar["RotationFamily"]

    @staticmethod
    def given(camera1: Any = None, camera2: Any = None, *, principal_point: Any = None) -> "RotationFamily":
        """Return the family of rotations between these cameras.

        Each camera is a `Camera` or a 3×3 matrix. By default the second is like the first.

        With `principal_point` instead, both views share one unknown focal length, which the model then has too.
        """
        first = given_camera(camera1, principal_point)
        if principal_point is not None:
            given_camera(camera2, principal_point)
            return RotationAndFocalFamily(first, first)
        return RotationFamily(first, first if camera2 is None else as_camera(camera2))

    def __call__(self, rays: Any) -> np.ndarray:
        """Bring directions (..., 3) from the first camera's frame into the second's."""
        return as_points(rays, 3) @ self.rotation.T


@dataclass(frozen=True, eq=False)
class RotationAndFocal(Rotation):
    """This rotation also holds the focal length, in pixels, that was fitted along with it."""

    focal_length: float


class RotationFamily(CalibratedFamily[Rotation]):
    name, usage = "rotation", "Rotation.given(K1, K2), or Rotation.given(principal_point=(x, y))"
    inputs = {"x1": 2, "x2": 2}
    sample_size, size, freedoms, codimension = 2, 9, 3, 2
    budget, traces_to_model = 10_000, True

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [self._align(sample, known, None)]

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

    def _align(self, sample: Vector, known: Vector, focal_length: Scalar) -> Vector:
        return aligning(
            *(np.array([self.sight(match, known, view, focal_length).ray for match in sample]) for view in (0, 1))
        )


class RotationAndFocalFamily(RotationFamily):
    name, size, freedoms = "rotation and focal length", 10, 4
    simpler = Rigid.family
    degeneracy = "turning and shifting the image explains them, so they do not show the focal length"

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Solve a cubic in the squared focal length, since two rays keep their angle (Brown et al. 2007)."""
        rays = (np.array([self.sight(match, known, view, 1.0).ray[:2] for match in sample]) for view in range(2))
        first, second = (pair @ pair.T for pair in rays)
        left, right = (
            product(product(vector(a[0, 1], 1.0), vector(a[0, 1], 1.0)), product(*(vector(x, 1.0) for x in np.diag(b))))
            for a, b in ((first, second), (second, first))
        )
        models = []
        for squared in cubic_roots(*(left - right)[:4]):
            focal_length = sqrt(only_if((first[0, 1] + squared) * (second[0, 1] + squared) > 0, squared))
            models.append(np.append(self._align(sample, known, focal_length), focal_length))
        return models

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return np.append(super().step(model, delta, known), model[9] * (1 + 0.5 * delta[3]) ** 2)

    def to_model(self, model: np.ndarray, frame: Frame) -> RotationAndFocal:
        return RotationAndFocal(model[:9].reshape(3, 3), model.item(9) * frame.scale.item(0))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.append(model.rotation, model.focal_length / frame.scale[0])


Rotation.family = RotationFamily()
