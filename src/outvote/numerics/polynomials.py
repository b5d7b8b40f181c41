"""This module computes with polynomials in one variable, which are arrays with the lowest coefficient first."""

import numpy as np

from outvote._jit.expression import Scalar, iterate, where
from outvote.numerics.algebra import Vector, only_if, unit, vector

# This many bisections are enough to part roots that are 1e-5 apart.
BISECTIONS = 18
# This many Newton steps follow. Each about doubles the five digits that bisection leaves.
POLISHING_STEPS = 4


def product(a: Vector, b: Vector) -> Vector:
    """Return the product of two polynomials."""
    result = np.zeros(len(a) + len(b) - 1, dtype=object)
    for power, coefficient in enumerate(a):
        result[power : power + len(b)] += b * coefficient
    return result


def value_at(polynomial: Vector, x: Scalar) -> Scalar:
    """Evaluate a polynomial by Horner's rule."""
    value = polynomial[-1]
    for coefficient in polynomial[-2::-1]:
        value = value * x + coefficient
    return value


def real_roots(polynomial: Vector, count: int) -> list[Scalar]:
    """Return the lowest `count` real roots, padded with NaN.

    Each is found by bisection on the number of roots below a point, which a Sturm sequence gives (Sturm 1829).
    """
    polynomial = unit(polynomial)
    slope = polynomial[1:] * np.arange(1.0, len(polynomial))
    quotients, last = _sturm_chain(polynomial, slope)

    def sign_changes(x: Scalar) -> Scalar:
        lower, value, changes = 0.0, last, 0.0
        for quotient in reversed(quotients):
            lower, value = value, value_at(quotient, x) * value - lower
            changes = changes + where(lower * value < 0, 1.0, 0.0)
        return changes

    def stretch(position: Scalar) -> Scalar:
        """Map (-1, 1) onto all numbers, so that no bound on the roots is needed."""
        return position / (1 - abs(position))

    def bisect(step: Scalar, *positions: Scalar) -> list[Scalar]:
        below = [at_start - sign_changes(stretch(position)) for position in positions]
        return [0.5 * step, *(p + where(below[rank] > rank, -step, step) for rank, p in enumerate(positions))]

    # Far out, each link of the chain is the next one times the leading term of its quotient.
    at_start = sum(where(quotient[1] > 0, 1.0, 0.0) for quotient in quotients)
    found = 2 * at_start - len(quotients)
    _, *positions = iterate(BISECTIONS, bisect, [0.5] + [0.0] * count)
    roots = iterate(
        POLISHING_STEPS,
        lambda *roots: [x - value_at(polynomial, x) / value_at(slope, x) for x in roots],
        map(stretch, positions),
    )
    return [only_if(found > rank, root) for rank, root in enumerate(roots)]


def _sturm_chain(upper: Vector, lower: Vector) -> tuple[list[Vector], Scalar]:
    """Run Euclid's algorithm with negated remainders, and return its linear quotients and its final constant."""
    quotients = []
    while True:
        inverse = 1 / lower[-1]
        steep = upper[-1] * inverse
        rest = upper[:-1] - np.append(0.0, lower[:-1] * steep)
        quotients.append(vector(rest[-1] * inverse, steep))
        if len(lower) == 1:
            return quotients, lower[0]
        upper, lower = lower, lower[:-1] * quotients[-1][0] - rest[:-1]
