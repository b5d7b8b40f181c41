"""Tuples of neighbouring points are matched by what a map leaves unchanged (after Lamdan and Wolfson 1988).

A tuple's code is the Gram matrix of its centred points. Scaled, it is the same under any similarity, and whitened,
under any affine map.
"""

from itertools import combinations

import numpy as np
import scipy

# A point forms tuples with this many neighbours, so that some are whole where half the points are missing.
NEIGHBOURS = 7
# Of the smaller set, at most this many points do.
MOST_CENTRES = 400
# A tuple thinner than this share of its length is a line or a plane, and fixes no map.
THINNEST = 0.05


def match_tuples(source: np.ndarray, target: np.ndarray, size: int, is_affine: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of alike tuples in two shuffled sets, point for point, the most alike first."""
    if len(source) > len(target):
        return match_tuples(target, source, size, is_affine)[::-1]
    first, queries = _encode(source, _tuples(source, MOST_CENTRES, size), is_affine)
    second, codes = _encode(target, _tuples(target, len(target), size), is_affine)
    if not (len(queries) and len(codes)):
        return first[:0], second[:0]
    distances, nearest = scipy.spatial.KDTree(codes).query(queries, eps=0.5)
    order = np.argsort(distances)
    return first[order], second[nearest[order]]


def _tuples(points: np.ndarray, centres: int, size: int) -> np.ndarray:
    count = min(NEIGHBOURS + 1, len(points))
    near = scipy.spatial.KDTree(points).query(points[:centres], count)[1]
    choices = [(0, *others) for others in combinations(range(1, count), size - 1)]
    tuples = np.sort(near[:, choices].reshape(-1, size), axis=1)
    return tuples[np.unique(tuples @ 1_000_003 ** np.arange(size), return_index=True)[1]]


def _encode(points: np.ndarray, tuples: np.ndarray, is_affine: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the usable tuples, each ordered from its middle outwards, and their codes."""
    shapes = points[tuples] - points[tuples].mean(axis=1, keepdims=True)
    scatters = shapes.swapaxes(1, 2) @ shapes
    sizes, axes = np.trace(scatters, axis1=1, axis2=2)[:, None, None], points.shape[1]
    if is_affine:
        usable = np.linalg.det(scatters / sizes) > THINNEST**2 / axes**axes
        tuples, shapes = tuples[usable], shapes[usable]
        grams = shapes @ np.linalg.solve(scatters[usable], shapes.swapaxes(1, 2))
    else:
        grams = shapes @ shapes.swapaxes(1, 2) / sizes
    order, (rows, columns) = np.argsort(np.einsum("nii->ni", grams), axis=1), np.triu_indices(tuples.shape[1], 1)
    return np.take_along_axis(tuples, order, 1), grams[
        np.arange(len(order))[:, None], order[:, rows], order[:, columns]
    ]
