"""Depth maps into one cloud and one mesh: what other views confirm stays, and the best view of each spot owns it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from outvote.fitting.parallel import map_in_order
from outvote.io import progress
from outvote.reconstruction.dense.meshing import cell_areas, cell_size, coarsen, make_patch
from outvote.reconstruction.result import Cloud, Patch, View

AGREEMENT = 0.01  # depths within this share of each other are the same surface
OVERLAP = 2  # cells by which a patch reaches into its neighbours', so that no crack opens
CHUNK = 10_000  # points at a time, so that what is computed of them stays in the cache


@dataclass(frozen=True, eq=False)
class DepthMap:
    """For each pixel of `image`, a depth or NaN, and how many other views have confirmed it."""

    view: View
    image: np.ndarray
    depth: np.ndarray
    votes: np.ndarray

    @classmethod
    def of(cls, view: View, image: np.ndarray, depths: np.ndarray) -> "DepthMap":
        """From the depths that one or two partners gave. Where they contradict each other, neither counts."""
        near, far = np.fmin.reduce(depths), np.fmax.reduce(depths)
        depth = np.where(far - near < 2 * AGREEMENT * near, (near + far) / 2, np.nan)
        return cls(view, image, depth, (np.isfinite(depths).sum(axis=0) - 1).astype(np.int8))


def fuse(
    maps: Sequence[DepthMap], neighbours: Sequence[Sequence[int]], workers: int | None
) -> tuple[Cloud, tuple[Patch, ...]]:
    """`neighbours` lists, for each map, those that see the same things."""
    indices = range(len(maps))
    checks = map_in_order(lambda i: _confirmed(maps[i], [maps[j] for j in neighbours[i]]), indices, workers, None, 1)
    depths = list(progress(checks, "Fusing", len(maps)))
    cell = cell_size([depth.size for depth in depths])
    grids = list(map_in_order(lambda depth: coarsen(depth, cell), depths, workers))
    areas = [cell_areas(each.view, grid, cell) for each, grid in zip(maps, grids, strict=True)]

    def owned_part(index: int) -> tuple[Cloud, Patch]:
        view, image, depth, grid = maps[index].view, maps[index].image, depths[index], grids[index]
        owned = np.isfinite(grid)
        cells, points = np.flatnonzero(owned), _lift(view, grid, cell)
        for other in neighbours[index]:
            rows, places, _ = _agreeing(points, maps[other].view, grids[other], cell)
            owned.flat[cells[rows[areas[other].flat[places] < areas[index].flat[cells[rows]]]]] = False
        wide = ndimage.binary_dilation(owned, np.ones((3, 3)), OVERLAP)
        shown = ndimage.binary_dilation(owned).repeat(cell, 0).repeat(cell, 1)[: len(depth), : depth.shape[1]]
        shown &= np.isfinite(depth)
        cloud = Cloud(_lift(view, np.where(shown, depth, np.nan)).astype(np.float32), image[shown])
        return cloud, make_patch(view, image, grid, cell, wide)

    parts = list(progress(map_in_order(owned_part, indices, workers, None, 1), "Meshing", len(maps)))
    points = np.concatenate([np.zeros((0, 3), np.float32), *(cloud.points for cloud, _ in parts)])
    colors = np.concatenate([np.zeros((0, 3), np.uint8), *(cloud.colors for cloud, _ in parts)])
    return Cloud(points, colors), tuple(patch for _, patch in parts if len(patch.faces))


def _confirmed(own: DepthMap, others: Sequence[DepthMap]) -> np.ndarray:
    """The mean of the depths that agree. One vote is too few, since a pair's two maps repeat each other's errors."""
    depth, known = own.depth.copy(), np.flatnonzero(np.isfinite(own.depth))
    for places in np.array_split(known, len(known) // CHUNK + 1):
        pixels = np.column_stack(np.unravel_index(places, depth.shape)[::-1])
        points, votes, ratios = (
            own.view.to_world(pixels, depth.flat[places]),
            np.zeros(len(places)),
            np.ones(len(places)),
        )
        for other in others:
            rows, _, ratio = _agreeing(points, other.view, other.depth)
            votes[rows] += 1
            ratios[rows] += ratio
        confirmed = votes + own.votes.flat[places] >= min(len(others), 2)
        depth.flat[places] *= np.where(confirmed, ratios / (votes + 1), np.nan)
    return depth


def _lift(view: View, depth: np.ndarray, step: int = 1) -> np.ndarray:
    """The world points of a map's known depths. Each entry covers `step` by `step` pixels."""
    known = np.isfinite(depth)
    return view.to_world(np.argwhere(known)[:, ::-1] * step + (step - 1) / 2, depth[known])


def _agreeing(points: np.ndarray, view: View, depth: np.ndarray, step: int = 1) -> list[np.ndarray]:
    """The rows of the points that lie on a map's surface, their flat places in it, and its depth over theirs."""
    local = view.to_camera(points)
    x, y = ((view.camera.project(local) + 0.5) / step).T
    rows = np.flatnonzero((x >= 0) & (x < depth.shape[1]) & (y >= 0) & (y < len(depth)))
    places = y[rows].astype(int) * depth.shape[1] + x[rows].astype(int)
    ratios = depth.ravel()[places] / local[rows, 2]
    agree = np.abs(ratios - 1) < AGREEMENT
    return [values[agree] for values in (rows, places, ratios)]
