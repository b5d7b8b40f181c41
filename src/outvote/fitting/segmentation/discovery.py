"""This module finds structures in sweeps, each of which proposes models patch by patch and then revises them."""

import time
from collections.abc import Sequence

import numpy as np

from outvote.consensus.estimator import SMALL_SAMPLE
from outvote.fitting.segmentation import proposals, revision
from outvote.fitting.segmentation.kinds import Kind
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.validation import THICK, THICKER

# Each sweep's patch size is this multiple of the smallest. Sweeps end early once nothing changes.
SWEEPS = (1, 2, 1, 1)
# The smallest patch has this many points beyond two minimal samples, to tell good samples from bad ones.
SPARE_POINTS = 8
# One row is searched at most this many times, since a structure can be removed and found again.
MOST_SEARCHES = 64
# At most this many patches cover all the points. In dense data, a smaller patch shows only noise.
MOST_PATCHES = 64


def discover(mixture: Mixture, kinds: Sequence[Kind], generator: np.random.Generator) -> None:
    """Add structures to a mixture. In one that has some, they are sought among the outliers only."""
    is_first_pass, unsettled = not mixture.structures, False
    # The larger its samples, the more local optima a family has, and the less a fruitless sweep proves.
    has_local_optima = is_first_pass and max(kind.family.sample_size for kind in kinds) > SMALL_SAMPLE
    for sweep, scale in enumerate(SWEEPS if is_first_pass else SWEEPS[:2]):
        known = len(mixture.structures)
        for kind in kinds:
            size = scale * max(2 * kind.family.sample_size + SPARE_POINTS, mixture.count // MOST_PATCHES)
            fresh = mixture.labels == OUTLIERS
            proposals.from_patches(
                mixture, kind, size, fresh | _divisible(mixture) if is_first_pass else fresh, generator
            )
            if is_first_pass and sweep:  # a search needs so large a share that no second pass would add to it
                _search(mixture, kind, among_outliers=sweep == 1)
        found = len(mixture.structures) > known
        if found or unsettled or has_local_optima:
            unsettled = _revise(mixture, kinds)
        if (sweep > has_local_optima and not (found or unsettled)) or time.perf_counter() > kinds[0].estimator.deadline:
            break


def _divisible(mixture: Mixture) -> np.ndarray:
    """Return a mask of the members of those structures that are thicker than a real surface's bends explain."""
    mask = np.zeros(mixture.count, bool)
    for row, structure in enumerate(mixture.structures, 1):
        members = (mixture.labels == row).nonzero()[0]
        mask[members] = len(members) and structure.squared_scale > mixture.warp(structure.kind, members)
    return mask


def _search(mixture: Mixture, kind: Kind, among_outliers: bool) -> None:
    """Search any structure that is thick, or far thicker than another. It may be several that interleave."""
    scales = [structure.squared_scale for structure in mixture.structures]
    thick = [row for row, scale in enumerate(scales, 1) if scale > min(THICK**2, THICKER**2 * min(scales))]
    for row in thick + [OUTLIERS] * among_outliers:
        for _ in range(MOST_SEARCHES):
            if not proposals.from_search(mixture, kind, row):
                break
            mixture.run_em(1)


def _revise(mixture: Mixture, kinds: Sequence[Kind]) -> bool:
    """Restart, merge and prune the structures, and return whether any was replaced or removed."""
    mixture.run_em(1)
    has_rivals = len(kinds) > 1 or kinds[0].family.sample_size > SMALL_SAMPLE
    changed = has_rivals and revision.restart(mixture, kinds)
    mixture.run_em(2)
    while revision.merge(mixture, kinds) or revision.prune(mixture):
        mixture.run_em(2)
        changed = True
    return changed
