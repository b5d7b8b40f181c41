"""Regions grow from flat spots, over neighbours that lie on their shape and share its normal (Besl and Jain 1988)."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import BOOL_1D, F64_1D, I32_1D
from outvote.fitting.segmentation.scans.guesses import plane_through, simplest_shape, turning
from outvote.fitting.segmentation.scans.levels import NEIGHBOURS, Level, thickness
from outvote.fitting.segmentation.scans.shapes import KIND, PLANE, distance_and_normal, refit
from outvote.spatial.cloud_tree import build_tree, nearest_in
from outvote.spatial.normals import local_planes

FREE = -1  # as a label
# A seed's neighbourhood is at most this share of its width thick.
THICKEST_SEED = 0.3
# A region takes in points within this many sigmas,
BAND = 3.0
# and grows on from those whose normals have this cosine with its own. Those at an edge have not.
LEAST_COSINE = 0.85
# A neighbourhood this many sigmas thick holds a second surface, as on a thin sheet, so its normal says nothing.
MIXED = 4.0
# The region grows on from there if it holds this share of the neighbours.
OWN_SHARE = 0.45
# Its sigma is at most this many times the thickness of its neighbourhoods, or it would creep around any bend.
MOST_WARP = 1.5
# It is also at most this many times the scan's noise,
ROUGHEST = 4.0
# or else this share of the region's width. A tree's crown is thicker than both.
THIN = 0.005
# Its sigma is at least this share of a neighbourhood's radius, so that rounding does not split exact data.
LEAST_SIGMA = 1e-4
# A shape is trusted for this many times the points that it was fitted to.
GROWTH = 6
# A region that has gained less than this share has stalled.
STALLED = 0.08
# A region is grown at most this many times.
MOST_ROUNDS = 16
# A shape is fitted to at most this many points.
FITTED_POINTS = 200
# A region has at least this many points, and at least half as many that share its normal.
FEWEST_MEMBERS = 16
# In a surface, the next band on either side holds at most this share as many neighbours. In foliage it holds most.
MOST_BESIDE = 0.12
# Growth ends early at this share, which no refit mends.
HOPELESS = 0.4
# A region stands alone if fewer than this share of its neighbours are off its shape.
ISOLATED = 0.1
# It is then a curve if its neighbourhoods are narrower than this share of their length,
RIBBON = 0.4
# among every so manieth member.
RIBBON_STRIDE = 8
# A shape whose normals stray by less than this many radians is a warped plane.
LEAST_TURNING = math.radians(4)


class Rules(NamedTuple):
    """They say what the caller asks for."""

    kinds: Collection[int]
    sigma: float  # zero unless given
    deadline: float
    noise: float = math.inf  # of the scan's smoothest parts
    allows_ribbons: bool = False


@dataclass(slots=True)
class Region:
    """It is a shape with its noise."""

    shape: np.ndarray
    sigma: float
    grown_sigma: float  # before any merging, which must not raise it step by step


def spread_out(members: np.ndarray, most: int = FITTED_POINTS) -> np.ndarray:
    """Return at most so many of the members, from all over the list."""
    return members[:: len(members) // most + 1]


def grow_regions(level: Level, labels: np.ndarray, regions: list[Region], rules: Rules) -> None:
    """Add regions on the free points of a level, and label their members."""
    flatness, marks = thickness(level.spreads, rules.allows_ribbons), np.zeros(len(labels), bool)
    seeds = np.flatnonzero((flatness < THICKEST_SEED) & (labels == FREE))
    seeds, is_spent, queue = seeds[np.argsort(flatness[seeds])], labels != FREE, np.empty(len(labels), np.int32)
    for seed in seeds.tolist():
        if is_spent[seed] or 3 * np.count_nonzero(is_spent[level.graph[seed]]) > NEIGHBOURS:
            continue
        if time.perf_counter() > rules.deadline:
            return
        region, members = _grow(level, labels, seed, rules, marks, queue)
        is_spent[members] = is_spent[level.graph[seed, : NEIGHBOURS // 2]] = True
        if region:
            labels[members] = len(regions)
            regions.append(region)


def _grow(
    level: Level, labels: np.ndarray, seed: int, rules: Rules, marks: np.ndarray, queue: np.ndarray
) -> tuple[Region | None, np.ndarray]:
    """Return the region around a seed, if it is a surface, and the points that it reached."""
    members, least = level.graph[seed], LEAST_SIGMA * level.radii[seed]
    shape, chosen_at = plane_through(level.points[members]), 0
    sigma = min(MOST_WARP * level.spreads[seed, 0], ROUGHEST * rules.noise)
    for _ in range(MOST_ROUNDS):
        sigma, before = rules.sigma or max(sigma, least), len(members)
        count, agreeing, inside, beside, beyond = _flood(
            level, labels, seed, shape, sigma, GROWTH * before, marks, queue
        )
        members, has_stalled = queue[:count].copy(), count < (1 + STALLED) * before
        if agreeing < FEWEST_MEMBERS // 2 or (beside > HOPELESS * inside and before > NEIGHBOURS):
            return None, members
        if has_stalled and count < (1 + STALLED) * chosen_at:
            break
        fitted, chosen_at = spread_out(members), count if has_stalled else chosen_at
        points = level.points[fitted]
        if has_stalled and len(rules.kinds) > 1:
            shape, sigma = simplest_shape(rules.kinds, points, level.normals[fitted], shape, least)
        else:
            shape, sigma = refit(shape, points, 3)
        sigma = min(sigma, MOST_WARP * np.sort(level.spreads[fitted, 0])[len(fitted) // 2])
        if sigma > ROUGHEST * rules.noise:
            sigma = min(sigma, max(ROUGHEST * rules.noise, THIN * _width(points)))
    # The outside of a volume has points on one side only, but few of them share its normal.
    if count < FEWEST_MEMBERS or beside > MOST_BESIDE * inside * agreeing / count:
        return None, members
    if not rules.allows_ribbons and beside + beyond < ISOLATED * inside and _is_ribbon(level.points[members]):
        return None, members
    return flattened(Region(shape, sigma, sigma), level.points[spread_out(members)], rules), members


def _is_ribbon(points: np.ndarray) -> bool:
    """Say whether the points follow a curve. One ring of a lidar is a flat ribbon, as wide as its noise in range."""
    if len(points) < 3 * NEIGHBOURS:
        return bool(_width(points) < RIBBON * np.linalg.norm(np.ptp(points, axis=0)))
    points = points[:: min(RIBBON_STRIDE, len(points) // (3 * NEIGHBOURS) + 1)]
    near = nearest_in(build_tree(points), spread_out(points, NEIGHBOURS), NEIGHBOURS)[1]
    spreads = local_planes(points, near)[1]
    return bool(np.mean(spreads[:, 1] < RIBBON * spreads[:, 2]) > 0.5)


def _width(points: np.ndarray) -> float:
    """Return the shorter side of a rectangle with the spread of these points."""
    offsets = points - points.mean(axis=0)
    return math.sqrt(max(12 * np.linalg.eigvalsh(offsets.T @ offsets)[1] / len(points), 0.0))


def flattened(region: Region, points: np.ndarray, rules: Rules) -> Region:
    """Return a plane in place of a shape that hardly bends."""
    if region.shape[KIND] == PLANE or turning(region.shape, points) > LEAST_TURNING:
        return region
    plane, sigma = refit(plane_through(points), points)
    return Region(plane, rules.sigma or max(sigma, region.sigma), region.grown_sigma)


@kernel
def _flood(
    level: Level, labels: I32_1D, seed: int, shape: F64_1D, sigma: float, most: int, marks: BOOL_1D, queue: I32_1D
) -> tuple[int, int, int, int, int]:
    """List about `most` members in `queue`, breadth first.

    Return their number, how many share the normal, and how many of their neighbours lie in, beside and beyond the band.
    """
    queue[0], marks[seed], count, done, agreeing = seed, True, 1, 0, 0
    inside = beside = beyond = 0
    while done < count < most:
        point, done = queue[done], done + 1
        _, nx, ny, nz = distance_and_normal(shape, level.points[point])
        normal, near = level.normals[point], level.graph[point]
        if abs(nx * normal[0] + ny * normal[1] + nz * normal[2]) < LEAST_COSINE:
            if level.spreads[point, 0] < MIXED * sigma:
                continue
            on_shape = 0
            for other in near:
                on_shape += abs(distance_and_normal(shape, level.points[other])[0]) < BAND * sigma
            if on_shape < OWN_SHARE * len(near):
                continue
        agreeing += 1
        for other in near:
            bands = abs(distance_and_normal(shape, level.points[other])[0]) / (BAND * sigma)
            inside, beside, beyond = inside + (bands < 1), beside + (1 <= bands < 2), beyond + (bands >= 2)
            if bands < 1 and labels[other] == FREE and not marks[other]:
                queue[count], marks[other], count = other, True, count + 1
    for member in queue[:count]:
        marks[member] = False
    return count, agreeing, inside, beside, beyond
