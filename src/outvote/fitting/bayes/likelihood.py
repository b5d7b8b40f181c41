"""This module is the likelihood of MLESAC: Gaussian inliers among uniform outliers (Torr and Zisserman 2000)."""

import math
from typing import Any, NamedTuple

import numpy as np

# Expectation-maximization finds the share of inliers within this many rounds.
SHARE_ROUNDS = 8
# The outliers' density is measured on this share of them, the nearest, since it matters next to the inliers.
NEAREST_SHARE = 0.25
# It takes this many outliers in all to measure that density, so that it rests on ten.
ENOUGH_OUTLIERS = 40
# Exponents are kept above this, where the power is still a normal float and so quick to compute.
LEAST_EXPONENT = -700.0


class Likelihood(NamedTuple):
    """Each residual of an inlier has noise `sigma`; that of an outlier is even between ±`extent`."""

    codimension: int
    sigma: float
    extent: float

    def odds(self, errors: np.ndarray) -> np.ndarray:
        """Return the density of an inlier over that of an outlier, at these squared distances."""
        peak = self.codimension * math.log(2 * self.extent / (math.sqrt(2 * math.pi) * self.sigma))
        exponents = errors * (-0.5 / self.sigma**2)
        exponents += min(peak, -LEAST_EXPONENT / 2)
        return np.exp(np.fmax(exponents, LEAST_EXPONENT, out=exponents), out=exponents)

    def log_likelihood(self, errors: np.ndarray, share: Any) -> np.ndarray:
        """Return the log-likelihood against outliers alone, summed over the last axis, for this `share` of inliers."""
        ratios = share * self.odds(errors)
        ratios += 1 - share
        return np.log(ratios, out=ratios).sum(axis=-1)

    def memberships(self, errors: np.ndarray) -> tuple[np.ndarray, float]:
        """Return each point's probability of being an inlier, and the inliers' share, by expectation-maximization."""
        odds, share = self.odds(errors), 0.5
        for _ in range(SHARE_ROUNDS):
            inlier = share * odds
            probabilities = inlier / (inlier + (1 - share))
            share = (probabilities.sum() + 1) / (len(errors) + 2)  # Laplace's rule, which never reaches 0 or 1
        return probabilities, float(share)


def outlier_extent(residuals: np.ndarray, beyond: float, codimension: int, default: float) -> float:
    """Return the `extent` at which uniform outliers are as dense as the `residuals` just `beyond` the inliers."""
    outliers = residuals[(residuals > beyond) & (residuals < np.inf)]
    if len(outliers) < ENOUGH_OUTLIERS:
        return default
    ball = math.pi ** (codimension / 2) / math.gamma(codimension / 2 + 1)
    rank = int(NEAREST_SHARE * len(outliers))
    inner, outer = beyond**codimension, np.partition(outliers, rank)[rank] ** codimension
    return float((ball * (inner + (outer - inner) / NEAREST_SHARE)) ** (1 / codimension) / 2)
