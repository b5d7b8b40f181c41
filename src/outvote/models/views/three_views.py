"""This module holds what the relations between three images share."""

from outvote.consensus.contract import Family, ModelType
from outvote.numerics import Vector, vector


class ThreeViewFamily(Family[ModelType]):
    """A point is a match (x1, y1, x2, y2, x3, y3)."""

    noun = "matches"
    inputs = {"x1": 2, "x2": 2, "x3": 2}


def three_rays(match: Vector) -> list[Vector]:
    """Return a match's place in each image, in homogeneous coordinates."""
    return [vector(x, y, 1.0) for x, y in match.reshape(3, 2)]


def transfer_equations(mapped: Vector, match: Vector) -> Vector:
    """Return four numbers, linear in `mapped`, that are zero if its rows are the match's places in images 2 and 3."""
    return (match[2:].reshape(2, 2) * mapped[:, 2:] - mapped[:, :2]).ravel()
