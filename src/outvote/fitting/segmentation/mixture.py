"""This module assigns the points to structures and outliers by expectation-maximization (EM)."""

import math

import numpy as np

from outvote._jit import kernel, stage
from outvote._jit.signatures import F32_1D, F32_2D, F64_2D, I64_1D, U16_2D
from outvote.consensus.estimator import TAIL
from outvote.fitting.segmentation.kinds import Kind
from outvote.fitting.segmentation.neighbours import Neighbours, spatial_prior
from outvote.fitting.segmentation.odds import peak
from outvote.fitting.segmentation.structure import Structure

OUTLIERS = 0  # their row; structure k has row k + 1

# An outlier has at least this prior probability, even in the midst of a structure.
LEAST_OUTLIER_PRIOR = np.float32(0.005)
# This many noise scales of a structure hold nearly all its members.
BAND = 4.0
# A wall or a floor bends by this share of its extent, which is far more than a scanner's noise.
WARP = 1 / 80
# Smaller shares than this would decay into denormal numbers, which are slow.
LEAST_SHARE = np.float32(1e-12)


class Mixture:
    """A mixture's tables have a row for each component, a column for each point, and one spare column.

    `priors` come from a point's neighbours, `odds` are the likelihood ratios of its residuals against an outlier, and
    `shares` are the posterior probabilities (the responsibilities of EM).
    """

    def __init__(self, neighbours: Neighbours, matched: bool) -> None:
        self.neighbours, self.count, self.matched = neighbours, len(neighbours.points), matched
        self.structures: list[Structure] = []
        self.likelihoods = np.ones(self.count + 1, np.float32)
        self.shares, self.odds, self.priors = np.ones((3, 1, self.count + 1), np.float32)
        self.labels = np.zeros(self.count, np.intp)  # the row of each point's largest share
        self.sizes = np.array([self.count])  # how many points have each label

    def blank(self) -> np.ndarray:
        """Return a row of zeros."""
        return np.zeros(self.count + 1, np.float32)

    def add(self, structure: Structure, shares: np.ndarray, odds: np.ndarray) -> None:
        """Let a new structure take these shares from all the others."""
        self.structures.append(structure)
        self.shares = np.concatenate([self.shares * (1 - shares), shares[None]])
        self.odds, self.priors = np.concatenate([self.odds, odds[None]]), np.zeros(self.shares.shape, np.float32)
        self.update_shares()

    def replace(self, row: int, structure: Structure) -> None:
        """Put another structure in a row."""
        self.structures[row - 1] = structure
        structure.weigh(self.odds[row])

    def remove(self, merge_map: dict[int, int]) -> None:
        """Delete rows, and give the shares of each to the row that the merge map names."""
        for row, target in merge_map.items():
            self.shares[target] += self.shares[row]
        kept = [row for row in range(len(self.shares)) if row not in merge_map]
        self.structures = [self.structures[row - 1] for row in kept[1:]]
        self.shares, self.odds, self.priors = self.shares[kept], self.odds[kept], self.priors[kept]

    def update_shares(self) -> None:
        """Update each point's shares from its residuals and from its neighbours (the E step)."""
        graph, self.sizes = self.neighbours, np.zeros(len(self.shares), np.intp)
        tables = self.priors, self.odds, self.shares, self.likelihoods
        _update_shares(graph.links, graph.isolation, *tables, self.labels, self.sizes)

    def run_em(self, rounds: int) -> None:
        """Run expectation-maximization: refit every structure and update the shares, in turns."""
        for _ in range(rounds):
            for row, structure in enumerate(self.structures, 1):
                structure.refit(self.shares[row])
                structure.weigh(self.odds[row])
            self.update_shares()

    def holds(self, row: int, points: np.ndarray) -> bool:
        """Return whether most of these points are as close to a structure as its own members are."""
        host = self.structures[row - 1]
        edge = peak(host.squared_scale, host.kind.density) * (1 + BAND**2) ** (
            -(TAIL + host.kind.family.codimension) / 2
        )
        return bool(2 * np.count_nonzero(self.odds[row, points] > edge) > len(points))

    def warp(self, kind: Kind, points: np.ndarray) -> float:
        """Return the squared distance by which a real surface through these points may depart from its model."""
        if self.matched or kind.given_scale:
            return 0.0
        return WARP**2 * _spread(self.neighbours.points, points)

    def log_likelihood_gain(self, row: int) -> float:
        """Return the log-likelihood that would be lost without a structure."""
        return _log_likelihood_gain(self.priors, self.odds, self.shares[row], self.likelihoods, row, self.blank())


@stage
def log_sum(values: F32_1D, count: int) -> float:
    """Add up logarithms of float32 numbers. A float64 holds the product of eight, so one logarithm serves them."""
    total, eighth = 0.0, count // 8
    for index in range(eighth):
        product = 1.0
        for part in range(8):
            product *= values[np.uint64(8 * index + part)]
        total += math.log(product)
    for index in range(8 * eighth, count):
        total += math.log(values[index])
    return total


@kernel
def _log_likelihood_gain(
    priors: F32_2D, odds: F32_2D, shares: F32_1D, likelihoods: F32_1D, row: int, losses: F32_1D
) -> float:
    members = 0
    for point in range(len(shares) - 1):
        if shares[point] > 0.01:
            prior = without = 0.0
            for other in range(len(priors)):
                if other != row:
                    prior, without = prior + priors[other, point], without + priors[other, point] * odds[other, point]
            losses[members], members = likelihoods[point] * prior / without, members + 1
    return log_sum(losses, members)


@kernel
def _spread(points: F64_2D, chosen: I64_1D) -> float:
    """Return the variance of some points, summed over their coordinates."""
    total = 0.0
    for first in range(len(chosen)):
        for axis in range(points.shape[1]):
            # They are in random order, so each and the one before it are a random pair.
            total += (points[chosen[first], axis] - points[chosen[first - 1], axis]) ** 2
    return total / (2 * len(chosen))


@kernel
def _update_shares(
    links: U16_2D,
    isolation: F32_1D,
    priors: F32_2D,
    odds: F32_2D,
    shares: F32_2D,
    likelihoods: F32_1D,
    labels: I64_1D,
    sizes: I64_1D,
) -> None:
    for row in range(len(shares)):
        spatial_prior(links, isolation, shares[row], priors[row])
    count, largest = len(labels), shares[OUTLIERS]
    for point in range(count):
        likelihoods[point] = largest[point] = 0.0
        priors[OUTLIERS, point] += LEAST_OUTLIER_PRIOR
    for row in range(len(shares)):
        for point in range(count):
            value = priors[row, point] * odds[row, point]
            likelihoods[point] += value
            labels[point] = row if value > largest[point] else labels[point]
            largest[point] = max(largest[point], value)
    for row in range(len(shares)):
        for point in range(count):
            shares[row, point] = max(priors[row, point] * odds[row, point] / likelihoods[point], LEAST_SHARE)
    for label in labels:
        sizes[label] += 1
