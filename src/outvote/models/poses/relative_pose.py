"""This module fits the motion between two calibrated views, from five-point samples and by Sampson distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame
from outvote.geometry.cameras import as_camera
from outvote.geometry.rotations import aligning, cross_matrix, mirror, turned
from outvote.models.poses.calibrated import CalibratedFamily, Sight
from outvote.models.poses.five_point import essential_matrices
from outvote.models.poses.pose import Pose, split_pose
from outvote.models.poses.rotation import RotationFamily
from outvote.models.views.fundamental import left_epipole
from outvote.numerics import (
    Scalar,
    Vector,
    cofactors,
    cross,
    determinant,
    null_space,
    only_if,
    sampson_residuals,
    sqrt,
    unit,
    where,
)

# A match that meets behind the cameras is as wrong as this share of its parallax. The whole distance would
# be 1/√2 of it, but would let the noise of distant points push the pose.
BEHIND = 0.25
# A parallax may be this far below zero, in radians, since that of exact points at infinity is zero but for rounding.
ROUNDING = 1e-8
# This squared angle, in radians, keeps the cheirality test and its residual defined for a point at the epipole.
AT_EPIPOLE = 1e-6


@dataclass(frozen=True, eq=False)
class RelativePose(Pose):
    """A relative pose is the motion `X2 = rotation @ X1 + translation`.

    Images do not show scale, so the translation has length one.
    """

    family: ClassVar["RelativePoseFamily"]

    @staticmethod
    def given(camera1: Any, camera2: Any = None) -> "RelativePoseFamily":
        """Return the family of relative poses between these cameras.

        Each camera is a `Camera` or a 3×3 matrix. By default the second is like the first.
        """
        first = as_camera(camera1)
        return _family(first, first if camera2 is None else as_camera(camera2))

    @property
    def essential(self) -> np.ndarray:
        """Return the essential matrix, for which `ray2 @ essential @ ray1 = 0`."""
        return cross_matrix(self.translation) @ self.rotation

    def inverse(self) -> "RelativePose":
        """Return the motion from view 2 to view 1."""
        return RelativePose(self.rotation.T, self.center)


class RelativePoseFamily(CalibratedFamily[RelativePose]):
    name, usage = "relative pose", "RelativePose.given(K1, K2)"
    inputs = {"x1": 2, "x2": 2}
    sample_size, size, freedoms, codimension = 5, 12, 5, 1
    budget, traces_to_model = 10_000, True
    completion_size, has_depth = 2, True
    degeneracy = "a rotation explains them, so the camera only turned or the scene is too far to show its motion"
    twin_size, ambiguity = 3, "the scene is flat or shows no perspective, so it takes a third view to choose"

    @cached_property
    def simpler(self) -> RotationFamily:  # type: ignore[override]
        return RotationFamily(*self.cameras)

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        first, second = self._rays(sample, known)
        return [self.pose_of_essential(matrix, first, second) for matrix in essential_matrices(first, second)]

    def pose_of_essential(self, matrix: Vector, first: list[Vector], second: list[Vector]) -> Vector:
        """Return the one of an essential matrix's four poses that has these rays meet in front, or else NaN."""
        essential = unit(matrix) * sqrt(2.0)
        direction = left_epipole(essential)
        # The two rotations differ by half a turn about the baseline (Horn 1990), which flips `across`.
        along, across = cofactors(essential), cross_matrix(direction) @ essential
        sides = sum(b @ across @ a for a, b in zip(first[:2], second[:2], strict=True))
        return self._with_cheirality(along + across * where(sides > 0, 1.0, -1.0), direction, first, second)

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Add the baseline to a rotation that distant points fix. It lies in the plane of each near point's rays."""
        rotation, (first, second) = simpler.reshape(3, 3), self._rays(sample, known)
        direction = unit(cross(*(cross(rotation @ a, b) for a, b in zip(first, second, strict=True))))
        return [self._with_cheirality(rotation, direction, first, second)]

    def twins(self, model: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Return the two other poses that a flat or distant scene may allow.

        One has the same homography on the plane of three points (Longuet-Higgins 1986). The other sees the scene with
        its depth reversed (Necker reversal), which only perspective tells from the right one.
        """
        (rotation, direction), (first, second) = split_pose(model), self._rays(sample, known)
        nearness = [_inverse_depth(rotation @ a, b, direction) for a, b in zip(first, second, strict=True)]
        plane = np.array(nearness) @ cofactors(first) * (1 / determinant(first))  # plane @ X1 = 1
        homography, normal = rotation + np.outer(direction, plane), unit(direction @ rotation + plane * 0.5)
        within = null_space([normal])  # the twin's plane, on which the homography keeps lengths
        other = aligning(within, within @ homography.T)
        middle = sum(first) * (1 / (plane @ sum(first)))
        seen = rotation @ middle + direction
        reversed_ = mirror(seen) @ rotation @ mirror(middle)
        return [
            np.append(other, unit((homography - other) @ normal * (normal @ middle))),
            np.append(reversed_, unit(seen - reversed_ @ middle)),
        ]

    def inverse_depth(self, model: Vector, point: Vector, known: Vector) -> Scalar:
        (rotation, direction), first, second = split_pose(model), self.sight(point, known), self.sight(point, known, 1)
        return _inverse_depth(_turned_ray(rotation, first), second.ray, direction)

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        (rotation, direction), first, second = split_pose(model), self.sight(point, known), self.sight(point, known, 1)
        matrix = second.ray_from_pixel.T @ (cross_matrix(direction) @ rotation) @ first.ray_from_pixel
        pixels = np.append(first.pixel[:2], second.pixel[:2])
        (aside,) = sampson_residuals([second.pixel @ (matrix @ first.pixel)], pixels)
        a, b = _turned_ray(rotation, first), second.ray
        along, squared = a @ direction, first.ray @ first.ray
        parallax = squared * (b @ direction) - along * (a @ b)
        behind = (
            parallax * (-BEHIND * second.focal_length) / sqrt((squared - along**2 + AT_EPIPOLE) * squared * (b @ b))
        )
        return [where(behind > abs(aside), behind, aside)]

    def is_plausible(self, model: Vector, point: Vector, error: Scalar, known: Vector) -> Scalar:
        """Test cheirality: both rays must leave the baseline on the same side."""
        rotation, direction = split_pose(model)
        a, b = _turned_ray(rotation, self.sight(point, known)), self.sight(point, known, 1).ray
        return a @ b + AT_EPIPOLE > (a @ direction) * (b @ direction)

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        rotation, direction = split_pose(model)
        return np.append(turned(rotation, delta[:3]), unit(direction + delta[3:] @ null_space([direction])))

    def to_model(self, model: np.ndarray, frame: Frame) -> RelativePose:
        return RelativePose(*split_pose(model))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.append(model.rotation, unit(model.translation))

    def _rays(self, sample: Vector, known: Vector) -> list[list[Vector]]:
        return [[unit(self.sight(match, known, view).ray) for match in sample] for view in range(2)]

    def _with_cheirality(
        self, rotation: Vector, direction: Vector, first: list[Vector], second: list[Vector]
    ) -> Vector:
        """Return the pose with the direction's sign that puts the points in front (cheirality), or else NaN."""
        parallaxes, possible = [], True
        for ray, b in zip(first, second, strict=True):
            a = rotation @ ray
            cosine, along_a, along_b = a @ b, a @ direction, b @ direction
            parallaxes.append(along_b - along_a * cosine)
            possible = possible & (cosine + AT_EPIPOLE > along_a * along_b)
        sign = where(sum(parallaxes) < 0, -1.0, 1.0)
        for parallax in parallaxes:
            possible = possible & (parallax * sign > -ROUNDING)
        model = np.append(rotation, direction * sign)
        model[0] = only_if(possible, model[0])
        return model


def _inverse_depth(turned_first: Vector, second: Vector, direction: Vector) -> Scalar:
    slope = cross(second, direction)
    return slope @ cross(turned_first, second) / (slope @ slope)


def _turned_ray(rotation: Vector, sight: Sight) -> Vector:
    return (rotation @ sight.ray_from_pixel) @ sight.pixel


_family = lru_cache(64)(RelativePoseFamily)  # the same cameras are usually given for pair after pair
RelativePose.family = RelativePoseFamily()
