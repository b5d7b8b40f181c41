"""This module holds what absolute and relative poses share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.consensus.contract import Model
from outvote.geometry.points import as_points
from outvote.numerics import Vector


@dataclass(frozen=True, eq=False)
class Pose(Model):
    """A point `X` has the coordinates `rotation @ X + translation` in the camera's frame."""

    rotation: np.ndarray
    translation: np.ndarray

    def __call__(self, points: Any) -> np.ndarray:
        """Bring points (..., 3) into the camera's frame."""
        return as_points(points, 3) @ self.rotation.T + self.translation

    @property
    def center(self) -> np.ndarray:
        """Return the position of the camera."""
        return -self.translation @ self.rotation


def split_pose(model: Vector) -> tuple[Vector, Vector]:
    """Return the rotation and the translation with which a model's vector begins."""
    return model[:9].reshape(3, 3), model[9:12]
