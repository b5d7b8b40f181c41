"""Which views get a depth map, which others they are matched with, and which they are checked against."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from outvote.reconstruction.result import View

ENOUGH_VIEWS = 4  # depth maps of a point
LEAST_NEW = 0.1  # a view is skipped unless this share of its points has fewer
BEST_ANGLE = math.radians(10)  # narrower pairs measure poorly, and wider ones match poorly
PRECISE_ANGLE = math.radians(12)  # a wider pair is no more precise, since a surface looks more unlike in it
FEWEST_SHARED = 20  # points, which show a pair's range of disparities
PARTNERS = 2  # so that each side of an object is seen past by one
PARTS = 8  # of an image along each side
OTHER_SIDE = 1.5  # the factor by which a partner is preferred if none is on its side yet
NEIGHBOURS = 8  # depth maps that one is checked against; more add time, and little else


class Reference(NamedTuple):
    """A view that gets a depth map. Views are known by their numbers."""

    number: int
    partners: list[int]
    neighbours: list[int]  # other references
    baseline: float  # a typical one to its partners, across the line of sight


def select_views(views: list[View], points: np.ndarray) -> list[Reference]:
    """Return the references among `views`, whose `points` are rows of the sparse cloud."""
    starts = np.cumsum([0, *(len(view.points) for view in views)])
    rows = np.concatenate([view.points for view in views])
    seen = sparse.csr_array((np.ones(len(rows)), rows, starts), (len(views), len(points)))
    shared = (seen @ seen.T).toarray() * (1 - np.eye(len(views)))
    pairings = {
        number: _partners(views, number, np.flatnonzero(shared[number] >= FEWEST_SHARED).tolist(), points)
        for number in _covering(views, len(points))
        if shared[number].max() >= FEWEST_SHARED
    }
    references = []
    for number, (partners, baseline) in pairings.items():
        others = sorted(
            (other for other in pairings if shared[number, other]), key=lambda other: -shared[number, other]
        )
        references.append(Reference(number, partners, others[:NEIGHBOURS], baseline))
    return references


def shared_points(view: View, other: View, points: np.ndarray) -> np.ndarray:
    """Return those of the sparse `points` that both views see."""
    return points[np.intersect1d(view.points, other.points, assume_unique=True)]


def _covering(views: list[View], count: int) -> list[int]:
    chosen, covered = [], np.zeros(count, int)
    for number, view in enumerate(views):
        if len(view.points) and np.mean(covered[view.points] < ENOUGH_VIEWS) >= LEAST_NEW:
            chosen.append(number)
            covered[view.points] += 1
    return chosen


def _partners(views: list[View], number: int, candidates: list[int], points: np.ndarray) -> tuple[list[int], float]:
    """Return those that together see most of the view's image from a good angle, and their mean baseline."""
    view, fitness, baselines = views[number], np.zeros((len(candidates), len(views[number].points))), []
    for row, other in zip(fitness, (views[other] for other in candidates), strict=True):
        both = np.isin(view.points, other.points, kind="table")
        ours, theirs = points[view.points[both]] - view.center, points[view.points[both]] - other.center
        distances, their_distances = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
        angles = np.arccos(np.clip(np.sum(ours * theirs, axis=1) / (distances * their_distances), -1, 1))
        zooms = distances / their_distances * other.camera.intrinsics[0] / view.camera.intrinsics[0]
        row[both] = angles / BEST_ANGLE * np.exp(-angles / BEST_ANGLE) * np.minimum(zooms, 1 / zooms) ** 4
        baselines.append(np.mean(np.minimum(angles, PRECISE_ANGLE) * distances))
    # Each part of the image counts alike, however many features it has.
    parts = (view.pixels / view.size * PARTS).astype(int).clip(0, PARTS - 1) @ (1, PARTS)
    weights, sides = (
        1 / np.bincount(parts)[parts],
        np.array([views[other].center for other in candidates]) - view.center,
    )
    chosen: list[int] = []
    for _ in range(min(PARTNERS, len(candidates))):
        # The square root makes a point's first partner worth more than its second.
        so_far = fitness[chosen].sum(axis=0)
        gains = (np.sqrt(so_far + fitness) - np.sqrt(so_far)) @ weights
        gains /= OTHER_SIDE ** np.sum(sides @ sides[chosen].T > 0, axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
    return [candidates[index] for index in chosen], float(np.mean(np.take(baselines, chosen)))
