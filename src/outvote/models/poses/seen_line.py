"""This module fits world points along one line, which is the degenerate case of absolute pose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.consensus.contract import Frame, Model
from outvote.geometry.cameras import Camera
from outvote.models.flats.line import Line, LineFamily
from outvote.models.poses.calibrated import CalibratedFamily
from outvote.numerics import Scalar, Vector, cross, null_space, sqrt, unit

LINE = LineFamily(3)


@dataclass(frozen=True, eq=False)
class SeenLine(Model):
    """This model holds a `line` in the world, and the plane through it and the camera.

    That plane's `normal` is in the camera's frame.
    """

    normal: np.ndarray
    line: Line


class SeenLineFamily(CalibratedFamily[SeenLine]):
    """This family needs a line both in the image and in the world.

    Either alone would mislead: a flat target can be seen edge-on, and a large map makes any part look thin.
    """

    name = "line of world points"
    inputs = {"image_points": 2, "world_points": 3}
    sample_size, size, freedoms, codimension = 2, 3 + LINE.size, 2 + LINE.freedoms, 3
    budget = 2_000

    def __init__(self, camera: Camera) -> None:
        super().__init__(camera)
        self.pairings = 0  # points on the two lines fit however they are paired

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        normal = unit(cross(*(self.sight(match, known).ray for match in sample)))
        return [np.append(normal, LINE.solve(sample[:, -3:], known)[0])]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        sight = self.sight(point, known)
        line = model[:3] @ sight.ray_from_pixel
        return [line @ sight.pixel / sqrt(line[:2] @ line[:2]), *LINE.residuals(model[3:], point[-3:], known)]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return np.append(unit(model[:3] + delta[:2] @ null_space([model[:3]])), LINE.step(model[3:], delta[2:], known))

    def to_model(self, model: np.ndarray, frame: Frame) -> SeenLine:
        return SeenLine(model[:3], LINE.to_model(model[3:], Frame(frame.center[-3:], frame.scale[-3:])))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.append(model.normal, LINE.from_model(model.line, Frame(frame.center[-3:], frame.scale[-3:])))
