"""Splitting a structure where a gap divides it."""

from collections.abc import Iterator

import numpy as np
import scipy

from outvote.fitting.segmentation.mixture import Mixture
from outvote.fitting.segmentation.neighbours import NEIGHBOURS
from outvote.spatial.components import connected_components

# A part has at least this many samples' worth of points.
LEAST_PART = 3
# A gap of this many radii of a neighbourhood divides. Points strewn along a line leave gaps of up to two.
WIDEST_GAP = 4.0
# This many neighbours reach that far.
GAP_NEIGHBOURS = 32


def connected_parts(mixture: Mixture, row: int, places: np.ndarray, members: np.ndarray) -> Iterator[np.ndarray]:
    """The `members` of a structure, in groups that no gap divides. Crumbs are left out."""
    least = LEAST_PART * mixture.structures[row - 1].kind.family.sample_size
    points = mixture.neighbours.points[mixture.labels == row]
    if len(points) < max(least, NEIGHBOURS + 1):
        yield members
        return
    tree = scipy.spatial.KDTree(points)
    distances, nearest = tree.query(points, min(GAP_NEIGHBOURS, len(points)))
    radii = distances[:, NEIGHBOURS]
    here, link = np.nonzero(distances <= WIDEST_GAP * np.minimum(radii[:, None], radii[nearest]))
    numbers = connected_components(len(points), here, nearest[here, link])
    found = numbers[tree.query(places[members])[1]]
    for number in np.flatnonzero(np.bincount(numbers) >= least):
        yield members[found == number]
