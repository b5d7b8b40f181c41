"""Depth maps: stereo with each partner, the geometric consistency check against other maps, and normals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from outvote import stereo
from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_2D, F32_3D, U8_2D
from outvote.numerics.triples import Vector, along, cross, dot, minus, unit
from outvote.reconstruction.dense.projection import Projector, direction, nearest, project, ray_slopes
from outvote.reconstruction.result import View

DISPARITY_TOLERANCE = 1.0  # pixels by which two measurements of one surface may differ
MOST_TOLERANCE = 0.03  # of the depth, so that depths with hardly any parallax do not agree by chance
CONFIRMATIONS = 2  # one is too few, since a pair's two maps repeat each other's errors
CERTAIN = 4  # confirmations, which the remaining maps could hardly outvote
FREE_SPACE = 3  # tolerances in front of a map's surface, from where on it contradicts a point
LONGEST_GAP = 12  # pixels, about two matching windows
LIKE_GRAY = 25  # levels. What shows through a real gap, such as the sky, differs by more.
NORMAL_STEP = 4  # pixels to the neighbours that give a normal; nearer ones share their errors


class DepthMap(NamedTuple):
    """A view's depth at each pixel, or NaN."""

    projector: Projector
    slopes: F32_3D  # see `ray_slopes`
    depth: F32_2D
    resolution: float  # the inverse depth that one pixel of disparity stands for

    @classmethod
    def of(cls, view: View, depth: np.ndarray, baseline: float) -> "DepthMap":
        projector = Projector.of(view)
        return cls(projector, ray_slopes(view.camera, view.size), depth, 1 / (projector.focal * baseline))


def measure(view: View, image: np.ndarray, other: View, other_image: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Return the depths that one partner gives. Both views see the `shared` points."""
    rotation = other.rotation @ view.rotation.T
    translation = other.translation - rotation @ view.translation
    matches = view.project(shared), other.project(shared)
    return stereo.depth(image, other_image, view.camera, other.camera, rotation, translation, matches=matches)


@subkernel
def tolerance(depths: DepthMap, depth: float) -> float:
    """Return by how much a depth may differ from another of the same surface."""
    return depth * min(DISPARITY_TOLERANCE * depths.resolution * depth, MOST_TOLERANCE)


@subkernel
def point_at(depths: DepthMap, x: int, y: int) -> Vector:
    """Return the world point that a pixel shows."""
    return along(depths.projector.center, direction(depths.projector, depths.slopes, x, y), depths.depth[y, x])


@subkernel
def gap_behind(depths: DepthMap, point: Vector) -> tuple[float, float]:
    """Return how far behind a world point a map's surface lies, in tolerances, and the point's depth; or NaN."""
    x, y, depth = project(depths.projector, point)
    return (depths.depth[nearest(y), nearest(x)] - depth) / tolerance(depths, depth), depth


@kernel
def merge(candidates: F32_3D, merged: DepthMap, votes: U8_2D) -> None:
    """Give each pixel the mean of the largest group of its partners' depths that agree, and one vote for each other."""
    for y in range(len(votes)):
        for x in range(votes.shape[1]):
            most, mean = 0, math.nan
            for first in range(len(candidates)):
                depth, count, total = candidates[first, y, x], 0, 0.0
                for second in range(len(candidates)):
                    agrees = abs(candidates[second, y, x] - depth) < 2 * tolerance(merged, depth)
                    count, total = count + agrees, total + (candidates[second, y, x] if agrees else 0)
                if count > most:
                    most, mean = count, total / count
            merged.depth[y, x], votes[y, x] = mean, max(most - 1, 0)


def halved(depths: DepthMap) -> DepthMap:
    """Return a map of one pixel from each square of 2×2, for steps that only lift it. Neighbours share their errors."""
    (height, width), depth = depths.depth.shape, depths.depth[::2, ::2].copy()
    for y, x in (0, 1), (1, 0), (1, 1):
        part = depth[: (height - y + 1) // 2, : (width - x + 1) // 2]
        np.copyto(part, depths.depth[y::2, x::2], where=np.isnan(part))
    return depths._replace(slopes=depths.slopes[:, ::2, ::2].copy(), depth=depth)


def doubled(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return for each pixel of a map of this shape the value of its square in the `halved` one."""
    return values.repeat(2, axis=0).repeat(2, axis=1)[: shape[0], : shape[1]]


def confirmed(own: DepthMap, votes: np.ndarray, others: Sequence[DepthMap]) -> np.ndarray:
    """Return the depths that other maps confirm more often than they see through them."""
    half = halved(own)
    agreeing, contradicting = count_votes(half, votes[::2, ::2], others)
    kept = np.where((agreeing >= min(len(others), CONFIRMATIONS)) & (agreeing >= contradicting), half.depth, np.nan)
    return np.where(abs(doubled(kept, own.depth.shape) - own.depth) < MOST_TOLERANCE * own.depth, own.depth, np.nan)


def count_votes(own: DepthMap, votes: np.ndarray, others: Sequence[DepthMap]) -> tuple[np.ndarray, np.ndarray]:
    """Return for each pixel how many maps agree with it, on top of its `votes`, and how many see through it."""
    agreeing, contradicting = votes.copy(), np.zeros(votes.shape, np.uint8)
    for other in others:
        _vote(own, other, agreeing, contradicting)
    return agreeing, contradicting


@kernel
def _vote(own: DepthMap, other: DepthMap, agreeing: U8_2D, contradicting: U8_2D) -> None:
    for y in range(len(agreeing)):
        for x in range(agreeing.shape[1]):
            if own.depth[y, x] > 0 and agreeing[y, x] < CERTAIN:
                gap, _ = gap_behind(other, point_at(own, x, y))
                agreeing[y, x] += abs(gap) < 1
                contradicting[y, x] += gap > FREE_SPACE


@kernel
def close_gaps(depths: DepthMap, gray: U8_2D, down: int, right: int) -> None:
    """Interpolate, down or to the right, across short gaps whose ends are alike in depth and in brightness."""
    depth, (height, width) = depths.depth, gray.shape
    for y in range(height - down):
        for x in range(width - right):
            start = depth[y, x]
            if not start > 0 or depth[y + down, x + right] > 0:
                continue
            for length in range(1, min(LONGEST_GAP, (height - y) * down + (width - x) * right)):
                end = depth[y + length * down, x + length * right]
                if abs(np.int64(gray[y + length * down, x + length * right]) - gray[y, x]) > LIKE_GRAY or end > 0:
                    for step in range(1, length if abs(end - start) < 2 * tolerance(depths, start) else 0):
                        depth[y + step * down, x + step * right] = start + (end - start) * step / length
                    break


@subkernel
def normal_at(depths: DepthMap, x: int, y: int) -> Vector:
    """Return the surface's unit normal at a pixel, towards the camera. A lone pixel faces the camera."""
    here = point_at(depths, x, y)
    normal = cross(_tangent(depths, here, x, y, 0, NORMAL_STEP), _tangent(depths, here, x, y, NORMAL_STEP, 0))
    return unit(normal if dot(normal, normal) > 0 else minus(depths.projector.center, here))


@subkernel
def _tangent(depths: DepthMap, here: Vector, x: int, y: int, right: int, down: int) -> Vector:
    """Return the step from one neighbour to the other, leaving out one that is unknown or across a jump in depth."""
    (height, width), depth = depths.depth.shape, depths.depth[y, x]
    x0, y0, x1, y1 = max(x - right, 0), max(y - down, 0), min(x + right, width - 1), min(y + down, height - 1)
    before, after = abs(depths.depth[y0, x0] - depth), abs(depths.depth[y1, x1] - depth)
    noise = tolerance(depths, depth)
    start = point_at(depths, x0, y0) if before >= 0 and not before > 2 * after + noise else here
    end = point_at(depths, x1, y1) if after >= 0 and not after > 2 * before + noise else here
    return minus(end, start)
