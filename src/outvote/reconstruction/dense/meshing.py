"""A depth map as triangles, textured by its own photo."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from outvote.reconstruction.result import Patch, View

MAP_CELLS, ALL_CELLS = 60_000, 1_500_000  # about the most in one depth map, and in all
STEEPEST = 8.0  # an edge this many times longer than it looks spans a gap between two surfaces
FILL_ROUNDS = 3  # holes up to about twice as many cells wide are closed
MOST_RELIEF = 1.08  # the ratio of the depths around such a hole
SMALLEST_ISLAND = 40  # cells
AREA_BLUR = 15  # cells: without it, noise would scatter the ownership of a surface


def cell_size(pixel_counts: Sequence[int]) -> int:
    """Pixels from one vertex to the next, for depth maps of these sizes."""
    return max(round(math.sqrt(max(max(pixel_counts, default=0) / MAP_CELLS, sum(pixel_counts) / ALL_CELLS))), 2)


def coarsen(depth: np.ndarray, cell: int) -> np.ndarray:
    """The median depth of each cell, with small holes closed, specks removed and noise smoothed."""
    padded = np.pad(depth, [(0, -side % cell) for side in depth.shape], constant_values=np.nan)
    blocks = padded.reshape(len(padded) // cell, cell, -1, cell).swapaxes(1, 2)
    grid = _median(blocks.reshape(*blocks.shape[:2], -1), fewest=cell * cell // 2)
    islands = ndimage.label(np.isfinite(grid))[0]
    grid[np.bincount(islands.ravel())[islands] < SMALLEST_ISLAND] = np.nan
    enclosed = ndimage.binary_closing(np.isfinite(grid), np.ones((3, 3)), FILL_ROUNDS)
    # A gap between two surfaces is an occlusion, which must stay open.
    far, near = (ndimage.maximum_filter(np.nan_to_num(each), 2 * FILL_ROUNDS + 1) for each in (grid, 1 / grid))
    enclosed &= (far * near < MOST_RELIEF) & ndimage.binary_fill_holes(np.isfinite(grid))
    for _ in range(FILL_ROUNDS):
        grid = np.where(np.isnan(grid) & enclosed, _median(_around(grid), fewest=3), grid)
    # Stereo fattens every outline with a rim of its background, so the outermost cells go.
    around = _around(grid)
    grid = np.where(around.max(axis=2) < MOST_RELIEF**2 * around.min(axis=2), grid, np.nan)
    # Opposite neighbours are averaged in pairs, which leaves a slope as it is.
    around = _around(grid)
    means = (around + around[..., ::-1]) / 2
    close = np.abs(means / grid[..., None] - 1) < 0.005
    return np.where(close, means, grid[..., None]).mean(axis=2)


def _around(grid: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(grid, 1, constant_values=np.nan), (3, 3))
    return windows.reshape(*grid.shape, 9)


def _median(values: np.ndarray, fewest: int) -> np.ndarray:
    """Along the last axis, of the values that are not NaN."""
    counts = np.isfinite(values).sum(axis=-1, keepdims=True)
    return np.where(counts >= fewest, np.take_along_axis(np.sort(values), counts // 2, -1), np.nan)[..., 0]


def _vertices(view: View, grid: np.ndarray, cell: int) -> tuple[np.ndarray, np.ndarray]:
    pixels = np.moveaxis(np.indices(grid.shape)[::-1], 0, -1) * cell + (cell - 1) / 2
    return view.to_world(pixels, grid), pixels


def cell_areas(view: View, grid: np.ndarray, cell: int) -> np.ndarray:
    """The logarithm of the surface that each cell covers: the less, the sharper this photo shows it."""
    points = np.pad(_vertices(view, grid, cell)[0], [(0, 1), (0, 1), (0, 0)], constant_values=np.nan)
    areas = np.linalg.norm(np.cross(points[1:, :-1] - points[:-1, :-1], points[:-1, 1:] - points[:-1, :-1]), axis=2)
    known = areas > 0
    total = ndimage.uniform_filter(np.log(np.where(known, areas, 1)), AREA_BLUR, mode="constant")
    share = ndimage.uniform_filter(known.astype(float), AREA_BLUR, mode="constant") + 1e-6
    return total / share - np.log(share)  # a view that has only scraps of a surface is a poor owner


def make_patch(view: View, image: np.ndarray, grid: np.ndarray, cell: int, wanted: np.ndarray) -> Patch:
    """Two triangles for each square of `wanted` cells."""
    vertices, pixels = (
        values.reshape(grid.size, -1) for values in _vertices(view, np.where(wanted, grid, np.nan), cell)
    )
    number = np.arange(grid.size).reshape(grid.shape)
    a, b, c, d = number[:-1, :-1], number[1:, :-1], number[1:, 1:], number[:-1, 1:]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    faces = faces[np.isfinite(vertices[faces, 0]).all(axis=1)]
    depths = grid.ravel()[faces]
    faces = faces[np.ptp(depths, axis=1) < STEEPEST * cell / view.camera.matrix[0, 0] * depths.min(axis=1)]
    used, faces = np.unique(faces, return_inverse=True)
    uv = (pixels[used] + 0.5) / view.size * (1, -1) + (0, 1)
    return Patch(vertices[used].astype(np.float32), faces.reshape(-1, 3).astype(np.int32), uv.astype(np.float32), image)
