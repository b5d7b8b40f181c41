import numpy as np
import pytest
from scipy.sparse import csgraph

from outvote.spatial.graphs import count_hops, strongest_tree


@pytest.mark.parametrize("seed", range(8))
def test_graphs_agree_with_scipy(seed):
    generator = np.random.default_rng(seed)
    strengths = np.triu(generator.random((30, 30)) * (generator.random((30, 30)) < 0.07), 1)
    strengths += strengths.T
    theirs = csgraph.connected_components(strengths)[1]
    assert np.array_equal(count_hops(strengths > 0), csgraph.shortest_path(strengths, unweighted=True))

    largest = np.flatnonzero(theirs == np.bincount(theirs).argmax())
    strengths = strengths[np.ix_(largest, largest)]
    parents = strongest_tree(strengths, 2)
    total = sum(strengths[pair] for pair in parents.items())
    assert total == pytest.approx(-csgraph.minimum_spanning_tree(-strengths).sum())
    assert all(parent in [2, *list(parents)[:place]] for place, parent in enumerate(parents.values()))
