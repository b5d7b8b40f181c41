"""Approximate nearest neighbours by defeatist search: down a k-d tree to one leaf, with no backtracking."""

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F64_1D, F64_2D, F64_3D, I64_1D, I64_2D, ReadOnly
from outvote.spatial.distances import as_table
from outvote.spatial.nearest import nearest

LEAF = 8  # points in a leaf: with so many, the one found is on average less than a fifth farther than the nearest


def about_nearest(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the point nearest to each finite row or, for many more rows than points, one that is about as near."""
    if len(rows) <= 2 * table.shape[1] or table.shape[1] < LEAF:
        return nearest(table, as_table(rows), 1)[1][0].astype(np.intp)
    table, depth = table[: rows.shape[1]], (table.shape[1] // LEAF).bit_length() - 1
    order, axes, cuts = np.arange(LEAF << depth)[None], [np.zeros(1, int)], [np.zeros(1)]
    for _ in range(depth):
        cell, half = np.arange(len(order))[:, None], order.shape[1] // 2
        axes.append(np.ptp(table[:, order[:, :LEAF].T], axis=1).argmax(axis=0))
        values = table[axes[-1][:, None], order]
        ranks = values.argpartition(half, axis=1)
        cuts.append(values[cell[:, 0], ranks[:, half]])
        order = order[cell, ranks].reshape(-1, half)
    found, leaves = np.ones(len(rows), np.intp), table.T[order].astype(float, order="C")
    rows = np.ascontiguousarray(rows, float)
    _descend(rows, np.concatenate(axes), np.concatenate(cuts), depth, order, leaves, found)
    return found


@kernel
def _descend(
    rows: ReadOnly[F64_2D],
    axes: I64_1D,
    cuts: F64_1D,
    depth: int,
    order: I64_2D,
    leaves: F64_3D,
    found: I64_1D,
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
