"""A long video, in which tracks come and go, as overlapping clips whose labels are carried from one to the next."""

import numpy as np
import scipy

from outvote.fitting.tracks.grouping import group_tracks
from outvote.fitting.tracks.video import LEAST_TRACKS

SHORTEST_CLIP = 15  # frames; shorter clips would share too few tracks
TRACKS_IN_CLIP = 2  # typical tracks, end to end; a longer clip only makes each fit slower
LEAST_IN_CLIP = 3  # frames, for a track to take part


def label_tracks(tracks: np.ndarray) -> np.ndarray:
    """Return each track's motion in most of its frames, or -1."""
    visible = np.isfinite(tracks[..., 0])
    frames = visible.shape[1]
    spans = frames - visible[:, ::-1].argmax(axis=1) - visible.argmax(axis=1)
    length = max(TRACKS_IN_CLIP * int(np.median(spans)), SHORTEST_CLIP)
    if frames < 1.5 * length:
        return group_tracks(tracks)
    votes = np.zeros((len(tracks), 0))
    for start in np.linspace(0, frames - length, 2 * frames // length).round().astype(int):
        counts = visible[:, start : start + length].sum(axis=1)
        present = np.flatnonzero(counts >= LEAST_IN_CLIP)
        labels = group_tracks(tracks[present, start : start + length])
        new = np.zeros((len(tracks), labels.max(initial=-1) + 1))
        new[present[labels >= 0], labels[labels >= 0]] = counts[present[labels >= 0]]
        votes = _carry(votes, new)
    return np.column_stack([np.full(len(tracks), 0.5), votes]).argmax(axis=1) - 1


def _carry(votes: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Add each column of `new` to the column of `votes` with which it shares its tracks, or else beside them."""
    leading = (votes > 0) & (votes == votes.max(axis=1, keepdims=True, initial=0))
    shared = leading.T.astype(float) @ (new > 0)
    fresh = np.ones(new.shape[1], bool)
    for old, label in zip(*scipy.optimize.linear_sum_assignment(shared, maximize=True), strict=True):
        if shared[old, label] >= LEAST_TRACKS / 2:
            votes[:, old] += new[:, label]
            fresh[label] = False
    return np.column_stack([votes, new[:, fresh]])
