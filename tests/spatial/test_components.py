import numpy as np
import pytest

from outvote.spatial.components import connected_components


def spread_lowest_labels(count, first, second):
    labels = list(range(count))
    for _ in range(count):
        for a, b in zip(first, second, strict=True):
            labels[a] = labels[b] = min(labels[a], labels[b])
    return labels


@pytest.mark.parametrize(("count", "edges"), [(1, 0), (5, 0), (1, 3), (60, 25), (60, 50), (60, 200)])
def test_each_node_gets_the_lowest_one_of_its_component(count, edges):
    first, second = np.random.default_rng(edges).integers(count, size=(2, edges))
    assert connected_components(count, first, second).tolist() == spread_lowest_labels(count, first, second)


def test_a_chain_joined_from_its_far_end_is_one_component():
    nodes = np.arange(10_000)[::-1]
    assert not connected_components(len(nodes), nodes[:-1], nodes[1:]).any()


@pytest.mark.parametrize("node", [-1, 3])
def test_an_edge_outside_the_graph_is_refused(node):
    with pytest.raises(IndexError, match="outside"):
        connected_components(3, [0], [node])
