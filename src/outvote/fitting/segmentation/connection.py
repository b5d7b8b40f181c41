"""This module splits a structure into its connected components."""

from collections.abc import Iterator

import numpy as np
import scipy

from outvote.fitting.segmentation.kinds import LEAST_SAMPLES
from outvote.fitting.segmentation.mixture import Mixture
from outvote.fitting.segmentation.neighbours import NEIGHBOURS
from outvote.spatial.components import connected_components

# A gap of this many neighbourhood radii divides. Random points along a line leave gaps of up to two.
WIDEST_GAP = 4.0
# This many nearest neighbours are looked up, enough to reach across the widest gap.
GAP_NEIGHBOURS = 32


def connected_parts(mixture: Mixture, row: int, places: np.ndarray, members: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the `members` of a structure in groups that no gap divides, leaving out the very small ones."""
    least = LEAST_SAMPLES * mixture.structures[row - 1].kind.family.sample_size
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
