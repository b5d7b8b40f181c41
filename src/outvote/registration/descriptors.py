"""Samples are described by histograms of point pair features (after Rusu et al. 2009), and matched by them.

Unlike FPFH, each shell around a sample has histograms of its own, so a wide neighbourhood keeps its layout.
"""

import math

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_2D, I32_1D, I32_2D, I64_1D
from outvote.registration.scans import Scan

# A descriptor sees this many voxels far.
RADIUS = 9.0
# It has this many shells,
SHELLS = 4
# in each of them this many angles,
ANGLES = 3
# and for each angle this many bins.
BINS = 8
# They are compared along this many principal axes. The others hold mostly noise.
COMPONENTS = 23
# This many matches are kept.
MATCHES = 2048
# This many descriptors are compared with all others at a time, so that their products stay in the processor's cache.
BLOCK = 64
# Samples come in the order of their tree, so most runs of this many hold no neighbour and are skipped at once.
RUN = 32


def match_scans(source: Scan, target: Scan, voxel: float) -> np.ndarray:
    """Return a float32 table with a column for each match: its source and target points, and then their normals."""
    if len(source.points) <= len(target.points):
        first, second = _match(source, target, voxel)
    else:
        second, first = _match(target, source, voxel)
    parts = source.points[first], target.points[second], source.normals[first], target.normals[second]
    return np.hstack(parts).T.astype(np.float32, order="C")


def _match(smaller: Scan, larger: Scan, voxel: float) -> tuple[np.ndarray, np.ndarray]:
    """Return samples spread over the smaller scan, and the most alike of each in the larger."""
    rows = np.linspace(0, len(smaller.points) - 1, min(MATCHES, len(smaller.points))).astype(int)
    queries, others = describe(smaller, rows, voxel), describe(larger, np.arange(len(larger.points)), voxel)
    mean = queries.mean(axis=0)
    queries, others = queries - mean, others - mean
    axes = np.linalg.eigh(queries.T @ queries)[1][:, -COMPONENTS:]
    queries, others = queries @ axes, others @ axes
    # The nearest has the largest q·o - |o|²/2, which one more column makes a plain product.
    queries = np.column_stack([queries, np.ones_like(queries[:, 0])])
    table = np.vstack([others.T, -0.5 * np.einsum("ij,ij->i", others, others)])
    nearest = [(queries[start : start + BLOCK] @ table).argmax(axis=1) for start in range(0, len(rows), BLOCK)]
    return rows, np.concatenate(nearest)


def describe(scan: Scan, rows: np.ndarray, voxel: float) -> np.ndarray:
    """Return a unit vector for each of these samples. Square roots make their distance that of Hellinger."""
    table = np.vstack([scan.points.T / (RADIUS * voxel), scan.normals.T]).astype(np.float32, order="C")
    table = np.pad(table, ((0, 0), (0, -table.shape[1] % RUN)), constant_values=np.nan)
    count, histograms = table.shape[1], np.zeros((len(rows), SHELLS * ANGLES * BINS), np.float32)
    scratch = np.empty(count + 1, np.int32), np.empty((7, count), np.float32), np.empty((ANGLES, count), np.int32)
    _count_pairs(table, rows, *scratch, histograms)
    shells = histograms.reshape(len(rows), SHELLS, -1)
    shells /= np.einsum("ijk->ij", shells)[..., None] + 1
    return np.sqrt(histograms / (np.einsum("ij->i", histograms)[:, None] + 1e-9))


@kernel
def _count_pairs(table: F32_2D, rows: I64_1D, near: I32_1D, gathered: F32_2D, bins: I32_2D, histograms: F32_2D) -> None:
    """The table has three rows of coordinates, in radii, and three of normals."""
    one, half, top = np.float32(1), np.float32(BINS / 2), np.float32(BINS - 0.5)
    xs, ys, zs, squares = table[0], table[1], table[2], gathered[6]
    for place, point in enumerate(rows):
        x, y, z, nx, ny, nz = xs[point], ys[point], zs[point], table[3, point], table[4, point], table[5, point]
        for other in range(len(xs)):
            dx, dy, dz = xs[other] - x, ys[other] - y, zs[other] - z
            squares[other] = dx * dx + dy * dy + dz * dz
        squares[point], count = one, 0
        for start in range(0, len(xs), RUN):
            hits = np.int32(0)
            for other in range(RUN):
                hits |= np.int32(squares[np.uint64(start + other)] < one)
            for other in range(start, start + RUN if hits else 0):
                near[np.uint64(count)] = other
                count += squares[np.uint64(other)] < one
        for row in range(6):
            for index in range(count):
                gathered[row, index] = table[row, np.uint32(near[index])]
        for index in range(count):
            dx, dy, dz = gathered[0, index] - x, gathered[1, index] - y, gathered[2, index] - z
            mx, my, mz = gathered[3, index], gathered[4, index], gathered[5, index]
            length = math.sqrt(dx * dx + dy * dy + dz * dz) + np.float32(1e-9)
            shell = min(np.int32(length * np.float32(SHELLS)), np.int32(SHELLS - 1)) * (ANGLES * BINS)
            here, there = (nx * dx + ny * dy + nz * dz) / length, (mx * dx + my * dy + mz * dz) / length
            turn = math.sqrt(abs(one - (nx * mx + ny * my + nz * mz)) * np.float32(0.5))
            bins[0, index] = shell + np.int32(min((here + one) * half, top))
            bins[1, index] = shell + BINS + np.int32(min((there + one) * half, top))
            bins[2, index] = shell + 2 * BINS + np.int32(min(turn * np.float32(BINS), top))
        for index in range(count):
            for angle in range(ANGLES):
                histograms[place, np.uint32(bins[angle, index])] += one
