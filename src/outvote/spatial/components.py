"""Connected components by union-find.

A forest is an integer array of each node's parent, and starts as 0, 1, 2, ... A root is its own parent, and is always
the lowest node of its component, so labels do not depend on the order of the edges.
"""

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import I64_1D, I64_2D


def connected_components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Label each of `count` nodes with the lowest one that the edges from `first` to `second` connect it to."""
    edges = np.array([first, second], np.int64)
    if edges.size and not 0 <= edges.min() <= edges.max() < count:
        raise IndexError(f"An edge ends outside the {count} nodes.")
    parents = np.arange(count, dtype=np.int64)
    _unite_all(edges, parents)
    return parents


@subkernel
def find_root(parents: np.ndarray, node: int) -> int:
    """Return the root of a node's component, and halve the path to it."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@subkernel
def unite(parents: np.ndarray, first: int, second: int) -> None:
    """Join the components of two nodes."""
    first, second = find_root(parents, first), find_root(parents, second)
    parents[max(first, second)] = min(first, second)


@subkernel
def flatten(parents: np.ndarray) -> None:
    """Point every node at its root, which makes the forest an array of labels. One pass does: parents come first."""
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]


@kernel
def _unite_all(edges: I64_2D, parents: I64_1D) -> None:
    for edge in range(edges.shape[1]):
        unite(parents, edges[0, edge], edges[1, edge])
    flatten(parents)
