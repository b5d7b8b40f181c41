"""Projective cameras for tracks that are seen in all of a few views.

In plane-and-parallax form, a point seen at (x, y) in a reference view is the projective point (x, y, 1, parallax),
and every other view is a 3×4 camera. One parallax must serve all views, which implies the epipolar constraint of
each pair and the trilinear one of each triple. The cameras are free, so they may zoom. Cameras and parallaxes are
fitted in turns, each by linear least squares.
"""

import math

import numpy as np

from outvote._jit import subkernel
from outvote.numerics import cholesky

INVERSE_ITERATIONS = 4  # steps; the epipole only starts the alternation
ROUNDS = 4  # more would help cameras bend to two bodies as much as fit one
RIDGE = 1e-10  # holds still what the tracks leave open, such as the epipole of a plane
MOST_APPROACH = 3.0  # the factor by which a point's depth is taken to change within a window, at most
OUTLYING = 4.0  # times the typical squared error, at which a track has half its weight

# Rows of the table of the tracks being fitted. Below them, the terms of a linear system.
PARALLAX, WEIGHT, ERROR, TERMS = range(4)
ROWS = TERMS + 12


@subkernel
def fit_cameras(
    views: np.ndarray, size: int, count: int, table: np.ndarray, system: np.ndarray, cameras: np.ndarray
) -> None:
    """Write a camera for each of `size` views but the first, from `count` tracks."""
    for track in range(count):
        table[PARALLAX, track], table[WEIGHT, track] = 0.0, 1.0
    last = size - 1
    _resect(views, last, count, table, system[0], cameras[last])
    _find_epipole(views, last, count, table, system, cameras[last])
    triangulate(views, last, size, count, cameras, table)
    for turn in range(ROUNDS):
        scale = 1 / math.sqrt(dot(table[PARALLAX], table[PARALLAX], count) / count + 1e-30)
        for track in range(count):
            table[PARALLAX, track] *= scale
        for view in range(1, size):
            _resect(views, view, count, table, system[0], cameras[view])
        if turn < ROUNDS - 1:
            triangulate(views, 1, size, count, cameras, table)
            _reweigh(count, table)


@subkernel
def _reweigh(count: int, table: np.ndarray) -> None:
    """The mean of fourth roots stands in for the median: it needs no sorting, and wild errors hardly move it."""
    root = 0.0
    for track in range(count):
        root += math.sqrt(math.sqrt(table[ERROR, track]))
    core = OUTLYING * (root / count) ** 4 + 1e-30
    for track in range(count):
        table[WEIGHT, track] = math.sqrt(core / (core + table[ERROR, track]))


@subkernel
def _resect(
    views: np.ndarray, view: int, count: int, table: np.ndarray, system: np.ndarray, camera: np.ndarray
) -> None:
    """Fit the camera with rows (a, b, c, d), (e, f, g, h) and (i, j, 1, k), which it lists in that order."""
    for track in range(count):
        weight = table[WEIGHT, track]
        x, y, parallax = weight * views[0, 0, track], weight * views[0, 1, track], weight * table[PARALLAX, track]
        table[TERMS, track], table[TERMS + 1, track] = x, y
        table[TERMS + 2, track], table[TERMS + 3, track] = weight, parallax
        for axis in range(2):
            row, seen = TERMS + 4 + 4 * axis, views[view, axis, track]
            table[row, track], table[row + 1, track] = -seen * x, -seen * y
            table[row + 2, track], table[row + 3, track] = -seen * parallax, seen * weight
    terms = table[TERMS:]
    for row in range(4):
        for column in range(4):
            system[4 + row, column] = 0.0
            system[8 + row, column] = dot(terms[4 + row], terms[column], count)
            system[8 + row, 4 + column] = dot(terms[8 + row], terms[column], count)
        for column in range(row + 1):
            system[row, column] = system[4 + row, 4 + column] = dot(terms[row], terms[column], count)
            across = dot(terms[4 + row], terms[4 + column], count)
            system[8 + row, 8 + column] = across + dot(terms[8 + row], terms[8 + column], count)
    for entry in range(11):
        camera[entry] = system[11, entry]
    cholesky.factorize(system, 11, 0.0, RIDGE, RIDGE)
    cholesky.substitute(system, 11, camera)


@subkernel
def _find_epipole(
    views: np.ndarray, view: int, count: int, table: np.ndarray, system: np.ndarray, camera: np.ndarray
) -> None:
    """Set a camera's last column by the eight-point method, solved by inverse iteration."""
    terms, gram, matrix = table[TERMS:], system[0], system[1, 0]
    for row in range(9):
        matrix[row] = math.cos(row * row)
        for track in range(count):
            second = views[view, row // 3, track] if row < 6 else 1.0
            terms[row, track] = second * (views[0, row % 3, track] if row % 3 < 2 else 1.0)
        for column in range(row + 1):
            gram[row, column] = dot(terms[row], terms[column], count)
    cholesky.factorize(gram, 9, 0.0, RIDGE, RIDGE)
    for _ in range(INVERSE_ITERATIONS):
        length = math.sqrt(dot(matrix, matrix, 9))
        for row in range(9):
            matrix[row] /= length
        cholesky.substitute(gram, 9, matrix)
    longest = 0.0
    for first in range(3):
        second = (first + 1) % 3
        x = matrix[3 + first] * matrix[6 + second] - matrix[6 + first] * matrix[3 + second]
        y = matrix[6 + first] * matrix[second] - matrix[first] * matrix[6 + second]
        z = matrix[first] * matrix[3 + second] - matrix[3 + first] * matrix[second]
        length = math.sqrt(x * x + y * y + z * z)
        if length > longest:
            longest, camera[3], camera[7], camera[10] = length, x / length, y / length, z / length


@subkernel
def triangulate(views: np.ndarray, start: int, stop: int, count: int, cameras: np.ndarray, table: np.ndarray) -> None:
    """Update each track's parallax from these views, and leave the summed squares of its error's changes."""
    parallax, squares, products, slopes = table[PARALLAX], table[ERROR], table[TERMS], table[TERMS + 1]
    before = table[TERMS + 2 :]
    for track in range(count):
        squares[track] = products[track] = slopes[track] = 0.0
        for row in range(4):
            before[row, track] = 0.0
    for view in range(start, stop):
        camera, xs, ys, us, vs = cameras[view], views[0, 0], views[0, 1], views[view, 0], views[view, 1]
        a, b, c, d, e, f = camera[0], camera[1], camera[2], camera[3], camera[4], camera[5]
        g, h, i, j, k = camera[6], camera[7], camera[8], camera[9], camera[10]
        for track in range(count):
            x, y, u, v = xs[track], ys[track], us[track], vs[track]
            plane = i * x + j * y + 1
            depth = plane + k * parallax[track]  # relative to that in the first view
            nearness = 1 / min(max(depth, 1 / MOST_APPROACH), MOST_APPROACH)
            off_u, before[0, track] = _change(nearness * (a * x + b * y + c - u * plane), before[0, track])
            off_v, before[1, track] = _change(nearness * (e * x + f * y + g - v * plane), before[1, track])
            along_u, before[2, track] = _change(nearness * (d - u * k), before[2, track])
            along_v, before[3, track] = _change(nearness * (h - v * k), before[3, track])
            squares[track] += off_u * off_u + off_v * off_v
            products[track] += off_u * along_u + off_v * along_v
            slopes[track] += along_u * along_u + along_v * along_v
    for track in range(count):
        parallax[track] = -products[track] / (slopes[track] + 1e-30)
        squares[track] = max(squares[track] + parallax[track] * products[track], 0.0)


@subkernel
def _change(now: float, before: float) -> tuple[float, float]:
    """A tracker drifts, so it is the changes of its error from view to view that are independent."""
    return now - before, now


@subkernel
def dot(first: np.ndarray, second: np.ndarray, count: int) -> float:
    """Return the dot product of the first `count` entries."""
    total = 0.0
    for index in range(count):
        total += first[index] * second[index]
    return total
