"""A newcomer grows over all the points that it explains better, while the other structures stand still."""

from typing import NamedTuple

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.workspace import Handle
from outvote.fitting.segmentation.kinds import Kind, peak_odds
from outvote.fitting.segmentation.mixture import LEAST_SHARE, Mixture, log_sum
from outvote.fitting.segmentation.neighbours import poll
from outvote.fitting.segmentation.reality import clutter_core, is_real
from outvote.fitting.segmentation.structure import Structure, refit, weigh

MOST_GROWTH = 12  # rounds
PROMISING = 0.1  # of a structure's cost, that a newcomer must have gained to grow further


class Newcomer(NamedTuple):
    """A proposed structure with rows like those of a `Mixture`, and what kernels need of that and of its `Kind`."""

    model: np.ndarray
    priors: np.ndarray
    odds: np.ndarray
    shares: np.ndarray
    gains: np.ndarray  # the factor by which it raises each point's likelihood
    likelihoods: np.ndarray
    links: np.ndarray
    isolation: np.ndarray
    cost: float
    given_core: float
    clutter_core: float
    density: tuple[float, float, float]


def newcomer_to(mixture: Mixture, kind: Kind) -> Newcomer:
    """A blank one, which serves until the mixture changes."""
    priors, odds, shares, gains = np.zeros((4, mixture.count + 1), np.float32)
    model, neighbours = np.empty(kind.family.size), mixture.neighbours
    tables = model, priors, odds, shares, gains, mixture.likelihoods, neighbours.links, neighbours.isolation
    return Newcomer(*tables, kind.cost, kind.given_core, clutter_core(mixture, kind), kind.density)


def admit(mixture: Mixture, kind: Kind, newcomer: Newcomer, core: float) -> bool:
    """Add a newcomer that has grown to this `core`, if it is real."""
    structure = Structure(kind, newcomer.model, core)
    if real := bool(core) and is_real(mixture, structure, newcomer.shares):
        mixture.add(structure, newcomer.shares, newcomer.odds)
    return real


def _net_gain(gain: float, members: float, sample_size: int) -> float:
    """A structure's log-likelihood, less that of a sample: a model fits so many points whatever they are."""
    return gain * max(1 - sample_size / (members + 1e-9), 0.0)


net_gain, _net_gain = _net_gain, subkernel(_net_gain)


@stage
def grow(handle: Handle, spare: Handle, newcomer: Newcomer, core: float) -> float:
    """From its model and priors. Returns its final core, or zero if it is not worth its cost."""
    gain, core = 0.0, newcomer.given_core or core
    for growth in range(MOST_GROWTH):
        weigh(handle, newcomer.model, core, peak_odds(core, newcomer.density), newcomer.odds)
        before, gain = gain, _challenge(newcomer, handle[0].family.sample_size)
        if gain < (PROMISING * newcomer.cost if growth else 1.0) or (growth > 1 and core > newcomer.clutter_core):
            return 0.0
        if growth > 1 and gain < 1.02 * before + 1:
            break
        core = refit(handle, spare, newcomer.model, core, newcomer.shares)
        core = newcomer.given_core or core
        poll(newcomer.links, newcomer.isolation, newcomer.shares, newcomer.priors)
    return core if gain >= newcomer.cost else 0.0


@subkernel
def _challenge(newcomer: Newcomer, sample_size: int) -> float:
    """Write the shares that it wins, and return the log-likelihood that it adds."""
    count, members = len(newcomer.links), np.float32(0)
    for point in range(count):
        own = newcomer.priors[point] * newcomer.odds[point] / newcomer.likelihoods[point]
        newcomer.gains[point] = gain = own + max(np.float32(1) - newcomer.priors[point], np.float32(1e-6))
        newcomer.shares[point] = share = max(own / gain, LEAST_SHARE)
        members += share
    return _net_gain(log_sum(newcomer.gains, count), float(members), sample_size)
