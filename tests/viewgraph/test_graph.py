import numpy as np
import pytest
from scipy.optimize import least_squares

from outvote.numerics.levenberg_marquardt import minimize
from outvote.viewgraph.graph import Link, ViewGraph
from outvote.viewgraph.key_frames import mark_key_frames


def graph_of(size, strengths):
    return ViewGraph(size, {pair: Link(None, np.zeros((n, 2), int), np.eye(3), True) for pair, n in strengths.items()})


def test_the_tree_grows_from_the_middle_along_the_strongest_links():
    graph = graph_of(7, {(1, 2): 50, (2, 3): 40, (1, 3): 10, (3, 4): 30, (4, 5): 20, (0, 6): 5})
    assert graph.groups().tolist() == [0, 1, 1, 1, 1, 1, 0]
    assert graph.without((3, 4)).groups().tolist() == [0, 1, 1, 1, 4, 4, 0]
    assert graph.among(graph.groups() == 1).spanning_tree() == (2, {1: 2, 0: 1, 3: 2, 4: 3})


def test_key_frames_are_compared_with_the_last_key_and_include_both_ends():
    marked = mark_key_frames(range(9), float, lambda key, features, frame, steps: features - key == steps < 3)
    assert [frame for frame, is_key in marked if is_key] == [0, 3, 6, 8]
    assert not list(mark_key_frames([], float, None))


def test_levenberg_marquardt_follows_rosenbrocks_valley():
    def residuals(x):
        return np.array([10 * (x[1] - x[0] ** 2), 1 - x[0], 0.3 * x[1]])

    class Valley:
        def cost(self, x):
            return residuals(x) @ residuals(x)

        def linearize(self, x):
            jacobian = np.array([[-20 * x[0], 10], [-1, 0], [0, 0.3]])
            normal, gradient = jacobian.T @ jacobian, jacobian.T @ residuals(x)
            return lambda damping: x - np.linalg.solve(normal + damping * np.diag(np.diag(normal)), gradient)

    start = np.array([-1.2, 1.0])
    assert minimize(Valley(), start, 200, 1e-14) == pytest.approx(least_squares(residuals, start).x, abs=1e-5)
