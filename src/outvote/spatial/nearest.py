"""The k nearest neighbours, by comparing all pairs in SIMD registers. For a few thousand points, that beats any tree.

Points come as tables (see `distances`), and must be in random order.
"""

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_2D, I32_2D
from outvote.spatial.distances import squared_distances

QUERIES = 512  # taken at a time, so that all that is known of them stays in the fastest cache
PADDING = 64  # queries that a vectorized loop takes at a time
GROUPS = 128  # of points, each of which offers only its nearest; a ninth neighbour then stands in for one in forty


def nearest(table: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return for each query a column of `count` squared distances, ascending, and a column of the points at them.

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


@kernel
def _find_nearest(table: F32_2D, queries: F32_2D, group: int, distances: F32_2D, points: I32_2D) -> None:
    """Below the ranks, both outputs have a row for a group's offer, and `distances` one more for the latest point."""
    ranks = len(points) - 1
    for start in range(0, queries.shape[1], QUERIES):
        stop = start + QUERIES
        latest, least, offer = distances[-1][start:stop], distances[ranks][start:stop], points[ranks][start:stop]
        for first in range(0, table.shape[1], group):
            for query in range(len(latest)):
                least[query] = np.inf
            for point in range(first, min(first + group, table.shape[1])):
                squared_distances(table, point, queries, start, latest)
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
