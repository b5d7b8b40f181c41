"""The strategy: sweeps that propose structures patch by patch, each followed by a revision."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from outvote.consensus.workspace import Workspace
from outvote.fitting.segmentation import proposals, revision
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.structure import Kind

SWEEPS = (1, 2, 1, 1)  # the size of each one's patches, over the least; the last only if the one before found any
SPARE_POINTS = 8  # in the least patch, beyond two samples
MOST_PIECES = 4  # of a structure, that are each tried for a model of their own
MOST_SEARCHES = 64  # among all the outliers, in the second sweep; a find can dissolve and be found again
MOST_PATCHES = 64  # that would hold all the points; in dense data, a smaller one is all noise


def discover(mixture: Mixture, kinds: Sequence[Kind], spare: Workspace, generator: np.random.Generator) -> None:
    """Add structures to a mixture. In one that has some, they are sought among the outliers only."""
    first_look, deadline = not mixture.structures, kinds[0].estimation.search.limits.deadline
    for sweep, scale in enumerate(SWEEPS if first_look else SWEEPS[:2]):
        proposed = []
        for kind in kinds:
            size = scale * max(2 * kind.family.sample_size + SPARE_POINTS, mixture.count // MOST_PATCHES)
            for row, patch in _patches(mixture, size, generator, among_members=first_look and sweep > 0):
                if len(patch) > kind.family.sample_size:
                    proposed.append(proposals.from_patch(mixture, kind, patch, row))
                if time.perf_counter() > deadline:
                    return _revise(mixture, kinds)
            for _ in range(MOST_SEARCHES if sweep == 1 else 0):
                if time.perf_counter() > deadline or not proposals.from_outliers(mixture, kind, spare):
                    break
                mixture.settle(1)
        _revise(mixture, kinds)
        if sweep > 1 and not any(proposed):
            break
    return None


def _patches(
    mixture: Mixture, size: int, generator: np.random.Generator, among_members: bool
) -> Iterator[tuple[int, np.ndarray]]:
    """Cover the points, densest first, with patches of neighbours that are all in one row of the mixture."""
    points, labels, known = mixture.neighbours.points, mixture.labels, len(mixture.structures)
    fresh = labels == OUTLIERS
    for row, structure in enumerate(mixture.structures if among_members else [], 1):
        members = np.flatnonzero(labels == row)
        fresh[members] = len(members) and structure.core > mixture.warp(structure.kind, members)
    seeds = np.argsort(mixture.neighbours.radii * generator.uniform(1, 2, mixture.count))
    while len(seeds := seeds[fresh[seeds]]):
        row = labels[seeds[0]]
        alike = np.flatnonzero(labels == row)
        offsets = points.take(alike, axis=0) - points[seeds[0]]
        taken = min(size if row == OUTLIERS else max(size, len(alike) // MOST_PIECES), len(alike))
        patch = alike[np.argpartition(np.einsum("ij,ij->i", offsets, offsets), taken - 1)[:taken]]
        fresh[patch] = fresh[seeds[0]] = False
        yield row, patch
        if len(mixture.structures) > known:
            known = len(mixture.structures)
            fresh[labels == known] = False


def _revise(mixture: Mixture, kinds: Sequence[Kind]) -> None:
    mixture.settle(1)
    revision.restart(mixture, kinds)
    mixture.settle(2)
    while revision.merge(mixture, kinds) or revision.prune(mixture):
        mixture.settle(2)
