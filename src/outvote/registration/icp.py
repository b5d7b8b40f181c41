"""Iterative closest points, with point-to-plane distances (Chen and Medioni 1992) and a Cauchy loss."""

from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_1D, F64_2D, I32_2D
from outvote.geometry.turning import turn_columns
from outvote.numerics.cholesky import factorize, substitute
from outvote.numerics.triples import Vector, cross
from outvote.spatial.cloud_tree import CloudTree, new_stack, search

# Two points are on one surface only if the cosine between their normals is above this.
LEAST_COSINE = 0.8
# This share of the diagonal damps a step, so that a scan which can slide stays where it is.
DAMPING = 1e-4


class Surface(NamedTuple):
    """These are the points to which others are moved."""

    points: F64_2D
    normals: F64_2D
    tree: CloudTree


class Contact(NamedTuple):
    """It says how each moved point lies to its nearest on a surface, before the last step."""

    nearest: I32_2D  # one column; -1 if none is within reach
    squares: F64_2D  # one column
    heights: F64_1D  # signed distances to the tangent planes
    cosines: F64_1D  # between the normals
    slopes: F64_2D  # of the heights, for a turn about the origin and a shift


def align(
    points: np.ndarray, normals: np.ndarray, surface: Surface, pose: np.ndarray, steps: list[tuple[float, float]]
) -> tuple[np.ndarray, Contact]:
    """Improve a 3×4 pose. Each step has a reach and a scale of the loss; at scale zero it only measures."""
    count, pose = len(points), pose.copy()
    nearest, squares = np.empty((count, 1), np.int32), np.empty((count, 1))
    contact, stack = Contact(nearest, squares, np.empty(count), np.empty(count), np.empty((count, 6))), new_stack()
    for reach, scale in steps:
        _touch(points, normals, surface, pose, reach, stack, contact)
        if scale:
            _step(contact, scale, np.zeros((7, 6)), pose)
    return pose, contact


@kernel
def _touch(
    points: F64_2D, normals: F64_2D, surface: Surface, pose: F64_2D, reach: float, stack: F64_2D, contact: Contact
) -> None:
    for row in range(len(points)):
        x, y, z = turn(pose, points[row])
        x, y, z = x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]
        search(surface.tree, x, y, z, reach, stack, contact.squares[row], contact.nearest[row])
        other, slopes = contact.nearest[row, 0], contact.slopes[row]
        if other < 0:
            contact.heights[row], contact.cosines[row] = np.inf, 0.0
            continue
        place, normal, (mx, my, mz) = surface.points[other], surface.normals[other], turn(pose, normals[row])
        nx, ny, nz = normal[0], normal[1], normal[2]
        contact.heights[row] = nx * (x - place[0]) + ny * (y - place[1]) + nz * (z - place[2])
        contact.cosines[row] = nx * mx + ny * my + nz * mz
        for freedom, slope in enumerate(height_slopes((x, y, z), (nx, ny, nz))):
            slopes[freedom] = slope


@subkernel
def height_slopes(arm: Vector, normal: Vector) -> tuple[float, ...]:
    """Return how fast a point at the end of `arm` rises along `normal`, for a turn about each axis and a shift."""
    return cross(arm, normal) + normal


@subkernel
def turn(pose: np.ndarray, vector: np.ndarray) -> Vector:
    """Apply the rotation of a pose."""
    x, y, z = vector[0], vector[1], vector[2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@kernel
def _step(contact: Contact, scale: float, system: F64_2D, pose: F64_2D) -> None:
    """Take one Gauss-Newton step. The last row of `system` is its right-hand side."""
    step = system[6]
    for row in range(len(contact.heights)):
        if abs(contact.cosines[row]) > LEAST_COSINE:
            height, slopes = contact.heights[row], contact.slopes[row]
            weight = 1 / (1 + (height / scale) ** 2)
            for first in range(6):
                step[first] -= weight * slopes[first] * height
                for second in range(6):
                    system[first, second] += weight * slopes[first] * slopes[second]
    factorize(system, 6, DAMPING, DAMPING, DAMPING)
    substitute(system, 6, step)
    turn_columns(pose, (step[0], step[1], step[2]))
    for axis in range(3):
        pose[axis, 3] += step[3 + axis]
