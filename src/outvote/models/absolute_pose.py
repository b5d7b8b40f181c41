"""Where a camera stands among known points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame
from outvote.geometry.cameras import as_camera
from outvote.geometry.rotations import turned
from outvote.models.calibrated import CalibratedFamily
from outvote.models.poses import Pose, split_pose
from outvote.models.three_point import three_point_poses
from outvote.numerics import Scalar, Vector, only_if, vector


@dataclass(frozen=True, eq=False)
class AbsolutePose(Pose):
    """`X_camera = rotation @ X_world + translation`."""

    family: ClassVar["AbsolutePoseFamily"]

    @staticmethod
    def given(camera: Any) -> "AbsolutePoseFamily":
        """The camera is a `Camera` or a 3×3 matrix."""
        return AbsolutePoseFamily(as_camera(camera))


class AbsolutePoseFamily(CalibratedFamily[AbsolutePose]):
    name, usage = "camera pose", "AbsolutePose.given(K), or AbsolutePose.given(principal_point=(x, y))"
    inputs = {"image_points": 2, "world_points": 3}
    sample_size, size, freedoms, codimension = 3, 12, 6, 2
    budget = 50_000

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return three_point_poses([self.sight(match, known).ray for match in sample], sample[:, -3:])

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        """The reprojection error. A point behind the camera has none."""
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


AbsolutePose.family = AbsolutePoseFamily()
