"""New structures: sampled from some of the points, then grown over all that they explain better."""

import math

import numpy as np

from outvote._jit import kernel
from outvote.consensus.noise import RESOLUTION
from outvote.consensus.search import Limits, Search
from outvote.consensus.strategy import CHANCE_WITHIN_CUTOFF, CORES_IN_CUTOFF
from outvote.consensus.workspace import ERROR, Workspace
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.structure import FAR, TAIL, Kind, Structure, sample_patch, take_for_search

MOST_GROWTH = 12  # rounds
PROMISING = 0.1  # of a structure's cost, that a proposal must have gained to grow further
BUDGET_SHARE = 1 / 8  # of a family's samples, for a search among the outliers, which mostly finds nothing


def from_patch(mixture: Mixture, kind: Kind, patch: np.ndarray, row: int) -> bool:
    """Propose the structure that best fits a `patch` of points, all of which are in this row of the mixture."""
    size, codimension = kind.family.sample_size, kind.family.codimension
    cutoff = CHANCE_WITHIN_CUTOFF ** (2 / codimension)
    if row != OUTLIERS:
        cutoff = min(cutoff, 4 * mixture.structures[row - 1].core)  # only a sharper model can split a structure
    priors, model = mixture.blank(), np.empty(kind.family.size)
    priors[patch] = 0.5
    if not sample_patch(*kind.handles, model, cutoff / CORES_IN_CUTOFF**2, cutoff, priors, kind.samples):
        return False
    rank = size + (len(patch) - size) // 3
    core = TAIL * float(np.partition(kind.near.table[ERROR, : len(patch)], rank)[rank]) / codimension
    return core < FAR and _grow(mixture, Structure(kind, model, kind.given_core or max(core, RESOLUTION**2)), priors)


def from_outliers(mixture: Mixture, kind: Kind, space: Workspace) -> bool:
    """Propose the structure that a search among all the outliers finds. It may be too sparse to show in a patch."""
    family, given = kind.family, kind.estimation.search.limits
    count = take_for_search(kind.space.handle, space.handle, mixture.shares[OUTLIERS])
    if count <= family.sample_size:
        return False
    limits = Limits(given.confidence, math.ceil(BUDGET_SHARE * given.samples), given.deadline, given.threshold)
    search = Search(family, space, count, kind.near, kind.spare, limits)
    search.run()
    if not search.significant:
        return False
    core = kind.given_core or max(TAIL * search.found.sigma**2, RESOLUTION**2)
    priors = mixture.shares[OUTLIERS] * np.float32(search.found.support / (count + 1))
    return _grow(mixture, Structure(kind, space.best[: family.size].copy(), core), priors)


def net_gain(gain: float, members: float, kind: Kind) -> float:
    """A structure's log-likelihood, less that of a sample: a model fits so many points whatever they are."""
    return gain * max(1 - kind.family.sample_size / (members + 1e-9), 0.0)


def _grow(mixture: Mixture, structure: Structure, priors: np.ndarray) -> bool:
    """Fit one structure while the others stand still, and add it if it is worth its cost and beyond chance."""
    shares, odds, gain, kind = mixture.blank(), mixture.blank(), 0.0, structure.kind
    for growth in range(MOST_GROWTH):
        structure.weigh(odds)
        before, gain = gain, net_gain(*_challenge(priors, odds, mixture.likelihoods, shares), kind)
        if gain < (PROMISING * kind.cost if growth else 1.0) or (growth > 1 and mixture.is_clutter(structure)):
            return False
        if growth > 1 and gain < 1.02 * before + 1:
            break
        structure.refit(shares)
        mixture.neighbours.poll(shares[None], priors[None])
    if gain < kind.cost or not mixture.is_real(structure, shares):
        return False
    mixture.add(structure, shares, odds)
    return True


@kernel
def _challenge(
    priors: np.ndarray, odds: np.ndarray, likelihoods: np.ndarray, shares: np.ndarray
) -> tuple[float, float]:
    """Write the shares that a newcomer wins. Returns the log-likelihood that it adds, and the sum of its shares."""
    count, members, gain = len(shares) - 1, np.float32(0), 0.0
    for point in range(count):
        own = priors[point] * odds[point]
        share = own / (own + max(np.float32(1) - priors[point], np.float32(1e-6)) * likelihoods[point])
        shares[point] = share if share > 1e-12 else 0.0
        members += share
    product = 1.0  # one logarithm serves many factors
    for point in range(count):
        product *= priors[point] * odds[point] / likelihoods[point] + max(1.0 - priors[point], 1e-6)
        if not 1e-200 < product < 1e200:
            gain, product = gain + math.log(product), 1.0
    return gain + math.log(product), float(members)
