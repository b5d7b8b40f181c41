"""Tracks: matches between pairs of views, joined into one chain for each point of the scene."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import I64_1D, I64_2D

# Observations in a track, at most. Adjustment takes time by the square of that, and more say little new of one point.
LONGEST_TRACK = 32

Matches = Mapping[tuple[int, int], np.ndarray]  # for two views, rows of their features' indices


@dataclass(frozen=True)
class Tracks:
    """One row for each observation, sorted by track. No track has two observations in one view."""

    track: np.ndarray
    view: np.ndarray
    feature: np.ndarray

    @property
    def count(self) -> int:
        return int(self.track[-1]) + 1 if len(self.track) else 0


def join_tracks(feature_counts: Sequence[int], matches: Matches) -> Tracks:
    """Pairs with more matches go first, and a match that contradicts earlier ones is dropped."""
    offsets = np.cumsum([0, *feature_counts])
    view = np.repeat(np.arange(len(feature_counts)), feature_counts)
    owner, ring, marks = np.arange(len(view)), np.arange(len(view)), np.full(len(feature_counts), -1)
    for pair in sorted(matches, key=lambda pair: -len(matches[pair])):
        _join(np.ascontiguousarray(matches[pair] + offsets[list(pair)]), view, owner, ring, marks)
    members = np.flatnonzero(ring != np.arange(len(view)))
    members = members[np.argsort(owner[members], kind="stable")]
    return Tracks(np.unique(owner[members], return_inverse=True)[1], view[members], members - offsets[view[members]])


@kernel
def _join(links: I64_2D, view: I64_1D, owner: I64_1D, ring: I64_1D, marks: I64_1D) -> None:
    """Each track is a ring of features that all name one `owner`; exchanging two successors fuses two rings."""
    for link in range(len(links)):
        first, second = owner[links[link, 0]], owner[links[link, 1]]
        if first == second or _cannot_merge(first, second, view, ring, marks):
            continue
        member = second
        while owner[member] != first:
            owner[member], member = first, ring[member]
        ring[first], ring[second] = ring[second], ring[first]


@subkernel
def _cannot_merge(first: int, second: int, view: Any, ring: Any, marks: Any) -> bool:
    """Say whether two tracks share a view, or would be too long together."""
    # Tracks only grow, so an older mark of `first` is still true.
    marks[view[first]], member, length = first, ring[first], 2
    while member != first:
        marks[view[member]], member, length = first, ring[member], length + 1
    member = ring[second]
    while member != second and marks[view[member]] != first:
        member, length = ring[member], length + 1
    return marks[view[member]] == first or length > LONGEST_TRACK
