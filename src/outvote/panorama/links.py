"""Which photos overlap, and where."""

import itertools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from outvote.features.harris import corners
from outvote.features.matching import match
from outvote.features.pairs import verify_matches
from outvote.features.records import Features, Matches
from outvote.features.sift.detector import sift
from outvote.io import progress
from outvote.models.transforms.translation import Translation
from outvote.models.views.homography import Homography
from outvote.panorama.photos import Photo, to_units
from outvote.viewgraph.graph import Link, Links, Pair, ViewGraph

# A detector, the pixels that it looks at, and the features that it keeps. Corners link most panoramas, in far
# less time; SIFT links what is turned, zoomed or seen from elsewhere.
QUICK = corners, 200_000, 1000
THOROUGH = sift, 600_000, 2500
RATIO = 0.8  # Lowe's, of descriptor distances
TOLERANCE = 0.008  # units: room for the lens distortion and slight parallax that one homography leaves
SAMPLES = 2000  # enough for the share of inliers below, and most pairs have nothing to find
# Of the matches where the photos overlap, this many plus this share must agree (Brown and Lowe 2007). One object that
# appears in two unrelated photos is beyond chance, but no overlap.
LEAST_INLIERS = 8
LEAST_SHARE = 0.3
LEAST_INLIERS_OF_SHIFT = 4  # it has a quarter of a homography's unknowns, and so links thinner overlaps
# Units. A match that moves less is fixed in the frame, as dust, a date stamp or a bonnet is. That shows no motion.
FIXED = TOLERANCE
SHIFT_SPREAD = 0.002  # units; about how well corners are placed, and so how much the matches of a shift differ
SHARE_OF_SHIFTS = 0.75  # of the links between tiles; the others may be false


def find_links(photos: Sequence[Photo], pool: Executor) -> ViewGraph:
    """Compare all pairs quickly. If that leaves the photos in several groups, look harder at the other pairs.

    The links' homographies and points are in units.
    """
    pairs = list(itertools.combinations(range(len(photos)), 2))
    graph = ViewGraph(len(photos), _compare(photos, pairs, pool, QUICK, tiles=False))
    if not graph.groups().any():
        return graph
    tiles = only_shift(graph) and len({photo.pixels.shape for photo in photos}) == 1
    more = _compare(photos, [pair for pair in pairs if pair not in graph.links], pool, THOROUGH, tiles)
    return ViewGraph(len(photos), {**graph.links, **more})


def only_shift(graph: ViewGraph) -> bool:
    """Return whether the photos may be tiles, since nearly all links move their matches alike."""
    shifts = [np.subtract(*link.points()) for link in graph.links.values()]
    spreads = [np.median(np.linalg.norm(each - np.median(each, axis=0), axis=1)) for each in shifts]
    return sum(spread < SHIFT_SPREAD for spread in spreads) >= SHARE_OF_SHIFTS * len(spreads)


def describe(photo: Photo, detect: Callable[[np.ndarray, int], Features], pixels: int, count: int) -> Features:
    """Return the features of a reduced copy, with their points in units."""
    small = photo.reduced(math.sqrt(pixels / photo.size.prod()))
    found = detect(small.pixels, count)
    return replace(found, points=to_units(found.points, small.size) * (photo.extent / small.extent))


def _compare(photos: Sequence[Photo], pairs: Sequence[Pair], pool: Executor, effort: tuple, tiles: bool) -> Links:
    features = list(progress(pool.map(lambda photo: describe(photo, *effort), photos), "Finding features", len(photos)))
    links = pool.map(lambda pair: _link(pair[0], pair[1], photos, features, tiles), pairs)
    compared = zip(progress(links, "Comparing photos", len(pairs)), pairs, strict=True)
    return {pair: link for link, pair in compared if link}


def _link(first: int, second: int, photos: Sequence[Photo], features: Sequence[Features], tiles: bool) -> Link | None:
    both, extents = (features[first], features[second]), (photos[first].extent, photos[second].extent)
    matches = match(*both, ratio=RATIO)
    matches = matches[np.linalg.norm(matches.x2 - matches.x1, axis=1) > FIXED]
    link = _verified(both, extents, matches, Homography, LEAST_INLIERS)
    return _verified(both, extents, matches, Translation, LEAST_INLIERS_OF_SHIFT) if tiles and not link else link


def _verified(
    both: tuple[Features, Features], extents: Sequence[np.ndarray], matches: Matches, family: Any, least: int
) -> Link | None:
    """Return the link if a model explains more than `least` matches, and enough of those where the photos overlap."""
    if len(matches) <= least / (1 - LEAST_SHARE):
        return None
    pair = verify_matches(both, matches, family, threshold=TOLERANCE, max_iterations=SAMPLES)
    if not pair or (model := pair.fit.model) is None:
        return None
    # Scaled to keep the matches in front of the camera; a negative determinant then means a mirror image.
    inliers = pair.inliers
    matrix = model.matrix * np.sign(model.matrix[2] @ (*inliers.x1.mean(axis=0), 1))
    if (determinant := np.linalg.det(matrix)) <= 0:
        return None
    overlapping = np.all(abs(model(matches.x1)) < extents[1], axis=1)
    overlapping &= np.all(abs(model.inverse()(matches.x2)) < extents[0], axis=1)
    if len(inliers) <= least + LEAST_SHARE * overlapping.sum():
        return None
    return Link((both[0].points, both[1].points), inliers.pairs, matrix / np.cbrt(determinant), planar=True)
