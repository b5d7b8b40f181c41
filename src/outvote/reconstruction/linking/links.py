"""Links: the matches between two images that a model of their geometry confirms."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from outvote.features.guided import match_guided
from outvote.features.matching import match
from outvote.features.records import Features, Matches
from outvote.fitting.parallel import map_in_order
from outvote.fitting.selection import Selection, select
from outvote.io import progress
from outvote.models.views.fundamental import Fundamental
from outvote.models.views.homography import Homography
from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.linking.tracks import Tracks, join_tracks
from outvote.reconstruction.store import Arrays, Store, digest

FEWEST_MATCHES = 15  # fewer may be beyond chance, but add little and are often a repeated detail

Pair = tuple[int, int]


class Link(NamedTuple):
    """Rows of matched features, and the matrix of the model that GRIC chose: a homography if `flat`, else F."""

    matches: np.ndarray
    matrix: np.ndarray
    flat: bool


Linker = Callable[[list[Pair]], dict[Pair, Link]]


def relate(first: Features, second: Features) -> tuple[Matches, Selection | None]:
    """The matches that agree with the chosen model, and the choice; None if the images are unrelated."""
    found = match(first, second)
    if len(found) >= FEWEST_MATCHES:
        choice = select([Fundamental, Homography], found.x1, found.x2, quality=found.quality)
        if choice and choice.best.inliers.sum() >= FEWEST_MATCHES:
            return found[choice.best.inliers], choice
    return found[:0], None


def matched_points(photos: Sequence[Photo], pair: Pair, matches: np.ndarray) -> list[np.ndarray]:
    """Where the matches are in each of the two photos."""
    return [photos[view].points[rows] for view, rows in zip(pair, matches.T, strict=True)]


def tracks_of(photos: Sequence[Photo], links: Mapping[Pair, Link]) -> Tracks:
    return join_tracks([len(photo.points) for photo in photos], {pair: link.matches for pair, link in links.items()})


def link_pairs(
    photos: Sequence[Photo], pairs: Iterable[Pair], store: Store, workers: int | None, executor: Any
) -> dict[Pair, Link]:
    """The links of those `pairs` that are related."""
    keys = {(a, b): digest(photos[a].key, photos[a].points, photos[b].key, photos[b].points) for a, b in pairs}
    arrays = {pair: store.load("link", key) for pair, key in keys.items()}
    missing = [pair for pair in keys if arrays[pair] is None]
    results = map_in_order(_link, ((photos[a], photos[b]) for a, b in missing), workers, executor, chunk_size=1)
    for result, pair in zip(progress(results, "Matching", len(missing)), missing, strict=True):
        store.save("link", keys[pair], result)
        arrays[pair] = result
    return {pair: Link(a["matches"], a["matrix"], bool(a["flat"])) for pair, a in arrays.items() if a}


def _link(photos: tuple[Photo, Photo]) -> Arrays:
    first, second = (photo.features() for photo in photos)
    inliers, choice = relate(first, second)
    if choice is None:
        return {}
    model: Any = choice.best.model
    matches = match_guided(first, second, inliers, model, choice.best.threshold)
    flat = np.array(isinstance(model, Homography))
    return {"matches": matches.pairs.astype(np.int32), "matrix": model.matrix, "flat": flat}
