"""Each kind of shape is guessed in closed form from points and normals, and the simplest that fits them is chosen."""

import math
from collections.abc import Collection

import numpy as np

from outvote.fitting.segmentation.scans.shapes import (
    CONE,
    CYLINDER,
    IS_FREE,
    KIND,
    PLANE,
    SPHERE,
    measure,
    new_shape,
    refit,
)

# A further freedom must lower the noise by this factor, since real surfaces are never quite any shape,
LEAST_GAIN = 1.08
# and the log-likelihood by this much, since a few points fit anything.
FREEDOM_COST = 4.0
# This share of the trace keeps the guesses' equations solvable on flat data.
RIDGE = 1e-10

FREEDOMS = IS_FREE.sum(axis=1).tolist()


def simplest_shape(
    kinds: Collection[int], points: np.ndarray, normals: np.ndarray, start: np.ndarray, least_sigma: float
) -> tuple[np.ndarray, float]:
    """Return the best shape and its noise. `start` is the shape so far, and no noise counts as less than the least."""
    center, price = points.mean(axis=0), max(math.log(LEAST_GAIN), FREEDOM_COST / len(points))
    offsets, best, least_cost, axis = points - center, (start, math.inf), math.inf, None
    for kind in sorted(kinds):
        if math.log(least_sigma) + price * FREEDOMS[kind] >= least_cost:
            break
        if kind == start[KIND]:
            guess = start
        else:
            axis = _axis_of_revolution(offsets, normals) if kind >= CONE and axis is None else axis
            guess = _guess(kind, offsets, normals, axis)
            guess[:3] += center
        shape, sigma = refit(guess, points)
        if (cost := math.log(max(sigma, least_sigma)) + price * FREEDOMS[kind]) < least_cost:
            best, least_cost = (shape, sigma), cost
    return best


def plane_through(points: np.ndarray) -> np.ndarray:
    """Return the least-squares plane."""
    center = points.mean(axis=0)
    return new_shape(PLANE, center, _least_axis(points - center), math.pi / 2, 0.0)


def turning(shape: np.ndarray, points: np.ndarray) -> float:
    """Return how far the shape's normals at these points stray from their mean, in radians."""
    mean = measure(shape, points)[1].mean(axis=0)
    return math.acos(min(math.sqrt(mean @ mean), 1.0))


def _guess(kind: int, offsets: np.ndarray, normals: np.ndarray, line: np.ndarray | None) -> np.ndarray:
    if kind == PLANE:
        return plane_through(offsets)
    if kind == SPHERE:
        center, radius = _ball(offsets)
        return new_shape(SPHERE, center, normals[0], 0.0, radius)
    if kind == CYLINDER or line is None:
        axis = _least_axis(normals)
        center, radius = _ball(offsets - np.outer(offsets @ axis, axis))
        return new_shape(CYLINDER, center, axis, 0.0, radius)
    origin, axis = line
    arms = offsets - origin
    heights = arms @ axis
    profile = np.column_stack([np.sqrt(np.abs(np.einsum("ij,ij->i", arms, arms) - heights**2)), heights])
    middle = profile.mean(axis=0)
    if kind == CONE:
        normal = _least_axis(profile - middle)
        return new_shape(CONE, origin, axis, math.atan2(-normal[1], normal[0]), normal @ middle)
    center, radius = _ball(profile - middle)
    return new_shape(kind, origin + axis * (center[1] + middle[1]), axis, center[0] + middle[0], radius)


def _least_axis(rows: np.ndarray) -> np.ndarray:
    return np.linalg.eigh(rows.T @ rows)[1][:, 0]


def _solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrix + (RIDGE * matrix.trace() + 1e-150) * np.eye(len(matrix)), right)


def _ball(offsets: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the circle or sphere of least algebraic error, for points whose mean is zero."""
    squares = np.einsum("ij,ij->i", offsets, offsets)
    center = _solve(offsets.T @ offsets, squares @ offsets / 2)
    return center, math.sqrt(squares.mean() + center @ center)


def _axis_of_revolution(offsets: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return a point and a direction of the line that all normals meet (Pottmann and Randrup 1998)."""
    moments = offsets[:, [1, 2, 0]] * normals[:, [2, 0, 1]] - offsets[:, [2, 0, 1]] * normals[:, [1, 2, 0]]
    coupling = _solve(normals.T @ normals, normals.T @ moments)
    axis = _least_axis(moments - normals @ coupling)
    (x, y, z), (u, v, w) = axis.tolist(), (-coupling @ axis).tolist()
    return np.array([[y * w - z * v, z * u - x * w, x * v - y * u], axis])
