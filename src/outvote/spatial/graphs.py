"""Small graphs as symmetric matrices. SciPy's graphs take longer to import than a panorama takes to stitch."""

import numpy as np


def count_hops(joined: np.ndarray) -> np.ndarray:
    """Return the fewest links between any two nodes (Floyd 1962)."""
    hops = np.where(joined, 1.0, np.inf)
    np.fill_diagonal(hops, 0)
    for node in range(len(hops)):
        hops = np.minimum(hops, hops[:, node, None] + hops[node])
    return hops


def strongest_tree(strengths: np.ndarray, root: int) -> dict[int, int]:
    """Return each node's parent in the maximum spanning tree of a connected graph, parents first (Prim 1957)."""
    nearest, waiting, parents = np.full(len(strengths), root), np.arange(len(strengths)) != root, {}
    while waiting.any():
        offers = strengths[nearest, np.arange(len(strengths))]
        node = int(np.argmax(offers * waiting))
        parents[node], waiting[node] = int(nearest[node]), False
        nearest[strengths[node] > offers] = node
    return parents
