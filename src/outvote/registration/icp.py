"""Iterative closest points, with point-to-plane distances (Chen and Medioni 1992) and a Cauchy loss."""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_1D, F64_2D, I32_2D
from outvote.geometry.turning import turn_columns
from outvote.numerics.cholesky import factorize, substitute
from outvote.numerics.triples import Vector, cross, product, row_of
from outvote.spatial.cloud_tree import CloudTree, new_stack, search
from outvote.spatial.voxels import voxel_labels

# Two points are on one surface only if the cosine between their normals is above this.
LEAST_COSINE = 0.8
# This share of the diagonal damps a step, so that a scan which can slide stays where it is.
DAMPING = 1e-4
# A scanner's errors are alike within about this many voxels.
CORRELATED = 5.0
# A pose has this many freedoms, without and with its scale.
RIGID, SIMILAR = 6, 7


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
    slopes: F64_2D  # of the heights, for a turn about the origin, a shift, and a scaling


def align(
    points: np.ndarray,
    normals: np.ndarray,
    surface: Surface,
    pose: np.ndarray,
    steps: list[tuple[float, float]],
    freedoms: int = RIGID,
) -> tuple[np.ndarray, Contact]:
    """Improve a 3×4 pose. Each step has a reach and a scale of the loss; at scale zero it only measures."""
    count, pose = len(points), pose.copy()
    nearest, squares = np.empty((count, 1), np.int32), np.empty((count, 1))
    contact = Contact(nearest, squares, np.empty(count), np.empty(count), np.empty((count, SIMILAR)))
    for reach, scale in steps:
        _touch(points, normals, surface, pose, reach, new_stack(), contact)
        if scale:
            _step(contact, scale, np.zeros((freedoms + 1, freedoms)), pose)
    return pose, contact


def step_covariance(
    contact: Contact, scale: float, points: np.ndarray, voxel: float, freedoms: int = RIGID
) -> np.ndarray:
    """Return the covariance of a step, by the sandwich formula. Only whole patches of points count as independent."""
    used = np.abs(contact.cosines) > LEAST_COSINE
    heights, slopes = contact.heights[used], contact.slopes[used, :freedoms]
    weights, patches = 1 / (1 + (heights / scale) ** 2), voxel_labels(points[used], CORRELATED * voxel)
    sizes = np.linalg.norm(slopes, axis=0) + 1e-150  # a turn's slopes are lengths, and a shift's are not
    inverse = np.linalg.pinv(((slopes / sizes).T * weights * (2 * weights - 1)) @ (slopes / sizes), hermitian=True)
    pulls = np.array([np.bincount(patches, weights * heights * column) for column in slopes.T])
    shifts = (inverse / np.outer(sizes, sizes)) @ pulls
    return shifts @ shifts.T


@kernel
def _touch(
    points: F64_2D, normals: F64_2D, surface: Surface, pose: F64_2D, reach: float, stack: F64_2D, contact: Contact
) -> None:
    for row in range(len(points)):
        x, y, z = product(pose, row_of(points, row))
        x, y, z = x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]
        search(surface.tree, x, y, z, reach, stack, contact.squares[row], contact.nearest[row])
        other, slopes = contact.nearest[row, 0], contact.slopes[row]
        if other < 0:
            contact.heights[row], contact.cosines[row] = np.inf, 0.0
            continue
        place, normal, (mx, my, mz) = surface.points[other], surface.normals[other], product(pose, row_of(normals, row))
        nx, ny, nz = normal[0], normal[1], normal[2]
        contact.heights[row] = nx * (x - place[0]) + ny * (y - place[1]) + nz * (z - place[2])
        contact.cosines[row] = nx * mx + ny * my + nz * mz
        for freedom, slope in enumerate(height_slopes((x, y, z), (nx, ny, nz))):
            slopes[freedom] = slope
        slopes[RIGID] = nx * x + ny * y + nz * z


@subkernel
def height_slopes(arm: Vector, normal: Vector) -> tuple[float, ...]:
    """Return how fast a point at the end of `arm` rises along `normal`, for a turn about each axis and a shift."""
    return cross(arm, normal) + normal


@kernel
def _step(contact: Contact, scale: float, system: F64_2D, pose: F64_2D) -> None:
    """Take one Gauss-Newton step. The last row of `system` is its right-hand side."""
    freedoms, step = len(system) - 1, system[-1]
    for row in range(len(contact.heights)):
        if abs(contact.cosines[row]) > LEAST_COSINE:
            height, slopes = contact.heights[row], contact.slopes[row]
            weight = 1 / (1 + (height / scale) ** 2)
            for first in range(freedoms):
                step[first] -= weight * slopes[first] * height
                for second in range(freedoms):
                    system[first, second] += weight * slopes[first] * slopes[second]
    factorize(system, freedoms, DAMPING, DAMPING, DAMPING)
    substitute(system, freedoms, step)
    turn_columns(pose, (step[0], step[1], step[2]))
    factor = math.exp(step[RIGID]) if freedoms == SIMILAR else 1.0
    for axis in range(3):
        for column in range(4):
            pose[axis, column] *= factor
        pose[axis, 3] += step[3 + axis]
