"""Which tracks run side by side, and small clusters of them, each likely to lie on one body."""

import numpy as np
from scipy.cluster.hierarchy import linkage

from outvote._jit import kernel
from outvote._jit.signatures import F32_1D, F32_2D, I64_1D
from outvote.fitting.segmentation.neighbours import NEIGHBOURS, RECIPROCITY

MOST_STEPS = 32  # that are compared, evenly spread over the frames; more only cost time
LAGS_IN_TRACK = 5  # velocities are taken over this part of a typical track, which averages out its noise
PROBES = 128  # tracks that show what is usual between neighbours
BLOCK = 512  # tracks compared at a time, which bounds the memory
UNRELATED = np.float32(1e15)  # the distance between tracks that share no frames


class Affinity:
    """Distances from every track to the first `count`, in place and in velocity, over the frames that they share.

    Attributes:
        distances: Among those first tracks.
        links: Each track's neighbours among them, or -1 in place of one that has far closer ones.
    """

    def __init__(self, tracks: np.ndarray, count: int) -> None:
        frames, lengths = tracks.shape[1], np.isfinite(tracks[..., 0]).sum(axis=1)
        lag = max(int(np.median(lengths)) // LAGS_IN_TRACK, 1)
        starts = np.arange(0, frames - lag, max(min(lag, frames // MOST_STEPS), 1))
        velocities = tracks[:, starts + lag] - tracks[:, starts]
        self.count, self.seen = count, np.isfinite(velocities[..., 0]).astype(np.float32)
        places, velocities = self._centred(tracks[:, starts]), self._centred(velocities)
        # A difference in velocity counts as much as a distance that is as usual between close tracks.
        apart, unlike = (self._mean_squares(values, slice(PROBES)) for values in (places, velocities))
        close = np.arange(len(apart))[:, None], apart.argpartition(NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        distance, difference = (np.quantile(values[close], 0.3) for values in (apart, unlike))  # below wrong tracks
        usual = distance / (difference + 1e-6 * distance + 1e-30)
        features = np.concatenate([places, np.sqrt(usual) * velocities], axis=2)
        self.distances = np.sqrt(self._mean_squares(features, slice(count)))
        self.radii = np.partition(self.distances, NEIGHBOURS - 1, axis=1)[:, NEIGHBOURS - 1]
        further = (slice(start, start + BLOCK) for start in range(count, len(tracks), BLOCK))
        blocks = [self._links(np.sqrt(self._mean_squares(features, rows))) for rows in further]
        self.links = np.concatenate([self._links(self.distances), *blocks])

    def clusters(self, size: int) -> np.ndarray:
        """Label the first tracks with the smallest clusters of at least `size`, grown over the rest."""
        distances = self.distances
        related = distances[:PROBES][distances[:PROBES] < UNRELATED]
        pairs = distances[np.tri(self.count, k=-1, dtype=bool).T]
        joins = linkage(np.minimum(pairs, np.quantile(related, 0.9) if len(related) else 1.0), "average")
        labels, found = np.full(self.count, -1), 0
        loose = [[track] for track in range(self.count)]
        for first, second in joins[:, :2].astype(int).tolist():
            joined = loose[first] + loose[second] if loose[first] and loose[second] else []
            if len(joined) >= min(size, self.count):
                labels[joined], found, joined = found, found + 1, []
            loose.append(joined)
        _grow_by_single_linkage(distances, labels, np.full(self.count, UNRELATED), labels.copy())
        return labels

    def _centred(self, values: np.ndarray) -> np.ndarray:
        seen = self.seen[..., None] > 0
        values = np.where(seen, values, 0.0)
        return ((values - values.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)) * seen).astype(np.float32)

    def _mean_squares(self, values: np.ndarray, rows: slice) -> np.ndarray:
        left, right = (self._terms(values, part) for part in (rows, slice(self.count)))
        result = np.hstack([left[0], left[1], -2 * left[2]]) @ np.hstack([right[1], right[0], right[2]]).T
        shared = left[1] @ right[1].T
        np.maximum(result, 0, out=result)
        result[unrelated := shared == 0] = UNRELATED**2
        result /= np.add(shared, unrelated, out=shared)
        if not rows.start:
            np.fill_diagonal(result, UNRELATED**2)
        return result

    def _terms(self, values: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the terms of |a - b|² = |a|² + |b|² - 2 a·b, summed over the frames in which both are seen."""
        values = values[rows]
        return np.einsum("tfi,tfi->tf", values, values), self.seen[rows], values.reshape(len(values), -1)

    def _links(self, distances: np.ndarray) -> np.ndarray:
        found = distances.argpartition(NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]
        reach = np.take_along_axis(distances, found, axis=1)
        return np.where((reach <= RECIPROCITY * self.radii[found]) & (reach < UNRELATED / 2), found, -1)


@kernel
def _grow_by_single_linkage(distances: F32_2D, labels: I64_1D, gaps: F32_1D, offers: I64_1D) -> None:
    """Label the track that is closest to a labelled one like that one, until none is left."""
    count = len(labels)
    for source in range(count):
        for track in range(count if labels[source] >= 0 else 0):
            if distances[source, track] < gaps[track]:
                gaps[track], offers[track] = distances[source, track], labels[source]
    for _ in range(count):
        source, least = -1, UNRELATED / 2
        for track in range(count):
            if labels[track] < 0 and gaps[track] < least:
                source, least = track, gaps[track]
        if source < 0:
            break
        labels[source] = offers[source]
        for track in range(count):
            if distances[source, track] < gaps[track]:
                gaps[track], offers[track] = distances[source, track], labels[source]
