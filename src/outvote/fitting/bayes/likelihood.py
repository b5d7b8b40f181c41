"""Gaussian inliers among outliers that are spread evenly over the data's extent (Torr and Zisserman 2000)."""

import math
from typing import Any, NamedTuple

import numpy as np

# The share of inliers settles within this many rounds.
SHARE_ROUNDS = 8
# This share of the outliers, the nearest, shows their density,
NEAREST_SHARE = 0.25
# if they are this many in all.
ENOUGH_OUTLIERS = 40
# The power of this exponent is still a normal float, and so quick to compute.
FAINTEST = -700.0


class Likelihood(NamedTuple):
    """Each residual of an inlier has noise `sigma`; that of an outlier is even between ±`extent`."""

    codimension: int
    sigma: float
    extent: float

    def odds(self, errors: np.ndarray) -> np.ndarray:
        """The density of an inlier over that of an outlier, at these squared distances."""
        peak = self.codimension * math.log(2 * self.extent / (math.sqrt(2 * math.pi) * self.sigma))
        exponents = errors * (-0.5 / self.sigma**2)
        exponents += min(peak, -FAINTEST / 2)
        return np.exp(np.fmax(exponents, FAINTEST, out=exponents), out=exponents)

    def log_likelihood(self, errors: np.ndarray, share: Any) -> np.ndarray:
        """Against outliers alone, summed over the last axis, if `share` of the points are inliers."""
        ratios = share * self.odds(errors)
        ratios += 1 - share
        return np.log(ratios, out=ratios).sum(axis=-1)

    def memberships(self, errors: np.ndarray) -> tuple[np.ndarray, float]:
        """Each point's posterior probability of being an inlier, and their share, by expectation-maximization."""
        odds, share = self.odds(errors), 0.5
        for _ in range(SHARE_ROUNDS):
            inlier = share * odds
            probabilities = inlier / (inlier + (1 - share))
            share = (probabilities.sum() + 1) / (len(errors) + 2)  # Laplace's rule, which never reaches 0 or 1
        return probabilities, float(share)


def outlier_extent(residuals: np.ndarray, beyond: float, codimension: int, default: float) -> float:
    """The `extent` at which even outliers are as dense as the `residuals` just `beyond` the inliers."""
    outliers = residuals[(residuals > beyond) & (residuals < np.inf)]
    if len(outliers) < ENOUGH_OUTLIERS:
        return default
    ball = math.pi ** (codimension / 2) / math.gamma(codimension / 2 + 1)
    rank = int(NEAREST_SHARE * len(outliers))
    inner, outer = beyond**codimension, np.partition(outliers, rank)[rank] ** codimension
    return float((ball * (inner + (outer - inner) / NEAREST_SHARE)) ** (1 / codimension) / 2)
