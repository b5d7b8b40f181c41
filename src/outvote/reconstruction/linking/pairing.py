"""Which pairs of images are worth matching."""

import itertools
from collections.abc import Sequence

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import I64_1D, I64_2D
from outvote.reconstruction.linking.links import Linker, tracks_of
from outvote.reconstruction.linking.photos import Photo
from outvote.spatial.graphs import connected_groups
from outvote.viewgraph.graph import Link, Links, Pair

ALL_PAIRS_UP_TO = 8  # images
NEXT_IN_ORDER, MOST_ALIKE, MOST_SHARED, BRIDGES = 2, 4, 3, 3  # partners for each image, by each rule
FEWEST_SHARED = 50  # tracks
WORDS, TRAINING_ROWS, TRAINING_ROUNDS = 64, 16_000, 4


def link_key_frames(photos: Sequence[Photo], keys: Sequence[int], link: Linker) -> dict[Pair, Link]:
    """Try images that follow each other or look alike; then those that tracks connect, and bridges between groups."""
    if len(keys) <= ALL_PAIRS_UP_TO:
        return link(list(itertools.combinations(keys, 2)))
    similarity, tried = _similarity([photos[key] for key in keys]), np.eye(len(keys), dtype=bool)

    def attempt(chosen: np.ndarray) -> dict[Pair, Link]:
        chosen = (chosen | chosen.T) & ~tried
        tried[chosen] = True
        return link([(keys[a], keys[b]) for a, b in np.argwhere(np.triu(chosen))])

    def best(scores: np.ndarray, count: int) -> np.ndarray:
        scores, chosen = np.where(tried, 0, scores), np.zeros_like(tried)
        np.put_along_axis(chosen, np.argsort(-scores, axis=1, kind="stable")[:, :count], True, axis=1)
        return chosen & (scores > 0)

    links = attempt(
        (np.abs(np.subtract.outer(*[np.arange(len(keys))] * 2)) <= NEXT_IN_ORDER) | best(similarity, MOST_ALIKE)
    )
    shared = _count_shared_tracks(photos, keys, links)
    links |= attempt(best(shared * (shared >= FEWEST_SHARED), MOST_SHARED))
    group = connected_groups(shared >= FEWEST_SHARED)
    return links | attempt(best(similarity * (group[:, None] != group), BRIDGES))


def neighbouring_key_frames(is_key: Sequence[bool]) -> list[Pair]:
    """Each other frame with the key frames before and after it."""
    keys = np.flatnonzero(is_key)
    frames = np.flatnonzero(np.logical_not(is_key))
    afters = np.searchsorted(keys, frames)
    return [
        (int(key), int(frame))
        for frame, after in zip(frames, afters, strict=True)
        for key in keys[after - 1 : after + 1]
    ]


def _count_shared_tracks(photos: Sequence[Photo], keys: Sequence[int], links: Links) -> np.ndarray:
    """Count the tracks that any two key frames share."""
    tracks, shared = tracks_of(photos, links), np.zeros((len(keys), len(keys)), int)
    _count_pairs(tracks.track, np.searchsorted(keys, tracks.view), shared)
    return shared + shared.T


@kernel
def _count_pairs(track: I64_1D, view: I64_1D, counts: I64_2D) -> None:
    for row in range(len(track)):
        other = row + 1
        while other < len(track) and track[other] == track[row]:
            counts[view[row], view[other]] += 1
            other += 1


def _similarity(photos: Sequence[Photo]) -> np.ndarray:
    """Positive similarities of VLAD vectors (Arandjelović and Zisserman 2013), with words learnt from these photos."""
    rows = np.concatenate(
        [photo.keeping(slice(TRAINING_ROWS // len(photos) + 1)).features().descriptors for photo in photos]
    )
    if not len(rows):
        return np.zeros((len(photos), len(photos)))
    words = rows[np.linspace(0, len(rows) - 1, WORDS).astype(int)]
    for _ in range(TRAINING_ROUNDS):
        sums, counts = _gather(rows, words)
        words = np.where(counts > 0, sums / np.maximum(counts, 1), words)
    gathered = (_gather(photo.features().descriptors, words) for photo in photos)
    vectors = _unit(np.array([_unit(sums - counts * words).ravel() for sums, counts in gathered]))
    return vectors @ vectors.T + 2


def _gather(rows: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each word, the sum and the number of the rows nearest to it."""
    members = np.eye(len(words), dtype=np.float32)[np.argmax(rows @ words.T - np.sum(words**2, axis=1) / 2, axis=1)]
    return members.T @ rows, members.sum(axis=0)[:, None]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
