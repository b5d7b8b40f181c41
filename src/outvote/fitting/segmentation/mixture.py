"""Sharing the points out among structures and outliers, by expectation-maximization."""

import numpy as np

from outvote._jit import kernel
from outvote.fitting.segmentation.neighbours import Neighbours
from outvote.fitting.segmentation.structure import TAIL, THICK, Kind, Structure

OUTLIERS = 0  # their row; structure k has row k + 1

STRAYS = 0.005  # the least prior of an outlier, even in the midst of a structure
LONELY = 4.0  # added to it for a match without neighbours: a model that has room to turn picks up such mismatches
BAND = 4.0  # widths of a structure, which hold nearly all its members
THICKER = 5.0  # times the noise of the sharper structures
WARP = 1 / 80  # of its extent: a wall or a floor bends by far more than a scanner's noise
SURROUNDINGS = 2.0  # times the median distance of a structure's members from their middle


class Mixture:
    """Its tables have a row for each component and a column for each point, and then a spare one.

    `priors` are what a point's neighbours suggest, `odds` what its residual does, and `shares` the posterior.
    """

    def __init__(self, neighbours: Neighbours, matched: bool) -> None:
        self.neighbours, self.count, self.matched = neighbours, len(neighbours.points), matched
        self.strays = np.append(STRAYS + matched * LONELY * neighbours.loneliness, 0).astype(np.float32)
        self.structures: list[Structure] = []
        self.likelihoods = np.ones(self.count + 1, np.float32)
        self.shares, self.odds, self.priors = np.ones((3, 1, self.count + 1), np.float32)
        self.labels = np.zeros(self.count, np.intp)  # the row of each point's largest share

    def blank(self) -> np.ndarray:
        """A row of zeros."""
        return np.zeros(self.count + 1, np.float32)

    def add(self, structure: Structure, shares: np.ndarray, odds: np.ndarray) -> None:
        """Let a new structure take these shares from all the others."""
        self.structures.append(structure)
        self.shares = np.vstack([self.shares * (1 - shares), shares])
        self.odds, self.priors = np.vstack([self.odds, odds]), np.zeros_like(self.shares)
        self.share_out()

    def replace(self, row: int, structure: Structure) -> None:
        """Put another structure in a row."""
        self.structures[row - 1] = structure
        structure.weigh(self.odds[row])

    def remove(self, heirs: dict[int, int]) -> None:
        """Delete rows, and give the shares of each to its heir."""
        for row, heir in heirs.items():
            self.shares[heir] += self.shares[row]
        kept = [row for row in range(len(self.shares)) if row not in heirs]
        self.structures = [self.structures[row - 1] for row in kept[1:]]
        self.shares, self.odds, self.priors = self.shares[kept], self.odds[kept], self.priors[kept]

    def share_out(self) -> None:
        """Update each point's shares from its residuals and from its neighbours."""
        self.neighbours.poll(self.shares, self.priors)
        self.priors[OUTLIERS] += self.strays
        _share_out(self.priors, self.odds, self.shares, self.likelihoods, self.labels)

    def settle(self, rounds: int) -> None:
        """Refit every structure and share the points out again, in turns."""
        for _ in range(rounds):
            for row, structure in enumerate(self.structures, 1):
                structure.refit(self.shares[row])
                structure.weigh(self.odds[row])
            self.share_out()

    def is_real(self, structure: Structure, shares: np.ndarray) -> bool:
        """Whether a structure is beyond chance among the points that no other has: all, or those around it."""
        unclaimed, members, points = self.shares[OUTLIERS] + shares, shares[:-1] > 0.5, self.neighbours.points
        if not members.any() or self.is_clutter(structure):
            return False
        significant = structure.is_significant(unclaimed)
        if not self.matched:
            # With the others' points gone, a sliver of a band or the wall between two holes would stand out.
            hosts = (row for row, other in enumerate(self.structures, 1) if 4 * structure.core < other.core < THICK**2)
            doubtful = structure.core > (2 * THICK) ** 2 or any(self.holds(row, members.nonzero()[0]) for row in hosts)
            return significant and (not doubtful or structure.is_significant(self.blank() + 1, around=True))
        if significant:
            return True
        # Chance has far fewer tries within one place than across the data. Pairing at random shows what it does there.
        distances = np.square(points - points[members].mean(axis=0)).sum(axis=1)
        unclaimed[:-1] *= distances < SURROUNDINGS**2 * np.median(distances[members])
        return structure.is_significant(unclaimed)

    def holds(self, row: int, points: np.ndarray) -> bool:
        """Whether most of these points are as close to a structure as its own members are."""
        host = self.structures[row - 1]
        edge = host.kind.peak(host.core) * (1 + BAND**2) ** (-(TAIL + host.kind.family.codimension) / 2)
        return bool(2 * np.count_nonzero(self.odds[row, points] > edge) > len(points))

    def is_clutter(self, structure: Structure) -> bool:
        """Whether a structure is thick, and far thicker than the noise that the others show: a layer of things."""
        if structure.core < THICK**2 or structure.kind.given_core:
            return False
        sizes = np.bincount(self.labels, minlength=len(self.shares))[1:]
        sharper = [THICKER**2 * other.core < structure.core for other in self.structures]
        return sizes[sharper].sum() > sizes.sum() / 4 if sharper else False

    def warp(self, kind: Kind, points: np.ndarray) -> float:
        """The squared distance by which a real surface through these points may depart from its model."""
        if kind.family.paired_from or kind.given_core:
            return 0.0
        return WARP**2 * _spread(self.neighbours.points, points)

    def worth(self, row: int) -> float:
        """The log-likelihood that would be lost without a structure."""
        members = np.flatnonzero(self.shares[row, :-1] > 0.01)
        priors = self.priors[:, members]
        priors[row] = 0.0
        without = (priors * self.odds[:, members]).sum(axis=0) / priors.sum(axis=0)
        return float(np.log(self.likelihoods[members] / without).sum())


@kernel
def _spread(points: np.ndarray, chosen: np.ndarray) -> float:
    """The variance of some points, summed over their coordinates."""
    total = 0.0
    for first in range(len(chosen)):
        for axis in range(points.shape[1]):
            # They are in random order, so each and the one before it are a random pair.
            total += (points[chosen[first], axis] - points[chosen[first - 1], axis]) ** 2
    return total / (2 * len(chosen))


@kernel
def _share_out(
    priors: np.ndarray, odds: np.ndarray, shares: np.ndarray, likelihoods: np.ndarray, labels: np.ndarray
) -> None:
    count, largest = len(labels), shares[OUTLIERS]
    for point in range(count):
        likelihoods[point] = largest[point] = 0.0
    for row in range(len(shares)):
        for point in range(count):
            value = priors[row, point] * odds[row, point]
            likelihoods[point] += value
            labels[point] = row if value > largest[point] else labels[point]
            largest[point] = max(largest[point], value)
    for row in range(len(shares)):
        for point in range(count):
            # Tiny shares would decay into denormal numbers, which are slow.
            shares[row, point] = max(priors[row, point] * odds[row, point] / likelihoods[point], np.float32(1e-12))
