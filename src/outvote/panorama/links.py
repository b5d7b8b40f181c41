"""Which photos overlap, and where."""

import itertools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from outvote.features.harris import corners
from outvote.features.pairs import relate
from outvote.features.records import Features
from outvote.features.sift.detector import sift
from outvote.io import progress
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


def find_links(photos: Sequence[Photo], pool: Executor) -> ViewGraph:
    """Compare all pairs quickly. If that leaves the photos in several groups, look harder at the other pairs.

    The links' homographies and points are in units.
    """
    pairs = list(itertools.combinations(range(len(photos)), 2))
    graph = ViewGraph(len(photos), _compare(photos, pairs, pool, QUICK))
    if not graph.groups().any():
        return graph
    more = _compare(photos, [pair for pair in pairs if pair not in graph.links], pool, THOROUGH)
    return ViewGraph(len(photos), {**graph.links, **more})


def describe(photo: Photo, detect: Callable[[np.ndarray, int], Features], pixels: int, count: int) -> Features:
    """Return the features of a reduced copy, with their points in units."""
    small = photo.reduced(math.sqrt(pixels / photo.size.prod()))
    found = detect(small.pixels, count)
    return replace(found, points=to_units(found.points, small.size) * (photo.extent / small.extent))


def _compare(photos: Sequence[Photo], pairs: Sequence[Pair], pool: Executor, effort: tuple) -> Links:
    features = list(progress(pool.map(lambda photo: describe(photo, *effort), photos), "Finding features", len(photos)))
    links = pool.map(lambda pair: _link(pair[0], pair[1], photos, features), pairs)
    compared = zip(progress(links, "Comparing photos", len(pairs)), pairs, strict=True)
    return {pair: link for link, pair in compared if link}


def _link(first: int, second: int, photos: Sequence[Photo], features: Sequence[Features]) -> Link | None:
    fewest = int(LEAST_INLIERS / (1 - LEAST_SHARE)) + 1
    both = features[first], features[second]
    pair = relate(both, Homography, fewest, RATIO, threshold=TOLERANCE, max_iterations=SAMPLES)
    if pair is None or pair.fit.model is None:
        return None
    model, matches, inliers = pair.fit.model, pair.putative, pair.inliers
    # Scaled to keep the matches in front of the camera; a negative determinant then means a mirror image.
    matrix = model.matrix * np.sign(model.matrix[2] @ (*inliers.x1.mean(axis=0), 1))
    if (determinant := np.linalg.det(matrix)) <= 0:
        return None
    overlapping = np.all(abs(model(matches.x1)) < photos[second].extent, axis=1)
    overlapping &= np.all(abs(model.inverse()(matches.x2)) < photos[first].extent, axis=1)
    if len(inliers) <= LEAST_INLIERS + LEAST_SHARE * overlapping.sum():
        return None
    return Link((both[0].points, both[1].points), inliers.pairs, matrix / np.cbrt(determinant), planar=True)
