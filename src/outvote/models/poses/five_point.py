"""This module is the five-point solver for the essential matrix (Nistér 2004)."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from outvote.numerics import Scalar, Vector, cross, null_space, vector
from outvote.numerics.conics import longest
from outvote.numerics.polynomials import product, real_roots, value_at

# This many real roots are sought, of up to ten. Only about one sample in fifty has more.
ROOTS = 6

# The matrix is x X + y Y + z Z + W. Sideways motion would put the answer at infinity, unless the basis
# is first turned in a way that has no special meaning.
MIXING = np.linalg.qr(np.sin(np.arange(1.0, 17.0) ** 2).reshape(4, 4))[0]
LINEAR = list("xyzw")
QUADRATIC = ["".join(sorted(pair)) for pair in combinations_with_replacement(LINEAR, 2)]
# Ten monomials to eliminate, the last six in pairs that differ by a factor z; then x, y and 1 times powers of z.
CUBIC = "xxx yyy xxy xyy xxz wxx yyz wyy xyz wxy  wwx wxz xzz  wwy wyz yzz  www wwz wzz zzz".split()  # noqa: SIM905


def essential_matrices(first: Sequence[Vector], second: Sequence[Vector]) -> list[Vector]:
    """Return the matrices with `second[i] @ matrix @ first[i] = 0`, at any scale, and NaN for those not real."""
    basis = MIXING @ null_space([np.outer(b, a).ravel() for a, b in zip(first, second, strict=True)])
    reduced = _eliminate(_constraints(basis.T.reshape(3, 3, 4)))
    # Each pair of rows gives an equation in x, y and 1, whose coefficients are polynomials in z.
    rows = [
        [np.append(upper[part], 0.0) - np.append(0.0, lower[part]) for part in (slice(3), slice(3, 6), slice(6, 10))]
        for upper, lower in reduced.reshape(3, 2, 10)
    ]
    determinant = sum(
        product(a[2], product(b[0], c[1]) - product(b[1], c[0])) for a, b, c in (rows[i:] + rows[:i] for i in range(3))
    )
    matrices = []
    for z in real_roots(np.asarray(determinant), ROOTS):
        a, b, c = (vector(*(value_at(entry, z) for entry in row)) for row in rows)
        x, y, w = longest([cross(a, b), cross(a, c)])
        matrices.append((vector(x, y, z * w, w) @ basis).reshape(3, 3))
    return matrices


def _constraints(matrix: Vector) -> Vector:
    """Return the ten cubics that make a matrix essential: (2 E Eᵀ − trace(E Eᵀ)) E = 0 and det E = 0."""
    gram = np.empty((3, 3, len(QUADRATIC)), dtype=object)
    for i, j in combinations_with_replacement(range(3), 2):
        gram[i, j] = gram[j, i] = _dot(matrix[i], matrix[j])
    gram[range(3), range(3)] -= np.trace(gram) * 0.5
    (a, b, c), (d, e, f) = matrix[1:]
    minors = [_dot([b, -c], [f, e]), _dot([c, -a], [d, f]), _dot([a, -b], [e, d])]
    return np.array([_dot(minors, matrix[0]), *(_dot(gram[i], matrix[:, j]) for i in range(3) for j in range(3))])


def _dot(left: Sequence[Vector] | Vector, right: Sequence[Vector] | Vector) -> Vector:
    """Return the sum of the products of linear or quadratic forms with linear ones."""
    factors, monomials = (LINEAR, QUADRATIC) if len(left[0]) == len(LINEAR) else (QUADRATIC, CUBIC)
    terms: dict[str, Scalar] = dict.fromkeys(monomials, 0.0)
    for form, linear in zip(left, right, strict=True):
        for factor, a in zip(factors, form, strict=True):
            for variable, b in zip(LINEAR, linear, strict=True):
                terms["".join(sorted(factor + variable))] += a * b
    return vector(*terms.values())


def _eliminate(rows: Vector) -> Vector:
    """Return the right half of the last six rows after Gauss-Jordan elimination.

    A generic basis needs no pivoting.
    """
    for pivot in range(10):
        rows[pivot] *= 1 / rows[pivot, pivot]
        for row in range(min(pivot, 4), 10):
            if row != pivot:
                rows[row] -= rows[pivot] * rows[row, pivot]
    return rows[4:, 10:]
