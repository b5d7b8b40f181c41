"""The observations of all tracks, arranged for mapping."""

from collections.abc import Sequence

import numpy as np

from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.linking.tracks import Tracks, join_tracks
from outvote.viewgraph.graph import Links

# A feature larger than this share of the diagonal is placed less precisely.
SHARP_SIZE = 0.003
# A feature of two thirds of that size, which is the usual one, gets just the photo's tolerance.
USUAL_BLUR = 1.2
# Tracks that a thinned table keeps of each link. With more, the cameras move by less than the last adjustment mends.
TRACKS_PER_LINK = 120


class TrackTable:
    """A row for each observation, sorted by track. `precision` turns its pixels into shares of the tolerance."""

    def __init__(self, photos: Sequence[Photo], tracks: Tracks) -> None:
        self.photos = photos
        self.track, self.view, self.feature, self.count = tracks.track, tracks.view, tracks.feature, tracks.count
        ends = np.cumsum(np.bincount(self.view, minlength=len(photos)))
        self.of_view = np.split(np.argsort(self.view, kind="stable"), ends[:-1])
        self.starts = np.searchsorted(self.track, np.arange(self.count + 1))
        self.pixel, self.precision = np.empty((len(self.view), 2)), np.empty(len(self.view))
        for photo, rows in zip(photos, self.of_view, strict=True):
            blur = np.hypot(1, photo.sizes[self.feature[rows]] / (SHARP_SIZE * photo.diagonal)) / USUAL_BLUR
            self.pixel[rows], self.precision[rows] = photo.points[self.feature[rows]], 1 / (photo.tolerance * blur)

    @classmethod
    def of(cls, photos: Sequence[Photo], links: Links) -> "TrackTable":
        """Join the links' matches into tracks."""
        matches = {pair: link.matches for pair, link in links.items()}
        return cls(photos, join_tracks([len(photo.points) for photo in photos], matches))

    def of_tracks(self, tracks: np.ndarray) -> np.ndarray:
        """Return the rows of these tracks, which must be sorted."""
        lengths = self.starts[tracks + 1] - self.starts[tracks]
        return np.repeat(self.starts[tracks] - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())

    def tracks_in(self, views: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return the tracks that any of these views sees, sorted."""
        return np.unique(self.track[np.concatenate([self.of_view[view] for view in views])])

    def thinned(self, links: Links) -> "TrackTable":
        """Keep some tracks of every link, so that weak links lose none. They are the longest, and some others."""
        lengths, kept = np.diff(self.starts), np.zeros(self.count, bool)
        for first, second in links:
            ours, theirs = self.track[self.of_view[first]], self.track[self.of_view[second]]
            shared = np.intersect1d(ours, theirs, assume_unique=True)
            kept[shared[np.argsort(-lengths[shared], kind="stable")[: TRACKS_PER_LINK // 2]]] = True
            lack = TRACKS_PER_LINK - kept[shared].sum()
            others = shared[~kept[shared]]
            kept[others[np.linspace(0, len(others) - 1, min(max(lack, 0), len(others))).astype(int)]] = True
        rows = kept[self.track]
        return TrackTable(
            self.photos, Tracks((np.cumsum(kept) - 1)[self.track[rows]], self.view[rows], self.feature[rows])
        )
