"""How far Gaussian noise takes a point from its model."""

import functools
import math

INLIER_SHARE = 0.995  # of Gaussian inliers, that the threshold admits


@functools.cache
def gaussian_quantile(codimension: int, probability: float) -> float:
    """The distance, in standard deviations, within which this share of Gaussian inliers lies."""
    if not 0 < probability < 1:
        return math.inf if probability else 0.0
    low, high = 0.0, 10 + math.sqrt(codimension)
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if _share_beyond(middle, codimension) > 1 - probability else (low, middle)
    return high


def _share_beyond(distance: float, codimension: int) -> float:
    """The tail of the chi distribution. Importing SciPy's would add a fifth to the time of a command."""
    half, orders = distance**2 / 2, (order / 2 for order in range(codimension % 2, codimension, 2))
    terms = (math.exp(order * math.log(half) - half - math.lgamma(order + 1)) for order in orders)
    return sum(terms) + codimension % 2 * math.erfc(math.sqrt(half))
