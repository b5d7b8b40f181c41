"""Links: the matches between two images that a model of their geometry confirms."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from outvote.features.guided import match_guided
from outvote.features.pairs import RELATIONS, relate
from outvote.fitting.parallel import map_in_order
from outvote.io import progress
from outvote.models.views.homography import Homography
from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.store import Arrays, Store, digest
from outvote.viewgraph.graph import Link, Pair

# Fewer matches may be beyond chance, but add little and are often a repeated detail.
FEWEST_MATCHES = 15

Linker = Callable[[list[Pair]], dict[Pair, Link]]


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
    return {
        (a, b): Link((photos[a].points, photos[b].points), found["matches"], found["matrix"], bool(found["flat"]))
        for (a, b), found in arrays.items()
        if found
    }


def _link(photos: tuple[Photo, Photo]) -> Arrays:
    pair = relate((photos[0].features(), photos[1].features()), RELATIONS, FEWEST_MATCHES)
    if pair is None:
        return {}
    model: Any = pair.fit.model
    matches = match_guided(*pair.features, pair.inliers, model, pair.fit.threshold)
    flat = np.array(isinstance(model, Homography))
    return {"matches": matches.pairs.astype(np.int32), "matrix": model.matrix, "flat": flat}
