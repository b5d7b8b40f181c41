"""The classical losses are gains in the manner of `scoring.gain`: all arguments are squared distances."""

import functools
from typing import NamedTuple

import numpy as np

from outvote.consensus.search import scoring
from outvote.numerics import Scalar, sqrt, where
from outvote.numerics.probability import CAUCHY_SCALE


def squares(error: Scalar, scale: Scalar, truncation: Scalar) -> Scalar:
    return -error / scale


def truncated_squares(error: Scalar, scale: Scalar, truncation: Scalar) -> Scalar:
    return 1 - error / truncation


def absolute(error: Scalar, scale: Scalar, truncation: Scalar) -> Scalar:
    return -sqrt(error / scale + 1e-10)  # rounded at zero, where reweighting would divide by it


def huber(error: Scalar, scale: Scalar, truncation: Scalar) -> Scalar:
    return where(error < scale, -error / scale, 1 - 2 * sqrt(error / scale + 1e-100))


def tukey(error: Scalar, scale: Scalar, truncation: Scalar) -> Scalar:
    return (1 - error / truncation) ** 3


def cauchy(error: Scalar, scale: Scalar, truncation: Scalar) -> Scalar:
    return scoring.gain(error, scale, 0.0)


@functools.cache
def marginalized_polynomial() -> tuple[float, ...]:
    """Return MAGSAC++'s gain by squared distance over the truncation, which is 3.64 of the largest sigma.

    The paper's weight, for four degrees of freedom, is an incomplete gamma function; the gain is its integral.
    """
    import scipy.special  # here, since every fit imports this module

    shares = np.linspace(0, 1, 2001)
    weights = scipy.special.gammaincc(1.5, 3.64**2 / 2 * shares) - scipy.special.gammaincc(1.5, 3.64**2 / 2)
    gains = np.cumsum(weights[::-1])[::-1] / weights.sum()
    return tuple(np.polyfit(shares, gains, 6).round(8).tolist())  # the same on any machine, as in the wheel


def marginalized(error: Scalar, scale: Scalar, truncation: Scalar) -> Scalar:
    share, value = error * (1 / truncation), 0.0
    for coefficient in marginalized_polynomial():
        value = value * share + coefficient
    return value


class Loss(NamedTuple):
    """A gain has its scale in sigmas: for the M-estimators, the usual one of 95% efficiency."""

    gain: scoring.Gain
    scale: float = 1.0
    truncated: bool = False
    passes: int = 3  # over the rows of a large input, beyond those that its size calls for
    tolerance: float = 1e-4  # a gain that ends the descent; a point at one sigma costs about one


LOSSES = {
    "least_squares": Loss(squares, passes=1),
    "total_least_squares": Loss(squares, passes=1),
    "l1": Loss(absolute, passes=12, tolerance=1e-7),  # reweighting creeps towards its corners
    "huber": Loss(huber, 1.345),
    "tukey": Loss(tukey, 4.685, truncated=True),
    "cauchy": Loss(cauchy, CAUCHY_SCALE),
}
