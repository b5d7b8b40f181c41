"""These are the classical scores, each as its paper gives it.

A criterion turns squared errors, a row for each hypothesis, into costs. Distances are in frame units, in
which outliers spread over about a unit ball. Rows may be longer than `count`, and then end in `WORST`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from outvote._jit import float_from_bits, kernel, stage, subkernel
from outvote._jit.signatures import F32_2D, F64_1D
from outvote.consensus.strategies import losses
from outvote.numerics.probability import INLIER_SHARE, gaussian_quantile

# This stands for an error that is NaN or infinite.
WORST = np.float32(1e30)
# Squared distances below this many frame units are float32's rounding.
FLOAT32_ERROR = 1e-13

Polynomial = tuple[float, float] | tuple[float, float, float, float, float, float, float]


@stage
def median_length(errors: F64_1D) -> float:
    """Return the median distance, given the squared ones. NaN counts as the largest."""
    return math.sqrt((_ranked(errors, (len(errors) - 1) // 2) + _ranked(errors, len(errors) // 2)) / 2)


@subkernel
def _ranked(errors: np.ndarray, rank: int) -> float:
    """Return the error with so many below it, to six digits. Its bits follow from counts, which vectorize."""
    bits = 0
    for bit in range(62, 31, -1):
        trial, below = float_from_bits(bits | 1 << bit), 0
        for index in range(len(errors)):
            below += errors[index] < trial
        bits |= (below <= rank and trial <= WORST) << bit
    return float_from_bits(bits)


@dataclass
class Criterion(ABC):
    """It scores `count` points. `threshold` and `sigma` are zero if the criterion finds its own."""

    count: int
    sample_size: int
    codimension: int
    threshold: float
    sigma: float
    roots: int = 1  # solutions of a sample
    priors: np.ndarray | None = None  # each point's probability of being an inlier

    needs_scale = True
    final_loss: ClassVar[losses.Loss | None] = None  # of a refinement within the band, if the method has one
    least_cost = 0.0  # that the search may add to a hypothesis's own

    @abstractmethod
    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        """Return one for each row, lower being better. Those that cannot beat `best` may be overstated."""

    def band(self, errors: np.ndarray) -> float:
        """Return the inlier threshold for the one hypothesis with these errors."""
        return self.threshold

    def assumed_share(self, found: float, chance: float) -> float:
        """Return the share of inliers to plan the samples for, if the band holds an outlier with this `chance`."""
        return found


class Truncated(Criterion):
    """A point within the threshold gains a polynomial in its squared error over the squared threshold."""

    polynomial: Any  # the highest power first

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        gains = np.empty(len(errors))
        _sum_gains(errors, self.threshold**2, self.polynomial, gains)
        return self.count - gains


@kernel
def _sum_gains(errors: F32_2D, truncation: float, polynomial: Polynomial, gains: F64_1D) -> None:
    for row in range(len(errors)):
        total = np.float32(0)
        for column in range(errors.shape[1]):
            share, gain = errors[row, column] * np.float32(1 / truncation), np.float32(0)
            for power in range(len(polynomial)):
                gain = gain * share + np.float32(polynomial[power])
            total += gain if share <= 1 else np.float32(0)
        gains[row] = total


class Ransac(Truncated):
    """The cost is the number of outliers (Fischler and Bolles 1981)."""

    polynomial = 0.0, 1.0


class Msac(Truncated):
    """The cost is the truncated squares (Torr and Zisserman 2000), in units of twice the variance."""

    polynomial = -1.0, 1.0

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        return super().costs(errors, best) * (self.threshold**2 / (2 * self.sigma**2))


class Mapsac(Msac):
    """The posterior is maximized over each point's label (Torr 2002). The search adds the prior's own cost."""


class Mlesac(Criterion):
    """It maximizes the likelihood of a Gaussian and uniform mixture, weighted by EM (Torr and Zisserman 2000)."""

    EM_ROUNDS = 5

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        errors, half = errors[:, : self.count], self.codimension / 2
        peak = 1 / ((2 * self.sigma**2) ** half * math.gamma(half + 1))  # over the uniform density
        ratios = np.exp(np.maximum(errors * np.float32(-0.5 / self.sigma**2), np.float32(-60))) * np.float32(peak)
        if self.priors is not None:
            return -np.log(ratios * self.priors + (1 - self.priors)).sum(axis=1)
        share = np.full((len(errors), 1), 0.5, np.float32)
        for _ in range(self.EM_ROUNDS):
            as_inlier = ratios * share
            share = np.minimum((as_inlier / (as_inlier + (1 - share))).mean(axis=1, keepdims=True), 0.9999)
        return -np.log(ratios * share + (1 - share)).sum(axis=1)


class Lmeds(Criterion):
    """The cost is the median of the squares (Rousseeuw 1984)."""

    needs_scale = False

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        middle = min((self.count + self.sample_size + 1) // 2, self.count) - 1  # the rank with most breakdown
        hopeful = (errors < best).sum(axis=1, dtype=np.int16) > middle
        costs = np.full(len(errors), np.inf)
        costs[hopeful] = np.partition(errors[hopeful], middle, axis=1)[:, middle]
        return costs

    def band(self, errors: np.ndarray) -> float:
        small_sample = 1 + 5 / max(self.count - self.sample_size, 1)  # Rousseeuw and Leroy 1987
        self.sigma = small_sample * median_length(errors) / gaussian_quantile(self.codimension, 0.5)
        return self.sigma * gaussian_quantile(self.codimension, INLIER_SHARE)

    def assumed_share(self, found: float, chance: float) -> float:
        return 0.5


class RankCriterion(Criterion):
    """It takes the k closest points as inliers, for the k that is least like chance."""

    needs_scale = False

    @abstractmethod
    def log_chances(self, within: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return one for `others` = 1, 2, ... points beyond the sample, each `within` its band so probably."""

    def _by_rank(self, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ordered = np.maximum(np.sort(errors)[..., self.sample_size : self.count], np.float32(FLOAT32_ERROR))
        within = np.clip(np.minimum(ordered, 1) ** np.float32(self.codimension / 2), 1e-37, 1 - 1e-6)
        return ordered, self.log_chances(within, np.arange(1, self.count - self.sample_size + 1, dtype=np.float32))

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        return self._by_rank(errors)[1].min(axis=1, initial=1e9)

    def band(self, errors: np.ndarray) -> float:
        ordered, chances = self._by_rank(errors)
        return math.sqrt(ordered[chances.argmin()] if len(ordered) else FLOAT32_ERROR) * (1 + 1e-9)

    def assumed_share(self, found: float, chance: float) -> float:
        """A poor hypothesis picks a band that holds most points, which must not end the search."""
        return max(found - chance, 0.0)

    @cached_property
    def _log_subsets(self) -> np.ndarray:
        """These are the logs of the ways to choose 1, 2, ... of the points beyond the sample."""
        others = np.arange(1, self.count - self.sample_size + 1)
        return np.log(others[::-1] / others).cumsum().astype(np.float32)


class Acransac(RankCriterion):
    """The cost of AC-RANSAC is the log NFA (Moisan and Stival 2004)."""

    def log_chances(self, within: np.ndarray, others: np.ndarray) -> np.ndarray:
        trials = self.count - self.sample_size  # C(n, k) C(k, s) = C(n, s) C(n - s, k - s)
        tests = math.log(self.roots * max(trials, 1) * math.comb(self.count, self.sample_size))
        return tests + self._log_subsets + others * np.log(within)


class Minpran(RankCriterion):
    """The cost is the probability that so many uniform outliers are so close; least squares follows (Stewart 1995)."""

    final_loss = losses.Loss(losses.truncated_squares)

    def log_chances(self, within: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The binomial tail underflows, so it is its first term times the geometric series of its first ratio."""
        trials = self.count - self.sample_size
        first = self._log_subsets + others * np.log(within) + (trials - others) * np.log1p(-within)
        ratio = (trials - others) / (others + 1) * within / (1 - within)
        return np.minimum(first - np.log(np.maximum(1 - ratio, 1e-30)), 0) * (ratio < 1)


@dataclass
class Magsac(Truncated):
    """MAGSAC++ marginalizes the loss over all noise levels up to the threshold's (Barath et al. 2020)."""

    final_loss = losses.Loss(losses.marginalized)

    def __post_init__(self) -> None:
        self.polynomial = losses.marginalized_polynomial()


class Unranked(Criterion):
    """It leaves the ranking to a user's cost, about which nothing is known, so the whole budget is drawn."""

    needs_scale, least_cost = False, -np.inf

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        return np.zeros(len(errors))

    def assumed_share(self, found: float, chance: float) -> float:
        return 0.0


CRITERIA: dict[str, type[Criterion]] = {
    "ransac": Ransac,
    "msac": Msac,
    "mlesac": Mlesac,
    "mapsac": Mapsac,
    "lmeds": Lmeds,
    "minpran": Minpran,
    "acransac": Acransac,
    "magsac++": Magsac,
}
