"""This module fits three views of a plane, or three views from a camera that only turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame, Model
from outvote.models.first_input import OnFirstInput
from outvote.models.flats.line import Line
from outvote.models.views.homography import Homography
from outvote.models.views.three_views import ThreeViewFamily, three_rays, transfer_equations
from outvote.numerics import Scalar, Vector, only_if, sampson_residuals

HOMOGRAPHY = Homography.family
PAIRS = [0, 1, 2, 3], [0, 1, 4, 5]  # the columns that each homography relates


@dataclass(frozen=True, eq=False)
class HomographyPair(Model):
    """`second` maps image 1 into image 2, and `third` maps it into image 3."""

    second: Homography
    third: Homography
    family: ClassVar["HomographyPairFamily"]

    def __call__(self, points: Any) -> tuple[np.ndarray, np.ndarray]:
        """Map points of image 1 into images 2 and 3."""
        return self.second(points), self.third(points)


class HomographyPairFamily(ThreeViewFamily[HomographyPair]):
    name = "pair of homographies"
    sample_size, size, freedoms, codimension = 4, 18, 16, 4
    budget = 50_000
    simpler, completion_size = OnFirstInput(Line.family, ThreeViewFamily.inputs), 2
    degeneracy = HOMOGRAPHY.degeneracy

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        second, third = (HOMOGRAPHY.solve(sample[:, columns], known)[0].ravel() for columns in PAIRS)
        return [np.append(only_if(third[0] < np.inf, second), third)]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        return sampson_residuals(list(transfer_equations(model.reshape(2, 3, 3) @ three_rays(point)[0], point)), point)

    def is_plausible(self, model: Vector, point: Vector, error: Scalar, known: Vector) -> Scalar:
        second, third = (HOMOGRAPHY.is_plausible(matrix, point, error, known) for matrix in model.reshape(2, 9))
        return second & third

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return np.append(HOMOGRAPHY.step(model[:9], delta[:8], known), HOMOGRAPHY.step(model[9:], delta[8:], known))

    def to_model(self, model: np.ndarray, frame: Frame) -> HomographyPair:
        return HomographyPair(*map(HOMOGRAPHY.to_model, model.reshape(2, 9), _frames(frame)))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.concatenate(list(map(HOMOGRAPHY.from_model, (model.second, model.third), _frames(frame))))


def _frames(frame: Frame) -> list[Frame]:
    return [Frame(frame.center[columns], frame.scale[columns]) for columns in PAIRS]


HomographyPair.family = HomographyPairFamily()
