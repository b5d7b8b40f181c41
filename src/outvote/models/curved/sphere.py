"""This module fits a sphere, by orthogonal distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from outvote.consensus.contract import Model
from outvote.models.curved.round import BallFamily
from outvote.models.flats.plane import Plane


@dataclass(frozen=True, eq=False)
class Sphere(Model):
    """A sphere is the set of points in space at `radius` from `center`."""

    center: np.ndarray
    radius: float
    family: ClassVar["SphereFamily"]

    @classmethod
    def given(cls, *, radii: float | Sequence[float]) -> "SphereFamily":
        """Return the family of spheres with a radius between the two `radii`, or with exactly this one."""
        return cls.family.within(radii)


class SphereFamily(BallFamily[Sphere]):
    simpler = Plane.family
    degeneracy = "they lie on one plane, so many spheres fit them"


Sphere.family = SphereFamily(Sphere, 3)
