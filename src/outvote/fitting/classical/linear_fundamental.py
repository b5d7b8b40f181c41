"""Linear fits of a fundamental matrix to matches that are all right."""

import math
from typing import Any

import numpy as np

from outvote.consensus.contract import Frame
from outvote.consensus.streaming import finite_rows
from outvote.fitting.arguments import as_arrays
from outvote.geometry.points import homogeneous
from outvote.models.fundamental import Fundamental

UPPER_LEFT = [0, 1, 3, 4]  # the entries of F whose norm no shift or turn of either image changes
RANK_TOLERANCE = 1e-10


def linear_fundamental(x1: Any, x2: Any, *, invariant: bool = False) -> Fundamental:
    """Minimize Σ (x2ᵀ F x1)² over at least eight matches, then take the nearest matrix of rank two.

    By default this is the normalized eight-point fit (Hartley 1997), which holds the norm of the whole matrix
    fixed. With `invariant` it holds that of the upper left 2×2 block (Torr and Fitzgibbon 2004), so that the
    minimum owes nothing to the choice of coordinates. Neither resists outliers: pass the inliers of a `fit`.
    """
    family, arrays = as_arrays(Fundamental.family, (x1, x2))
    views = np.array(arrays, dtype=float)[:, finite_rows(arrays)]
    if views.shape[1] < 8:
        raise ValueError(f"A linear fit takes 8 matches without NaN, and there are {views.shape[1]}.")
    centers = views.mean(axis=1, keepdims=True)
    scales = np.linalg.norm(views - centers, axis=2, keepdims=True).mean(axis=1, keepdims=True) / math.sqrt(2)
    first, second = (homogeneous(view) for view in (views - centers) / np.where(scales > 0, scales, 1))
    equations = (second[:, :, None] * first[:, None, :]).reshape(-1, 9)
    _, strengths, axes = np.linalg.svd(np.linalg.qr(equations, mode="r"))
    if strengths[7] <= RANK_TOLERANCE * strengths[0]:
        raise ValueError("These matches do not determine a fundamental matrix: they repeat, or lie on one plane.")
    entries = axes[-1]
    if invariant:
        # Among the matrices of unit error, the one with the largest block.
        whitened = axes.T / np.maximum(np.append(strengths, 0.0)[:9], np.finfo(float).eps * strengths[0])
        entries = whitened @ np.linalg.svd(whitened[UPPER_LEFT])[2][0]
    left, values, right = np.linalg.svd(entries.reshape(3, 3))
    return family.to_model((left[:, :2] * values[:2]) @ right[:2], Frame(centers.ravel(), np.repeat(scales, 2)))
