"""The geometric robust information criterion (GRIC; Torr 1998, 2002) compares models of different dimension."""

import math
from typing import Any, NamedTuple

import numpy as np

from outvote.consensus.contract import Family


class Gric(NamedTuple):
    """These are GRIC's terms for n points with r coordinates, on a manifold of dimension d with k parameters."""

    error: float  # Σ min(e²/σ², 2(r − d))
    structure: float  # n d ln r: saying where on the manifold each point lies
    parameters: float  # k ln(r n)

    @property
    def total(self) -> float:
        """Return the sum of the terms. Lower is better."""
        return self.error + self.structure + self.parameters


def gric(family: Family[Any], residuals: np.ndarray, sigma: float) -> Gric:
    """Score a model by its unsquared `residuals`. Totals compare only on the same rows, with the same `sigma`."""
    count, cap = len(residuals), math.sqrt(error_cap(family)) * sigma
    capped = np.fmin(residuals, cap) / sigma
    return Gric(float(capped @ capped), count * structure_cost(family), parameter_cost(family, count))


def error_cap(family: Family[Any]) -> float:
    """Return the most that one point's error costs."""
    return 2.0 * family.codimension


def structure_cost(family: Family[Any]) -> float:
    """Return the cost of one point's place on the manifold."""
    return family.dimension * math.log(family.dimension + family.codimension)


def parameter_cost(family: Family[Any], count: int) -> float:
    """Return the cost of the parameters of a model of `count` points."""
    return family.freedoms * math.log((family.dimension + family.codimension) * max(count, 1))
