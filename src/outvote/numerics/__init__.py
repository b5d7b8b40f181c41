"""This package holds small dense algebra and root finding, without branches so that formulas can trace it."""

from outvote._jit.derivatives import gradient
from outvote._jit.expression import Scalar, iterate, maximum, minimum, sqrt, where
from outvote.numerics.algebra import Vector, cofactors, cross, determinant, is_traced, null_space, only_if, unit, vector
from outvote.numerics.distances import sampson_residuals
from outvote.numerics.roots import cubic_roots, quadratic_roots

__all__ = [
    "Scalar",
    "Vector",
    "cofactors",
    "cross",
    "cubic_roots",
    "determinant",
    "gradient",
    "is_traced",
    "iterate",
    "maximum",
    "minimum",
    "null_space",
    "only_if",
    "quadratic_roots",
    "sampson_residuals",
    "sqrt",
    "unit",
    "vector",
    "where",
]
