"""Which photos look alike, by VLAD vectors (Arandjelović and Zisserman 2013) with words learnt from these photos."""

import functools
from collections.abc import Sequence

import numpy as np

from outvote.fitting.parallel import map_in_order
from outvote.reconstruction.linking.photos import Photo

# Visual words: the paper's smaller vocabulary, which is enough to rank the photos of one scene.
WORDS = 64
# Descriptors from which they are learnt: 250 for each word.
TRAINING_ROWS = 16_000
# They are shared out among threads in this many parts, each of which fits in a core's cache.
TRAINING_PARTS = 16
# Rounds of k-means. The words need only spread over the descriptors, and not converge.
TRAINING_ROUNDS = 4
# Photos that are compared with all others at a time, which keeps the memory linear.
ROWS_AT_ONCE = 256


def most_similar(photos: Sequence[Photo], count: int, workers: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each photo, up to `count` others with the most similar first, and their similarities."""
    vectors, count = _vectors(photos, workers), min(count, len(photos) - 1)
    others, similarities = np.empty((len(photos), count), int), np.empty((len(photos), count))
    for top in range(0, len(photos), ROWS_AT_ONCE):
        rows = slice(top, top + ROWS_AT_ONCE)
        products = vectors[rows] @ vectors.T
        np.fill_diagonal(products[:, top:], -np.inf)
        others[rows] = np.argsort(-products, axis=1, kind="stable")[:, :count]
        similarities[rows] = np.take_along_axis(products, others[rows], axis=1)
    return others, similarities


def _vectors(photos: Sequence[Photo], workers: int | None) -> np.ndarray:
    strongest = slice(TRAINING_ROWS // len(photos) + 1)
    in_own_order = sorted(photos, key=lambda photo: photo.key)  # so that the words do not depend on the files' names
    rows = np.concatenate([photo.keeping(strongest).features().descriptors for photo in in_own_order])
    if not len(rows):
        return np.zeros((len(photos), 1))
    words, parts = rows[np.linspace(0, len(rows) - 1, WORDS).astype(int)], np.array_split(rows, TRAINING_PARTS)
    for _ in range(TRAINING_ROUNDS):
        gathered = map_in_order(functools.partial(_gather, words=words), parts, workers)
        sums, counts = (np.sum(each, axis=0) for each in zip(*gathered, strict=True))
        words = np.where(counts > 0, sums / np.maximum(counts, 1), words)

    def vector(photo: Photo) -> np.ndarray:
        sums, counts = _gather(photo.features().descriptors, words)
        return _unit(sums - counts * words).ravel()

    return _unit(np.array(list(map_in_order(vector, photos, workers))))


def _gather(rows: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each word, the sum and the number of the rows nearest to it."""
    members = np.eye(len(words), dtype=np.float32)[np.argmax(rows @ words.T - np.sum(words**2, axis=1) / 2, axis=1)]
    return members.T @ rows, members.sum(axis=0)[:, None]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
