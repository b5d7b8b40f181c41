"""A template's outline at one level of its pyramid."""

import math
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F64_1D, I64_1D
from outvote.hough.edgels.evidence import TOLERANCE
from outvote.hough.edgels.extraction import with_threshold
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, STRENGTH
from outvote.hough.edgels.tangents import grid_with_normals
from outvote.hough.templates.voting import ENTRIES, FULL_VOTE, RTable, own_votes

# Samples of the outline, for refinement. More would not place it better than a hundredth of a pixel.
MOST_SAMPLES = 400
# Edge points for each sample, at the least, since neighbours say much the same.
SAMPLE_SPACING = 2
# Samples of the smallest outline: three for each unknown of a pose.
LEAST_SAMPLES = 12
# The share of the gradient of a template's strong edges below which edges are texture, which an image need not repeat.
FAINT = 0.25
# Pixels from a picture's border, within which its edges depend on what was cut away.
BORDER = 1.5
# The share of the automatic threshold down to which texture counts. That threshold takes a dense one for noise.
LOWEST_THRESHOLD = 0.35
# The share of a picture's squared gradients that its strong edges must hold. A shape's do so even in heavy noise.
LEAST_ENERGY = 0.3
# The mean squared sine of the normals from their axis, below which edges are parallel: a bar 20 times as long as wide.
PARALLEL = 0.05
# Times their number, to which texture then fills up the points, so that they alone are well short of a match.
TEXTURE_MULTIPLE = 3


class Sampled(NamedTuple):
    """Points of an outline and their normals as complex numbers, so that a product turns and scales them."""

    points: np.ndarray  # from the template's middle, in its units; any first few cover the outline evenly
    normals: np.ndarray
    length: float
    unit: float  # of the level
    r_table: RTable


def clear_points(edges: Edges) -> tuple[np.ndarray, np.ndarray]:
    """An edge table with normals, and which of its points belong to the outline.

    Those are the strong edges. Where they are too few or all parallel, a picture's texture must place it.
    """
    table, clear = _inner_points(edges)
    if clear.any():
        clear &= table[:, STRENGTH] >= FAINT * np.quantile(table[clear, STRENGTH], 0.9)
    if not edges._picture:
        return table, clear
    texture, usable = _inner_points(with_threshold(edges, LOWEST_THRESHOLD * (edges.threshold or 0)))
    if not usable.any():
        return table, clear
    energies = np.cumsum(np.sort(texture[usable, STRENGTH].astype(float))[::-1] ** 2)
    if np.sum(table[clear, STRENGTH].astype(float) ** 2) < LEAST_ENERGY * energies[-1]:
        table, clear = texture, _strongest(texture, usable, int(np.searchsorted(energies, energies[-1] / 2)) + 1)
    normals = table[clear, NORMAL_X : NORMAL_Y + 1].astype(float)
    spreads, axes = np.linalg.eigh(normals.T @ normals)
    if spreads[0] >= PARALLEL * len(normals):
        return table, clear
    # Fainter edges beside parallel ones tell them from others, but only those that cross them can place them.
    crossing = abs(texture[:, NORMAL_X : NORMAL_Y + 1] @ axes[:, 0]) > math.sin(TOLERANCE)
    beside = _strongest(texture, usable, TEXTURE_MULTIPLE * len(normals))
    return texture, beside | _strongest(texture, usable & crossing, len(normals))


def _strongest(table: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """A mask of the `count` strongest of some points."""
    return among & (table[:, STRENGTH] >= np.sort(table[among, STRENGTH])[-count:].min(initial=np.inf))


def _inner_points(edges: Edges) -> tuple[np.ndarray, np.ndarray]:
    """An edge table with normals, and which of its points have one and lie clear of a picture's border."""
    table = grid_with_normals(edges, True).points
    inner = (table[:, NORMAL_X] != 0) | (table[:, NORMAL_Y] != 0)
    if edges.has_gradients:
        inner &= ((table[:, :2] > BORDER) & (table[:, :2] < np.subtract(edges.shape[::-1], 1 + BORDER))).all(axis=1)
    return table, inner


def sample_outline(edges: Edges, table: np.ndarray, clear: np.ndarray, middle: np.ndarray) -> Sampled:
    """Spread samples over the `clear` points, and the R-table's entries over those that dominate their cells."""
    points = (edges.from_canvas(table[clear, :2]) - middle) @ (1, 1j)
    normals = table[clear, NORMAL_X : NORMAL_Y + 1].astype(float) @ (1, 1j)
    samples = _spread(points, min(MOST_SAMPLES, len(points) // SAMPLE_SPACING))
    votes = own_votes(table, edges.shape, float(abs(points).max()) / edges.unit)[clear]
    dominant = np.flatnonzero(votes >= min(np.median(votes), FULL_VOTE - 1))
    entries = dominant[_spread(points[dominant], ENTRIES)]
    r_table = RTable(points[entries], normals[entries], int(votes[entries].sum()))
    return Sampled(points[samples], normals[samples], len(points) * edges.unit, edges.unit, r_table)


def _spread(points: np.ndarray, count: int) -> np.ndarray:
    """The indices of up to `count` points. Their number is a multiple of four, which the votes are counted in."""
    order = np.empty(min(count, len(points)) // 4 * 4, np.int64)
    _sample_farthest_points(points.real.copy(), points.imag.copy(), np.full(len(points), np.inf), order)
    return order


@kernel
def _sample_farthest_points(xs: F64_1D, ys: F64_1D, distances: F64_1D, order: I64_1D) -> None:
    """Each point chosen is the farthest from those before it, so that any first few cover the outline evenly."""
    chosen = 0
    for place in range(len(order)):
        order[place], x, y, farthest = chosen, xs[chosen], ys[chosen], 0.0
        for index in range(len(xs)):
            distances[index] = min(distances[index], (xs[index] - x) ** 2 + (ys[index] - y) ** 2)
            if distances[index] > farthest:
                chosen, farthest = index, distances[index]
