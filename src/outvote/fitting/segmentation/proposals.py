"""Where newcomers come from: samples of a patch of neighbours, or a search among all the points of one row."""

import math
import time

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.consensus.judging.ladder import RESOLUTION
from outvote.consensus.searching.hypotheses import sample_round
from outvote.consensus.searching.scoring import measure
from outvote.consensus.searching.search import Limits, Search
from outvote.consensus.searching.strategy import CHANCE_WITHIN_CUTOFF, CORES_IN_CUTOFF
from outvote.consensus.workspace import ERROR, Handle, Workspace, copy
from outvote.fitting.segmentation.growth import Newcomer, admit, grow, newcomer_to
from outvote.fitting.segmentation.kinds import TAIL, Kind
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.structure import FAR, aim, take_for_search, take_members
from outvote.spatial.distances import squared_distances

MOST_PIECES = 4  # of a structure, that are each tried for a model of their own
PATCHES_AT_ONCE = 32  # between looks at the clock
BUDGET_SHARE = 1 / 8  # of a family's samples, for a search among the outliers, which mostly finds nothing
HALVINGS = 24  # of the range of a logarithm, which pin a value down to float32's precision


def from_patches(mixture: Mixture, kind: Kind, size: int, fresh: np.ndarray, generator: np.random.Generator) -> None:
    """Cover the `fresh` points, densest first, with patches that each lie in one row."""
    labels = mixture.labels
    seeds = np.argsort(mixture.neighbours.radii * generator.uniform(1, 2, mixture.count))
    widest = CHANCE_WITHIN_CUTOFF ** (2 / kind.family.codimension)
    while fresh.any() and time.perf_counter() < kind.limits.deadline:
        # Only a sharper model can split a structure.
        cutoffs = np.array([widest, *(min(widest, 4 * structure.core) for structure in mixture.structures)])
        newcomer, cover = newcomer_to(mixture, kind), (mixture.neighbours.table, labels, seeds, fresh)
        if admit(mixture, kind, newcomer, _try_patches(*kind.handles, newcomer, *cover, cutoffs, size, kind.samples)):
            fresh[labels == len(mixture.structures)] = False


def from_search(mixture: Mixture, kind: Kind, row: int, space: Workspace) -> bool:
    """Propose the structure that a search among all points of a row finds. It may be too sparse to show in a patch."""
    family, given = kind.family, kind.limits
    count = take_for_search(kind.space.handle, space.handle, mixture.shares[row])
    if count <= family.sample_size or time.perf_counter() > given.deadline:
        return False
    samples = math.ceil(BUDGET_SHARE * given.samples) if row == OUTLIERS else given.samples
    limits = Limits(given.confidence, samples, given.deadline, given.threshold)
    search = Search(family, space, count, kind.near, kind.spare, limits)
    search.run()
    if not search.significant:
        return False
    newcomer = newcomer_to(mixture, kind)
    newcomer.model[:] = space.best[: family.size]
    newcomer.priors[:] = mixture.shares[row] * (search.found.support / (count + 1))
    return admit(mixture, kind, newcomer, grow(*kind.handles, newcomer, max(TAIL * search.sigma**2, RESOLUTION**2)))


@kernel
def _try_patches(
    handle: Handle,
    spare: Handle,
    newcomer: Newcomer,
    table: np.ndarray,
    labels: np.ndarray,
    seeds: np.ndarray,
    fresh: np.ndarray,
    cutoffs: np.ndarray,
    size: int,
    samples: int,
) -> float:
    """Grow the newcomer from the patches around `fresh` seeds, until it pays. Returns its core, or zero."""
    tried, core = 0, 0.0
    for seed in seeds:
        if fresh[seed]:
            _choose_patch(table, labels, seed, size, newcomer.gains[: len(labels)], newcomer.priors, fresh)
            core = _sample_patch(handle, spare, newcomer, cutoffs[labels[seed]], samples)
            core, tried = grow(handle, spare, newcomer, core) if core < FAR else 0.0, tried + 1
            if core or tried == PATCHES_AT_ONCE:
                break
    return core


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
    """A value that `count` of these squared distances do not exceed. Counting vectorizes, and sorting does not."""
    low, high = np.float32(RESOLUTION**2), np.float32(1e18)
    for _ in range(HALVINGS):
        middle, below = np.float32(math.sqrt(low * high)), np.int32(0)
        for index in range(len(values)):
            below = np.int32(below + (values[index] <= middle))
        low, high = (middle, high) if below < count else (low, middle)
        if below == count:
            break
    return high


@subkernel
def _sample_patch(handle: Handle, spare: Handle, newcomer: Newcomer, cutoff: float, samples: int) -> float:
    """Make the best sample of the points that have priors its model. Returns the core that the nearest third show."""
    near, size = spare[0], handle[0].family.sample_size
    count = take_members(near, handle[0], newcomer.priors, 0.0, handle[0].count)
    if count <= size:
        return math.inf
    aim(near, cutoff / CORES_IN_CUTOFF**2, cutoff)
    sample_round(spare, samples, 1)
    if not near.shortlist_scores[0] > 0:
        return math.inf
    copy(newcomer.model, near.shortlist[0], len(newcomer.model))
    measure(near, newcomer.model, near.table, count)
    errors = newcomer.gains[:count]
    copy(errors, near.table[ERROR], count)
    bound, largest = _bound(errors, size + (count - size) // 3 + 1), RESOLUTION**2
    for error in errors:
        largest = max(largest, error if error <= bound else 0.0)
    return TAIL * largest / near.family.codimension
