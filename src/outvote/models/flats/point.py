"""This module fits a point, which is the centre of one cluster."""

import functools
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from outvote.consensus.contract import Model
from outvote.models.flats.family import FlatFamily


@dataclass(frozen=True, eq=False)
class Point(Model):
    """A point is a position in any dimension. Residuals are distances to it."""

    center: np.ndarray
    family: ClassVar["PointFamily"]

    @classmethod
    def from_equations(cls, normals: np.ndarray, offsets: np.ndarray) -> Self:
        return cls(-offsets @ normals)

    def equations(self) -> tuple[np.ndarray, np.ndarray]:
        return np.eye(len(self.center)), -self.center


class PointFamily(FlatFamily[Point]):
    budget = 2_000

    def __init__(self, width: int) -> None:
        super().__init__(Point, 0, width)

    def for_widths(self, widths: tuple[int, ...]) -> "PointFamily":
        return self if widths[0] in (0, self.width) else _in_dimension(widths[0])


_in_dimension = functools.cache(PointFamily)
Point.family = _in_dimension(2)
