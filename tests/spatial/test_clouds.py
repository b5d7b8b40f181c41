from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial import KDTree

from outvote.fitting.parallel import map_in_order
from outvote.spatial.cloud_tree import build_tree, nearest_in, neighbour_graph
from outvote.spatial.normals import local_planes
from outvote.spatial.voxels import voxel_labels


@pytest.mark.parametrize("count", [1, 16, 17, 333])
@pytest.mark.parametrize("decimals", [0, 9])
def test_the_tree_agrees_with_comparing_all_pairs(count, decimals):
    points, queries = np.split(np.random.default_rng(count).normal(size=(count + 40, 3)).round(decimals), [count])
    all_squares, wanted = ((queries[:, None] - points) ** 2).sum(axis=2), min(count, 5)
    squares, rows = nearest_in(build_tree(points), queries, wanted, reach=1.5)
    assert squares == pytest.approx(np.minimum(np.sort(all_squares)[:, :wanted], 1.5**2))
    assert np.where(rows < 0, 1.5**2, np.take_along_axis(all_squares, rows, 1)) == pytest.approx(squares)


def test_a_graph_that_threads_link_in_parts_agrees_with_scipy():
    points = np.random.default_rng(0).normal(size=(40_000, 3))
    with ThreadPoolExecutor(2) as threads:
        graph = neighbour_graph(build_tree(points), 5, threads.map)
    assert np.linalg.norm(points[graph] - points[:, None], axis=2) == pytest.approx(KDTree(points).query(points, 5)[0])


def test_local_planes_agree_with_the_singular_value_decomposition():
    points = np.random.default_rng(0).normal(size=(200, 3)) * (1, 1, 0.1) + 1e6
    graph = neighbour_graph(build_tree(points), 9)
    normals, spreads = local_planes(points, graph)
    _, values, axes = np.linalg.svd(points[graph] - points[graph].mean(axis=1, keepdims=True))
    assert spreads == pytest.approx(values[:, ::-1] / 3, rel=1e-6)
    assert np.abs((normals * axes[:, 2]).sum(axis=1)) == pytest.approx(1)


def test_points_share_a_label_just_if_they_share_a_voxel():
    points = np.random.default_rng(0).normal(size=(500, 3))
    labels, voxels = voxel_labels(points, 0.7), np.floor(points / 0.7)
    assert np.array_equal(labels[:, None] == labels, (voxels[:, None] == voxels).all(axis=2))


@pytest.mark.parametrize("count", [1, 17, 20_000, 140_000])
def test_threads_build_the_same_tree_and_planes(count):
    points = np.random.default_rng(0).normal(size=(count, 3))
    tree = build_tree(points, map_in_order)
    assert all(map(np.array_equal, tree, build_tree(points)))
    graph = nearest_in(tree, points, min(count, 4))[1]
    assert np.array_equal(graph, KDTree(points).query(points, range(1, min(count, 4) + 1))[1])
    spreads = local_planes(points, graph, map_in_order)[1]
    assert np.allclose(np.sum(spreads**2, axis=1), points[graph].var(axis=1).sum(axis=1))
