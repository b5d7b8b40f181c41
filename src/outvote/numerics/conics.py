"""This module finds the singular members of a pencil of 3×3 matrices, and the points where two conics meet."""

from collections.abc import Iterable

import numpy as np

from outvote._jit.expression import Scalar, sqrt, where
from outvote.numerics.algebra import Vector, cofactors, cross, null_space, unit
from outvote.numerics.roots import cubic_roots


def longest(vectors: Iterable[Vector]) -> Vector:
    """Return the vector of greatest length."""
    best, *others = vectors
    for other in others:
        best = where(other @ other > best @ best, other, best)
    return best


def singular_members(a: Vector, b: Vector) -> tuple[Vector, Vector, list[Scalar]]:
    """Return `a` and `b`, perhaps exchanged, and the three roots at which `a + b * root` is singular.

    The first root is always real.
    """
    of_a, of_b = cofactors(a), cofactors(b)
    cubic = np.array([of_a[0] @ a[0], np.sum(of_a * b), np.sum(of_b * a), of_b[0] @ b[0]])
    swap = abs(cubic[0]) > abs(cubic[3])  # keeps the roots away from infinity
    return where(swap, b, a), where(swap, a, b), cubic_roots(*where(swap, cubic[::-1], cubic))


def intersect_conics(first: Vector, second: Vector) -> list[Vector]:
    """Return the four homogeneous points on both conics, with NaN for those that are not real.

    A singular member of their pencil is a pair of lines through all four (Richter-Gebert 2011, chapter 11).
    """
    # A combination with no special meaning, since a symmetric problem can make both conics singular.
    first, second = unit(first), unit(second)
    a, b, (root, *_) = singular_members(first + second * 0.4142, second - first * 0.4142)
    pair, other = a + b * root, b - a * root
    outer = -cofactors(pair)  # the lines' crossing, times itself
    row = longest(outer)
    crossing = row * sqrt(np.trace(outer) / (row @ row))
    lines = pair + np.array([cross(crossing, axis) for axis in np.eye(3)])  # one line, times the other
    return [point for line in (longest(lines), longest(lines.T)) for point in _intersect_line(line, other)]


def _intersect_line(line: Vector, conic: Vector) -> list[Vector]:
    u, v = null_space([line])
    from_u = conic @ u
    uu, uv, vv = u @ from_u, v @ from_u, v @ conic @ v
    spread = sqrt(uv * uv - uu * vv)
    larger = -uv - where(uv < 0, -spread, spread)
    return [u * larger + v * uu, u * vv + v * larger]
