"""This module computes the tails and quantiles that judge a fit. Importing SciPy's would slow a command by a fifth."""

import functools
import math
from collections.abc import Callable

import numpy as np

from outvote._jit import stage, subkernel

# An inlier threshold admits this share of Gaussian inliers.
INLIER_SHARE = 0.995
# A chance model could plausibly pick among this many widths of its band.
BANDS_TRIED = 10
# At a scale of this many sigmas, Cauchy's loss keeps 95% of the efficiency of least squares.
CAUCHY_SCALE = 2.385


@functools.cache
def gaussian_quantile(codimension: int, probability: float) -> float:
    """Return the distance, in standard deviations, within which this share of Gaussian inliers lies."""
    if not 0 < probability < 1:
        return math.inf if probability else 0.0
    return _root(
        lambda distance: _chi_tail(distance, codimension) - (1 - probability), 0.0, 10 + math.sqrt(codimension)
    )


def _chi_tail(distance: float, codimension: int) -> float:
    half, orders = distance**2 / 2, (order / 2 for order in range(codimension % 2, codimension, 2))
    terms = (math.exp(order * math.log(half) - half - math.lgamma(order + 1)) for order in orders)
    return sum(terms) + codimension % 2 * math.erfc(math.sqrt(half))


@subkernel
def log_binomial_tail(hits: float, trials: float, chance: float) -> float:
    """Return the log probability of so many hits or more, by Chernoff's bound."""
    if not hits > chance * trials or hits <= 0:
        return 0.0
    misses = trials - hits
    divergence = hits * math.log(hits / (trials * chance))
    return -(divergence + misses * math.log(misses / (trials * (1 - chance))) if misses > 0 else divergence)


@stage
def log_false_alarms(support: float, count: float, chance: float, sample_size: int, roots: int) -> float:
    """Return the log NFA: how many of all hypotheses chance would support this well. Below zero is significant."""
    if support <= sample_size:
        return math.inf
    hypotheses = float(roots * BANDS_TRIED)
    for drawn in range(sample_size):
        hypotheses *= (count - drawn) / (drawn + 1)
    return math.log(hypotheses) + log_binomial_tail(support - sample_size, count - sample_size, chance)


def samples_for(probability: float, confidence: float) -> float:
    """Return how many samples hold a good one with this confidence, if each is good with this probability."""
    return np.ceil(math.log1p(-confidence) / math.log1p(-probability)) if probability > 1e-100 else math.inf


@subkernel
def log_choose(count: int, chosen: int) -> float:
    """Return the log of the binomial coefficient."""
    return math.lgamma(count + 1.0) - math.lgamma(chosen + 1.0) - math.lgamma(count - chosen + 1.0)


@stage
def log_f_tail(ratio: float, first: int, second: int) -> float:
    """Return the log probability that Fisher's F with these degrees of freedom exceeds `ratio`.

    It is an incomplete beta function, whose series converges quickly in the tail. A ratio below one gives zero.
    """
    if not 1 < ratio < math.inf:
        return -math.inf if ratio > 1 else 0.0
    a, b, x = second / 2, first / 2, second / (second + first * ratio)
    term, series, index = 1.0, 1.0, 0
    while term > 1e-6 * series:
        term *= x * (a + b + index) / (a + 1 + index)
        series, index = series + term, index + 1
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return a * math.log(x) + b * math.log1p(-x) + math.log(series / a) - log_beta


@functools.lru_cache(1024)
def region_widening(freedoms: int, redundancy: int) -> float:
    """Return how much a covariance must grow for its 95% region to hold, if sigma has only this redundancy.

    That is the quantile of Fisher's F over that of chi-squared per freedom.
    """
    known = gaussian_quantile(freedoms, 0.95) ** 2 / freedoms
    return _root(lambda ratio: log_f_tail(ratio, freedoms, redundancy) - math.log(0.05), known, 300.0) / known


def _root(falling: Callable[[float], float], low: float, high: float) -> float:
    """Return where a falling function crosses zero, by bisection."""
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if falling(middle) > 0 else (low, middle)
    return high
