"""Which pairs of images are worth matching."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from outvote.reconstruction.linking.links import Linker
from outvote.reconstruction.linking.photos import Photo
from outvote.reconstruction.linking.retrieval import most_similar
from outvote.reconstruction.linking.track_table import TrackTable
from outvote.reconstruction.world.geodesy import to_earth_centred
from outvote.spatial.components import connected_components
from outvote.viewgraph.graph import Link, Links, Pair

# Up to this many images, the rules below would choose most pairs anyway.
ALL_PAIRS_UP_TO = 12
# Partners for each image among those that follow it. Two make the triples that carry scale along a sequence.
NEXT_IN_ORDER = 2
# Partners among those that look most alike, and among the nearest by GPS: one on each side.
MOST_ALIKE = 4
# Partners among those that tracks connect it to, which lengthen the baselines.
MOST_SHARED = 3
# Two images are firmly connected by this many tracks that a third sees too: three times as many as place a view.
FEWEST_SHARED = 50
# Pairs that are tried in each round between a group and the others, for each of its images.
BRIDGES = 3
# The least and the most for a whole group, round by round. So a lone photo gets ever more chances.
BRIDGE_ROUNDS = (3, 300), (12, 12), (24, 24)
# The most similar images that are remembered for each, from which those rounds draw.
RETRIEVED = 64


def link_key_frames(
    photos: Sequence[Photo], keys: Sequence[int], link: Linker, workers: int | None
) -> dict[Pair, Link]:
    """Try images that follow each other or look alike; then those that tracks connect, and bridges between groups."""
    if len(keys) <= ALL_PAIRS_UP_TO:
        return link(list(itertools.combinations(keys, 2)))
    others, similarities = most_similar([photos[key] for key in keys], RETRIEVED, workers)
    alike = np.stack(np.broadcast_arrays(np.array(keys)[:, None], np.array(keys)[others]), axis=-1)
    tried: set[Pair] = set()

    def untried(pairs: Iterable[Sequence[int]], count: int | None = None) -> list[Pair]:
        ordered = dict.fromkeys((min(pair), max(pair)) for pair in pairs)
        return [pair for pair in ordered if pair not in tried][:count]

    def attempt(choices: Iterable[Iterable[Sequence[int]]]) -> dict[Pair, Link]:
        tried.update(pairs := untried(itertools.chain(*choices)))
        return link(sorted(pairs))

    following = [zip(keys, keys[step + 1 :], strict=False) for step in range(NEXT_IN_ORDER)]
    links = attempt([*following, *alike[:, :MOST_ALIKE].tolist(), _nearest_by_gps(photos, keys)])
    links |= attempt([untried(pairs, MOST_SHARED) for pairs in _connected_by_tracks(photos, links)])
    ranked = alike.reshape(-1, 2)[np.argsort(-similarities, axis=None, kind="stable")]
    for least, most in BRIDGE_ROUNDS:
        firm = np.array([*itertools.chain(*_connected_by_tracks(photos, links))], int).reshape(-1, 2)
        groups = connected_components(len(photos), *firm.T)
        across, sizes = ranked[groups[ranked[:, 0]] != groups[ranked[:, 1]]], np.bincount(groups)
        if not len(across):
            break
        counts = {group: int(np.clip(BRIDGES * sizes[group], least, most)) for group in np.unique(groups[across[:, 0]])}
        links |= attempt([untried(across[groups[across[:, 0]] == group].tolist(), n) for group, n in counts.items()])
    return links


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


def _connected_by_tracks(photos: Sequence[Photo], links: Links) -> Iterator[list[Pair]]:
    """Yield, for each image, its pairs with those that are firmly connected to it, the firmest first."""
    table = TrackTable.of(photos, links)
    lengths = np.diff(table.starts)
    for view in range(len(photos)):
        tracks = table.tracks_in([view])
        others, counts = np.unique(table.view[table.of_tracks(tracks[lengths[tracks] > 2])], return_counts=True)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= FEWEST_SHARED)]
        yield [(view, other) for other in others[order].tolist() if other != view]


def _nearest_by_gps(photos: Sequence[Photo], keys: Sequence[int]) -> Iterator[Pair]:
    """Fields and woods look alike everywhere, so a flight's neighbouring strips are found by position."""
    fixes = {key: fix for key in keys if (fix := photos[key].tags.fix) is not None}
    located, places = list(fixes), to_earth_centred(np.reshape([(*fix[:2], 0.0) for fix in fixes.values()], (-1, 3)))
    for key, place in zip(located, places, strict=True):
        nearest = np.argsort(np.sum((places - place) ** 2, axis=1), kind="stable")[: MOST_ALIKE + 1]
        yield from ((key, located[other]) for other in nearest if located[other] != key)
