"""Second thoughts about the structures that exist: restarting one, merging two, and dropping one."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from outvote._jit import kernel
from outvote.fitting.segmentation.growth import net_gain
from outvote.fitting.segmentation.kinds import Kind
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.reality import is_real
from outvote.fitting.segmentation.structure import Structure

NEARBY = 0.1  # the least prior of an outlier that a restart tries to fit
WITNESSES = 64  # of each structure, to which a joint model is fitted
BORDER_COST = 3.0  # nats for each link between two structures: parts of one structure interleave, and others don't

# No real surface is exact, so with enough points any split would pay. Each point beyond so many samples' worth
# must gain so many nats for each of its residuals.
EXACT_SAMPLES, IMPERFECTION = 8, 0.25
MOST_ALLOWANCE = 0.6  # of the smaller structure's evidence, whatever the border: distinct ones can interleave too
# Of the second structure's cost. Small parts hardly constrain a joint model, so its fitting both proves little.
MERGE_SAVING = 0.5
NESTED_COST = 2.0  # the same, for one inside the other's band: it was picked as the densest of many clumps there
LAYERED = 1.5  # links for each point, from which on two structures lie on top of each other, which no warp explains

# Pairs are many. Among more structures than this, only those that pass near each other are tried.
FEW_STRUCTURES, FAINT_ODDS = 6, 0.01
CLEAR_REFUSAL = 0.5  # nats for each point


def restart(mixture: Mixture, kinds: Sequence[Kind]) -> bool:
    """Sample afresh in and around each structure, which may have settled in a local optimum or the wrong family."""
    odds, before = mixture.blank(), list(mixture.structures)
    for row, kind in itertools.product(range(1, len(mixture.shares)), kinds):
        structure, prior = mixture.structures[row - 1], mixture.priors[row]
        votes = np.sqrt(prior) * (mixture.shares[row] + mixture.shares[OUTLIERS]) * (prior > NEARBY)
        rival = structure.rival(kind, votes, structure.core)
        if kind is not structure.kind:
            rival.refit(mixture.shares[row])
        rival.weigh(odds)
        rest = np.maximum(mixture.likelihoods - prior * mixture.odds[row], mixture.priors[OUTLIERS])
        if np.log((rest + prior * odds)[:-1] / mixture.likelihoods[:-1]).sum() > 1 + kind.cost - structure.kind.cost:
            mixture.replace(row, rival)
            mixture.share_out()
    return mixture.structures != before


def merge(mixture: Mixture, kinds: Sequence[Kind]) -> bool:
    """Join the pairs that one model explains about as well, the best first. Returns whether there were any."""
    labels, rows = mixture.labels, len(mixture.shares)
    members = {row: points for row in range(1, rows) if len(points := np.flatnonzero(labels == row))}
    borders, affinities = np.zeros((2, rows, rows))
    _relate(labels, mixture.neighbours.links, mixture.odds, borders, affinities)
    borders, affinities, offers = np.sqrt(borders * borders.T), np.maximum(affinities, affinities.T), []
    for pair in itertools.combinations(sorted(members, key=lambda row: -len(members[row])), 2):
        first, second = (mixture.structures[row - 1] for row in pair)
        sizes, few = [len(members[row]) for row in pair], len(members[pair[1]])
        if (rows > FEW_STRUCTURES and affinities[pair] < few / 2) or _is_refused(first, second, sizes):
            continue
        most = max(first.kind.family.codimension, second.kind.family.codimension)
        for kind in (kind for kind in kinds if kind.family.codimension <= most):
            offers.append((*_offer(mixture, kind, {row: members[row] for row in pair}, borders[pair]), *pair))
        if offers[-1][0] > CLEAR_REFUSAL and len(kinds) == 1:
            first.refusals[second] = sizes
    heirs: dict[int, int] = {}
    for loss, joint, large, small in sorted(offers, key=lambda offer: offer[0]):
        if loss >= 0 or not {large, small}.isdisjoint([*heirs, *heirs.values()]):
            continue
        joint.refit(shares := mixture.shares[large] + mixture.shares[small])
        if is_real(mixture, joint, shares):  # or it would be pruned, and both would be lost
            heirs[small] = large
            mixture.replace(large, joint)
    if heirs:
        mixture.remove(heirs)
    return bool(heirs)


def _is_refused(first: Structure, second: Structure, sizes: list[int]) -> bool:
    """Whether a pair was clearly distinct before, and has hardly changed since."""
    before = first.refusals.get(second, (0, 0))
    return all(abs(now - then) <= 0.2 * then for now, then in zip(sizes, before, strict=True))


@kernel
def _relate(labels: np.ndarray, links: np.ndarray, odds: np.ndarray, borders: np.ndarray, near: np.ndarray) -> None:
    """For each pair of rows, count the links between them, and the points of one that are anywhere near the other."""
    for point in range(len(labels)):
        for other in links[point]:
            borders[labels[point], labels[other] if other < len(labels) else OUTLIERS] += 1
    for row in range(len(odds)):
        for point in range(len(labels)):
            near[row, labels[point]] += odds[row, point] > FAINT_ODDS


def _offer(mixture: Mixture, kind: Kind, members: dict[int, np.ndarray], border: float) -> tuple[float, Structure]:
    """A joint structure for two rows, the larger first, and what it loses for each point of the smaller."""
    (large, many), (small, few) = members.items()
    first, second = mixture.structures[large - 1], mixture.structures[small - 1]
    # A structure can be sharp from having picked the best of its neighbour's points.
    cores = [first.core, max(math.sqrt(first.core * second.core), second.core) if border else second.core]
    witnesses = many[:WITNESSES], few[:WITNESSES]
    if border < LAYERED * len(few):
        warp = mixture.warp(kind, np.sort(np.concatenate(witnesses)) if border else witnesses[1])
        cores = [max(core, warp) for core in cores]
    votes, odds = mixture.blank(), mixture.blank()
    votes[witnesses[0]] = 1.0
    votes[witnesses[1]] = math.sqrt(len(few) / len(many)) * len(witnesses[0]) / len(witnesses[1])
    joint = first.rival(kind, votes, cores[1])
    loss = kind.cost - first.kind.cost - MERGE_SAVING * second.kind.cost
    imperfection = IMPERFECTION * kind.family.codimension * max(len(few) - EXACT_SAMPLES * kind.family.sample_size, 0)
    loss -= min(BORDER_COST * border + imperfection, MOST_ALLOWANCE * float(np.log1p(mixture.odds[small, few]).sum()))
    for (row, points), own, core in zip(members.items(), (first, second), cores, strict=True):
        for sign, structure in ((1, Structure(own.kind, own.model, core)), (-1, Structure(kind, joint.model, core))):
            structure.weigh(odds)
            loss += sign * _log_likelihood(mixture.priors, row, odds, points)
    joint.core = cores[0]
    if loss > 0 and mixture.holds(large, few):
        saving = NESTED_COST * second.kind.cost + imperfection
        loss = min(loss, _loss_without_neighbours(mixture, joint, members) - saving)
    return loss / len(few), joint


def _loss_without_neighbours(mixture: Mixture, joint: Structure, members: dict[int, np.ndarray]) -> float:
    """Within a band that is thicker than its points are apart, neighbours share their residuals and prove nothing."""
    rows, points, odds = list(members), np.concatenate(list(members.values())), mixture.blank()
    for _ in range(2):
        joint.refit(mixture.shares[rows].sum(axis=0))
    joint.weigh(odds)
    apart = sum(len(members[row]) / len(points) * mixture.odds[row, points] for row in rows)
    return float(np.log((apart + 1) / (odds[points] + 1)).sum())


@kernel
def _log_likelihood(priors: np.ndarray, row: int, odds: np.ndarray, points: np.ndarray) -> float:
    total = 0.0
    for point in points:
        total += math.log(priors[row, point] * odds[point] + priors[OUTLIERS, point])
    return total


def prune(mixture: Mixture) -> bool:
    """Drop the structures that are not worth their cost, or not beyond chance. Returns whether there were any."""
    profits = {
        row: net_gain(mixture.worth(row), mixture.sizes[row], structure.kind.family.sample_size) - structure.kind.cost
        for row, structure in enumerate(mixture.structures, 1)
    }
    dropped: list[int] = []
    for row in sorted(profits, key=profits.__getitem__):
        fails = profits[row] < 0 or not is_real(mixture, mixture.structures[row - 1], mixture.shares[row])
        # Of two that explain the same points, each is worthless only beside the other.
        if fails and all(mixture.shares[row] @ mixture.shares[other] < 1 for other in dropped):
            dropped.append(row)
    if dropped:
        mixture.remove(dict.fromkeys(dropped, OUTLIERS))
        mixture.share_out()
    return bool(dropped)
