"""This module solves the orthogonal Procrustes problem in NumPy, for one matrix or a stack of them."""

import numpy as np


def nearest_rotation(matrix: np.ndarray, may_mirror: bool = False) -> np.ndarray:
    """Return the rotation nearest to a square matrix. For `target.T @ source`, it lays the one best on the other."""
    left, _, right = np.linalg.svd(matrix)
    if not may_mirror:
        left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def procrustes(first: np.ndarray, second: np.ndarray, used: np.ndarray, scales: bool = False) -> np.ndarray:
    """Return the least-squares motion, or similarity, between each of many sets of points (Umeyama 1991).

    The sets have shape (sets, points, axes), `used` masks their points, and a map is [linear | translation].
    """
    weights = (used / used.sum(axis=1, keepdims=True))[..., None]
    start, end = (first * weights).sum(axis=1), (second * weights).sum(axis=1)
    first, second = first - start[:, None], second - end[:, None]
    linear = nearest_rotation((second * weights).swapaxes(1, 2) @ first)
    if scales:
        sizes = [(weights * side**2).sum(axis=(1, 2), keepdims=True) + 1e-300 for side in (first, second)]
        linear *= np.sqrt(sizes[1] / sizes[0])
    return np.concatenate([linear, end[..., None] - linear @ start[..., None]], axis=2)
