"""Users ask for these samplers by name. Each writes a round of samples into the plan, for the engine to draw."""

import math

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import BOOL_1D, F64_1D, I64_1D
from outvote.consensus.randomness import random_below, reserve_random
from outvote.consensus.search.sampling import all_inliers
from outvote.consensus.state import CAPACITY, PointSet, Workspace
from outvote.spatial.distances import squared_distances

# This is PROSAC's T_N: after so many samples it draws as the uniform sampler does.
HORIZON = 200_000
# An outlier agrees with a wrong model at least this often. PROSAC's authors advise a pessimistic figure.
LEAST_CHANCE = 0.05
# No point's prior probability is nearer to 0 or 1 than this, so that any may be drawn and any may be wrong.
LEAST_PRIOR = 0.01
# A point that its sample already holds is drawn again this often. A repeat that remains only wastes the sample.
REDRAWS = 8
# NAPSAC's neighbourhood doubles after this many samples.
SAMPLES_PER_DOUBLING = 256
# A model with fewer samples' worth of inliers than this may fit one neighbourhood, whose samples all look clean.
LEAST_SUPPORT = 4
# At first, a neighbour's mean rank is this many samples' worth of points.
FIRST_RANK = 1.5
# It is at least the points over this number, or else the samples of a long input would be too cramped to extrapolate.
MOST_CANDIDATES = 128


class Sampler:
    """It chooses samples of `size` among the `count` points of the data. This one finds every subset as likely."""

    needs_quality = False

    def __init__(self, space: Workspace) -> None:
        self.space, self.data, self.count, self.size = space, space.data, space.data.count, space.family.sample_size
        self.data.is_ranked, self.drawn = False, 0
        self.prepare()

    def prepare(self) -> None:
        """Optionally do the work that all rounds share."""

    def plan(self, samples: int) -> None:
        """Say which samples to draw next. Left alone, the engine draws uniformly."""

    def clean_probability(self, inliers: np.ndarray, chance: float) -> float:
        """Return that of a sample without outliers, given their mask, and how often an outlier would be in it."""
        return all_inliers(int(np.count_nonzero(inliers)), self.count, self.size)

    def _with_room(self, samples: int) -> PointSet:
        if len(self.data.plan) < samples:
            self.data.plan = np.empty((samples, self.size), np.int16)
        return self.data


class Prosac(Sampler):
    """PROSAC draws from a pool of the best points that grows as sampling goes on (Chum and Matas 2005)."""

    needs_quality = True

    def prepare(self) -> None:
        self.schedule = np.array([self.size, 1])  # the pool's size, and the last sample that is drawn from it

    def plan(self, samples: int) -> None:
        _plan_progressively(self._with_room(samples), samples, self.drawn, self.schedule)
        self.drawn += samples

    def clean_probability(self, inliers: np.ndarray, chance: float) -> float:
        """Return that of the best pool whose support is not random."""
        return _best_pool_probability(self.data, inliers, min(max(chance, LEAST_CHANCE), 1.0))


@kernel
def _plan_progressively(points: PointSet, samples: int, drawn: int, schedule: I64_1D) -> None:
    size, pool, last = points.family.sample_size, schedule[0], schedule[1]
    for sample in range(samples):
        if drawn + sample >= last and pool < points.count:
            growth = all_inliers(pool + 1, points.count, size) - all_inliers(pool, points.count, size)
            pool, last = pool + 1, last + math.ceil(HORIZON * growth)
        ranks, growing = points.plan[samples - 1 - sample], int(drawn + sample < last)
        ranks[size - 1] = pool - 1  # every sample holds the newest point, while there is one
        _draw_distinct(points, ranks, size - growing, pool - growing)
        for member in range(size):
            ranks[member] = points.ranking[ranks[member]]
    schedule[0], schedule[1], points.plan_count = pool, last, samples


@subkernel
def _draw_distinct(points: PointSet, chosen: np.ndarray, size: int, pool: int) -> None:
    """Draw by Floyd's method."""
    first = reserve_random(points, size)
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
def _best_pool_probability(points: PointSet, inliers: BOOL_1D, chance: float) -> float:
    size, support, best, least_share = points.family.sample_size, 0, 0.0, 0.0
    for pool in range(1, points.count + 1):
        support += inliers[points.ranking[pool - 1]]
        if support > max(least_share * pool, size):
            by_chance = chance * (pool - size)
            real = support - size > by_chance + 1.645 * math.sqrt(by_chance * (1 - chance)) + 1
            probability = all_inliers(support, pool, size)
            if real and probability > best:
                best, least_share = probability, probability ** (1 / size)
    return best


class Guided(Sampler):
    """It draws in proportion to each point's prior probability of being right (Tordoff and Murray 2005)."""

    needs_quality = True

    def prepare(self) -> None:
        priors = self.space.quality[self.data.origins[: self.count]]
        if not 0 <= priors.min() <= priors.max() <= 1:  # no probabilities, so only their order counts
            priors[self.data.ranking[: self.count]] = 1 - (np.arange(self.count) + 0.5) / self.count
        self.priors = priors.clip(LEAST_PRIOR, 1 - LEAST_PRIOR)
        self.totals = self.priors.cumsum()

    def plan(self, samples: int) -> None:
        _plan_in_proportion(self._with_room(samples), samples, self.totals)

    def clean_probability(self, inliers: np.ndarray, chance: float) -> float:
        return all_inliers(round(self.count * (self.priors @ inliers) / self.totals[-1]), self.count, self.size)


@kernel
def _plan_in_proportion(points: PointSet, samples: int, totals: F64_1D) -> None:
    for sample in range(samples):
        for member in range(points.family.sample_size):
            for _ in range(REDRAWS):
                target = totals[-1] * random_below(reserve_random(points, 1), 0, 1 << 30) / (1 << 30)
                points.plan[sample, member] = min(np.searchsorted(totals, target), len(totals) - 1)
                if not _is_repeat(points.plan[sample], member):
                    break
    points.plan_count = samples


class Napsac(Sampler):
    """NAPSAC draws a point and some of its neighbours (Myatt et al. 2002), from an ever wider neighbourhood.

    Each neighbour is the nearest of some random points, which takes no tree. The fewer they are, the farther it lies.
    """

    def prepare(self) -> None:
        self.history = np.empty((0, self.size), np.int16)

    def plan(self, samples: int) -> None:
        _plan_among_neighbours(self._with_room(samples), samples, len(self.history))
        self.history = np.concatenate([self.history, self.data.plan[:samples]])

    def clean_probability(self, inliers: np.ndarray, chance: float) -> float:
        """Return the share among the samples so far, leaving out the one that gave the model."""
        clean = int(np.count_nonzero(inliers.take(self.history.T).all(axis=0))) - 1
        if np.count_nonzero(inliers) < LEAST_SUPPORT * self.size:
            clean = 0
        return max(clean / max(len(self.history), 1), super().clean_probability(inliers, chance))


@kernel
def _plan_among_neighbours(points: PointSet, samples: int, drawn: int) -> None:
    size = points.family.sample_size
    for sample in range(samples):
        chosen, doublings = points.plan[samples - 1 - sample], min((drawn + sample) // SAMPLES_PER_DOUBLING, 16)
        candidates = min(int(points.count / (FIRST_RANK * size)), MOST_CANDIDATES) >> doublings
        _draw_distinct(points, chosen, size, points.count)
        if candidates > 1:
            # The table is shuffled, so its stretches are random subsets. They follow one another from a random start.
            start = int(
                np.int64(random_below(reserve_random(points, 1), 0, points.count - (size - 1) * candidates + 1))
            )
            for member in range(1, size):
                chosen[member] = _nearest(points, chosen[0], start + (member - 1) * candidates, candidates)
    points.plan_count = samples


@subkernel
def _nearest(points: PointSet, point: int, start: int, count: int) -> int:
    """Return the nearest to `point`, but for itself, among so many columns from `start` on."""
    distances = points.scratch.values32[0][:count]
    squared_distances(points.coordinates32, point, points.coordinates32, start, distances)
    if start <= point < start + count:
        distances[point - start] = np.inf
    # The bits of a positive float order as it does. With the index in the last ones, a plain minimum finds both.
    bits, least = distances.view(np.int32), np.int32(2**31 - 1)
    for index in range(count):
        least = min(least, np.int32(bits[index] & -CAPACITY | index))
    return start + int(least) % CAPACITY


SAMPLERS: dict[str, type[Sampler]] = {"uniform": Sampler, "prosac": Prosac, "guided": Guided, "napsac": Napsac}
