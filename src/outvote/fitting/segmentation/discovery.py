"""The strategy: sweeps that propose structures patch by patch, each followed by a revision."""

import time
from collections.abc import Sequence

import numpy as np

from outvote.consensus.searching.strategy import SMALL_SAMPLE
from outvote.consensus.workspace import Workspace
from outvote.fitting.segmentation import proposals, revision
from outvote.fitting.segmentation.kinds import Kind
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.reality import THICK

SWEEPS = (1, 2, 1, 1)  # the size of each one's patches, over the least; they end early once nothing changes
SPARE_POINTS = 8  # in the least patch, beyond two samples
MOST_SEARCHES = 64  # in one row; a find can dissolve and be found again
MOST_PATCHES = 64  # that would hold all the points; in dense data, a smaller one is all noise


def discover(mixture: Mixture, kinds: Sequence[Kind], spare: Workspace, generator: np.random.Generator) -> None:
    """Add structures to a mixture. In one that has some, they are sought among the outliers only."""
    first_look, unsettled = not mixture.structures, False
    # The larger its samples, the more local optima a family has, and the less a fruitless sweep proves.
    stubborn = first_look and max(kind.family.sample_size for kind in kinds) > SMALL_SAMPLE
    for sweep, scale in enumerate(SWEEPS if first_look else SWEEPS[:2]):
        known = len(mixture.structures)
        for kind in kinds:
            size = scale * max(2 * kind.family.sample_size + SPARE_POINTS, mixture.count // MOST_PATCHES)
            fresh = mixture.labels == OUTLIERS
            proposals.from_patches(mixture, kind, size, fresh | _divisible(mixture) if first_look else fresh, generator)
            if first_look and sweep:  # a search needs so large a share that no closer look would add to it
                _search(mixture, kind, spare, among_outliers=sweep == 1)
        found = len(mixture.structures) > known
        if found or unsettled or stubborn:
            unsettled = _revise(mixture, kinds)
        if (sweep > stubborn and not (found or unsettled)) or time.perf_counter() > kinds[0].limits.deadline:
            break


def _divisible(mixture: Mixture) -> np.ndarray:
    """A mask of the members of those structures that are thicker than a real surface's bends explain."""
    mask = np.zeros(mixture.count, bool)
    for row, structure in enumerate(mixture.structures, 1):
        members = (mixture.labels == row).nonzero()[0]
        mask[members] = len(members) and structure.core > mixture.warp(structure.kind, members)
    return mask


def _search(mixture: Mixture, kind: Kind, spare: Workspace, among_outliers: bool) -> None:
    """Search any thick structure: where several interleave, no patch shows one by itself."""
    thick = [row for row, structure in enumerate(mixture.structures, 1) if structure.core > THICK**2]
    for row in thick + [OUTLIERS] * among_outliers:
        for _ in range(MOST_SEARCHES):
            if not proposals.from_search(mixture, kind, row, spare):
                break
            mixture.settle(1)


def _revise(mixture: Mixture, kinds: Sequence[Kind]) -> bool:
    """Returns whether any structure was replaced or removed."""
    mixture.settle(1)
    changed = revision.restart(mixture, kinds)
    mixture.settle(2)
    while revision.merge(mixture, kinds) or revision.prune(mixture):
        mixture.settle(2)
        changed = True
    return changed
