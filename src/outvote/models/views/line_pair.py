"""This module fits matches that lie along a line in both images, which is the degenerate case of a homography."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame, Model
from outvote.models.flats.line import Line
from outvote.models.views.two_views import TwoViewFamily
from outvote.numerics import Scalar, Vector

LINE = Line.family


@dataclass(frozen=True, eq=False)
class LinePair(Model):
    """The line `first` in image 1 is seen as the line `second` in image 2."""

    first: Line
    second: Line
    family: ClassVar["LinePairFamily"]


class LinePairFamily(TwoViewFamily[LinePair]):
    name = "pair of lines"
    sample_size, size, freedoms, codimension = 2, 6, 4, 2
    budget = 2_000
    pairings = 0  # points on the two lines fit however they are paired

    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        return [np.append(LINE.solve(sample[:, :2], known)[0], LINE.solve(sample[:, 2:], known)[0])]

    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        return [*LINE.residuals(model[:3], point[:2], known), *LINE.residuals(model[3:], point[2:], known)]

    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        return np.append(LINE.step(model[:3], delta[:2], known), LINE.step(model[3:], delta[2:], known))

    def to_model(self, model: np.ndarray, frame: Frame) -> LinePair:
        return LinePair(LINE.to_model(model[:3], _view(frame, 0)), LINE.to_model(model[3:], _view(frame, 1)))

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        return np.append(LINE.from_model(model.first, _view(frame, 0)), LINE.from_model(model.second, _view(frame, 1)))


def _view(frame: Frame, view: int) -> Frame:
    return Frame(frame.center[2 * view : 2 * view + 2], frame.scale[2 * view : 2 * view + 2])


LinePair.family = LinePairFamily()
