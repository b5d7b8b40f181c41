"""Points near others, found by comparing all pairs in SIMD registers. For a few thousand, that beats any tree.

Tables have a row for each coordinate and a column for each point, in float32 and in random order.
"""

import numpy as np

from outvote._jit import kernel, subkernel

AXES = 4  # compared in one pass
QUERIES = 512  # at a time, so that all that is known of them stays in the fastest cache
PADDING = 64  # a vectorized loop takes so many at a time
GROUPS = 128  # of points, each of which offers only its nearest; a ninth neighbour then stands in for one in forty
LEAF = 8  # points among which the nearest to a further row is sought
FARTHEST = 1e15  # float32 holds its square


def as_table(points: np.ndarray) -> np.ndarray:
    """The table of some rows, with zeros up to a multiple of `AXES` coordinates."""
    table = np.zeros((-(-points.shape[1] // AXES) * AXES, len(points)), np.float32)
    table[: points.shape[1]] = points.T.clip(-FARTHEST, FARTHEST)
    return table


def nearest(table: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each query a column of `count` squared distances, ascending, and one of the points at them.

    The first is exact. Where there are too few points, or a query is NaN, the distance is infinite.
    """
    size = queries.shape[1]
    columns = -(-size // PADDING) * PADDING
    padded = np.zeros((len(queries), columns), np.float32)
    padded[:, :size] = queries
    distances = np.full((count + 2, columns), np.inf, np.float32)
    points = np.zeros((count + 1, columns), np.int32)
    _find_nearest(table, padded, -(-table.shape[1] // GROUPS), distances, points)
    return distances[:count, :size], points[:count, :size]


def about_nearest(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The point nearest to each finite row; if there are many more rows than points, one that is about as near."""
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
    _descend(rows, np.concatenate(axes), np.concatenate(cuts), depth, order, leaves, found)
    return found


@subkernel
def measure_from(table: np.ndarray, point: int, queries: np.ndarray, start: int, distances: np.ndarray) -> None:
    """Write the squared distances from a point of `table` to the queries from `start` on."""
    for axis in range(0, len(table), AXES):
        x, y, z, w = table[axis, point], table[axis + 1, point], table[axis + 2, point], table[axis + 3, point]
        for index in range(len(distances)):
            query = np.uint64(start + index)
            dx, dy = queries[axis, query] - x, queries[axis + 1, query] - y
            dz, dw = queries[axis + 2, query] - z, queries[axis + 3, query] - w
            distances[index] = dx * dx + dy * dy + dz * dz + dw * dw + (distances[index] if axis else np.float32(0))


@kernel
def _find_nearest(
    table: np.ndarray, queries: np.ndarray, group: int, distances: np.ndarray, points: np.ndarray
) -> None:
    """Below the ranks, both outputs have a row for a group's offer, and `distances` one more for the latest point."""
    ranks = len(points) - 1
    for start in range(0, queries.shape[1], QUERIES):
        stop = start + QUERIES
        latest, least, offer = distances[-1][start:stop], distances[ranks][start:stop], points[ranks][start:stop]
        for first in range(0, table.shape[1], group):
            for query in range(len(latest)):
                least[query] = np.inf
            for point in range(first, min(first + group, table.shape[1])):
                measure_from(table, point, queries, start, latest)
                for query in range(len(latest)):
                    new, old, held = latest[query], least[query], offer[query]
                    least[query], offer[query] = new if new < old else old, np.int32(point) if new < old else held
            for rank in range(ranks):
                _order(distances[rank][start:stop], points[rank][start:stop], least, offer)


@subkernel
def _order(lower: np.ndarray, at_lower: np.ndarray, higher: np.ndarray, at_higher: np.ndarray) -> None:
    """Swap distances, and the points at them, wherever they are out of order."""
    for query in range(len(lower)):
        low, high, first, second = lower[query], higher[query], at_lower[query], at_higher[query]
        swap = high < low
        lower[query], at_lower[query] = high if swap else low, second if swap else first
        higher[query], at_higher[query] = low if swap else high, first if swap else second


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
