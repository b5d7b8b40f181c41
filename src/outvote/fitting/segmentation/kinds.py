"""This module puts the likelihoods and costs of different model families on one scale, so that they can compete."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote.consensus.estimator import BATCH, TAIL, Estimator
from outvote.fitting.segmentation.odds import weigh
from outvote.fitting.selection.gric import parameter_cost, structure_cost
from outvote.numerics.probability import INLIER_SHARE, gaussian_quantile

# Discovery uses this many points, so that a structure with 1% of the data still has twenty.
WORKING_POINTS = 2048
# A structure has about this many minimal samples' worth of points, or more.
LEAST_SAMPLES = 3
# A given sigma may be this many frame units. Beyond, its powers overflow.
WIDEST_SIGMA = 1e15


class Kind:
    """A kind is a model family with an estimator of its own. All kinds work on the same rows, in the same order."""

    def __init__(self, estimator: Estimator, rows: np.ndarray, first: Estimator, least: Any) -> None:
        self.estimator, self.family, self.workspace = estimator, estimator.family, estimator.workspace
        self.move_to(rows)
        codimension = self.family.codimension
        self.samples = max(2 * BATCH, 2 << min(self.family.sample_size, 8))
        self.cost = parameter_cost(self.family, self.count) / 2  # of one more structure, in nats
        sigma = estimator.threshold / gaussian_quantile(codimension, INLIER_SHARE)
        if sigma > WIDEST_SIGMA:
            raise ValueError(f"The given threshold or sigma is over {WIDEST_SIGMA:g} times the extent of the data.")
        self.given_scale = TAIL * sigma**2  # zero unless the caller has fixed the noise
        # Against points that fill the frame, a further constraint would pay so well that any curved surface broke
        # into flat pieces. It earns what GRIC grants it, beyond the `least` constrained family in the list.
        exponent, self.unit = least.codimension, estimator.unit / first.unit
        saving = (structure_cost(least) - structure_cost(self.family)) / 2
        self.density = _height(codimension, exponent) * math.exp(saving), self.unit, float(exponent)

    def move_to(self, rows: np.ndarray) -> None:
        """Work on these rows of the input from now on."""
        self.rows, self.count, self.errors = rows, len(rows), np.empty(len(rows))
        self.estimator.load_rows(rows)

    def weigh(self, model: np.ndarray, squared_scale: float, odds: np.ndarray) -> None:
        """Write each point's odds under a model of this kind."""
        weigh(self.workspace, model, squared_scale, self.family.codimension, self.density, self.errors, odds)


def kinds_of(estimators: Sequence[Estimator]) -> list[Kind]:
    """Prepare estimators, all of the same rows, to compete."""
    first, least = estimators[0], min((each.family for each in estimators), key=lambda family: family.codimension)
    rows = first.loaded_rows[:WORKING_POINTS]
    return [Kind(each, rows, first, least) for each in estimators]


@functools.cache
def _height(codimension: int, exponent: int) -> float:
    """Return the unit-width peak that gives members the mean log density of Student's t in `exponent` dimensions."""
    student = math.gamma((TAIL + exponent) / 2) / math.gamma(TAIL / 2) * (4 / math.pi) ** (exponent / 2)
    return student * math.exp(_mean_falloff(codimension) - _mean_falloff(exponent))


def _mean_falloff(codimension: int) -> float:
    """Return how far the log density of a typical member lies below its peak."""
    # ψ(1 + c/2) - ψ(1), which is the harmonic number of c/2, since the tail has two degrees of freedom.
    harmonic = sum(2 / twice for twice in range(codimension, 0, -2)) - codimension % 2 * math.log(4)
    return (TAIL + codimension) / 2 * harmonic
