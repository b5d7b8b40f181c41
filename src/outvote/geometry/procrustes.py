"""This module solves the orthogonal Procrustes problem in NumPy, for one matrix or a stack of them."""

import numpy as np


def nearest_rotation(matrix: np.ndarray, may_mirror: bool = False) -> np.ndarray:
    """Return the rotation nearest to a square matrix. For `target.T @ source`, it lays the one best on the other."""
    left, _, right = np.linalg.svd(matrix)
    if not may_mirror:
        left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def procrustes(first: np.ndarray, second: np.ndarray, weights: np.ndarray, scales: bool = False) -> np.ndarray:
    """Return the least-squares motion, or similarity, between each of many sets of points (Umeyama 1991).

    The sets have shape (sets, points, axes), or are one that is weighted in many ways. The weights may be a mask.
    A map is [linear | translation].
    """
    shares = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    start, end = shares @ first, shares @ second
    first, second = first - start, second - end
    linear = nearest_rotation(second.swapaxes(1, 2) * shares @ first)
    if scales:
        sizes = [(shares @ side**2).sum(axis=2, keepdims=True) + 1e-300 for side in (first, second)]
        linear *= np.sqrt(sizes[1] / sizes[0])
    return np.concatenate([linear, end.swapaxes(1, 2) - linear @ start.swapaxes(1, 2)], axis=2)
