"""Mutual nearest neighbours among descriptors, under Lowe's ratio test."""

from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, I32_1D, I32_2D, I64_1D, I64_2D, ReadOnly
from outvote.features.flags import Flags, list_flagged
from outvote.features.records import Features, Matches, check_points
from outvote.features.shortlist import shortlist

# Rows and columns of dot products at a time, which stay in the second-level cache.
TILE = 384, 512
# Features in each image, from which a shortlist saves time.
MANY = 500
# Numbers that SIMD takes at once.
BLOCK = 64
# The length of a unit descriptor, with room for its rounding to half precision.
LONGEST = 1.01
ACROSS = np.array([1.0, 0.0])  # the direction of a window that has none of its own

# Both sets of descriptors, and the partner, best, second and best_back of a `Ranking`.
State = tuple[ReadOnly[F32_2D], ReadOnly[F32_2D], I32_1D, F32_1D, F32_1D, F32_1D]


class Ranking:
    """Keeps each feature's best candidate and two best similarities in image 1, and its best similarity in image 2."""

    def __init__(self, features1: Features, features2: Features) -> None:
        for name, features in ("features1", features1), ("features2", features2):
            _check_values(features, name)
        widths = features1.descriptors.shape[1], features2.descriptors.shape[1]
        if widths[0] != widths[1]:
            raise ValueError(f"The features come from different detectors: their descriptors have {widths} numbers.")
        self.features = features1, features2
        self.descriptors = [_padded(each.descriptors) for each in self.features]
        self.partner = np.full(len(features1), -1, np.int32)
        self.best, self.second = np.zeros((2, len(features1)), np.float32)
        self.best_back = np.zeros(len(features2), np.float32)
        first, second = self.descriptors
        self.state = first, second, self.partner, self.best, self.second, self.best_back

    def compare_all(self) -> None:
        """Every pair is a candidate."""
        first, second = self.descriptors
        buffer = np.empty(TILE[0] * TILE[1], np.float32)
        # Positive floats sort like their bits, and only the maximum of integers is vectorized.
        best, runner_up, back = (array.view(np.int32) for array in (self.best, self.second, self.best_back))
        for left in range(0, len(first), TILE[1]):
            part = slice(left, left + TILE[1])
            columns = first[part].T
            for top in range(0, len(second), TILE[0]):
                rows = second[top : top + TILE[0]]
                tile = np.dot(rows, columns, out=buffer[: len(rows) * columns.shape[1]].reshape(len(rows), -1))
                _rank_tile(tile.view(np.int32), top, self.partner[part], best[part], runner_up[part], back)

    def compare_likely(self) -> None:
        """The candidates are those on a shortlist."""
        _rank_listed(shortlist(*(each.descriptors for each in self.features)), self.state)

    @np.errstate(invalid="ignore")  # a center may be infinite
    def compare_within(self, centers: np.ndarray, directions: np.ndarray, lengths: Any, widths: Any) -> None:
        """Each feature's candidates lie within `lengths` of its center along its direction, and `widths` across."""
        (x, y), (along_x, along_y), points = centers.T, directions.T, self.features[1].points
        a, b, d, e = along_x / lengths, along_y / lengths, -along_y / widths, along_x / widths
        windows = np.column_stack(np.broadcast_arrays(a, b, -a * x - b * y, d, e, -d * x - e * y)).astype(np.float32)
        # With the candidates sorted by x, a window needs only a run of them.
        order, reach = np.argsort(points[:, 0]), abs(along_x) * lengths + abs(along_y) * widths
        places = np.full((2, len(order) + BLOCK), np.nan, np.float32)
        places[:, : len(order)] = points[order].T
        runs = np.searchsorted(points[order, 0], np.column_stack([x - reach, x + reach + 1]))
        _rank_windows(windows, runs, places, order, Flags.of(len(order) + BLOCK), self.state)

    def winners(self, ratio: float, least_similarity: float = 0.0) -> Matches:
        """The pairs that prefer each other, and are nearer than `ratio` times the runner-up."""
        rows = np.flatnonzero((self.partner >= 0) & (self.best >= least_similarity))
        rows = rows[self.best[rows] == self.best_back[self.partner[rows]]]
        # Unit vectors are sqrt(2 - 2 dot) apart. Rounding blurs distances near zero, so there all are equal.
        nearest, next_nearest = (np.maximum(1 - similarity[rows], 1e-6) for similarity in (self.best, self.second))
        ratios = np.sqrt(nearest / next_nearest, dtype=float)
        rows, ratios = rows[ratios < ratio], ratios[ratios < ratio]
        partners, counts = self.partner[rows], np.bincount(self.partner[rows])
        matches = Matches(
            np.column_stack([rows, partners]),
            self.features[0].points[rows],
            self.features[1].points[partners],
            1 - ratios,
        )
        return matches[counts[partners] == 1]  # identical descriptors tie


def match(
    features1: Features, features2: Features, *, ratio: float = 0.9, radius: float | None = None, exact: bool = False
) -> Matches:
    """Pair the features whose descriptors are each other's nearest.

    Args:
        ratio: A match must be nearer than this times the runner-up. The default is loose, since `fit` copes
            with outliers and profits from the `quality`.
        radius: The most pixels that a feature moves along either axis, as between frames of a video.
        exact: Compare all pairs in full. By default, large sets are first compared by short sketches.
    """
    if not 0 < ratio <= 1:
        raise ValueError(f"ratio must be above 0 and at most 1, not {ratio}.")
    ranking = Ranking(features1, features2)
    if radius is None and (exact or min(len(features1), len(features2)) < MANY):
        ranking.compare_all()
    elif radius is None:
        ranking.compare_likely()
    elif radius > 0:
        ranking.compare_within(features1.points, ACROSS, radius, radius)
    else:
        raise ValueError(f"radius must be positive, not {radius}.")
    return ranking.winners(ratio)


def _check_values(features: Features, name: str) -> None:
    if not isinstance(features, Features):
        raise TypeError(f"{name} must be Features, as from sift or corners, not {type(features).__name__}.")
    check_points(features.points, f"The points of {name}")
    with np.errstate(over="ignore", invalid="ignore"):
        squares = np.einsum("ij,ij->i", *[features.descriptors.astype(np.float32, copy=False)] * 2)
    if not (squares < LONGEST**2).all():
        raise ValueError(f"The descriptors of {name} must be finite, and of unit length: divide each by its norm.")


def _padded(descriptors: np.ndarray) -> np.ndarray:
    """Pad with zeros up to a whole block, since the rest of a block takes longer than the block."""
    lack = -descriptors.shape[1] % BLOCK
    return np.ascontiguousarray(np.pad(descriptors, [(0, 0), (0, lack)]) if lack else descriptors, np.float32)


@kernel
def _rank_tile(tile: I32_2D, top: int, partner: I32_1D, best: I32_1D, second: I32_1D, best_back: I32_1D) -> None:
    for row in range(len(tile)):
        similarities, most, candidate = tile[row], best_back[top + row], np.int32(top + row)
        for column in range(len(similarities)):
            similarity, leader = similarities[column], best[column]
            most = max(most, similarity)
            second[column] = max(second[column], min(similarity, leader))
            partner[column] = max(partner[column], candidate if similarity > leader else np.int32(-1))
            best[column] = max(leader, similarity)
        best_back[top + row] = most


@kernel
def _rank_listed(candidates: I64_2D, state: State) -> None:
    for row in range(len(candidates)):
        _consider(row, candidates[row], state)


@kernel
def _rank_windows(windows: F32_2D, runs: I64_2D, places: F32_2D, order: I64_1D, flags: Flags, state: State) -> None:
    """A window is two affine functions of a place, both within ±1 inside it."""
    for row in range(len(windows)):
        (a, b, c, d, e, f), (start, stop) = windows[row], runs[row]
        xs, ys, count = places[0, start:], places[1, start:], (stop - start + BLOCK - 1) // BLOCK * BLOCK
        for index in range(count):
            x, y = xs[index], ys[index]
            flags.raised[index] = (abs(a * x + b * y + c) <= 1) & (abs(d * x + e * y + f) <= 1)
        candidates = flags.places[: list_flagged(flags, count)]
        for index in range(len(candidates)):
            candidates[index] = order[start + candidates[index]]
        _consider(row, candidates, state)


@subkernel
def _consider(row: int, candidates: np.ndarray, state: State) -> None:
    descriptors1, descriptors2, partner, best, second, best_back = state
    for candidate in candidates:
        similarity = np.float32(0)
        for entry in range(descriptors1.shape[1]):
            similarity += descriptors1[row, entry] * descriptors2[candidate, entry]
        best_back[candidate] = max(best_back[candidate], similarity)
        second[row] = max(second[row], min(similarity, best[row]))
        if similarity > best[row]:
            best[row], partner[row] = similarity, candidate
