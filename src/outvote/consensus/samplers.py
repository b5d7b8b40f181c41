"""The samplers that users ask for by name. Each plans a round of samples, which the kernels then draw."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from outvote.consensus.workspace import QUALITY, Workspace


class Sampler(ABC):
    """Chooses samples of `size` among the first `count` columns of a workspace's table."""

    needs_quality = False

    def __init__(self, space: Workspace, count: int, size: int, width: int, seed: int) -> None:
        self.points, self.quality = space.table[:width, :count].T, space.table[QUALITY, :count]
        self.ranking = space.ranking[:count].copy()
        self.count, self.size, self.drawn = count, size, 0
        self.generator = np.random.default_rng(seed)
        self.prepare()

    def plan(self, space: Workspace, samples: int) -> None:
        """Tell the kernels which samples to draw next."""
        space.job["plan"][:samples, : self.size] = self.draw(samples)
        space.job["planned"] = samples
        self.drawn += samples

    def prepare(self) -> None:  # noqa: B027
        """Optional: work that all rounds share."""

    @abstractmethod
    def draw(self, samples: int) -> np.ndarray:
        """The columns of the next samples, one sample a row."""

    def odds(self, inliers: np.ndarray, chance: float) -> float:
        """The probability of a sample without outliers, given the mask, and how often an outlier would be in it."""
        return float(self._all_inliers(np.count_nonzero(inliers), self.count))

    def _all_inliers(self, inliers: Any, pool: Any) -> np.ndarray:
        return np.prod([np.maximum(inliers - drawn, 0) / (pool - drawn) for drawn in range(self.size)], axis=0)

    def _distinct(self, pools: np.ndarray, size: int) -> np.ndarray:
        """For each pool, `size` different numbers below it, by Floyd's method."""
        chosen = np.empty((size, len(pools)), np.intp)
        for member in range(size):
            last = pools - size + member
            picks = self.generator.integers(last + 1)
            chosen[member] = np.where((chosen[:member] == picks).any(axis=0), last, picks)
        return chosen.T


class Uniform(Sampler):
    """Every subset is as likely."""

    def draw(self, samples: int) -> np.ndarray:
        return self._distinct(np.full(samples, self.count), self.size)


class Prosac(Sampler):
    """From a pool of the best points that grows as sampling goes on (Chum and Matas 2005)."""

    needs_quality = True
    HORIZON = 200_000  # the paper's T_N: samples after which it draws as the uniform sampler does
    LEAST_CHANCE = 0.05  # of an outlier agreeing with a wrong model: the paper advises a pessimistic figure

    def prepare(self) -> None:
        self.pools = np.arange(self.size, self.count + 1)
        expected = self.HORIZON * self._all_inliers(self.pools, self.count)
        self.last_sample = 1 + np.cumsum(np.ceil(np.diff(expected, prepend=expected[0])))

    def draw(self, samples: int) -> np.ndarray:
        stage = np.searchsorted(self.last_sample, self.drawn + 1 + np.arange(samples))
        ranks = self._distinct(np.full(samples, self.count), self.size)
        newest = self.pools[stage[growing := stage < len(self.pools)]] - 1
        ranks[growing] = np.column_stack([self._distinct(newest, self.size - 1), newest])
        return self.ranking[ranks]

    def odds(self, inliers: np.ndarray, chance: float) -> float:
        """Those of the best pool whose support is not random."""
        support, others = np.cumsum(inliers[self.ranking])[self.size - 1 :], self.pools - self.size
        chance = min(max(chance, self.LEAST_CHANCE), 1.0)
        real = support - self.size > chance * others + 1.645 * np.sqrt(chance * (1 - chance) * others) + 1
        return float(np.max(self._all_inliers(support, self.pools), where=real, initial=0.0))


class Guided(Sampler):
    """In proportion to each point's prior probability of being right (Tordoff and Murray 2005)."""

    needs_quality = True
    LEAST_PRIOR = 0.01
    REDRAWS = 8  # of a point that its sample already holds; a repeat that remains only wastes the sample

    def prepare(self) -> None:
        self.priors = self.quality.copy()
        if not np.all((self.priors >= 0) & (self.priors <= 1)):  # no probabilities, so only their order counts
            self.priors[self.ranking] = 1 - (np.arange(self.count) + 0.5) / self.count
        self.priors = np.clip(self.priors, self.LEAST_PRIOR, 1 - self.LEAST_PRIOR)
        self.shares = self.priors / self.priors.sum()

    def draw(self, samples: int) -> np.ndarray:
        chosen = self.generator.choice(self.count, (samples, self.size), p=self.shares)
        for _ in range(self.REDRAWS):
            chosen.sort(axis=1)
            repeated = chosen[:, 1:] == chosen[:, :-1]
            if not repeated.any():
                break
            chosen[:, 1:][repeated] = self.generator.choice(self.count, np.count_nonzero(repeated), p=self.shares)
        return chosen

    def odds(self, inliers: np.ndarray, chance: float) -> float:
        return float(self._all_inliers(self.count * self.shares[inliers].sum(), self.count))


class Napsac(Sampler):
    """A point and some of its neighbours (Myatt et al. 2002). The neighbourhood widens until it is everything."""

    SAMPLES_PER_DOUBLING = 256
    MOST_NEIGHBOURS = 512

    def prepare(self) -> None:
        from scipy.spatial import KDTree  # slow to import

        self.tree = KDTree(self.points)
        self.history: list[np.ndarray] = []

    def draw(self, samples: int) -> np.ndarray:
        doublings = np.minimum((self.drawn + np.arange(samples)) // self.SAMPLES_PER_DOUBLING, 16)
        reach = (3 * self.size) << doublings
        chosen = self._distinct(np.full(samples, self.count), self.size)
        local = reach <= min(self.MOST_NEIGHBOURS, self.count - 1)
        if local.any() and self.size > 1:
            neighbours = self.tree.query(self.points[chosen[local, 0]], int(reach[local].max()) + 1)[1]
            places = 1 + self._distinct(reach[local], self.size - 1)
            chosen[local, 1:] = np.take_along_axis(neighbours, places, axis=1)
        self.history.append(chosen)
        return chosen

    def odds(self, inliers: np.ndarray, chance: float) -> float:
        """As seen in the samples so far, leaving out the one that gave the model."""
        clean = sum(np.count_nonzero(inliers[chosen].all(axis=1)) for chosen in self.history)
        return max((clean - 1) / max(self.drawn, 1), super().odds(inliers, chance))


SAMPLERS: dict[str, type[Sampler]] = {"uniform": Uniform, "prosac": Prosac, "guided": Guided, "napsac": Napsac}
