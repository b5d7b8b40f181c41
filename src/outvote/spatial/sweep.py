"""The exact nearest neighbours in the plane, by a sweep along x. For an image's keypoints, that beats a k-d tree."""

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F64_1D, F64_2D, I64_1D, I64_2D, ReadOnly


def nearest_points(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and rows of each query's `count` nearest points, padded with infinity and -1."""
    order = np.argsort(points[:, 0])
    xs, ys = np.ascontiguousarray(points[order].T, float)
    squares, found = np.full((len(queries), count), np.inf), np.full((len(queries), count), -1)
    _sweep(xs, ys, np.ascontiguousarray(queries, float), np.searchsorted(xs, queries[:, 0]), squares, found)
    return np.sqrt(squares), np.append(order, -1)[found]


@kernel
def _sweep(xs: F64_1D, ys: F64_1D, queries: ReadOnly[F64_2D], starts: I64_1D, squares: F64_2D, found: I64_2D) -> None:
    """Go left and right in turns, until x alone is too far on both sides."""
    for query in range(len(queries)):
        (x, y), best, rows = queries[query], squares[query], found[query]
        for step in range(len(xs)):
            within_reach = False
            for index in (starts[query] + step, starts[query] - step - 1):
                if not 0 <= index < len(xs):
                    continue
                within_reach |= (xs[index] - x) ** 2 < best[-1]
                square, place = (xs[index] - x) ** 2 + (ys[index] - y) ** 2, len(best) - 1
                if square < best[place]:
                    while place and square < best[place - 1]:
                        best[place], rows[place], place = best[place - 1], rows[place - 1], place - 1
                    best[place], rows[place] = square, index
            if not within_reach:
                break
