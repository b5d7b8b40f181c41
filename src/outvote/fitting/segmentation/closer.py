"""A closer look at the rows left over in a large input, whose small structures had too few points in the first."""

from collections.abc import Sequence

import numpy as np

from outvote.consensus.data.loading import FARTHEST
from outvote.fitting.segmentation.kinds import WORKING_POINTS, Kind
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.neighbours import Neighbours
from outvote.fitting.segmentation.structure import Structure

LEFTOVERS = 3 * WORKING_POINTS // 4
WITNESSES = 64  # of each known structure, so that its fringes do not pass for new ones
WORTHWHILE = 1.5  # times as many leftovers as the first look had
NEW_SHARE = 0.8  # of a structure's points that were left over


def look_closer(
    mixture: Mixture,
    kinds: Sequence[Kind],
    places: np.ndarray,
    labels: np.ndarray,
    nearest: np.ndarray,
    generator: np.random.Generator,
) -> tuple[Mixture, np.ndarray] | None:
    """A mixture of the same structures on other points, mostly leftovers, and a mask of those. None if it adds little.

    `labels` holds the row of `mixture` for each of the `places`, and `nearest` its point there. The kinds move
    on to the new points.
    """
    seen, left = int(mixture.sizes[OUTLIERS]), int(np.count_nonzero(labels == OUTLIERS))
    if len(places) < WORTHWHILE * WORKING_POINTS or min(left, LEFTOVERS) < WORTHWHILE * max(seen, WITNESSES):
        return None
    # A scanner leaves few points on a far wall, so leftovers are drawn by the room that they have, not by their number.
    room = mixture.neighbours.radii ** min(kinds[0].family.dimension, 2)
    leftovers = np.flatnonzero(labels == OUTLIERS)
    claims = room[nearest[leftovers]] / generator.exponential(size=left)
    chosen = [leftovers[claims.argpartition(-min(left, LEFTOVERS))[-LEFTOVERS:]]]
    for row in range(1, len(mixture.shares)):
        rows = np.flatnonzero(labels == row)
        chosen.append(generator.choice(rows, min(len(rows), WITNESSES), replace=False))
    rows = np.concatenate(chosen)
    rows = rows[(np.abs(places[rows]) < FARTHEST).all(axis=1)]
    distinct = np.unique(places[rows] @ generator.normal(size=places.shape[1]), return_index=True)[1]  # by a hash
    rows = generator.permutation(rows[distinct])[: 2 * WORKING_POINTS]
    for kind in kinds:
        kind.move_to(rows)
    closer = Mixture(Neighbours(places[rows], mixture.neighbours.coherent), mixture.matched)
    for row, known in enumerate(mixture.structures, 1):
        structure, odds = Structure(known.kind, known.model.copy(), known.core), closer.blank()
        structure.weigh(odds)
        closer.add(structure, np.append(labels[rows] == row, False).astype(np.float32), odds)
    return closer, labels[rows] == OUTLIERS


def new_rows(closer: Mixture, left_over: np.ndarray) -> list[int]:
    """Those of its structures that the first look did not know."""
    rows = len(closer.shares)
    shares = np.bincount(closer.labels, left_over, rows) / np.maximum(closer.sizes, 1)
    return [row for row in range(1, rows) if shares[row] > NEW_SHARE]
