"""This module fits a fundamental matrix linearly (the eight-point algorithm) to matches without outliers."""

from typing import Any

from outvote.fitting.arguments import as_arrays
from outvote.models.views.eight_point import eight_point
from outvote.models.views.fundamental import Fundamental


def linear_fundamental(x1: Any, x2: Any, *, invariant: bool = False) -> Fundamental:
    """Minimize Σ (x2ᵀ F x1)² over at least eight matches, then take the nearest matrix of rank two.

    By default this is the normalized eight-point fit (Hartley 1997), which holds the norm of the whole matrix
    fixed. With `invariant` it holds that of the upper left 2×2 block (Torr and Fitzgibbon 2004), so that the
    minimum owes nothing to the choice of coordinates. Neither resists outliers: pass the inliers of a `fit`.
    """
    _, (first, second) = as_arrays(Fundamental.family, (x1, x2))
    matrix, count, is_determined = eight_point(
        first.astype(float, copy=False), second.astype(float, copy=False), invariant
    )
    if count < 8:
        raise ValueError(f"A linear fit takes 8 matches without NaN, and there are {count}.")
    if not is_determined:
        raise ValueError("These matches do not determine a fundamental matrix: they repeat, or lie on one plane.")
    return Fundamental(matrix)
