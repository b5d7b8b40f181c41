"""Sparse sets are registered: alike tuples propose maps, which grow outwards and face a test against chance."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy

from outvote.fitting.fit import fit
from outvote.geometry.procrustes import procrustes
from outvote.models.transforms.affine import Affine
from outvote.models.transforms.rigid import Rigid
from outvote.registration.invariants import match_tuples
from outvote.registration.result import Registration, refusal
from outvote.registration.scans import Cloud

# A set may have this many points. Each of the larger one's forms dozens of tuples.
MOST_POINTS = 50_000
# This many pairs of tuples are tried
TRIED = 3000
# on this many points around them.
FIRST_POINTS = 16
# This many of the best grow to all points,
GROWN = 40
# by this factor a step.
GROWTH = 4
# On all points, a map is fitted and paired this many times.
LAST_ROUNDS = 3
# The density around a target point is that within this many neighbours.
DENSITY_NEIGHBOURS = 6
# No partner is so far that a random point would have one with more than this probability,
LARGEST_CHANCE = 0.25
# and none counts as nearer than this one. Rounded coordinates can agree exactly.
LEAST_CHANCE = 1e-6
# Two unrelated sets are expected to give this many false alarms, as a logarithm.
FALSE_ALARMS = math.log(0.01)
# A second map that pairs this share as many points fits as well,
RIVAL = 0.6
# unless it pairs fewer and the first pairs this share of the smaller set. A grid fits itself shifted, but not whole.
NEARLY_ALL = 0.9


class Pairing(NamedTuple):
    """It holds the partners that one map gives."""

    log_nfa: float
    pairs: np.ndarray


class Sets:
    """It holds two shuffled sets without repeats, and pairs them under many maps at once."""

    def __init__(self, model: Any, source: np.ndarray, target: np.ndarray) -> None:
        self.model, self.source, self.target, self.axes = model, source, target, source.shape[1]
        self.sample_size = model.family.for_widths((self.axes, self.axes)).sample_size
        self.source_tree, self.target_tree = scipy.spatial.KDTree(source), scipy.spatial.KDTree(target)
        neighbours = min(DENSITY_NEIGHBOURS, len(target) - 1)
        self.densities = neighbours / self.target_tree.query(target, [neighbours + 1])[0][:, 0] ** self.axes

    def solve(self, first: np.ndarray, second: np.ndarray, used: np.ndarray) -> np.ndarray:
        """Return the least-squares map for each row of pairs, as [linear | translation]."""
        if self.model is not Affine:
            return procrustes(self.source[first], self.target[second], used, scales=self.model is not Rigid)
        inputs = np.concatenate([self.source[first], np.ones((*first.shape, 1))], axis=2) * used[..., None]
        return (np.linalg.pinv(inputs) @ self.target[second]).swapaxes(1, 2)

    def pair(self, maps: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return each map's log NFA on its `rows`, then those rows and their partners, nearest first, and a mask."""
        moved = self.source[rows] @ maps[..., :-1].swapaxes(1, 2) + maps[:, None, :, -1]
        distances, partners = self.target_tree.query(moved)
        chances = np.maximum(self.densities[partners] * distances**self.axes, LEAST_CHANCE)
        # A target point is the partner of its nearest alone, or a map could shrink the whole source onto it.
        order = np.lexsort((chances, partners))
        rows, partners, chances = (np.take_along_axis(each, order, 1) for each in (rows, partners, chances))
        chances[:, 1:][partners[:, 1:] == partners[:, :-1]] = 1.0
        order = np.argsort(chances, axis=1)
        rows, partners, chances = (np.take_along_axis(each, order, 1) for each in (rows, partners, chances))
        alarms = self._log_false_alarms(chances)
        return alarms.min(axis=1), rows, partners, np.arange(rows.shape[1]) <= alarms.argmin(axis=1)[:, None]

    def _log_false_alarms(self, chances: np.ndarray) -> np.ndarray:
        """Return how many of all maps would give the first 1, 2, ... of these points such near partners."""
        size, count, log_factorial = self.sample_size, chances.shape[1], scipy.special.gammaln
        hits = np.maximum(np.arange(1, count + 1) - size, 0)
        tests = size * math.log(len(self.source) * len(self.target)) - math.lgamma(size + 1) + math.log(count)
        subsets = math.lgamma(count - size + 1) - log_factorial(hits + 1) - log_factorial(count - size - hits + 1)
        return np.where((hits > 0) & (chances < LARGEST_CHANCE), tests + subsets + hits * np.log(chances), np.inf)


def register_points(model: Any, clouds: tuple[Cloud, Cloud], generator: np.random.Generator) -> Registration[Any]:
    """Return the map of this kind between two sparse sets."""
    kept = [generator.permutation(np.unique(cloud.points, axis=0, return_index=True)[1]) for cloud in clouds]
    source, target = (cloud.points[rows] for cloud, rows in zip(clouds, kept, strict=True))
    name, count, size = model.family.name, len(clouds[0].given), source.shape[1] + 2 + (model is Affine)
    if (fewest := min(len(source), len(target))) < size:
        return refusal(f"No {name}: it takes {size} distinct points in each set, and one has {fewest}.", count)
    found, tried = _search(Sets(model, source, target), size)
    if not found or found[0].log_nfa > FALSE_ALARMS:
        return refusal(f"No {name}: none pairs more of the {count:,} points than chance explains.", count, tried)
    best, twin = _best_and_twin([each.pairs for each in found if each.log_nfa < FALSE_ALARMS], fewest)

    def fit_pairs(pairs: np.ndarray) -> tuple[np.ndarray, Any]:
        rows = np.column_stack([cloud.rows[own[side]] for cloud, own, side in zip(clouds, kept, pairs.T, strict=True)])
        first, second = (cloud.given[side] for cloud, side in zip(clouds, rows.T, strict=True))
        return rows, fit(model, first, second, seed=int(generator.integers(2**32)))

    pairs, result = fit_pairs(best)
    if result.model is None:
        return refusal(result.reason, count, tried)
    residuals, pairs_kept = np.full(count, np.inf), pairs[result.inliers]
    residuals[pairs[:, 0]], support = result.residuals, f"{len(pairs_kept):,} of {count:,} points"
    status, reason = "ok", f"The {name} pairs {support}, which chance does not explain."
    if result.status == "degenerate":
        status, reason = "degenerate", result.reason
    elif twin is not None:
        status, reason = "degenerate", f"One {name} pairs {support}, and another about as many: the pattern repeats."
    return Registration(
        *(status, reason, result.model, residuals, result.threshold, result.sigma, tried, np.nan, result.simpler),
        _uncertainty=result.covariance,
        twin=None if twin is None else fit_pairs(twin)[1].model,
        pairs=pairs_kept[np.argsort(pairs_kept[:, 0])],
    )


def _search(sets: Sets, size: int) -> tuple[list[Pairing], int]:
    """Return pairings, the most significant first, and how many maps were tried."""
    first, second = (rows[:TRIED] for rows in match_tuples(sets.source, sets.target, size, sets.model is Affine))
    if not (tried := len(first)):
        return [], 0
    centres, used = sets.source[first].mean(axis=1), np.ones(first.shape, bool)
    count, total = min(FIRST_POINTS, len(sets.source)), len(sets.source)
    for _ in range(math.ceil(math.log(total / count, GROWTH)) + LAST_ROUNDS):
        near = sets.source_tree.query(centres, count)[1]
        alarms, first, second, used = sets.pair(sets.solve(first, second, used), near)
        best = np.argsort(alarms)[:GROWN]
        centres, alarms, first, second, used = (each[best] for each in (centres, alarms, first, second, used))
        count = min(GROWTH * count, total)
    pairs = np.stack([first, second], axis=2)
    return [Pairing(alarm, rows[mask]) for alarm, rows, mask in zip(alarms, pairs, used, strict=True)], tried


def _best_and_twin(pairings: list[np.ndarray], fewest: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the first pairing, and another that shares few of its pairs and fits as well, if there is one."""
    best = pairings[0]
    known, needed = set(map(tuple, best.tolist())), len(best) * (1 if len(best) >= NEARLY_ALL * fewest else RIVAL)
    for other in pairings[1:]:
        if len(other) >= needed and 2 * len(known.intersection(map(tuple, other.tolist()))) < len(other):
            return best, other
    return best, None
