"""This module fits a fundamental matrix linearly (the eight-point algorithm) to matches without outliers."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F64_1D, F64_2D, F64_3D
from outvote.consensus.contract import Frame
from outvote.fitting.arguments import as_arrays
from outvote.models.views.fundamental import Fundamental

# These are the entries of F whose norm no shift or turn of either image changes.
UPPER_LEFT = [0, 1, 3, 4]
# An eigenvalue below this share of the largest counts as zero. That is a little above its rounding error.
RANK_TOLERANCE = 1e-14


def linear_fundamental(x1: Any, x2: Any, *, invariant: bool = False) -> Fundamental:
    """Minimize Σ (x2ᵀ F x1)² over at least eight matches, then take the nearest matrix of rank two.

    By default this is the normalized eight-point fit (Hartley 1997), which holds the norm of the whole matrix
    fixed. With `invariant` it holds that of the upper left 2×2 block (Torr and Fitzgibbon 2004), so that the
    minimum owes nothing to the choice of coordinates. Neither resists outliers: pass the inliers of a `fit`.
    """
    family, arrays = as_arrays(Fundamental.family, (x1, x2))
    views = np.ones((2, 3, len(arrays[0])))  # homogeneous, with a row for each coordinate
    views[0, :2], views[1, :2] = (array.T for array in arrays)
    if not math.isfinite(views.sum()):
        views = views.compress(np.isfinite(views).all(axis=(0, 1)), axis=2)
    if views.shape[2] < 8:
        raise ValueError(f"A linear fit takes 8 matches without NaN, and there are {views.shape[2]}.")
    frame, products = Frame(np.empty(4), np.empty(4)), np.empty((9, 9))
    _normalize(views, *frame)
    _sum_products(views, products)
    errors, axes = np.linalg.eigh(products)
    if errors[1] <= RANK_TOLERANCE * errors[-1]:
        raise ValueError("These matches do not determine a fundamental matrix: they repeat, or lie on one plane.")
    entries = axes[:, 0]
    if invariant:
        # Among the matrices of unit error, the one with the largest block.
        whitened = axes / np.sqrt(np.maximum(errors, np.finfo(float).eps ** 2 * errors[-1]))
        entries = whitened @ np.linalg.svd(whitened[UPPER_LEFT])[2][0]
    left, values, right = np.linalg.svd(entries.reshape(3, 3))
    return family.to_model((left[:, :2] * values[:2]) @ right[:2], frame)


@kernel
def _normalize(views: F64_3D, center: F64_1D, scale: F64_1D) -> None:
    """Centre each view, and scale it to a mean distance of √2."""
    count = views.shape[2]
    for view in range(2):
        xs, ys, x, y, distance = views[view, 0], views[view, 1], 0.0, 0.0, 0.0
        for point in range(count):
            x, y = x + xs[point], y + ys[point]
        x, y = x / count, y / count
        for point in range(count):
            distance += math.sqrt((xs[point] - x) ** 2 + (ys[point] - y) ** 2)
        factor = count * math.sqrt(2) / distance if distance else 1.0
        for point in range(count):
            xs[point], ys[point] = (xs[point] - x) * factor, (ys[point] - y) * factor
        center[2 * view], center[2 * view + 1] = x, y
        scale[2 * view] = scale[2 * view + 1] = 1 / factor


@kernel
def _sum_products(views: F64_3D, products: F64_2D) -> None:
    """Write the lower triangle of AᵀA, where each match gives A the row x2 ⊗ x1."""
    for row in range(9):
        for column in range(row + 1):
            a, b, c, d = views[1, row // 3], views[0, row % 3], views[1, column // 3], views[0, column % 3]
            total = 0.0
            for point in range(views.shape[2]):
                total += a[point] * b[point] * c[point] * d[point]
            products[row, column] = total
