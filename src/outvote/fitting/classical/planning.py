"""This module holds the textbook formulas for planning a RANSAC run by hand."""

import math
from typing import Any

from outvote.numerics.checks import real, whole
from outvote.numerics.probability import gaussian_quantile, samples_for

# The quantile sums a term for every two dimensions, and no model has nearly so many.
LARGEST_CODIMENSION = 10_000


def required_samples(sample_size: int, outlier_ratio: float, confidence: float = 0.99) -> int | float:
    """Return how many samples it takes to draw one without outliers: ceil(log(1 − p) / log(1 − (1 − e)^s)).

    The result is at least 1. It is `math.inf` where no number is enough, or none below 1e100.
    """
    clean_probability = (1 - _within("outlier_ratio", outlier_ratio)) ** whole("sample_size", sample_size, least=1)
    if _within("confidence", confidence) == 0 or clean_probability == 1:
        return 1
    samples = math.inf if confidence == 1 else samples_for(clean_probability, confidence)
    return max(int(samples), 1) if samples < math.inf else math.inf


def inlier_threshold(sigma: float, codimension: int, probability: float = 0.95) -> float:
    """Return the distance t that admits this share of inliers, if coordinates have Gaussian noise `sigma`.

    t²/σ² is a quantile of χ² with `codimension` degrees of freedom: 1 for a line or F, and 2 for H.
    """
    if whole("codimension", codimension, least=1) > LARGEST_CODIMENSION:
        raise ValueError(f"codimension must be at most {LARGEST_CODIMENSION:,}, not {codimension}.")
    quantile = gaussian_quantile(int(codimension), _within("probability", probability))
    return quantile * sigma if _within("sigma", sigma, math.inf) else 0.0


def _within(name: str, value: Any, most: float = 1.0) -> float:
    if not 0 <= real(name, value) <= most:
        raise ValueError(f"{name} must lie between 0 and {most:g}, not {value}.")
    return float(value)
