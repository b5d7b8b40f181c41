"""This module fits the map between two views of a plane, or two views from one place, by Sampson distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame, Model
from outvote.geometry.points import homogeneous
from outvote.models.views.line_pair import LinePair
from outvote.models.views.two_views import TwoViewFamily, frame_from_image, image_from_frame, rays
from outvote.numerics import Scalar, Vector, cofactors, only_if, sampson_residuals, sqrt, unit, where


@dataclass(frozen=True, eq=False)
class Homography(Model):
    """A homography is the map `x2 ~ matrix @ x1`. Fits scale the last entry to 1, unless it is nearly zero."""

    matrix: np.ndarray
    family: ClassVar["HomographyFamily"]

    def __call__(self, points: Any) -> np.ndarray:
        """Map points of image 1 into image 2."""
        mapped = homogeneous(points) @ self.matrix.T
        return mapped[..., :2] / mapped[..., 2:]

    def inverse(self) -> "Homography":
        """Return the map from image 2 to image 1."""
        return Homography(np.linalg.inv(self.matrix))


class HomographyFamily(TwoViewFamily[Homography]):
    name = "homography"
    sample_size, size, freedoms, codimension = 4, 9, 8, 2
    budget, traces_to_model = 100_000, True
    simpler, completion_size = LinePair.family, 2
    degeneracy = "they lie on one line, which leaves the rest of the image open"

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Map the first three points onto each other, scaled so that the fourth follows."""
        first, second = (np.array(view) for view in zip(*map(rays, sample), strict=True))
        sides1, sides2 = cofactors(first[:3]), cofactors(second[:3])
        areas1, areas2 = sides1 @ first[3], sides2 @ second[3]
        weights = areas2 * np.roll(areas1, 1) * np.roll(areas1, 2)
        # No plane in front of both cameras flips some triangles and not others. A mirror flips all.
        flips = areas1 * areas2 * ((sides1[0] @ first[0]) * (sides2[0] @ second[0]))
        possible = (flips[0] > 0) & (flips[1] > 0) & (flips[2] > 0)
        return [only_if(possible, unit((second[:3].T * weights) @ sides1))]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        x, y, w = model.reshape(3, 3) @ rays(point)[0]
        return sampson_residuals([point[2] * w - x, point[3] * w - y], point)

    def is_plausible(self, model: Vector, point: Vector, error: Scalar, known: Vector) -> Scalar:
        """Reject a match near the vanishing line, where the Sampson distance fails.

        There, a nearly singular matrix would fit any match.
        """
        depth = model[6:] @ rays(point)[0]
        return error * (4 * model[6:8] @ model[6:8]) < depth * depth

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return unit(model.reshape(3, 3) @ (np.eye(3) + np.append(delta, 0.0).reshape(3, 3)))

    def linear_solution(self, points: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Run the normalized direct linear transformation (DLT)."""
        first, rows = homogeneous(points[:, :2]).T, np.zeros((9, 2, len(points)))
        rows[:3, 0], rows[3:6, 1], rows[6:] = first, first, -points.T[2:] * first[:, None]
        system = rows.reshape(9, -1)
        return np.linalg.eigh(system @ system.T)[1][:, 0]  # it is normalized, so squaring it is safe

    def to_model(self, model: np.ndarray, frame: Frame) -> Homography:
        matrix = image_from_frame(frame, 1) @ model.reshape(3, 3) @ frame_from_image(frame, 0)
        # The last entry is a sum of terms near one or larger, so one this small is rounding error.
        divisor = where(abs(matrix[2, 2]) > 1e-9, matrix[2, 2], sqrt(np.sum(matrix * matrix)))
        return Homography(matrix / divisor)

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return unit(frame_from_image(frame, 1) @ model.matrix @ image_from_frame(frame, 0)).ravel()


Homography.family = HomographyFamily()
