"""Which photos overlap, and where."""

import itertools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from outvote.features.blobs.detector import sift
from outvote.features.harris import corners
from outvote.features.matching import match
from outvote.features.records import Features
from outvote.fitting.fit import fit
from outvote.io import progress
from outvote.models.views.homography import Homography
from outvote.panorama.photos import Photo, to_units
from outvote.spatial.graphs import connected_groups, count_hops, strongest_tree

# A detector, the pixels that it looks at, and the features that it keeps. Corners link most panoramas, in far
# less time; SIFT links what is turned, zoomed or seen from elsewhere.
QUICK, THOROUGH = (corners, 200_000, 1000), (sift, 600_000, 2500)
RATIO = 0.8
TOLERANCE = 0.008  # units: room for the lens distortion and slight parallax that one homography leaves
SAMPLES = 2000  # enough for the share of inliers below, and most pairs have nothing to find
# Of the matches where the photos overlap, this many plus this share must agree (Brown and Lowe 2007). One object that
# appears in two unrelated photos is beyond chance, but no overlap.
LEAST_INLIERS, LEAST_SHARE = 8, 0.3
POINTS = 96  # kept for each link; more would not change the alignment


class Link(NamedTuple):
    """Two photos that overlap. `homography` and the `POINTS` matches `x1`, `x2` are in units."""

    first: int
    second: int
    homography: np.ndarray
    x1: np.ndarray
    x2: np.ndarray
    strength: int


class Graph(NamedTuple):
    """Links that join all photos, and the tree of the strongest, which grows from the photo in the middle."""

    links: Sequence[Link]
    middle: int
    parents: dict[int, int]

    @property
    def size(self) -> int:
        return len(self.parents) + 1

    @classmethod
    def of(cls, count: int, links: Sequence[Link]) -> "Graph":
        strengths = _strengths(count, links)
        hops = count_hops(strengths > 0)
        middle = int(np.lexsort((-strengths.sum(axis=1), np.sum(hops**2, axis=1)))[0])
        return cls(links, middle, strongest_tree(strengths, middle))


def find_links(photos: Sequence[Photo], pool: Executor) -> list[Link]:
    """Compare all pairs quickly. If that leaves the photos in several groups, look harder at the other pairs."""
    pairs = list(itertools.combinations(range(len(photos)), 2))
    links = _compare(photos, pairs, pool, QUICK)
    if group_labels(len(photos), links).any():
        linked = {link[:2] for link in links}
        links += _compare(photos, [pair for pair in pairs if pair not in linked], pool, THOROUGH)
    return links


def group_labels(count: int, links: Sequence[Link]) -> np.ndarray:
    """For each photo, the first one that links join it to."""
    return connected_groups(_strengths(count, links) > 0)


def _strengths(count: int, links: Sequence[Link]) -> np.ndarray:
    """The symmetric matrix of the links' inliers."""
    matrix = np.zeros((count, count))
    for link in links:
        matrix[link.first, link.second] = link.strength
    return matrix + matrix.T


def describe(photo: Photo, detect: Callable[[np.ndarray, int], Features], pixels: int, count: int) -> Features:
    """The features of a reduced copy, with their points in units."""
    small = photo.reduced(math.sqrt(pixels / photo.size.prod()))
    found = detect(small.pixels, count)
    return replace(found, points=to_units(found.points, small.size) * (photo.extent / small.extent))


def _compare(photos: Sequence[Photo], pairs: Sequence[tuple[int, int]], pool: Executor, effort: tuple) -> list[Link]:
    features = list(progress(pool.map(lambda photo: describe(photo, *effort), photos), "Finding features", len(photos)))
    links = pool.map(lambda pair: _link(pair[0], pair[1], photos, features), pairs)
    return [link for link in progress(links, "Comparing photos", len(pairs)) if link]


def _link(first: int, second: int, photos: Sequence[Photo], features: Sequence[Features]) -> Link | None:
    matches = match(features[first], features[second], ratio=RATIO)
    if len(matches) <= LEAST_INLIERS / (1 - LEAST_SHARE):
        return None
    result = fit(Homography, *matches.points, quality=matches.quality, threshold=TOLERANCE, max_iterations=SAMPLES)
    if not result or result.model is None:
        return None
    model, inliers = result.model, matches[result.inliers]
    # Scaled to keep the matches in front of the camera; a negative determinant then means a mirror image.
    matrix = model.matrix * np.sign(model.matrix[2] @ (*inliers.x1.mean(axis=0), 1))
    if (determinant := np.linalg.det(matrix)) <= 0:
        return None
    overlapping = np.all(abs(model(matches.x1)) < photos[second].extent, axis=1)
    overlapping &= np.all(abs(model.inverse()(matches.x2)) < photos[first].extent, axis=1)
    if len(inliers) <= LEAST_INLIERS + LEAST_SHARE * overlapping.sum():
        return None
    kept = inliers[np.arange(POINTS) * len(inliers) // POINTS]
    return Link(first, second, matrix / np.cbrt(determinant), kept.x1, kept.x2, len(inliers))
