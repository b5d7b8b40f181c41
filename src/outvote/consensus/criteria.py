"""The classical scores, each as its paper gives it.

A criterion turns squared errors, a row for each hypothesis, into costs. Distances are in frame units, in
which outliers spread over about a unit ball.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import scipy

from outvote.consensus import losses
from outvote.consensus.noise import INLIER_SHARE, gaussian_quantile

WORST = np.float32(1e30)  # stands for an error that is NaN or infinite
FLOAT32_ERROR = 1e-13  # squared distances below this are rounding


@dataclass
class Criterion(ABC):
    """For `count` points. `threshold` and `sigma` are zero if the criterion finds its own."""

    count: int
    sample_size: int
    codimension: int
    threshold: float
    sigma: float
    roots: int = 1
    priors: np.ndarray | None = None  # each point's probability of being an inlier

    needs_scale = True
    least_cost = 0.0  # that the search may add to a hypothesis's own

    @abstractmethod
    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        """One for each row, lower being better. Those that cannot beat `best` may be overstated."""

    def band(self, errors: np.ndarray) -> float:
        """The inlier threshold for the one hypothesis with these errors."""
        return self.threshold

    def assumed_share(self, found: float) -> float:
        """The share of inliers for which to plan the number of samples."""
        return found

    def final_loss(self, band: float) -> tuple[losses.Gain, float, float] | None:
        """The gain, core and cutoff of a refinement that is part of the method itself."""
        return None


class Ransac(Criterion):
    """The number of outliers (Fischler and Bolles 1981)."""

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        return self.count - (errors <= np.float32(self.threshold**2)).sum(axis=1, dtype=np.int16)


class Msac(Criterion):
    """Truncated squares (Torr and Zisserman 2000), in units of twice the variance."""

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        return np.minimum(errors, np.float32(self.threshold**2)).sum(axis=1) / (2 * self.sigma**2)


class Mapsac(Msac):
    """The posterior, maximized over each point's label (Torr 2002). The search adds the prior's own cost."""


class Mlesac(Criterion):
    """The likelihood of a Gaussian and uniform mixture, its weight found by EM (Torr and Zisserman 2000)."""

    EM_ROUNDS = 5

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        half = self.codimension / 2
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
        self.sigma = small_sample * math.sqrt(np.median(errors)) / gaussian_quantile(self.codimension, 0.5)
        return self.sigma * gaussian_quantile(self.codimension, INLIER_SHARE)

    def assumed_share(self, found: float) -> float:
        return 0.5


class RankCriterion(Criterion):
    """Takes the k closest points as inliers, for the k that is least like chance."""

    needs_scale = False

    @abstractmethod
    def log_chances(self, within: np.ndarray, others: np.ndarray) -> np.ndarray:
        """For `others` = 1, 2, ... points beyond the sample, each `within` its band with this probability."""

    def _by_rank(self, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ordered = np.maximum(np.sort(errors)[..., self.sample_size :], np.float32(FLOAT32_ERROR))
        within = np.clip(np.minimum(ordered, 1) ** np.float32(self.codimension / 2), 1e-37, 1 - 1e-6)
        return ordered, self.log_chances(within, np.arange(1, self.count - self.sample_size + 1, dtype=np.float32))

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        return self._by_rank(errors)[1].min(axis=1, initial=1e9)

    def band(self, errors: np.ndarray) -> float:
        ordered, chances = self._by_rank(errors)
        return math.sqrt(ordered[chances.argmin()] if len(ordered) else FLOAT32_ERROR) * (1 + 1e-9)

    @staticmethod
    def _log_choose(total: float, chosen: np.ndarray | float) -> np.ndarray:
        log_gamma = scipy.special.gammaln
        return log_gamma(total + 1) - log_gamma(chosen + 1) - log_gamma(total - chosen + 1)


class Acransac(RankCriterion):
    """The number of false alarms (Moisan and Stival 2004)."""

    def log_chances(self, within: np.ndarray, others: np.ndarray) -> np.ndarray:
        trials = self.count - self.sample_size  # C(n, k) C(k, s) = C(n, s) C(n - s, k - s)
        tests = math.log(self.roots * max(trials, 1)) + self._log_choose(self.count, self.sample_size)
        return (tests + self._log_choose(trials, others)).astype(np.float32) + others * np.log(within)


class Minpran(RankCriterion):
    """The probability that so many uniform outliers are so close, then least squares on them (Stewart 1995)."""

    def log_chances(self, within: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The binomial tail underflows, so it is its first term times the geometric series of its first ratio."""
        trials = self.count - self.sample_size
        first = self._log_choose(trials, others) + others * np.log(within) + (trials - others) * np.log1p(-within)
        ratio = (trials - others) / (others + 1) * within / (1 - within)
        return np.minimum(first - np.log(np.maximum(1 - ratio, 1e-30)), 0) * (ratio < 1)

    def final_loss(self, band: float) -> tuple[losses.Gain, float, float]:
        return losses.truncated_squares, band, band


class Magsac(Criterion):
    """The loss marginalized over all noise levels up to the threshold's, then reweighting (Barath et al. 2020)."""

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        cutoff = np.float32(self.threshold**2)
        return -losses.marginalized(np.minimum(errors, cutoff), cutoff, cutoff).sum(axis=1)

    def final_loss(self, band: float) -> tuple[losses.Gain, float, float]:
        return losses.marginalized, band, band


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
