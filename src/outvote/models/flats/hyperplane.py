"""This module fits one linear equation in any dimension, by orthogonal distance (total least squares)."""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from outvote.consensus.contract import Model
from outvote.models.flats.family import FlatFamily, positive_sign
from outvote.models.flats.line import LineFamily
from outvote.models.flats.point import PointFamily


@dataclass(frozen=True, eq=False)
class Hyperplane(Model):
    """A hyperplane is the set of points with `normal @ x + offset = 0`, for a unit `normal`, in any dimension."""

    normal: np.ndarray
    offset: float
    family: ClassVar["HyperplaneFamily[Any]"]

    @classmethod
    def from_equations(cls, normals: np.ndarray, offsets: np.ndarray) -> Self:
        sign = positive_sign(normals[0])
        return cls(normals[0] * sign, sign * offsets[0])

    def equations(self) -> tuple[np.ndarray, np.ndarray]:
        return self.normal[None], np.array([self.offset])


@dataclass(frozen=True, eq=False)
class Flat(Model):
    """A flat is the set of points with `normals @ x + offsets = 0`, for orthonormal rows.

    It is the simpler model for points that span too few directions to fix a hyperplane.
    """

    normals: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_equations(cls, normals: np.ndarray, offsets: np.ndarray) -> Self:
        return cls(normals, offsets)

    def equations(self) -> tuple[np.ndarray, np.ndarray]:
        return self.normals, self.offsets


HyperplaneType = TypeVar("HyperplaneType", bound=Hyperplane)


class HyperplaneFamily(FlatFamily[HyperplaneType]):
    def __init__(self, model_type: type[HyperplaneType], width: int) -> None:
        super().__init__(model_type, width - 1, width)
        self.simpler = (
            PointFamily(2) if width == 2 else LineFamily(3) if width == 3 else FlatFamily(Flat, width - 2, width)
        )
        self.degeneracy = f"they lie on one {self.simpler.name}, about which the {self.name} could turn"


class AnyHyperplaneFamily(HyperplaneFamily[Hyperplane]):
    def for_widths(self, widths: tuple[int, ...]) -> "AnyHyperplaneFamily":
        return _in_dimension(widths[0]) if widths[0] >= 2 else self


@functools.cache
def _in_dimension(width: int) -> AnyHyperplaneFamily:
    return AnyHyperplaneFamily(Hyperplane, width)


Hyperplane.family = _in_dimension(3)
