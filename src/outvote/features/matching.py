"""Mutual nearest neighbours among descriptors, under Lowe's ratio test."""

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.features.records import Features, Matches
from outvote.features.shortlist import shortlist

TILE = 384, 512  # rows and columns of dot products at a time: they stay in the second-level cache
MANY = 1500  # features in each image, from which a shortlist saves time
BLOCK = 64  # candidates tested against a window at once, with SIMD


class Ranking:
    """For each feature of image 1, its best candidate and the two best likenesses; for image 2, the best likeness."""

    def __init__(self, features1: Features, features2: Features) -> None:
        widths = features1.descriptors.shape[1], features2.descriptors.shape[1]
        if widths[0] != widths[1]:
            raise ValueError(f"The features come from different detectors: their descriptors have {widths} numbers.")
        self.features = features1, features2
        self.descriptors = [np.ascontiguousarray(each.descriptors, np.float32) for each in self.features]
        self.partner = np.full(len(features1), -1, np.int32)
        self.best, self.second = np.zeros((2, len(features1)), np.float32)
        self.best_back = np.zeros(len(features2), np.float32)
        self.state = *self.descriptors, self.partner, self.best, self.second, self.best_back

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
        _rank_listed(shortlist(*self.descriptors), self.state)

    def compare_within(self, centers: np.ndarray, directions: np.ndarray, lengths: np.ndarray, width: float) -> None:
        """Each feature's candidates lie within `lengths` of its center along its direction, and `width` across."""
        normals = directions[:, ::-1] * (-1, 1)
        axes = np.stack([directions / np.reshape(lengths, (-1, 1)), normals / width], axis=1)
        windows = np.concatenate([axes, -axes @ centers[:, :, None]], axis=2).reshape(-1, 6).astype(np.float32)
        places = np.full((2, -(-len(self.best_back) // BLOCK) * BLOCK), np.nan, np.float32)
        places[:, : len(self.best_back)] = self.features[1].points.T
        inside = np.empty(places.shape[1], np.uint8)
        _rank_windows(windows, places, inside, inside.view(np.uint64), self.state)

    def winners(self, ratio: float, least_likeness: float = 0.0) -> Matches:
        """The pairs that prefer each other, and are nearer than `ratio` times the runner-up."""
        rows = np.flatnonzero((self.partner >= 0) & (self.best >= least_likeness))
        rows = rows[self.best[rows] == self.best_back[self.partner[rows]]]
        # Unit vectors are sqrt(2 - 2 dot) apart. Rounding blurs distances near zero, so there all are equal.
        nearest, next_nearest = (np.maximum(1 - likeness[rows], 1e-6) for likeness in (self.best, self.second))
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
        exact: Compare all pairs in full. By default, large sets are first compared in fewer dimensions.
    """
    if not 0 < ratio <= 1:
        raise ValueError(f"ratio must be above 0 and at most 1, not {ratio}.")
    ranking = Ranking(features1, features2)
    if radius is None and (exact or min(len(features1), len(features2)) < MANY):
        ranking.compare_all()
    elif radius is None:
        ranking.compare_likely()
    elif radius > 0:
        across = np.tile([1.0, 0.0], (len(features1), 1))
        ranking.compare_within(features1.points, across, np.array(radius), radius)
    else:
        raise ValueError(f"radius must be positive, not {radius}.")
    return ranking.winners(ratio)


@kernel
def _rank_tile(
    tile: np.ndarray, top: int, partner: np.ndarray, best: np.ndarray, second: np.ndarray, best_back: np.ndarray
) -> None:
    for row in range(len(tile)):
        likenesses, most, candidate = tile[row], best_back[top + row], np.int32(top + row)
        for column in range(len(likenesses)):
            likeness, leader = likenesses[column], best[column]
            most = max(most, likeness)
            second[column] = max(second[column], min(likeness, leader))
            partner[column] = max(partner[column], candidate if likeness > leader else np.int32(-1))
            best[column] = max(leader, likeness)
        best_back[top + row] = most


@kernel
def _rank_listed(candidates: np.ndarray, state: tuple) -> None:
    for group in candidates:
        for row, candidate in enumerate(group):
            _consider(row, candidate, state)


@kernel
def _rank_windows(windows: np.ndarray, places: np.ndarray, inside: np.ndarray, words: np.ndarray, state: tuple) -> None:
    """A window is two affine functions of a place, both within ±1 inside it. `words` is `inside`, eight at a time."""
    xs, ys = places[0], places[1]
    for row in range(len(windows)):
        a, b, c, d, e, f = windows[row]
        for index in range(len(inside)):
            inside[index] = (abs(a * xs[index] + b * ys[index] + c) <= 1) & (
                abs(d * xs[index] + e * ys[index] + f) <= 1
            )
        for word in range(len(words)):
            if not words[word]:
                continue
            for candidate in range(8 * word, 8 * word + 8):
                if inside[candidate]:
                    _consider(row, candidate, state)


@subkernel
def _consider(row: int, candidate: int, state: tuple) -> None:
    descriptors1, descriptors2, partner, best, second, best_back = state
    likeness = np.float32(0)
    for entry in range(descriptors1.shape[1]):
        likeness += descriptors1[row, entry] * descriptors2[candidate, entry]
    best_back[candidate] = max(best_back[candidate], likeness)
    second[row] = max(second[row], min(likeness, best[row]))
    if likeness > best[row]:
        best[row], partner[row] = likeness, candidate
