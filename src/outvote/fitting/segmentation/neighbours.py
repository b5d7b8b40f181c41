"""This module builds the neighbourhood graph, and derives each point's spatial prior from it."""

import numpy as np

from outvote._jit import stage
from outvote._jit.signatures import F32_1D, U16_2D
from outvote.spatial.distances import as_table
from outvote.spatial.nearest import nearest

# A point takes its prior from this many neighbours.
NEIGHBOURS = 8
# A link holds only within this many radii of the neighbour's own neighbourhood, which cuts mismatches off.
RECIPROCITY = 1.5
# The isolated points together count for this many neighbours, so that a structure can cross a gap.
DISTANT_NEIGHBOURS = 0.3
# It takes this many near points not to be isolated, since mismatches come in twos often enough.
NEAR_POINTS = 3


class Neighbours:
    """This graph links nearest neighbours in the joint space of all measured coordinates.

    A mismatch has right matches for its nearest neighbours, but is far from them by their standards. Such links
    lead to `len(points)` instead, which stands for the isolated points, most of them outliers. All links do,
    unless the points are `coherent`.

    Attributes:
        radii: The distance to each point's last neighbour.
        gaps: The distance within which each point has `NEAR_POINTS` others.
    """

    def __init__(self, points: np.ndarray, coherent: bool) -> None:
        self.points, self.table, self.coherent = points, as_table(points), coherent
        squares, others = nearest(self.table, self.table, NEIGHBOURS + 1)
        self.radii, self.gaps = np.sqrt(squares[-1]), np.sqrt(squares[NEAR_POINTS])
        close = (squares[1:] < RECIPROCITY**2 * squares[-1].take(others[1:])) & coherent
        self.links = np.where(close, others[1:], len(points)).T.astype(np.uint16, order="C")
        unlinked = np.square(np.square(1 - close.sum(axis=0) / NEIGHBOURS)) + 1e-3  # near one if hardly any link holds
        self.isolation = (unlinked / unlinked.sum()).astype(np.float32)


@stage
def spatial_prior(links: U16_2D, isolation: F32_1D, shares: F32_1D, priors: F32_1D) -> None:
    """Average a row of `shares` over each point's neighbours. It has one spare column, for the isolated points."""
    count, isolated = len(links), np.float32(1e-9)
    for point in range(count):
        isolated += shares[point] * isolation[point]
    shares[count] = isolated
    for point in range(count):
        total = np.float32(DISTANT_NEIGHBOURS) * isolated
        for link in range(NEIGHBOURS):
            total += shares[links[point, link]]
        priors[point] = total * np.float32(1 / (NEIGHBOURS + DISTANT_NEIGHBOURS))
