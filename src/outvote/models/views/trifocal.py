"""This module fits the trifocal tensor, which is the geometry of three uncalibrated views."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame, Model
from outvote.geometry.points import homogeneous
from outvote.geometry.rotations import cross_matrix
from outvote.models.views.homography_pair import HomographyPair
from outvote.models.views.six_point import six_point_cameras
from outvote.models.views.three_views import ThreeViewFamily, three_rays, transfer_equations
from outvote.models.views.two_views import frame_from_image, image_from_frame
from outvote.numerics import Scalar, Vector, cross, null_space, sampson_residuals, unit


@dataclass(frozen=True, eq=False)
class Trifocal(Model):
    """This model holds three 3×4 `cameras`, of which the first is [I | 0].

    Images determine them only up to a projective map of space.
    """

    cameras: np.ndarray
    family: ClassVar["TrifocalFamily"]

    @property
    def tensor(self) -> np.ndarray:
        """Return the tensor with unit norm, such that `line2 @ tensor[i] @ line3` is entry i of the line in image 1."""
        _, second, third = self.cameras
        return unit(second.T[:3, :, None] * third[:, 3] - second[:, 3:] * third.T[:3, None, :])

    def transfer(self, x1: Any, x2: Any) -> np.ndarray:
        """Return where image 3 shows the matches `x1`, `x2`. Each is first moved onto its epipolar lines."""
        (_, second, third), first_rays, second_rays = self.cameras, homogeneous(x1), homogeneous(x2)
        fundamental = cross_matrix(second[:, 3]) @ second[:, :3]
        lines1, lines2 = second_rays @ fundamental, first_rays @ fundamental.T
        with np.errstate(divide="ignore", invalid="ignore"):  # a point on the baseline could be anywhere along it
            share = _dot(lines2, second_rays) / (_dot(lines1, lines1, 2) + _dot(lines2, lines2, 2))
            first_rays[..., :2] -= share * lines1[..., :2]
            second_rays[..., :2] -= share * lines2[..., :2]
            slope, gap = np.cross(second_rays, second[:, 3]), np.cross(first_rays @ second[:, :3].T, second_rays)
            mapped = first_rays @ third[:, :3].T * _dot(slope, slope, 2) + third[:, 3] * _dot(slope, gap, 2)
            return mapped[..., :2] / mapped[..., 2:]


class TrifocalFamily(ThreeViewFamily[Trifocal]):
    """The vector is the second and third camera, so that the tensor is valid at every step."""

    name = "trifocal tensor"
    sample_size, size, freedoms, codimension = 6, 24, 18, 3
    budget = 10_000
    simpler, completion_size = HomographyPair.family, 2
    degeneracy = "homographies explain them, so the scene is flat or the camera only turned or stood still"

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        views = np.array([three_rays(match) for match in sample]).swapaxes(0, 1)
        return [balanced(cameras) for cameras in six_point_cameras(list(views))]

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Solve each pair of views by plane and parallax. The first point's parallax scales both epipoles."""
        rays, cameras = np.array([three_rays(match) for match in sample]), []
        for view, homography in enumerate(simpler.reshape(2, 3, 3), start=1):
            lines = [cross(homography @ match[0], match[view]) for match in rays]
            slope = cross(rays[0, view], epipole := cross(*lines))
            cameras.append(np.column_stack([homography, epipole * (slope @ lines[0] / (slope @ slope))]))
        return [balanced(np.array(cameras))]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        """Return the Sampson residuals of the four equations of projection, with the point's depth eliminated."""
        cameras = model.reshape(2, 3, 4)
        at_infinity = transfer_equations(cameras[..., :3] @ three_rays(point)[0], point)
        return sampson_residuals(list(null_space([transfer_equations(cameras[..., 3], point)]) @ at_infinity), point)

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        """Step orthogonally to the six gauge directions, which scale a camera or add the epipoles to a column."""
        scalings = [model * (np.arange(24) // 12 == camera) for camera in range(2)]
        return model + delta @ null_space([*scalings, *(np.outer(model[3::4], axis).ravel() for axis in np.eye(4))])

    def to_model(self, model: np.ndarray, frame: Frame) -> Trifocal:
        cameras = np.array([image_from_frame(frame, 1), image_from_frame(frame, 2)]) @ model.reshape(2, 3, 4)
        cameras[..., :3] = cameras[..., :3] @ frame_from_image(frame, 0)
        return Trifocal(np.array([np.eye(3, 4), *cameras]))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        cameras = np.array([frame_from_image(frame, 1), frame_from_image(frame, 2)]) @ model.cameras[1:]
        cameras[..., :3] = cameras[..., :3] @ image_from_frame(frame, 0)
        return balanced(cameras).ravel()


def balanced(cameras: Vector) -> Vector:
    """Return the same geometry with entries of like size, so that float32 can score it."""
    stacked = np.array([unit(camera) for camera in cameras]).reshape(6, 4)
    epipoles = unit(stacked[:, 3])
    rest = unit(stacked[:, :3] - np.outer(epipoles, epipoles @ stacked[:, :3]))
    return np.column_stack([rest, epipoles])


def _dot(a: np.ndarray, b: np.ndarray, count: int = 3) -> np.ndarray:
    return np.sum(a[..., :count] * b[..., :count], axis=-1, keepdims=True)


Trifocal.family = TrifocalFamily()
