"""Samples are described by histograms of point pair features (after Rusu et al. 2009), and matched by them.

Unlike FPFH, each shell around a sample has histograms of its own, so a wide neighbourhood keeps its layout.
"""

import math

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_1D, F32_2D, I32_1D, I64_1D
from outvote.numerics.triples import column_of, dot, minus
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
    count = -(-len(scan.points) // RUN) * RUN
    table = np.full((6, count), np.nan, np.float32)
    table[:3, : len(scan.points)], table[3:, : len(scan.points)] = scan.points.T / (RADIUS * voxel), scan.normals.T
    runs = table[:3].reshape(3, -1, RUN)
    boxes = np.vstack([np.fmin.reduce(runs, axis=2), np.fmax.reduce(runs, axis=2)])
    scratch = np.empty(count // RUN, np.float32), np.empty(RUN, np.int32), np.empty(count + 1, np.int32)
    descriptors = np.empty((len(rows), SHELLS * ANGLES * BINS), np.float32)
    _describe(table, boxes, rows, *scratch, np.empty(descriptors.shape[1], np.int32), descriptors)
    return descriptors


@kernel
def _describe(
    table: F32_2D,
    boxes: F32_2D,
    rows: I64_1D,
    gaps: F32_1D,
    codes: I32_1D,
    pairs: I32_1D,
    counts: I32_1D,
    descriptors: F32_2D,
) -> None:
    """The table has three rows of coordinates, in radii, and three of normals. A box bounds each run of it."""
    zero = np.float32(0)
    for place, point in enumerate(rows):
        gaps[:], counts[:], found = zero, 0, 0
        for axis in range(3):
            value, lows, highs = table[axis, point], boxes[axis], boxes[3 + axis]
            for run in range(len(gaps)):
                gap = max(lows[run] - value, value - highs[run], zero)
                gaps[run] += gap * gap
        for run in range(len(gaps)):
            if gaps[run] < 1:
                _encode_run(table, point, run * RUN, codes)
                for code in codes:
                    pairs[np.uint64(found)] = code
                    found += code >= 0
        for code in pairs[:found]:
            for angle in range(ANGLES):
                counts[np.uint64(code >> 8 * angle & 255)] += 1
        _normalize(counts, descriptors[place])


@subkernel
def _encode_run(table: np.ndarray, point: int, start: int, codes: np.ndarray) -> None:
    """Give each sample of a run its three bins as seen from `point`, a byte for each, or -1 if it is no neighbour."""
    one, half, top = np.float32(1), np.float32(BINS / 2), np.float32(BINS - 0.5)
    center, normal = column_of(table, 0, point), column_of(table, 3, point)
    for lane in range(len(codes)):
        other = np.uint64(start + lane)
        chord, theirs = minus(column_of(table, 0, other), center), column_of(table, 3, other)
        length = math.sqrt(dot(chord, chord))
        inverse, turn = half / length, math.sqrt(abs(one - dot(normal, theirs)) * np.float32(0.5))
        shell = np.int32(length * np.float32(SHELLS)) * np.int32(ANGLES * BINS)
        here = shell + np.int32(min(dot(normal, chord) * inverse + half, top))
        there = shell + BINS + np.int32(min(dot(theirs, chord) * inverse + half, top))
        between = shell + 2 * BINS + np.int32(min(turn * np.float32(BINS), top))
        codes[lane] = here | there << 8 | between << 16 if (length < one) & (length > 0) else -1


@subkernel
def _normalize(counts: np.ndarray, descriptor: np.ndarray) -> None:
    """Give each shell about the same weight, however many samples it holds."""
    size, total = ANGLES * BINS, np.float32(1e-9)
    for start in range(0, SHELLS * size, size):
        held = np.float32(0)
        for index in range(size):
            held += np.float32(counts[np.uint64(start + index)])
        share = np.float32(1) / (held + np.float32(1))
        total += held * share
        for index in range(size):
            descriptor[np.uint64(start + index)] = np.float32(counts[np.uint64(start + index)]) * share
    for index in range(len(descriptor)):
        descriptor[index] = math.sqrt(descriptor[index] / total)
