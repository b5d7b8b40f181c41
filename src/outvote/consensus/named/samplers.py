"""The samplers that users ask for by name. Each writes a round of samples into `job.plan`, for the engine to draw."""

import math

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.consensus.randomness import random_below, reserve_random
from outvote.consensus.searching.sampling import all_inliers
from outvote.consensus.workspace import CAPACITY, QUALITY, Handle, Job, Workspace

HORIZON = 200_000  # PROSAC's T_N: samples after which it draws as the uniform sampler does
LEAST_CHANCE = 0.05  # of an outlier agreeing with a wrong model: PROSAC's authors advise a pessimistic figure
LEAST_PRIOR = 0.01
REDRAWS = 8  # of a point that its sample already holds; a repeat that remains only wastes the sample
SAMPLES_PER_DOUBLING = 256  # of NAPSAC's neighbourhood
LEAST_SUPPORT = 4  # samples' worth; a model with less may fit one neighbourhood, whose samples all look clean
FIRST_RANK = 1.5  # samples' worth of points: the mean rank of a neighbour, at first


class Sampler:
    """Chooses samples of `size` among the `count` points of a workspace. This one finds every subset as likely."""

    needs_quality = False

    def __init__(self, space: Workspace, count: int, size: int) -> None:
        self.space, self.count, self.size, self.drawn = space, count, size, 0
        space.job["guided"] = False
        self.prepare()

    def prepare(self) -> None:
        """Optional: work that all rounds share."""

    def plan(self, space: Workspace, samples: int) -> None:
        """Say which samples to draw next. Left alone, the engine draws uniformly."""

    def odds(self, inliers: np.ndarray, chance: float) -> float:
        """The probability of a sample without outliers, given the mask, and how often an outlier would be in it."""
        return _clean_odds(int(np.count_nonzero(inliers)), self.count, self.size)


@kernel
def _clean_odds(inliers: int, count: int, size: int) -> float:
    return all_inliers(inliers, count, size)


class Prosac(Sampler):
    """From a pool of the best points that grows as sampling goes on (Chum and Matas 2005)."""

    needs_quality = True

    def prepare(self) -> None:
        self.schedule = np.array([self.size, 1])  # the pool's size, and the last sample that is drawn from it

    def plan(self, space: Workspace, samples: int) -> None:
        _plan_progressively(space.handle, samples, self.drawn, self.schedule)
        self.drawn += samples

    def odds(self, inliers: np.ndarray, chance: float) -> float:
        """Those of the best pool whose support is not random."""
        return _best_pool_odds(self.space.handle, inliers, min(max(chance, LEAST_CHANCE), 1.0))


@kernel
def _plan_progressively(handle: Handle, samples: int, drawn: int, schedule: np.ndarray) -> None:
    job, size, pool, last = handle[0], handle[0].family.sample_size, schedule[0], schedule[1]
    for sample in range(samples):
        if drawn + sample >= last and pool < job.count:
            growth = all_inliers(pool + 1, job.count, size) - all_inliers(pool, job.count, size)
            pool, last = pool + 1, last + math.ceil(HORIZON * growth)
        ranks, growing = job.plan[samples - 1 - sample], int(drawn + sample < last)
        ranks[size - 1] = pool - 1  # every sample holds the newest point, while there is one
        _draw_distinct(job, ranks, size - growing, pool - growing)
        for member in range(size):
            ranks[member] = job.ranking[ranks[member]]
    schedule[0], schedule[1], job.planned = pool, last, samples


@subkernel
def _draw_distinct(job: Job, chosen: np.ndarray, size: int, pool: int) -> None:
    """By Floyd's method."""
    first = reserve_random(job, size)
    for member in range(size):
        newest = pool - size + member
        chosen[member] = random_below(first, member, newest + 1)
        if _is_repeat(chosen, member):
            chosen[member] = newest


@subkernel
def _is_repeat(chosen: np.ndarray, member: int) -> bool:
    repeats = False
    for earlier in range(member):
        repeats |= chosen[earlier] == chosen[member]
    return repeats


@kernel
def _best_pool_odds(handle: Handle, inliers: np.ndarray, chance: float) -> float:
    job, size, support, best, least_share = handle[0], handle[0].family.sample_size, 0, 0.0, 0.0
    for pool in range(1, job.count + 1):
        support += inliers[job.ranking[pool - 1]]
        if support > max(least_share * pool, size):
            by_chance = chance * (pool - size)
            real = support - size > by_chance + 1.645 * math.sqrt(by_chance * (1 - chance)) + 1
            odds = all_inliers(support, pool, size)
            if real and odds > best:
                best, least_share = odds, odds ** (1 / size)
    return best


class Guided(Sampler):
    """In proportion to each point's prior probability of being right (Tordoff and Murray 2005)."""

    needs_quality = True

    def prepare(self) -> None:
        priors = self.space.table[QUALITY, : self.count].copy()
        if not 0 <= priors.min() <= priors.max() <= 1:  # no probabilities, so only their order counts
            priors[self.space.ranking[: self.count]] = 1 - (np.arange(self.count) + 0.5) / self.count
        self.priors = priors.clip(LEAST_PRIOR, 1 - LEAST_PRIOR)
        self.totals = self.priors.cumsum()

    def plan(self, space: Workspace, samples: int) -> None:
        _plan_in_proportion(space.handle, samples, self.totals)

    def odds(self, inliers: np.ndarray, chance: float) -> float:
        return _clean_odds(round(self.count * (self.priors @ inliers) / self.totals[-1]), self.count, self.size)


@kernel
def _plan_in_proportion(handle: Handle, samples: int, totals: np.ndarray) -> None:
    job = handle[0]
    for sample in range(samples):
        for member in range(job.family.sample_size):
            for _ in range(REDRAWS):
                target = totals[-1] * random_below(reserve_random(job, 1), 0, 1 << 30) / (1 << 30)
                job.plan[sample, member] = min(np.searchsorted(totals, target), len(totals) - 1)
                if not _is_repeat(job.plan[sample], member):
                    break
    job.planned = samples


class Napsac(Sampler):
    """A point and some of its neighbours (Myatt et al. 2002). The neighbourhood widens until it is everything.

    Each neighbour is the nearest of some random points, which takes no tree. The fewer they are, the farther it lies.
    """

    def prepare(self) -> None:
        self.history = np.empty((0, self.size), np.int16)

    def plan(self, space: Workspace, samples: int) -> None:
        _plan_among_neighbours(space.handle, samples, len(self.history))
        self.history = np.concatenate([self.history, space.job["plan"][:samples, : self.size]])

    def odds(self, inliers: np.ndarray, chance: float) -> float:
        """As seen in the samples so far, leaving out the one that gave the model."""
        clean = int(np.count_nonzero(inliers.take(self.history.T).all(axis=0))) - 1
        if np.count_nonzero(inliers) < LEAST_SUPPORT * self.size:
            clean = 0
        return max(clean / max(len(self.history), 1), super().odds(inliers, chance))


@kernel
def _plan_among_neighbours(handle: Handle, samples: int, drawn: int) -> None:
    job, size = handle[0], handle[0].family.sample_size
    for sample in range(samples):
        chosen, doublings = job.plan[samples - 1 - sample], min((drawn + sample) // SAMPLES_PER_DOUBLING, 16)
        rivals = int(job.count / (FIRST_RANK * size)) >> doublings
        _draw_distinct(job, chosen, size, job.count)
        if rivals > 1:
            # The table is shuffled, so its stretches are random subsets. They follow one another from a random start.
            start = int(np.int64(random_below(reserve_random(job, 1), 0, job.count - (size - 1) * rivals + 1)))
            for member in range(1, size):
                chosen[member] = _nearest(job, chosen[0], start + (member - 1) * rivals, rivals)
    job.planned = samples


@subkernel
def _nearest(job: Job, point: int, start: int, count: int) -> int:
    """Of so many columns from `start` on, the nearest to `point` but for itself."""
    distances = job.scratch32[0]
    for row in range(job.family.width):
        here, values = job.table32[row, point], job.table32[row][start:]
        for index in range(count):
            distances[index] = (distances[index] if row else np.float32(0)) + (values[index] - here) ** 2
    if start <= point < start + count:
        distances[point - start] = np.inf
    # The bits of a positive float order as it does. With the index in the last ones, a plain minimum finds both.
    bits, least = distances.view(np.int32), np.int32(2**31 - 1)
    for index in range(count):
        least = min(least, np.int32(bits[index] & -CAPACITY | index))
    return start + int(least) % CAPACITY


SAMPLERS: dict[str, type[Sampler]] = {"uniform": Sampler, "prosac": Prosac, "guided": Guided, "napsac": Napsac}
