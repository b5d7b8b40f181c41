"""This module fits a response that is a polynomial in one variable, by vertical distance."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import accumulate, repeat
from operator import mul
from typing import Any, ClassVar

import numpy as np

from outvote.consensus.contract import Frame, Model
from outvote.models.tables.regression import TableFamily
from outvote.numerics.checks import whole

# Beyond this degree, a sample's normal equations lose all precision.
MOST_DEGREE = 10
# The powers of x may cancel by this factor, which leaves seven of sixteen digits.
MOST_CANCELLATION = 1e9


@dataclass(frozen=True, eq=False)
class Polynomial(Model):
    """A polynomial predicts `y = intercept + coefficients[0] * u + coefficients[1] * u² + ...`.

    Here `u = x - origin`. `origin` is 0, unless x is so far from zero that its powers would lose the curve, as
    timestamps are.
    """

    coefficients: np.ndarray
    intercept: float
    origin: float = 0.0
    family: ClassVar["PolynomialFamily"]

    @classmethod
    def given(cls, *, degree: int) -> "PolynomialFamily":
        """Return the family of polynomials of this degree. Without it, `Polynomial` stands for parabolas."""
        if not 0 <= whole("degree", degree) <= MOST_DEGREE:
            raise ValueError(f"degree must be between 0 and {MOST_DEGREE}, not {degree}.")
        return PolynomialFamily(int(degree))

    @property
    def degree(self) -> int:
        """Return the highest power."""
        return len(self.coefficients)

    def __call__(self, x: Any) -> np.ndarray:
        """Predict y."""
        return np.polyval([*self.coefficients[::-1], self.intercept], np.asarray(x, dtype=float) - self.origin)


class PolynomialFamily(TableFamily[Polynomial]):
    degeneracy = "they have too few different values of x"

    def __init__(self, degree: int) -> None:
        super().__init__({"x": 1, "y": 1}, degree + 1)
        self.name, self.degree = f"polynomial of degree {degree}", degree

    @property
    def key(self) -> Hashable:
        return type(self), self.degree

    def terms(self, predictors: Any) -> list[Any]:
        return list(accumulate(repeat(predictors[0], self.degree), mul, initial=1.0))

    def to_model(self, model: np.ndarray, frame: Frame) -> Polynomial:
        (middle, level), (width, height) = frame.center.tolist(), frame.scale.tolist()
        origin = middle if abs(middle / width) > MOST_CANCELLATION ** (1 / max(self.degree, 1)) else 0.0
        weights = _substitute(model, (origin - middle) / width, 1 / width) * height
        return Polynomial(weights[1:], float(weights[0] + level), origin)

    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        weights = np.append(model.intercept - frame.center[1], model.coefficients) / frame.scale[1]
        return _substitute(weights, frame.center[0] - model.origin, frame.scale[0])


def _substitute(weights: np.ndarray, shift: float, factor: float) -> np.ndarray:
    """Return the weights of the powers of x in the polynomial at `shift + factor * x`."""
    powers = range(len(weights))
    binomials = [[math.comb(n, k) * shift ** max(n - k, 0) * factor**k for n in powers] for k in powers]
    return np.array(binomials) @ weights


Polynomial.family = PolynomialFamily(2)
