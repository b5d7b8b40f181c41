"""This module solves quadratics and cubics, given the lowest coefficient first. A root that is not real is NaN."""

from outvote._jit.expression import Scalar, iterate, maximum, sqrt, where

# From a start within a factor of two, this many Newton steps reach full precision.
NEWTON_STEPS = 7


def quadratic_roots(c0: Scalar, c1: Scalar, c2: Scalar) -> list[Scalar]:
    """Return both roots, by the form that never subtracts nearly equal numbers."""
    spread = sqrt(c1 * c1 - 4 * c2 * c0)
    larger = -0.5 * (c1 + where(c1 < 0, -spread, spread))
    return [larger / c2, c0 / larger]


def cubic_roots(c0: Scalar, c1: Scalar, c2: Scalar, c3: Scalar) -> list[Scalar]:
    """Return all three roots; the first is always real."""
    inverse = 1 / c3
    shift, b, c = c2 * inverse * (1 / 3), c1 * inverse, c0 * inverse
    p, q = b - 3 * shift * shift, c + shift * (2 * shift * shift - b)  # t³ + p t + q = 0 for t = x + shift
    size = abs(q)
    fourth = sqrt(sqrt(size))
    sixteenth = sqrt(sqrt(fourth))
    start = sqrt(maximum(-p, 0.0)) + fourth * sixteenth * sqrt(sqrt(sixteenth)) + 1e-100  # 1/4 + 1/16 + 1/64 ≈ 1/3
    (outermost,) = iterate(NEWTON_STEPS, lambda t: [(2 * t * t * t + size) / (3 * t * t + p)], [start])
    first = where(q > 0, -outermost, outermost)
    return [root - shift for root in (first, *quadratic_roots(first * first + p, first, 1.0))]
