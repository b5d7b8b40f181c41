"""This module fits the pose of a camera that sees known points (PnP, or camera resection)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Family, Frame
from outvote.geometry.cameras import Camera
from outvote.geometry.rotations import mirror, turned
from outvote.models.poses.calibrated import CalibratedFamily, given_camera
from outvote.models.poses.pose import Pose, split_pose
from outvote.models.poses.radial_pose import pose_and_focal_length
from outvote.models.poses.seen_line import SeenLineFamily
from outvote.models.poses.three_point import three_point_poses
from outvote.numerics import Scalar, Vector, cross, only_if, vector

# At this focal length, in frame units, no perspective is left to see and the projection is orthographic.
AFAR = 1000.0


@dataclass(frozen=True, eq=False)
class AbsolutePose(Pose):
    """An absolute pose maps the world into the camera's frame: `X_camera = rotation @ X_world + translation`."""

    family: ClassVar["AbsolutePoseFamily"]

    @staticmethod
    def given(camera: Any = None, *, principal_point: Any = None) -> "AbsolutePoseFamily":
        """Return the family of poses of this camera, which is a `Camera` or a 3×3 matrix.

        With `principal_point` instead, the focal length is fitted too.
        """
        return _family(given_camera(camera, principal_point), principal_point is None)


@dataclass(frozen=True, eq=False)
class PoseAndFocal(AbsolutePose):
    """This pose also holds the focal length, in pixels, that was fitted along with it."""

    focal_length: float


class AbsolutePoseFamily(CalibratedFamily[AbsolutePose]):
    name, usage = "camera pose", "AbsolutePose.given(K), or AbsolutePose.given(principal_point=(x, y))"
    inputs = {"image_points": 2, "world_points": 3}
    sample_size, size, freedoms, codimension = 3, 12, 6, 2
    budget, traces_to_model = 50_000, True
    degeneracy = "the world points lie on one line, around which the camera could stand anywhere"
    twin_size, ambiguity = 3, "the target is flat and looks small, so it could be tilted either way"

    @cached_property
    def simpler(self) -> Family[Any]:  # type: ignore[override]
        return SeenLineFamily(*self.cameras)

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return three_point_poses([self.sight(match, known).ray for match in sample], sample[:, -3:])

    def twins(self, model: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Return the pose with the plane of three points mirrored along the line of sight.

        This is the planar pose ambiguity (Schweighofer and Pinz 2006).
        """
        (rotation, translation), (a, b, c) = split_pose(model), sample[:, -3:]
        middle = (a + b + c) * (1 / 3)
        sight = rotation @ middle + translation
        return [_pivoted(model, mirror(sight) @ rotation @ mirror(cross(b - a, c - a)), middle)]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        """Return the reprojection error. A point behind the camera has none (cheirality)."""
        sight = self.sight(point, known, 0, *model[12:])
        x, y, depth = (sight.pixel_from_ray @ np.column_stack(split_pose(model))) @ vector(*point[-3:], 1.0)
        nearness = 1 / only_if(depth > 0, depth)
        return [x * nearness - sight.pixel[0], y * nearness - sight.pixel[1]]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        """Turn the scene about its middle, which keeps it in view however far away it is."""
        rotation, translation = split_pose(model)
        return np.append(turned(rotation, delta[:3]), translation + delta[3:6])

    def to_model(self, model: np.ndarray, frame: Frame) -> AbsolutePose:
        rotation, translation = split_pose(model)
        return AbsolutePose(rotation, translation * frame.scale[-1] - rotation.dot(frame.center[-3:]))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.append(model.rotation, model(frame.center[-3:]) / frame.scale[-1])


class PoseAndFocalFamily(AbsolutePoseFamily):
    sample_size, size, freedoms = 5, 13, 7
    degeneracy = "they show no perspective, so a longer lens from farther away fits too"
    ambiguity = "the world points lie on one line, or on a flat target that could be tilted either way"

    @cached_property
    def simpler(self) -> Family[Any]:  # type: ignore[override]
        return PoseFromAfarFamily(*self.cameras)

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        pixels = np.array([self.sight(match, known, 0, 1.0).ray[:2] for match in sample])
        model = pose_and_focal_length(pixels, sample[:, -3:])
        return [only_if(model[12] < AFAR, model)]

    def twins(self, model: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Add the half turn about the line through two points, since `simpler` tests only the focal length."""
        a, b, _ = sample[:, -3:]
        return [*super().twins(model, sample, known), _pivoted(model, split_pose(model)[0] @ -mirror(b - a), a)]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        """Back away while zooming in, since that changes the image least."""
        moved = np.append(super().step(model, delta, known), model[12])
        moved[11:] *= (1 + 0.5 * delta[6]) ** 2
        return moved

    def to_model(self, model: np.ndarray, frame: Frame) -> PoseAndFocal:
        pose = super().to_model(model, frame)
        return PoseAndFocal(pose.rotation, pose.translation, model.item(12) * frame.scale.item(0))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.append(super().from_model(model, frame), model.focal_length / frame.scale[0])


class PoseFromAfarFamily(AbsolutePoseFamily):
    """This camera has so long a lens that its projection is orthographic."""

    name, twin_size = "view from afar", 0

    def known(self, frame: Frame) -> Sequence[float]:
        _, _, x, _, y = super().known(frame)
        return AFAR, 0.0, x, AFAR, y

    def to_model(self, model: np.ndarray, frame: Frame) -> PoseAndFocal:
        pose = super().to_model(model, frame)
        return PoseAndFocal(pose.rotation, pose.translation, AFAR * frame.scale.item(0))


@lru_cache(64)  # one camera is usually given for frame after frame
def _family(camera: Camera, knows_focal_length: bool) -> AbsolutePoseFamily:
    return AbsolutePoseFamily(camera) if knows_focal_length else PoseAndFocalFamily(camera)


def _pivoted(model: Vector, rotation: Vector, pivot: Vector) -> Vector:
    """Return `model` with another rotation, and the world point `pivot` where it was."""
    before, translation = split_pose(model)
    return np.concatenate([rotation.ravel(), translation + (before - rotation) @ pivot, model[12:]])


AbsolutePose.family = AbsolutePoseFamily()
