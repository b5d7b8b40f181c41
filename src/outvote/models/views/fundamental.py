"""This module fits the epipolar geometry of two uncalibrated views, by Sampson distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Box, Frame, Model
from outvote.geometry.points import homogeneous
from outvote.models.poses.five_point import essential_matrices
from outvote.models.views.eight_point import eight_point
from outvote.models.views.homography import Homography
from outvote.models.views.two_views import TwoViewFamily, frame_from_image, image_from_frame, rays
from outvote.models.views.usual_cameras import guessed_cameras, unusualness
from outvote.numerics import (
    Scalar,
    Vector,
    cofactors,
    cross,
    null_space,
    only_if,
    sampson_residuals,
    unit,
    where,
)
from outvote.numerics.conics import longest, singular_members


@dataclass(frozen=True, eq=False)
class Fundamental(Model):
    """A fundamental matrix has `x2ᵀ @ matrix @ x1 = 0`. It has rank two, and fits give it unit norm."""

    matrix: np.ndarray
    family: ClassVar["FundamentalFamily"]

    def epipolar_lines(self, points: Any) -> np.ndarray:
        """Return the epipolar lines in image 2 of points in image 1.

        Each is a row (a, b, c) with a x + b y + c = 0 and a² + b² = 1.
        """
        lines = homogeneous(points) @ self.matrix.T
        return lines / np.linalg.norm(lines[..., :2], axis=-1, keepdims=True)

    def inverse(self) -> "Fundamental":
        """Return the same geometry with the images exchanged."""
        return Fundamental(self.matrix.T)

    @property
    def epipoles(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the epipoles in image 1 and in image 2, as homogeneous unit vectors."""
        return left_epipole(self.matrix.T).astype(float), left_epipole(self.matrix).astype(float)


class FundamentalFamily(TwoViewFamily[Fundamental]):
    name = "fundamental matrix"
    sample_size, size, freedoms, codimension = 7, 9, 7, 1
    budget, traces_to_model = 20_000, True
    simpler, completion_size = Homography.family, 2
    usual_size = 5
    degeneracy = "one homography explains them, so the scene is flat or the camera only turned or stood still"

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Run the seven-point algorithm: the matches leave a pencil of matrices, of which up to three are singular."""
        pencil = null_space([np.outer(*rays(match)[::-1]).ravel() for match in sample]).reshape(2, 3, 3)
        a, b, roots = singular_members(*pencil)
        return [only_in_front(unit(a + b * root), sample) for root in roots]

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Solve by plane and parallax (DEGENSAC): a match off the plane is displaced along its epipolar line."""
        homography = simpler.reshape(3, 3)
        epipole = cross(*(cross(homography @ first, second) for first, second in map(rays, sample)))
        return [only_in_front(unit(np.array([cross(epipole, column) for column in homography.T]).T), sample)]

    def solve_usual(self, sample: Vector, box: Box, known: Vector) -> Sequence[Vector]:
        """Run the five-point algorithm with guessed cameras. Unlike seven points, five may lie on one plane."""
        cameras = where(sample[0, 0] < sample[1, 0], *guessed_cameras(box))  # half of the samples take each guess
        inverses = [cofactors(camera).T for camera in cameras]
        first, second = ([unit(inverses[view] @ rays(match)[view]) for match in sample] for view in range(2))
        matrices = [unit(inverses[1].T @ matrix @ inverses[0]) for matrix in essential_matrices(first, second)]
        return [only_in_front(matrix, sample) for matrix in matrices]

    def prior_residuals(self, model: Vector, box: Box, known: Vector) -> Sequence[Scalar]:
        return list(unusualness(model.reshape(3, 3), box))

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        first, second = rays(point)
        return sampson_residuals([second @ (model.reshape(3, 3) @ first)], point)

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        """Move each epipole two ways, and the 2×2 map between their pencils of lines three ways."""
        matrix = model.reshape(3, 3)
        epipole1, epipole2 = left_epipole(matrix.T), left_epipole(matrix)
        lines1, lines2 = null_space([epipole1]), null_space([epipole2])
        pencil = (lines2 @ matrix @ lines1.T).ravel()
        pencil = (pencil + delta[4:] @ null_space([pencil])).reshape(2, 2)
        return unit((lines2 + np.outer(delta[2:4], epipole2)).T @ pencil @ (lines1 + np.outer(delta[:2], epipole1)))

    def linear_solution(self, points: np.ndarray, known: np.ndarray) -> np.ndarray:
        return eight_point(points[:, :2], points[:, 2:])[0]

    def to_model(self, model: np.ndarray, frame: Frame) -> Fundamental:
        return Fundamental(unit(frame_from_image(frame, 1).T @ model.reshape(3, 3) @ frame_from_image(frame, 0)))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return unit(image_from_frame(frame, 1).T @ model.matrix @ image_from_frame(frame, 0)).ravel()


def left_epipole(matrix: Vector) -> Vector:
    """Return the unit vector orthogonal to the columns of a matrix of rank two, from its two most distinct ones."""
    return unit(longest(cofactors(matrix.T)))


def only_in_front(matrix: Vector, sample: Vector) -> Vector:
    """Reject a matrix that puts some points behind a camera (cheirality).

    This is the oriented epipolar constraint (Chum, Werner and Matas 2004).
    """
    epipole = left_epipole(matrix)
    sides = [cross(epipole, second) @ (matrix @ first) for first, second in map(rays, sample)]
    agree: Scalar = True
    for side in sides[1:]:
        agree = agree & (side * sides[0] >= 0)
    return only_if(agree, matrix)


Fundamental.family = FundamentalFamily()
