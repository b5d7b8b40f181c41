"""This module fits the map between two views of a critical surface, which is a quadric through both cameras."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame, Model
from outvote.geometry.points import homogeneous
from outvote.models.views.homography import Homography
from outvote.models.views.two_views import TwoViewFamily, frame_from_image, image_from_frame, rays
from outvote.numerics import Scalar, Vector, null_space, sampson_residuals, unit


@dataclass(frozen=True, eq=False)
class QuadraticTransform(Model):
    """This map has `x2ᵀ @ matrix @ x1 = 0` for both 3×3 `matrices`, so that x2 is a ratio of quadratics in x1.

    Any two independent mixtures of the matrices give the same map. Up to three mixtures are singular, and
    these fundamental matrices fit the matches equally well.
    """

    matrices: np.ndarray
    family: ClassVar["QuadraticTransformFamily"]

    def __call__(self, points: Any) -> np.ndarray:
        """Map points of image 1 into image 2."""
        mapped = np.cross(*(homogeneous(points) @ matrix.T for matrix in self.matrices))
        return mapped[..., :2] / mapped[..., 2:]

    def inverse(self) -> "QuadraticTransform":
        """Return the map from image 2 to image 1."""
        return QuadraticTransform(self.matrices.swapaxes(1, 2))


class QuadraticTransformFamily(TwoViewFamily[QuadraticTransform]):
    """The vector is both matrices, orthonormal to each other."""

    name = "quadratic transform"
    sample_size, size, freedoms, codimension = 7, 18, 14, 2
    simpler, completion_size = Homography.family, 3
    degeneracy = "one homography explains them"

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [null_space([np.outer(*rays(match)[::-1]).ravel() for match in sample])]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        first, second = rays(point)
        return sampson_residuals([second @ (matrix @ first) for matrix in model.reshape(2, 3, 3)], point)

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        pair = model.reshape(2, 9)
        return _orthonormal(*(pair + delta.reshape(2, 7) @ null_space(pair)))

    def to_model(self, model: np.ndarray, frame: Frame) -> QuadraticTransform:
        matrices = frame_from_image(frame, 1).T @ model.reshape(2, 3, 3) @ frame_from_image(frame, 0)
        return QuadraticTransform(unit(matrices))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        matrices = image_from_frame(frame, 1).T @ model.matrices @ image_from_frame(frame, 0)
        return _orthonormal(*matrices.reshape(2, 9))


def _orthonormal(first: Vector, second: Vector) -> Vector:
    first = unit(first)
    return np.append(first, unit(second - first * (first @ second)))


QuadraticTransform.family = QuadraticTransformFamily()
