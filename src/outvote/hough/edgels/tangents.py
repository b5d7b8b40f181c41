"""Directions for points that came without gradients."""

import math

import numpy as np

from outvote._jit import kernel
from outvote.hough.edgels.grid import Grid, grid_of, points_between, rows_between
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y

# Pixels: enough of a jagged curve to show its direction.
RADIUS = 3.2
# From 0 for a blob or a crossing to 1 for a line. A corner of a right angle stays below it.
LEAST_ELONGATION = 0.4


def grid_with_normals(edges: Edges, oriented: bool) -> Grid:
    """A grid whose points have normals: of either sign without gradients, and zero where they lie on no curve."""
    grid = grid_of(edges, oriented)
    if not edges.has_gradients:
        _estimate_normals(grid)
    return grid


@kernel
def _estimate_normals(grid: Grid) -> None:
    """Each point takes the normal of the principal axis of its neighbours."""
    points = grid.points
    for index in range(len(points)):
        x, y = np.float64(points[index, X]), np.float64(points[index, Y])
        count = sum_x = sum_y = difference = product = squares = 0.0
        for row in range(*rows_between(grid, y - RADIUS, y + RADIUS)):
            for other in range(*points_between(grid, row, x - RADIUS, x + RADIUS)):
                dx, dy = points[other, X] - x, points[other, Y] - y
                if dx * dx + dy * dy <= RADIUS**2:
                    count, sum_x, sum_y, squares = count + 1, sum_x + dx, sum_y + dy, squares + dx * dx + dy * dy
                    difference, product = difference + dx * dx - dy * dy, product + dx * dy
        difference, product = difference - (sum_x**2 - sum_y**2) / count, 2 * (product - sum_x * sum_y / count)
        scatter = squares - (sum_x**2 + sum_y**2) / count
        if count >= 3 and math.hypot(difference, product) > LEAST_ELONGATION * scatter:
            angle = math.atan2(product, difference) / 2
            points[index, NORMAL_X], points[index, NORMAL_Y] = -math.sin(angle), math.cos(angle)
