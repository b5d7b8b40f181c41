"""Which points are neighbours, and what they say about one another."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from outvote._jit import kernel

NEIGHBOURS = 8
RECIPROCITY = 1.5  # a point listens to a neighbour only from within this many radii of that one's own neighbourhood
DISTANT_VOICES = 0.3  # neighbours that the isolated points together count for, so that a structure can cross a gap
LEAF = 8  # points among which the nearest to a further row is sought

# Points strewn along a line leave gaps of up to twice the radius of a neighbourhood.
WIDEST_GAP, GAP_NEIGHBOURS = 4.0, 32


class Neighbours:
    """The graph of nearest neighbours, in the joint space of all measured coordinates.

    A mismatch has right matches for its nearest neighbours, but is far from them by their standards. Such links
    lead to `len(points)` instead, which speaks for the isolated points: outliers, as a rule. All do,
    unless the points are `coherent`.
    """

    def __init__(self, points: np.ndarray, coherent: bool = True) -> None:
        self.points, self.coherent, self.tree = points, coherent, KDTree(points, balanced_tree=False)
        distances, nearest = self.tree.query(points, NEIGHBOURS + 1)
        self.radii = distances[:, -1]
        close = (distances[:, 1:] <= RECIPROCITY * np.append(self.radii, 0.0)[nearest[:, 1:]]) & coherent
        self.links = np.where(close, nearest[:, 1:], len(points)).astype(np.uint32)
        self.loneliness = (1 - close.mean(axis=1)) ** 4  # near one only if hardly any link holds
        self.isolation = ((self.loneliness + 1e-3) / (self.loneliness + 1e-3).sum()).astype(np.float32)

    def poll(self, shares: np.ndarray, priors: np.ndarray) -> None:
        """Average each row of `shares` over each point's neighbours. Both tables have one spare column."""
        _poll(self.links, self.isolation, shares, priors)

    def nearest(self, rows: np.ndarray) -> np.ndarray:
        """The point nearest to each finite row; if there are many more rows than points, one that is about as near."""
        if len(rows) <= 2 * len(self.points) or len(self.points) < LEAF:
            return self.tree.query(np.nan_to_num(rows, posinf=0.0, neginf=0.0).clip(-1e100, 1e100))[1]
        depth = (len(self.points) // LEAF).bit_length() - 1
        order, axes, cuts = np.arange(LEAF << depth)[None], [np.zeros(1, int)], [np.zeros(1)]
        for _ in range(depth):
            cells, cell = self.points.T[:, order], np.arange(len(order))
            axes.append(cells[..., :32].var(axis=2).argmax(axis=0))
            values, half = cells[axes[-1], cell], order.shape[1] // 2
            ranks = values.argpartition(half, axis=1)
            cuts.append(values[cell, ranks[:, half]])
            order = np.take_along_axis(order, ranks, axis=1).reshape(-1, half)
        found = np.ones(len(rows), np.intp)
        _descend(rows, np.concatenate(axes), np.concatenate(cuts), depth, order, self.points[order], found)
        return found

    def patches(self) -> np.ndarray:
        """A number for each point, the same for points that no gap separates."""
        distances, nearest = self.tree.query(self.points, min(GAP_NEIGHBOURS, len(self.points)))
        here, link = np.nonzero(distances <= WIDEST_GAP * np.minimum(self.radii[:, None], self.radii[nearest]))
        graph = coo_array((np.ones(len(here), bool), (here, nearest[here, link])), shape=(len(self.points),) * 2)
        return connected_components(graph, directed=False)[1]


@kernel
def _poll(links: np.ndarray, isolation: np.ndarray, shares: np.ndarray, priors: np.ndarray) -> None:
    count = len(links)
    for row in range(len(shares)):
        own, prior, isolated = shares[row], priors[row], np.float32(1e-9)
        for point in range(count):
            isolated += own[point] * isolation[point]
        own[count] = isolated
        for point in range(count):
            total = np.float32(DISTANT_VOICES) * isolated
            for link in range(NEIGHBOURS):
                total += own[links[point, link]]
            prior[point] = total * np.float32(1 / (NEIGHBOURS + DISTANT_VOICES))


@kernel
def _descend(
    rows: np.ndarray,
    axes: np.ndarray,
    cuts: np.ndarray,
    depth: int,
    order: np.ndarray,
    leaves: np.ndarray,
    found: np.ndarray,
) -> None:
    """Walk down a k-d tree whose node n has the children 2n and 2n + 1, and never back up."""
    for _ in range(depth):
        for row in range(len(rows)):
            node = np.uint64(found[row])
            found[row] = 2 * found[row] + (rows[row, np.uint64(axes[node])] >= cuts[node])
    for row in range(len(rows)):
        leaf, best, least = np.uint64(found[row] - len(order)), 0, np.inf
        for member in range(LEAF):
            distance = 0.0
            for axis in range(rows.shape[1]):
                distance += (leaves[leaf, member, axis] - rows[row, axis]) ** 2
            best, least = (member, distance) if distance < least else (best, least)
        found[row] = order[leaf, best]
