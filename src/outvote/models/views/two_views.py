"""This module holds what the relations between two images share."""

import numpy as np

from outvote.consensus.contract import Family, Frame, ModelType
from outvote.numerics import Vector, vector


class TwoViewFamily(Family[ModelType]):
    """A point is a match (x1, y1, x2, y2)."""

    noun = "matches"
    inputs = {"x1": 2, "x2": 2}
    has_own_scales = True


def rays(match: Vector) -> tuple[Vector, Vector]:
    """Return both ends of a match, in homogeneous coordinates."""
    return vector(match[0], match[1], 1.0), vector(match[2], match[3], 1.0)


def frame_from_image(frame: Frame, view: int) -> np.ndarray:
    """Return the 3×3 matrix that normalizes the pixels of view 0 or 1."""
    x, y, scale = frame.center.item(2 * view), frame.center.item(2 * view + 1), frame.scale.item(2 * view)
    return np.array((1 / scale, 0.0, -x / scale, 0.0, 1 / scale, -y / scale, 0.0, 0.0, 1.0)).reshape(3, 3)


def image_from_frame(frame: Frame, view: int) -> np.ndarray:
    """Return the inverse of `frame_from_image`."""
    x, y, scale = frame.center.item(2 * view), frame.center.item(2 * view + 1), frame.scale.item(2 * view)
    return np.array((scale, 0.0, x, 0.0, scale, y, 0.0, 0.0, 1.0)).reshape(3, 3)
