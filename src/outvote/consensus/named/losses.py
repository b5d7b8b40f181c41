"""The classical losses, as gains in the manner of `scoring.gain`: all arguments are squared distances."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from outvote.consensus.searching import scoring
from outvote.numerics import Scalar, sqrt, where

Gain = Callable[[Scalar, Scalar, Scalar], Scalar]


def squares(error: Scalar, core: Scalar, cutoff: Scalar) -> Scalar:
    return -error / core


def truncated_squares(error: Scalar, core: Scalar, cutoff: Scalar) -> Scalar:
    return 1 - error / cutoff


def absolute(error: Scalar, core: Scalar, cutoff: Scalar) -> Scalar:
    return -sqrt(error / core + 1e-10)  # rounded at zero, where reweighting would divide by it


def huber(error: Scalar, core: Scalar, cutoff: Scalar) -> Scalar:
    return where(error < core, -error / core, 1 - 2 * sqrt(error / core + 1e-100))


def tukey(error: Scalar, core: Scalar, cutoff: Scalar) -> Scalar:
    return (1 - error / cutoff) ** 3


def cauchy(error: Scalar, core: Scalar, cutoff: Scalar) -> Scalar:
    return scoring.gain(error, core, 0.0)


@functools.cache
def marginalized_polynomial() -> tuple[float, ...]:
    """MAGSAC++'s gain by squared distance over the cutoff, which is 3.64 of the largest sigma.

    The paper's weight, for four degrees of freedom, is an incomplete gamma function; the gain is its integral.
    """
    shares = np.linspace(0, 1, 2001)
    weights = scipy.special.gammaincc(1.5, 3.64**2 / 2 * shares) - scipy.special.gammaincc(1.5, 3.64**2 / 2)
    gains = np.cumsum(weights[::-1])[::-1] / weights.sum()
    return tuple(np.polyfit(shares, gains, 6).tolist())


def marginalized(error: Scalar, core: Scalar, cutoff: Scalar) -> Scalar:
    share, value = error * (1 / cutoff), 0.0
    for coefficient in marginalized_polynomial():
        value = value * share + coefficient
    return value


class Loss(NamedTuple):
    """A gain, with its core in sigmas: for the M-estimators, the usual one of 95% efficiency."""

    gain: Gain
    core: float = 1.0
    truncated: bool = False
    passes: int = 3  # over the rows of a large input, beyond those that its size calls for
    tolerance: float = 1e-4  # a gain that ends the descent; a point at one sigma costs about one


LOSSES = {
    "least_squares": Loss(squares, passes=1),
    "total_least_squares": Loss(squares, passes=1),
    "l1": Loss(absolute, passes=12, tolerance=1e-7),  # reweighting creeps towards its corners
    "huber": Loss(huber, 1.345),
    "tukey": Loss(tukey, 4.685, truncated=True),
    "cauchy": Loss(cauchy, 2.385),
}
