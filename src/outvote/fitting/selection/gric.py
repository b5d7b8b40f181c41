"""The geometric robust information criterion (Torr 1998, 2002), for comparing models of different dimension."""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote.consensus.contract import Family


class Gric(NamedTuple):
    """The terms of GRIC for n points with r coordinates, on a manifold of dimension d with k parameters."""

    error: float  # Σ min(e²/σ², 2(r − d))
    structure: float  # n d ln r: saying where on the manifold each point lies
    parameters: float  # k ln(r n)

    @property
    def total(self) -> float:
        """Lower is better."""
        return self.error + self.structure + self.parameters


def gric(family: Family[Any], residuals: np.ndarray, sigma: float) -> Gric:
    """Score a model by its unsquared `residuals`. Totals compare only on the same rows, with the same `sigma`."""
    count, cap = len(residuals), math.sqrt(error_cap(family)) * sigma
    capped = np.fmin(residuals, cap) / sigma
    return Gric(float(capped @ capped), count * structure_cost(family), parameter_cost(family, count))


def error_cap(family: Family[Any]) -> float:
    """The most that one point's error costs."""
    return 2.0 * family.codimension


def structure_cost(family: Family[Any]) -> float:
    """What one point's place on the manifold costs."""
    return family.dimension * math.log(family.dimension + family.codimension)


def parameter_cost(family: Family[Any], count: int) -> float:
    """What a model of `count` points costs."""
    return family.freedoms * math.log((family.dimension + family.codimension) * max(count, 1))
