"""A plane in space, fitted by orthogonal distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from outvote.consensus.contract import Model
from outvote.models.flats import FlatFamily, positive_sign
from outvote.models.line import LineFamily
from outvote.numerics import Vector, unit, vector


@dataclass(frozen=True, eq=False)
class Plane(Model):
    """The points with `normal @ x + offset = 0`, for a unit `normal`."""

    normal: np.ndarray
    offset: float
    family: ClassVar["PlaneFamily"]

    @classmethod
    def from_equations(cls, normals: np.ndarray, offsets: np.ndarray) -> Self:
        sign = positive_sign(normals[0])
        return cls(sign * normals[0], sign * float(offsets[0]))

    def equations(self) -> tuple[np.ndarray, np.ndarray]:
        return self.normal[None], np.array([self.offset])


class PlaneFamily(FlatFamily[Plane]):
    simpler = LineFamily(3)
    degeneracy = "they lie on one line, about which the plane could turn"

    def __init__(self) -> None:
        super().__init__(Plane, 2, 3)

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        line = simpler.reshape(2, 4)
        first, second = line @ np.append(sample[0], 1.0)
        return [unit(vector(second, -first)) @ line]


Plane.family = PlaneFamily()
