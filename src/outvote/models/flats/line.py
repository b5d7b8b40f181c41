"""This module fits a straight line, by orthogonal distance (total least squares)."""

import functools
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from outvote.consensus.contract import Model
from outvote.models.flats.family import FlatFamily, positive_sign
from outvote.models.flats.point import PointFamily
from outvote.numerics import null_space


@dataclass(frozen=True, eq=False)
class Line(Model):
    """A line passes through `point` along the unit `direction`, in any dimension.

    Fits give the point that is nearest to the origin.
    """

    point: np.ndarray
    direction: np.ndarray
    family: ClassVar["LineFamily"]

    @property
    def normal(self) -> np.ndarray:
        """Return the unit normal of a line in 2D, for which `normal @ x + offset = 0` on the line."""
        if len(self.direction) != 2:
            raise AttributeError("Only a line in 2D has a normal and an offset; use its point and direction.")
        return np.array([-self.direction[1], self.direction[0]])

    @property
    def offset(self) -> float:
        """Return the offset of a line in 2D, for which `normal @ x + offset = 0` on the line."""
        return float(-self.normal @ self.point)

    @classmethod
    def from_equations(cls, normals: np.ndarray, offsets: np.ndarray) -> Self:
        direction = normals[0, ::-1] * (1, -1) if len(normals) == 1 else null_space(normals)[0]
        return cls(-offsets @ normals, direction * positive_sign(direction))

    def equations(self) -> tuple[np.ndarray, np.ndarray]:
        normals = null_space([self.direction]).astype(float)
        return normals, -normals @ self.point


class LineFamily(FlatFamily[Line]):
    degeneracy = "they form one blob, which has no direction"

    def __init__(self, width: int) -> None:
        super().__init__(Line, 1, width)
        self.simpler = PointFamily(width)

    def for_widths(self, widths: tuple[int, ...]) -> "LineFamily":
        return self if widths[0] < 2 or widths[0] == self.width else _in_dimension(widths[0])


_in_dimension = functools.cache(LineFamily)
Line.family = _in_dimension(2)
