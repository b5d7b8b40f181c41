import itertools

import numpy as np
import pytest

from outvote.reconstruction.linking.tracks import LONGEST_TRACK, join_tracks


def slow_tracks(matches):
    groups = {}
    for (a, b), rows in sorted(matches.items(), key=lambda item: -len(item[1])):
        for i, j in rows.tolist():
            union = groups.get((a, i), {(a, i)}) | groups.get((b, j), {(b, j)})
            if len({view for view, _ in union}) == len(union):
                groups |= dict.fromkeys(union, union)
    return set(map(frozenset, groups.values()))


@pytest.mark.parametrize("seed", range(10))
def test_tracks_are_those_of_the_obvious_method(seed):
    rng = np.random.default_rng(seed)
    matches = {
        pair: np.column_stack([rng.permutation(20), rng.permutation(20)])[: rng.integers(15)]
        for pair in itertools.combinations(range(6), 2)
    }
    tracks = join_tracks([20] * 6, matches)
    members = list(zip(tracks.view.tolist(), tracks.feature.tolist(), strict=True))
    found = {frozenset(itertools.compress(members, tracks.track == track)) for track in range(tracks.count)}
    assert found == slow_tracks(matches)
    assert (np.diff(tracks.track) >= 0).all()


def test_a_point_that_all_views_see_makes_several_tracks():
    tracks = join_tracks([1] * 40, {(view, view + 1): np.zeros((1, 2), int) for view in range(39)})
    assert np.bincount(tracks.track).tolist() == [LONGEST_TRACK, 40 - LONGEST_TRACK]
