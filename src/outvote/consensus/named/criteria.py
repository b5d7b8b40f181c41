"""The classical scores, each as its paper gives it.

A criterion turns squared errors, a row for each hypothesis, into costs. Distances are in frame units, in
which outliers spread over about a unit ball. Rows may be longer than `count`, and then end in `WORST`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from outvote._jit import kernel
from outvote.consensus.judging.gaussian import INLIER_SHARE, gaussian_quantile
from outvote.consensus.named import losses

WORST = np.float32(1e30)  # stands for an error that is NaN or infinite
FLOAT32_ERROR = 1e-13  # squared distances below this are rounding


def median_sigma(errors: np.ndarray, codimension: int) -> float:
    """The Gaussian noise under which these squared distances would have their median."""
    middle = np.partition(errors, len(errors) // 2)
    below = middle[: (len(errors) + 1) // 2].max()
    return math.sqrt((below + middle[len(errors) // 2]) / 2) / gaussian_quantile(codimension, 0.5)


@dataclass
class Criterion(ABC):
    """For `count` points. `threshold` and `sigma` are zero if the criterion finds its own."""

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
        """One for each row, lower being better. Those that cannot beat `best` may be overstated."""

    def band(self, errors: np.ndarray) -> float:
        """The inlier threshold for the one hypothesis with these errors."""
        return self.threshold

    def assumed_share(self, found: float, chance: float) -> float:
        """The share of inliers for which to plan the samples, if the band holds an outlier with this `chance`."""
        return found


class Truncated(Criterion):
    """A point within the threshold gains a polynomial in its squared error over the squared threshold."""

    polynomial: tuple[float, ...]  # the highest power first

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        gains = np.empty(len(errors))
        _sum_gains(errors, self.threshold**2, self.polynomial, gains)
        return self.count - gains


@kernel
def _sum_gains(errors: np.ndarray, cutoff: float, polynomial: tuple[float, ...], gains: np.ndarray) -> None:
    for row in range(len(errors)):
        total = np.float32(0)
        for column in range(errors.shape[1]):
            share, gain = errors[row, column] * np.float32(1 / cutoff), np.float32(0)
            for power in range(len(polynomial)):
                gain = gain * share + np.float32(polynomial[power])
            total += gain if share <= 1 else np.float32(0)
        gains[row] = total


class Ransac(Truncated):
    """The number of outliers (Fischler and Bolles 1981)."""

    polynomial = 0.0, 1.0


class Msac(Truncated):
    """Truncated squares (Torr and Zisserman 2000), in units of twice the variance."""

    polynomial = -1.0, 1.0

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        return super().costs(errors, best) * (self.threshold**2 / (2 * self.sigma**2))


class Mapsac(Msac):
    """The posterior, maximized over each point's label (Torr 2002). The search adds the prior's own cost."""


class Mlesac(Criterion):
    """The likelihood of a Gaussian and uniform mixture, its weight found by EM (Torr and Zisserman 2000)."""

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
    """The median of the squares (Rousseeuw 1984)."""

    needs_scale = False

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        middle = min((self.count + self.sample_size + 1) // 2, self.count) - 1  # the rank with most breakdown
        hopeful = (errors < best).sum(axis=1, dtype=np.int16) > middle
        costs = np.full(len(errors), np.inf)
        costs[hopeful] = np.partition(errors[hopeful], middle, axis=1)[:, middle]
        return costs

    def band(self, errors: np.ndarray) -> float:
        small_sample = 1 + 5 / max(self.count - self.sample_size, 1)  # Rousseeuw and Leroy 1987
        self.sigma = small_sample * median_sigma(errors, self.codimension)
        return self.sigma * gaussian_quantile(self.codimension, INLIER_SHARE)

    def assumed_share(self, found: float, chance: float) -> float:
        return 0.5


class RankCriterion(Criterion):
    """Takes the k closest points as inliers, for the k that is least like chance."""

    needs_scale = False

    @abstractmethod
    def log_chances(self, within: np.ndarray, others: np.ndarray) -> np.ndarray:
        """For `others` = 1, 2, ... points beyond the sample, each `within` its band with this probability."""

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
        """Of 1, 2, ... of the points beyond the sample."""
        others = np.arange(1, self.count - self.sample_size + 1)
        return np.log(others[::-1] / others).cumsum().astype(np.float32)


class Acransac(RankCriterion):
    """The number of false alarms (Moisan and Stival 2004)."""

    def log_chances(self, within: np.ndarray, others: np.ndarray) -> np.ndarray:
        trials = self.count - self.sample_size  # C(n, k) C(k, s) = C(n, s) C(n - s, k - s)
        tests = math.log(self.roots * max(trials, 1) * math.comb(self.count, self.sample_size))
        return tests + self._log_subsets + others * np.log(within)


class Minpran(RankCriterion):
    """The probability that so many uniform outliers are so close, then least squares on them (Stewart 1995)."""

    final_loss = losses.Loss(losses.truncated_squares)

    def log_chances(self, within: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The binomial tail underflows, so it is its first term times the geometric series of its first ratio."""
        trials = self.count - self.sample_size
        first = self._log_subsets + others * np.log(within) + (trials - others) * np.log1p(-within)
        ratio = (trials - others) / (others + 1) * within / (1 - within)
        return np.minimum(first - np.log(np.maximum(1 - ratio, 1e-30)), 0) * (ratio < 1)


@dataclass
class Magsac(Truncated):
    """The loss marginalized over all noise levels up to the threshold's, then reweighting (Barath et al. 2020)."""

    final_loss = losses.Loss(losses.marginalized)

    def __post_init__(self) -> None:
        self.polynomial = losses.marginalized_polynomial()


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
