"""This module is the P3P solver, which finds the poses of a camera that sees three known points."""

from collections.abc import Sequence

import numpy as np

from outvote.geometry.rotations import triad
from outvote.numerics import Vector, only_if, sqrt, unit, where
from outvote.numerics.conics import intersect_conics

SIDES = (0, 1), (0, 2), (1, 2)


def three_point_poses(rays: Sequence[Vector], points: Vector) -> list[Vector]:
    """Return up to four poses. The triangle's sides put its depths on two conics (Persson and Nordberg 2018)."""
    a, b, c = map(unit, rays)
    # The unknowns are the first depth, in units that suit the triangle's apparent size, and how much deeper the
    # other two corners are. The three depths themselves are nearly equal behind a long lens.
    reach = 1 / sqrt((b - a) @ (b - a) + (c - a) @ (c - a))
    corners = [
        np.array(columns).T for columns in ([a * reach, a * 0, a * 0], [b * reach, b, b * 0], [c * reach, c * 0, c])
    ]
    sides = [corners[j] - corners[i] for i, j in SIDES]
    forms = [side.T @ side for side in sides]
    lengths = [(points[j] - points[i]) @ (points[j] - points[i]) for i, j in SIDES]
    whole, total = sum(forms), sum(lengths)
    world, poses = triad(points[1] - points[0], points[2] - points[0]), []
    for unknowns in intersect_conics(*(forms[side] * total - whole * lengths[side] for side in range(2))):
        scale = sqrt(total / (unknowns @ whole @ unknowns))
        unknowns = unknowns * where(unknowns[0] < 0, -scale, scale)
        depth = unknowns[0] * reach
        rotation = triad(sides[0] @ unknowns, sides[1] @ unknowns).T @ world
        in_front = (depth + unknowns[1] > 0) & (depth + unknowns[2] > 0)
        poses.append(only_if(in_front, np.append(rotation, a * depth - rotation @ points[0])))
    return poses
