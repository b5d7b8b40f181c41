"""Vertex clustering (Rossignac and Borrel 1993), which reaches any number of faces, however rough the surface."""

import math
from collections.abc import Sequence

import numpy as np

from outvote.reconstruction.patch import Patch
from outvote.spatial.components import connected_components

LEVELS = 21  # of the octree, whose three coordinates then fill a 64-bit number
LEAST_GROWTH = 1.2  # of the clusters from one attempt to the next, which bounds the attempts


def clustered(mesh: Sequence[Patch], most: int) -> list[Patch]:
    """Return at most `most` faces of a mesh that has more. Clusters span all patches, so seams stay closed."""
    vertices, ends = np.concatenate([patch.vertices for patch in mesh]), np.cumsum([len(p.vertices) for p in mesh])
    codes, size, count = _morton_codes(vertices), 1.0, sum(len(patch.faces) for patch in mesh)
    order = np.argsort(codes)
    codes, clusters = codes[order], np.empty(len(codes), np.int32)
    while count > most:
        size *= max(count / most, LEAST_GROWTH)
        clusters[order] = _octree_cells(codes, math.ceil(size))
        parts = np.split(clusters, ends[:-1])
        corners = (own[patch.faces] for patch, own in zip(mesh, parts, strict=True))
        kept = [np.all(each != np.roll(each, 1, axis=1), axis=1) for each in corners]
        count = sum(map(np.count_nonzero, kept))
    middles = _means(vertices, clusters)
    return [_merged(*each, middles) for each in zip(mesh, parts, kept, strict=True) if each[2].any()]


def _merged(patch: Patch, clusters: np.ndarray, kept: np.ndarray, middles: np.ndarray) -> Patch:
    """A cluster gets a vertex for each connected piece in it, since those lie apart in the texture."""
    pieces = connected_components(len(clusters), patch.faces[:, [0, 0]].ravel(), patch.faces[:, 1:].ravel())
    keys = pieces.astype(np.int64) * len(middles) + clusters
    _, firsts, merged = np.unique(keys, return_index=True, return_inverse=True)
    used, faces = np.unique(merged[patch.faces[kept]], return_inverse=True)
    return Patch(middles[clusters[firsts[used]]], faces.reshape(-1, 3), _means(patch.uv, merged)[used], jpeg=patch.jpeg)


def _morton_codes(points: np.ndarray) -> np.ndarray:
    """Return numbers whose order keeps the points of each of an octree's cells together."""
    values, codes = np.arange(1 << LEVELS), np.zeros(len(points), np.int64)
    spread = sum((values >> bit & 1) << 3 * bit for bit in range(LEVELS))
    scale = (len(values) - 2) / (float(np.ptp(points, axis=0).max()) or 1)
    for axis, column in enumerate(points.T):
        codes |= np.take(spread, ((column - column.min()) * scale).astype(np.int32)) << axis
    return codes


def _octree_cells(codes: np.ndarray, size: int) -> np.ndarray:
    """Number the largest cells that hold at most `size` of the sorted codes. So they are small where detail is fine."""
    # Two neighbours part at their highest unlike bit. That is a border if the cell which it halves is too full.
    begins, unlike = np.zeros(len(codes), bool), codes[1:] ^ codes[:-1]
    for bit in range(3 * LEVELS - 1, -1, -1):
        starts = np.flatnonzero(np.append(True, begins[1:]))
        lengths = np.diff(starts, append=len(codes))
        if lengths.max() <= size:
            break
        begins[1:] |= np.repeat(lengths > size, lengths)[1:] & (unlike >> bit > 0)
    return np.cumsum(begins)


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column) / np.bincount(groups) for column in values.T])
