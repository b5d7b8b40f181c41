"""This module proposes structures, from samples of a patch of neighbours or from a search among one row's points."""

import math
import time

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import BOOL_1D, F32_2D, F64_1D, I64_1D
from outvote.consensus.estimator import CHANCE_WITHIN_TRUNCATION, EXACT, FAR, TAIL, Workspace, sample_weighted
from outvote.fitting.segmentation.growth import Proposal, admit, blank_proposal, grow
from outvote.fitting.segmentation.kinds import LEAST_SAMPLES, Kind
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.spatial.distances import squared_distances

# A structure is cut into at most this many patches, which are each tried for a model of their own.
MOST_PIECES = 4
# This many patches are tried between two checks of the time limit.
PATCHES_AT_ONCE = 32
# A search among the outliers mostly finds nothing, so it gets this share of a family's samples,
BUDGET_SHARE = 1 / 8
# or fewer if this many of them are then clean for the smallest structure.
CLEAN_SAMPLES = 5
# A band gets this many times the samples of a patch, since it holds several structures.
BAND_SAMPLES = 16
# This many halvings of the range of a logarithm pin a value down to float32's precision.
HALVINGS = 24


def from_patches(mixture: Mixture, kind: Kind, size: int, fresh: np.ndarray, generator: np.random.Generator) -> None:
    """Cover the `fresh` points, densest first, with patches that each lie in one row."""
    seeds = (mixture.neighbours.radii * generator.uniform(1, 2, mixture.count)).argsort()
    while fresh.any() and time.perf_counter() < kind.estimator.deadline:
        if _from_next_patches(mixture, kind, mixture.labels, seeds, fresh, size, kind.samples):
            fresh[mixture.labels == len(mixture.structures)] = False


def from_search(mixture: Mixture, kind: Kind, row: int) -> bool:
    """Propose the structure that a search among all points of a row finds. It may be too sparse to show in a patch."""
    estimator, size, among = kind.estimator, kind.family.sample_size, mixture.shares[row]
    if time.perf_counter() > estimator.deadline:
        return False
    samples = float(estimator.budget)
    if row == OUTLIERS:
        needed = CLEAN_SAMPLES * max(int(mixture.sizes[row]) / (LEAST_SAMPLES * size), 1.0) ** size
        samples = min(BUDGET_SHARE * samples, needed + kind.samples)
    if (found := estimator.search_among(among, math.ceil(samples))) is None or not found.significant:
        return False
    proposal = blank_proposal(mixture, kind)
    proposal.model[:] = found.vector
    proposal.priors[:] = among * (found.inliers / (len(found.errors) + 1))
    if admit(mixture, kind, proposal, grow(kind.workspace, proposal, max(TAIL * found.sigma**2, EXACT**2))):
        return True
    # A wide band over several structures is beyond chance too, and ends the search. Its points are one more patch.
    band = (among[:-1] > 0.5) & (estimator.errors(found.vector) <= found.band**2)
    labels = np.where(band, row, len(mixture.shares))
    return _from_next_patches(mixture, kind, labels, band.nonzero()[0], band, len(band), BAND_SAMPLES * kind.samples)


def _from_next_patches(
    mixture: Mixture, kind: Kind, labels: np.ndarray, seeds: np.ndarray, fresh: np.ndarray, size: int, samples: int
) -> bool:
    """Try patches until one grows, and return whether that gave a structure."""
    widest, proposal = CHANCE_WITHIN_TRUNCATION ** (2 / kind.family.codimension), blank_proposal(mixture, kind)
    # Only a sharper model can split a structure.
    truncations = np.array([widest, *(min(widest, 4 * structure.squared_scale) for structure in mixture.structures)])
    cover = mixture.neighbours.table, labels, seeds, fresh
    return admit(mixture, kind, proposal, _try_patches(kind.workspace, proposal, *cover, truncations, size, samples))


@kernel
def _try_patches(
    workspace: Workspace,
    proposal: Proposal,
    table: F32_2D,
    labels: I64_1D,
    seeds: I64_1D,
    fresh: BOOL_1D,
    truncations: F64_1D,
    size: int,
    samples: int,
) -> float:
    """Grow the proposal from patches at `fresh` seeds until one is kept. Return its squared scale, or zero."""
    tried, squared_scale = 0, 0.0
    for seed in seeds:
        if fresh[seed]:
            _choose_patch(table, labels, seed, size, proposal.gains[: len(labels)], proposal.priors, fresh)
            squared_scale = _sample_patch(workspace, proposal, truncations[labels[seed]], samples)
            squared_scale, tried = grow(workspace, proposal, squared_scale) if squared_scale < FAR else 0.0, tried + 1
            if squared_scale or tried == PATCHES_AT_ONCE:
                break
    return squared_scale


@subkernel
def _choose_patch(
    table: np.ndarray,
    labels: np.ndarray,
    seed: int,
    size: int,
    distances: np.ndarray,
    priors: np.ndarray,
    fresh: np.ndarray,
) -> None:
    """Give even priors to the points of the seed's row that are nearest to it, which are then no longer fresh.

    Outliers are many and mostly hold nothing, so their patches do not overlap.
    """
    row, alike = labels[seed], 0
    squared_distances(table, seed, table, 0, distances)
    for point in range(len(labels)):
        allowed = (labels[point] == row) & (fresh[point] | (row != OUTLIERS))
        distances[point] = distances[point] if allowed else np.float32(np.inf)
        alike += allowed
    reach = _bound(distances, min(size if row == OUTLIERS else max(size, alike // MOST_PIECES), alike))
    for point in range(len(labels)):
        priors[point] = np.float32(0.5) * np.float32(distances[point] <= reach)
        fresh[point] &= distances[point] > reach


@subkernel
def _bound(values: np.ndarray, count: int) -> np.float32:
    """Return a value that `count` of these squared distances do not exceed, by bisection.

    Counting vectorizes, and sorting does not.
    """
    low, high = np.float32(EXACT**2), np.float32(1e18)
    for _ in range(HALVINGS):
        middle, below = np.float32(math.sqrt(low * high)), np.int32(0)
        for index in range(len(values)):
            below = np.int32(below + (values[index] <= middle))
        low, high = (middle, high) if below < count else (low, middle)
        if below == count:
            break
    return high


@subkernel
def _sample_patch(workspace: Workspace, proposal: Proposal, truncation: float, samples: int) -> float:
    """Set the model to the best sample of the points with priors. Return the squared scale of the nearest third."""
    count, size = (
        sample_weighted(workspace, proposal.model, proposal.priors, truncation, samples, proposal.gains),
        proposal.sample_size,
    )
    if not count:
        return math.inf
    errors = proposal.gains[:count]
    bound, largest = _bound(errors, size + (count - size) // 3 + 1), EXACT**2
    for error in errors:
        largest = max(largest, error if error <= bound else 0.0)
    return TAIL * largest / proposal.codimension
