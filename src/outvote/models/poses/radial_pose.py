"""This module solves for pose and focal length from five known points (P5Pf; Kukelova, Bujnak and Pajdla 2013)."""

import math

import numpy as np

from outvote.geometry.rotations import triad
from outvote.numerics import Vector, null_space, only_if, sqrt, where
from outvote.numerics.conics import intersect_conics


def pose_and_focal_length(pixels: Vector, points: Vector) -> Vector:
    """Return the best rotation, translation and focal length. `pixels` are measured from the principal point.

    The direction of a pixel from there does not depend on the focal length or the depth. Five directions leave
    four choices for the camera's first two rows; the distances then settle the rest. The points may be coplanar.
    """
    extended = np.column_stack([points, np.ones(5)])
    basis = null_space([np.append(point * y, point * -x) for (x, y), point in zip(pixels, extended, strict=True)])
    first, second = basis[:, :3], basis[:, 4:7]
    orthogonal, equally_long = first @ second.T + second @ first.T, first @ first.T - second @ second.T
    best, least = np.full(13, math.nan), math.inf
    for weights in intersect_conics(orthogonal, equally_long):
        rows = (weights @ basis).reshape(2, 4)
        rows = rows * (1 / sqrt(rows[0, :3] @ rows[0, :3]))
        rows = rows * where(pixels[0] @ (rows @ extended[0]) < 0, -1.0, 1.0)
        rotation = triad(rows[0, :3], rows[1, :3])
        # Least squares on: pixel * (depth + distance) = focal * across
        across, depths = extended @ rows.T, points @ rotation[2]
        a, b, c = across.ravel(), pixels.ravel(), (pixels.T * depths).T.ravel()
        aa, ab, bb, ac, bc = a @ a, a @ b, b @ b, a @ c, b @ c
        focal, distance = np.array([ac * bb - bc * ab, ac * ab - bc * aa]) * (1 / (aa * bb - ab * ab))
        misses = (pixels.T - across.T / (depths + distance) * focal).ravel()
        error = only_if((focal > 0) & (depths[0] + distance > 0), misses @ misses)
        better = error < least
        best, least = (
            where(better, np.append(rotation, [*rows[:, 3], distance, focal]), best),
            where(better, error, least),
        )
    return best
