import numpy as np
import pytest
from scipy.spatial.distance import cdist

import outvote as ov
from outvote.features.matching import MANY


def features(generator, descriptors):
    descriptors = descriptors + generator.normal(0, 0.6, descriptors.shape)
    descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True)
    count = len(descriptors)
    return ov.features.Features(generator.uniform(0, 100, (count, 2)), descriptors.astype("f4"), np.ones(count))


@pytest.mark.parametrize("radius", [None, 40])
@pytest.mark.parametrize("counts", [(1100, 900), (130, 1300)])
def test_match_agrees_with_a_plain_search(counts, radius):
    generator = np.random.default_rng(0)
    shared = generator.normal(size=(max(counts), 32))
    first, second = (features(generator, generator.permutation(shared)[:count]) for count in counts)
    distances = cdist(first.descriptors, second.descriptors)
    if radius:
        distances[cdist(first.points, second.points, "chebyshev") > radius] = np.inf
    ratios = np.divide(*np.sort(distances, axis=1)[:, :2].T)
    rows = [i for i, j in enumerate(distances.argmin(axis=1)) if distances[:, j].argmin() == i and ratios[i] < 0.9]

    matches = ov.features.match(first, second, radius=radius, exact=True)
    assert len(rows) > 30 and matches.pairs.tolist() == [[i, distances[i].argmin()] for i in rows]
    assert matches.quality == pytest.approx(1 - ratios[rows], abs=1e-5)
    assert np.array_equal(matches.x2, second.points[matches.pairs[:, 1]])


def test_a_repeated_descriptor_is_ambiguous():
    once = features(np.random.default_rng(0), np.eye(20) * 5)
    twice = once + once[:5]
    assert ov.features.match(once, twice).pairs[:, 0].tolist() == list(range(5, 20))
    assert np.bincount(ov.features.match(twice, once).pairs[:, 1]).max() == 1


@pytest.mark.parametrize("size, options", [(8, {}), (4, {"ratio": 2}), (4, {"radius": 0})])
def test_bad_arguments_are_named(size, options):
    first, second = (features(np.random.default_rng(0), np.eye(each)) for each in (4, size))
    with pytest.raises(ValueError, match=next(iter(options), "detectors")):
        ov.features.match(first, second, **options)


def test_the_shortlist_finds_what_the_exact_search_does():
    first, second = (ov.features.sift(view.image) for view in ov.synthetic.render_views(2, step=12))
    assert min(len(first), len(second)) > MANY
    exact, quick = ov.features.match(first, second, exact=True), ov.features.match(first, second)
    found = np.isin(exact.pairs @ (10_000, 1), quick.pairs @ (10_000, 1))
    assert found.mean() > 0.98 and found[exact.quality > 0.2].mean() > 0.998 and len(quick) < 1.05 * len(exact)
