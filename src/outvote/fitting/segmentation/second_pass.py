"""A second pass takes the rows left over in a large input, whose small structures had too few points in the first."""

from collections.abc import Sequence

import numpy as np

from outvote.consensus.estimator import FARTHEST
from outvote.fitting.segmentation.kinds import WORKING_POINTS, Kind
from outvote.fitting.segmentation.mixture import OUTLIERS, Mixture
from outvote.fitting.segmentation.neighbours import Neighbours
from outvote.fitting.segmentation.structure import Structure

# This many leftover rows take part, which leaves room for members of the known structures.
LEFTOVERS = 3 * WORKING_POINTS // 4
# This many members of each known structure take part, so that its fringes do not pass for new structures.
REPRESENTATIVES = 64
# A second pass must see this many times the leftovers that the first saw, or it would add little.
WORTHWHILE = 1.5
# A structure is new if this share of its points was left over.
NEW_SHARE = 0.8


def mixture_of_leftovers(
    mixture: Mixture,
    kinds: Sequence[Kind],
    places: np.ndarray,
    labels: np.ndarray,
    nearest: np.ndarray,
    generator: np.random.Generator,
) -> tuple[Mixture, np.ndarray] | None:
    """Return a mixture of the same structures on other points, mostly leftovers, and a mask of the leftovers.

    `labels` holds the row of `mixture` for each of the `places`, and `nearest` its point there. The kinds move
    on to the new points. The result is None if a second pass would add little.
    """
    seen, left = int(mixture.sizes[OUTLIERS]), int(np.count_nonzero(labels == OUTLIERS))
    if len(places) < WORTHWHILE * WORKING_POINTS or min(left, LEFTOVERS) < WORTHWHILE * max(seen, REPRESENTATIVES):
        return None
    # A scanner leaves few points on a far wall, so leftovers are drawn by the room that they have, not by their number.
    room = mixture.neighbours.radii ** min(kinds[0].family.dimension, 2)
    leftovers = np.flatnonzero(labels == OUTLIERS)
    claims = room[nearest[leftovers]] / generator.exponential(size=left)
    chosen = [leftovers[claims.argpartition(-min(left, LEFTOVERS))[-LEFTOVERS:]]]
    for row in range(1, len(mixture.shares)):
        rows = np.flatnonzero(labels == row)
        chosen.append(generator.choice(rows, min(len(rows), REPRESENTATIVES), replace=False))
    rows = np.concatenate(chosen)
    rows = rows[(np.abs(places[rows]) < FARTHEST).all(axis=1)]
    distinct = np.unique(places[rows] @ generator.normal(size=places.shape[1]), return_index=True)[1]  # by a hash
    rows = generator.permutation(rows[distinct])[: 2 * WORKING_POINTS]
    for kind in kinds:
        kind.move_to(rows)
    second = Mixture(Neighbours(places[rows], mixture.neighbours.coherent), mixture.matched)
    for row, known in enumerate(mixture.structures, 1):
        structure, odds = Structure(known.kind, known.model.copy(), known.squared_scale), second.blank()
        structure.weigh(odds)
        second.add(structure, np.append(labels[rows] == row, False).astype(np.float32), odds)
    return second, labels[rows] == OUTLIERS


def new_rows(second: Mixture, left_over: np.ndarray) -> list[int]:
    """Return the rows of the structures that the first pass did not find."""
    rows = len(second.shares)
    shares = np.bincount(second.labels, left_over, rows) / np.maximum(second.sizes, 1)
    return [row for row in range(1, rows) if shares[row] > NEW_SHARE]
