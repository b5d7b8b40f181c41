import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from outvote._jit import kernel
from outvote._jit.signatures import F32_1D, F32_2D
from outvote.spatial.distances import as_table, squared_distances
from outvote.spatial.kd_tree import about_nearest
from outvote.spatial.nearest import nearest
from outvote.spatial.sweep import nearest_points


@kernel
def distances_over_rows(table: F32_2D, first: int, stop: int, point: int, start: int, distances: F32_1D) -> None:
    squared_distances(table[first:stop], point, table[first:stop], start, distances)


@pytest.mark.parametrize(("first", "stop"), [(0, 1), (2, 4), (1, 4), (0, 4), (1, 7), (0, 9)])
def test_squared_distances_over_any_rows_agree_with_a_plain_sum(first, stop):
    table, distances = np.random.default_rng(0).random((9, 200), np.float32), np.full(77, np.nan, np.float32)
    distances_over_rows(table, first, stop, 5, 100, distances)
    points = table[first:stop].T
    assert distances == pytest.approx(cdist(points[5:6], points[100:177], "sqeuclidean")[0], rel=1e-5)


def test_the_quick_nearest_point_is_about_as_near_as_the_nearest():
    generator = np.random.default_rng(0)
    points, rows = generator.random((512, 3)), generator.random((5000, 3))
    found = np.linalg.norm(points[about_nearest(as_table(points), rows)] - rows, axis=1)
    assert found.mean() < 1.2 * KDTree(points).query(rows)[0].mean()


@pytest.mark.parametrize(("count", "width"), [(5, 2), (100, 6), (700, 4)])
def test_neighbours_are_those_of_a_tree_but_for_a_few(count, width):
    points = np.random.default_rng(0).random((count, width))
    squares, others = nearest(as_table(points), as_table(points), 9)
    distances = KDTree(points).query(points, 9)[0]
    assert np.array_equal(others[0], np.arange(count))
    assert np.isclose(np.sqrt(squares.T), distances, atol=1e-6).mean() >= (1 if count <= 128 else 0.85)
    assert np.square(points[others[:5]] - points).sum(axis=2) == pytest.approx(squares[:5], abs=1e-6)


@pytest.mark.parametrize("count", [0, 2, 300])
def test_nearest_points_agree_with_a_plain_search(count):
    generator = np.random.default_rng(0)
    points, queries = generator.uniform(0, 100, (count, 2)), generator.uniform(-20, 120, (50, 2))
    distances, rows = nearest_points(points, queries, 5)
    assert np.array_equal(rows[:, :count], cdist(queries, points).argsort(axis=1)[:, :5])
    assert distances[:, :count] == pytest.approx(np.sort(cdist(queries, points))[:, :5])
    assert np.isinf(distances[:, count:]).all()
