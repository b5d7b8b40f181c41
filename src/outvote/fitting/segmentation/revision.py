"""This module revises the structures of a mixture: it restarts one, merges two, or prunes one."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_1D, F32_2D, F64_2D, I64_1D, U16_2D
from outvote.fitting.segmentation.growth import net_gain
from outvote.fitting.segmentation.kinds import Kind
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.scans.merging import FOLD
from outvote.fitting.segmentation.structure import Structure
from outvote.fitting.segmentation.validation import is_valid

# A restart tries to fit the outliers that have at least this prior for the structure.
NEARBY = 0.1
# A joint model is fitted to this many members of each structure.
REPRESENTATIVES = 64
# Each link between two structures costs this many nats: parts of one structure interleave, and others don't.
BORDER_COST = 3.0

# Each point must gain this many nats a residual. No real surface is exact, so with enough points any split would pay.
IMPERFECTION = 0.25
# Border and imperfection take at most this share of the smaller one's evidence: distinct ones can interleave too.
MOST_ALLOWANCE = 0.6
# A merge saves this many costs if one structure lies in the other's band, where it was the densest of many clumps.
NESTED_COST = 2.0
# With this many links for each point, two structures lie on top of each other, which no warp explains.
LAYERED = 1.5

# A point is near a structure if it has at least this likelihood ratio for it, against an outlier.
# Only pairs that pass near each other are tried.
FAINT_ODDS = 0.1
# A pair that loses this many nats for each point is not tried again until it changes.
CLEAR_REFUSAL = 0.5


def restart(mixture: Mixture, kinds: Sequence[Kind]) -> bool:
    """Sample afresh in and around each structure, which may have settled in a local optimum or the wrong family."""
    odds, before = mixture.blank(), list(mixture.structures)
    for row, kind in itertools.product(range(1, len(mixture.shares)), kinds):
        structure, prior = mixture.structures[row - 1], mixture.priors[row]
        weights = np.sqrt(prior) * (mixture.shares[row] + mixture.shares[OUTLIERS]) * (prior > NEARBY)
        rival = structure.rival(kind, weights, structure.squared_scale)
        if kind is not structure.kind:
            rival.refit(mixture.shares[row])
        rival.weigh(odds)
        rest = np.maximum(mixture.likelihoods - prior * mixture.odds[row], mixture.priors[OUTLIERS])
        if np.log((rest + prior * odds)[:-1] / mixture.likelihoods[:-1]).sum() > 1 + kind.cost - structure.kind.cost:
            mixture.replace(row, rival)
            mixture.update_shares()
    return mixture.structures != before


def merge(mixture: Mixture, kinds: Sequence[Kind]) -> bool:
    """Join the pairs that one model explains about as well, the best first. Return whether there were any."""
    labels, rows = mixture.labels, len(mixture.shares)
    members = {row: points for row in range(1, rows) if len(points := (labels == row).nonzero()[0])}
    borders, affinities = np.zeros((2, rows, rows))
    _relate(labels, mixture.neighbours.links, mixture.odds, borders, affinities)
    borders, affinities, candidates = np.sqrt(borders * borders.T), np.maximum(affinities, affinities.T), []
    for pair in itertools.combinations(sorted(members, key=lambda row: -len(members[row])), 2):
        first, second = (mixture.structures[row - 1] for row in pair)
        sizes, few = [len(members[row]) for row in pair], len(members[pair[1]])
        if affinities[pair] < few / 2 or _is_refused(first, second, sizes):
            continue
        most = max(first.kind.family.codimension, second.kind.family.codimension)
        for kind in (kind for kind in kinds if kind.family.codimension <= most):
            candidates.append(
                (*_merge_candidate(mixture, kind, {row: members[row] for row in pair}, borders[pair]), *pair)
            )
        if candidates[-1][0] > CLEAR_REFUSAL and len(kinds) == 1:
            first.refusals[second] = sizes
    merge_map: dict[int, int] = {}
    for loss, joint, large, small in sorted(candidates, key=lambda candidate: candidate[0]):
        if loss >= 0 or not {large, small}.isdisjoint([*merge_map, *merge_map.values()]):
            continue
        joint.refit(shares := mixture.shares[large] + mixture.shares[small])
        if is_valid(mixture, joint, shares):  # or it would be pruned, and both would be lost
            merge_map[small] = large
            mixture.replace(large, joint)
    if merge_map:
        mixture.remove(merge_map)
    return bool(merge_map)


def _is_refused(first: Structure, second: Structure, sizes: list[int]) -> bool:
    """Return whether a pair was clearly distinct before, and has hardly changed since."""
    before = first.refusals.get(second)
    return before is not None and all(abs(now - then) <= 0.2 * then for now, then in zip(sizes, before, strict=True))


@kernel
def _relate(labels: I64_1D, links: U16_2D, odds: F32_2D, borders: F64_2D, near: F64_2D) -> None:
    """Count the links between each pair of rows, and the points of one that are anywhere near the other."""
    for point in range(len(labels)):
        for other in links[point]:
            borders[labels[point], labels[other] if other < len(labels) else OUTLIERS] += 1
    for row in range(len(odds)):
        for point in range(len(labels)):
            near[row, labels[point]] += odds[row, point] > FAINT_ODDS


def _merge_candidate(
    mixture: Mixture, kind: Kind, members: dict[int, np.ndarray], border: float
) -> tuple[float, Structure]:
    """Return the loss of merging two rows (larger first), per point of the smaller, and the joint structure."""
    (large, many), (small, few) = members.items()
    first, second = mixture.structures[large - 1], mixture.structures[small - 1]
    # A structure can be sharp from having picked the best of its neighbour's points.
    squared_scales = [
        first.squared_scale,
        max(math.sqrt(first.squared_scale * second.squared_scale), second.squared_scale)
        if border
        else second.squared_scale,
    ]
    chosen = many[:REPRESENTATIVES], few[:REPRESENTATIVES]
    if not mixture.matched and border < LAYERED * len(few):
        warp = mixture.warp(kind, np.sort(np.concatenate(chosen)) if border else chosen[1])
        warp = min(warp, FOLD**2 * max(squared_scales)) if border else warp
        squared_scales = [max(squared_scale, warp) for squared_scale in squared_scales]
    weights, odds = mixture.blank(), mixture.blank()
    weights[chosen[0]] = 1.0
    weights[chosen[1]] = math.sqrt(len(few) / len(many)) * len(chosen[0]) / len(chosen[1])
    joint = first.rival(kind, weights, squared_scales[1])
    loss = kind.cost - first.kind.cost - second.kind.cost
    imperfection = IMPERFECTION * kind.family.codimension * len(few)
    loss -= min(BORDER_COST * border + imperfection, MOST_ALLOWANCE * float(np.log1p(mixture.odds[small, few]).sum()))
    for (row, points), own, squared_scale in zip(members.items(), (first, second), squared_scales, strict=True):
        own.kind.weigh(own.model, squared_scale, odds)
        kind.weigh(joint.model, squared_scale, weights)
        loss += _log_likelihood_ratio(mixture.priors, row, odds, weights, points)
    joint.squared_scale = squared_scales[0]
    if loss > 0 and mixture.holds(large, few):
        saving = NESTED_COST * second.kind.cost + imperfection
        loss = min(loss, _loss_without_neighbours(mixture, joint, members) - saving)
    return loss / len(few), joint


def _loss_without_neighbours(mixture: Mixture, joint: Structure, members: dict[int, np.ndarray]) -> float:
    """Return the log-likelihood that a merge loses when the spatial prior is left out.

    Within a band that is thicker than its points are apart, neighbours share their residuals and prove nothing.
    """
    rows, points, odds = list(members), np.concatenate(list(members.values())), mixture.blank()
    for _ in range(2):
        joint.refit(mixture.shares[rows].sum(axis=0))
    joint.weigh(odds)
    apart = sum(len(members[row]) / len(points) * mixture.odds[row, points] for row in rows)
    return float(np.log((apart + 1) / (odds[points] + 1)).sum())


@kernel
def _log_likelihood_ratio(priors: F32_2D, row: int, odds: F32_1D, other_odds: F32_1D, points: I64_1D) -> float:
    total = 0.0
    for point in points:
        member, outlier = priors[row, point], priors[OUTLIERS, point]
        total += math.log((member * odds[point] + outlier) / (member * other_odds[point] + outlier))
    return total


def prune(mixture: Mixture) -> bool:
    """Drop the structures that are not worth their cost, or not beyond chance. Return whether there were any."""
    profits = {
        row: net_gain(mixture.log_likelihood_gain(row), mixture.sizes[row], structure.kind.family.sample_size)
        - structure.kind.cost
        for row, structure in enumerate(mixture.structures, 1)
    }
    dropped: list[int] = []
    for row in sorted(profits, key=profits.__getitem__):
        fails = profits[row] < 0 or not is_valid(mixture, mixture.structures[row - 1], mixture.shares[row])
        # Of two that explain the same points, each is worthless only beside the other.
        if fails and all(mixture.shares[row] @ mixture.shares[other] < 1 for other in dropped):
            dropped.append(row)
    if dropped:
        mixture.remove(dict.fromkeys(dropped, OUTLIERS))
        mixture.update_shares()
    return bool(dropped)
