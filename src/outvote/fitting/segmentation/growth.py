"""A proposal grows over all the points that it explains better, while the other structures stay fixed."""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import stage, subkernel
from outvote._jit.signatures import F32_1D, F64_1D, U16_2D
from outvote.consensus.estimator import Workspace, refit_weighted
from outvote.fitting.segmentation.kinds import Kind
from outvote.fitting.segmentation.mixture import LEAST_SHARE, Mixture, log_sum
from outvote.fitting.segmentation.neighbours import spatial_prior
from outvote.fitting.segmentation.odds import Density, weigh
from outvote.fitting.segmentation.structure import Structure
from outvote.fitting.segmentation.validation import clutter_scale, is_valid

# A proposal grows for at most this many rounds, which is enough to reach all its points.
MOST_GROWTH = 12
# To grow further, a proposal must have gained this share of a structure's cost. That ends hopeless ones early.
PROMISING = 0.1


class Proposal(NamedTuple):
    """A proposal has rows like those of a `Mixture`, and holds what kernels need of the mixture and of its `Kind`."""

    model: F64_1D
    errors: F64_1D
    priors: F32_1D
    odds: F32_1D
    shares: F32_1D
    gains: F32_1D  # the factor by which it raises each point's likelihood
    likelihoods: F32_1D
    links: U16_2D
    isolation: F32_1D
    sample_size: int
    codimension: int
    cost: float
    given_scale: float
    clutter_scale: float
    density: Density


def blank_proposal(mixture: Mixture, kind: Kind) -> Proposal:
    """Return an empty proposal, which can be reused until the mixture changes."""
    priors, odds, shares, gains = np.zeros((4, mixture.count + 1), np.float32)
    model, errors, neighbours = np.empty(kind.family.size), kind.errors, mixture.neighbours
    tables = model, errors, priors, odds, shares, gains, mixture.likelihoods, neighbours.links, neighbours.isolation
    sizes = kind.family.sample_size, kind.family.codimension
    thickest = clutter_scale(mixture, kind) if mixture.matched else math.inf
    return Proposal(*tables, *sizes, kind.cost, kind.given_scale, thickest, kind.density)


def admit(mixture: Mixture, kind: Kind, proposal: Proposal, squared_scale: float) -> bool:
    """Add a grown proposal to the mixture if it passes validation, and return whether it did."""
    structure = Structure(kind, proposal.model, squared_scale)
    if real := bool(squared_scale) and is_valid(mixture, structure, proposal.shares):
        mixture.add(structure, proposal.shares, proposal.odds)
    return real


def _net_gain(gain: float, members: float, sample_size: int) -> float:
    """Return a structure's log-likelihood less that of a minimal sample, which a model fits whatever its points are."""
    return gain * max(1 - sample_size / (members + 1e-9), 0.0)


net_gain, _net_gain = _net_gain, subkernel(_net_gain)


@stage
def grow(workspace: Workspace, proposal: Proposal, squared_scale: float) -> float:
    """Grow a proposal from its model and priors. Return its squared scale, or zero if it is not worth its cost."""
    gain, squared_scale = 0.0, proposal.given_scale or squared_scale
    for growth in range(MOST_GROWTH):
        weigh(
            workspace,
            proposal.model,
            squared_scale,
            proposal.codimension,
            proposal.density,
            proposal.errors,
            proposal.odds,
        )
        before, gain = gain, _update_proposal_shares(proposal)
        if gain < (PROMISING * proposal.cost if growth else 1.0) or (
            growth > 1 and squared_scale > proposal.clutter_scale
        ):
            return 0.0
        if growth > 1 and gain < 1.02 * before + 1:
            break
        squared_scale = refit_weighted(workspace, proposal.model, squared_scale, proposal.shares)
        squared_scale = proposal.given_scale or squared_scale
        spatial_prior(proposal.links, proposal.isolation, proposal.shares, proposal.priors)
    return squared_scale if gain >= proposal.cost else 0.0


@subkernel
def _update_proposal_shares(proposal: Proposal) -> float:
    """Write the proposal's share of each point, and return the log-likelihood that it adds."""
    count, members = len(proposal.links), np.float32(0)
    for point in range(count):
        own = proposal.priors[point] * proposal.odds[point] / proposal.likelihoods[point]
        proposal.gains[point] = gain = own + max(np.float32(1) - proposal.priors[point], np.float32(1e-6))
        proposal.shares[point] = share = max(own / gain, LEAST_SHARE)
        members += share
    return _net_gain(log_sum(proposal.gains, count), float(members), proposal.sample_size)
