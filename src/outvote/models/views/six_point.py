"""This module is the six-point solver for three views (Schaffalitzky, Zisserman, Hartley and Torr 2000)."""

from collections.abc import Sequence

import numpy as np

from outvote.geometry.rotations import cross_matrix
from outvote.models.views.fundamental import left_epipole
from outvote.numerics import Scalar, Vector, cofactors, cross, null_space, unit
from outvote.numerics.conics import singular_members

OFF_DIAGONAL = ~np.eye(3, dtype=bool)


def six_point_cameras(views: Sequence[Vector]) -> list[Vector]:
    """Return three choices of cameras 2 and 3, from six homogeneous points in each view. Camera 1 is [I | 0].

    With five world points as the basis of space and four image points as that of each image, a camera is
    [diag(fifth − d) | d]. Points and cameras then change roles (Carlsson 1995): the fifth and sixth point of each
    view are a match for a fundamental matrix with a zero diagonal, which tells where the sixth world point is.
    """
    sides = [cofactors(points[:3]) for points in views]
    weights = [side @ points[3] for side, points in zip(sides, views, strict=True)]
    images_from_basis = [points[:3].T * weight for points, weight in zip(views, weights, strict=True)]
    bases_from_image = [(side.T / weight).T for side, weight in zip(sides, weights, strict=True)]
    matches = [[unit(basis @ x) for x in points[4:]] for basis, points in zip(bases_from_image, views, strict=True)]
    pencil = np.zeros((2, 3, 3), dtype=object)
    pencil[:, OFF_DIAGONAL] = null_space([np.ones(6), *(np.outer(b, a)[OFF_DIAGONAL] for a, b in matches)])
    a, b, roots = singular_members(*pencil)
    solutions = []
    for root in roots:
        point, offset = _sixth_point(a + b * root)
        shifts = [_multiple(cross(sixth, offset), cross(point * fifth, sixth)) for fifth, sixth in matches]
        diagonals = [fifth - shift for (fifth, _), shift in zip(matches, shifts, strict=True)]
        cameras = []
        for view in (1, 2):
            ratio = diagonals[view] / diagonals[0]
            camera = np.column_stack([(bases_from_image[0].T * ratio).T, -ratio * shifts[0] + shifts[view]])
            cameras.append(images_from_basis[view] @ camera)
        solutions.append(np.array(cameras))
    return solutions


def _sixth_point(matrix: Vector) -> tuple[Vector, Vector]:
    """Return p and w − p of the sixth point (p, w), from the matrix [w − p]× diag(p)."""
    epipole, ones = left_epipole(matrix), np.ones(3)
    point = np.array([_multiple(*columns) for columns in zip(cross_matrix(epipole).T, matrix.T, strict=True)])
    return point, epipole * _multiple(cross(epipole, ones), cross(ones, point))


def _multiple(direction: Vector, target: Vector) -> Scalar:
    """Return how many times `direction` gives `target`."""
    return (direction @ target) / (direction @ direction)
