"""Regions are joined where one shape fits them both."""

import math
from itertools import pairwise

import numpy as np

from outvote.fitting.segmentation.scans.growing import FREE, Region, Rules, flattened, spread_out
from outvote.fitting.segmentation.scans.guesses import simplest_shape
from outvote.fitting.segmentation.scans.levels import Level
from outvote.fitting.segmentation.scans.shapes import KIND, PLANE, SIGMAS_IN_MEAN, measure, refit

# One shape fits two regions if it raises the noise of neither by more than this factor.
TOLERANCE = 1.4
# One whose noise has risen by as much already may gain this factor, which is chance.
SETTLED = 1.1
# Real planes bend: one that has no step may stray by this share of its radius, as a root mean square.
WARP = 0.012
# Halving a smooth bend quarters its residuals. Two parts that fit this many times better than their whole are a fold.
FOLD = 4.5
# Two regions meet without a step if their shapes are within this many sigmas at the seam,
LARGEST_STEP = 2.5
# and without a fold if their normals there have this cosine.
SMOOTH = 0.94
# Regions apart are tried if the smaller lies within this many sigmas of the larger's shape, which extends unsurely.
NEARLY_ON = 10.0
# Each of two regions lends this many points to their joint shape.
LENT_POINTS = 100


def members_of(labels: np.ndarray, count: int) -> list[np.ndarray]:
    """Return the points that have each label."""
    order = np.argsort(labels.astype(np.int16) if count < 2**15 else labels, kind="stable")  # a radix sort
    return [order[start:stop] for start, stop in pairwise(np.bincount(labels + 1, minlength=count + 1).cumsum())]


class Merger:
    """It joins the regions of a level. One that was absorbed stays in the list, without members."""

    def __init__(self, level: Level, labels: np.ndarray, regions: list[Region], rules: Rules) -> None:
        self.level, self.regions, self.rules = level, regions, rules
        self.members, self.parents = members_of(labels, len(regions)), np.arange(len(regions))

    def relabel(self, labels: np.ndarray) -> np.ndarray:
        """Return the labels after all joins."""
        return np.append(self.parents, FREE).astype(np.int32)[labels]

    def join_neighbours(self, labels: np.ndarray) -> None:
        """Try the regions that touch, those with the longest seams first."""
        others = labels[self.level.graph[:, 1::2]]
        points, links = np.nonzero((others > labels[:, None]) & (labels[:, None] != FREE))
        pairs, which = np.unique(
            labels[points] * np.int64(len(self.regions)) + others[points, links], return_inverse=True
        )
        seams = members_of(which, len(pairs))
        for index in np.argsort([-len(seam) for seam in seams]):
            first, second = self.parents[list(divmod(pairs[index], len(self.regions)))]
            if first != second and self._is_smooth(first, second, points[spread_out(seams[index], LENT_POINTS)]):
                self._try(first, second, touch=True)

    def join_distant(self) -> None:
        """Try each region with the smaller ones that lie on its shape."""
        order = np.array([each for each in np.argsort([-len(own) for own in self.members]) if len(self.members[each])])
        probes = np.array([self.members[each][[0, len(self.members[each]) // 2, -1]] for each in order])
        places = self.level.points[probes.ravel()] if len(order) else np.empty((0, 3))
        for place, first in enumerate(order):
            if self.parents[first] == first:
                distances = np.abs(measure(self.regions[first].shape, places[3 * place + 3 :])[0]).reshape(-1, 3)
                for second in order[place + 1 :][distances.max(axis=1) < NEARLY_ON * self.regions[first].sigma]:
                    if self.parents[second] == second and self.parents[first] == first:
                        self._try(first, second, touch=False)

    def _is_smooth(self, first: int, second: int, seam: np.ndarray) -> bool:
        one, other, points = self.regions[first], self.regions[second], self.level.points[seam]
        (here, normals), (there, others) = measure(one.shape, points), measure(other.shape, points)
        cosines = np.einsum("ij,ij->i", normals, others)
        if np.abs(cosines).mean() < SMOOTH:
            return False
        return np.abs(here - np.sign(cosines) * there).mean() < LARGEST_STEP * max(one.sigma, other.sigma)

    def _try(self, first: int, second: int, touch: bool) -> None:
        if len(self.members[first]) < len(self.members[second]):
            first, second = second, first
        large, small = self.regions[first], self.regions[second]
        parts = [spread_out(self.members[each], LENT_POINTS) for each in (first, second)]
        rows = np.concatenate(parts)
        points, limit = self.level.points[rows], max(TOLERANCE * large.grown_sigma, SETTLED * large.sigma)
        allowed = np.array([limit, TOLERANCE * max(large.sigma, small.sigma)])
        is_flat = large.shape[KIND] == PLANE == small.shape[KIND]
        if touch and is_flat and not self.rules.sigma:
            apart = max(
                refit(each.shape, self.level.points[part], 1)[1]
                for each, part in zip((large, small), parts, strict=True)
            )
            allowed = np.maximum(allowed, min(WARP * math.sqrt(points.var(axis=0).sum()), FOLD * apart))

        def fits(shape: np.ndarray) -> bool:
            distances = SIGMAS_IN_MEAN * np.abs(measure(shape, points)[0])
            return distances[: len(parts[0])].mean() < allowed[0] and distances[len(parts[0]) :].mean() < allowed[1]

        shape = large.shape if fits(large.shape) else refit(large.shape, points)[0]
        if not fits(shape):
            if not touch or len(self.rules.kinds) == 1:
                return
            start, least = max(large.shape, small.shape, key=lambda each: each[KIND]), min(large.sigma, small.sigma)
            shape = simplest_shape(self.rules.kinds, points, self.level.normals[rows], start, least)[0]
            if not fits(shape):
                return
        members = np.concatenate([self.members[first], self.members[second]])
        shape, sigma = refit(shape, points := self.level.points[spread_out(members)], 3)
        region = Region(shape, self.rules.sigma or max(sigma, min(large.sigma, small.sigma)), large.grown_sigma)
        self.regions[first] = flattened(region, points, self.rules)
        self.members[first], self.members[second] = members, members[:0]
        self.parents[self.parents == second] = first
