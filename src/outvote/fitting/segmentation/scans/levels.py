"""A cloud is thinned in levels. Where points are denser than their noise, or in rings, only a coarse one is flat."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F64_1D, F64_2D, I32_1D, I32_2D
from outvote.fitting.parallel import map_in_order
from outvote.spatial.cloud_tree import CloudTree, build_tree, nearest_in, neighbour_graph
from outvote.spatial.normals import local_planes
from outvote.spatial.voxels import voxel_labels

# A neighbourhood has this many points.
NEIGHBOURS = 14
# The finest level has at most this many points.
MOST_POINTS = 1_000_000
# A level has at least this many.
FEWEST_POINTS = 150
# A level keeps this many points in each cell. With so many, those kept still show the noise as it is.
POINTS_IN_CELL = 16
# This many neighbourhoods show whether a level is flat.
PROBES = 400
# It is if half of them are at most this share of their width thick,
FLAT = 0.25
# or a twentieth of them this share, as between trees or on thin sheets.
VERY_FLAT = 0.07
# If no level is, the flattest will do up to this share. Points that fill a volume reach twice as much.
ROUGH = 0.35
# At most this many levels are searched.
MOST_LEVELS = 6
# A level with more than this share of the points of the one before shows nothing new.
LEAST_THINNING = 0.6


class Level(NamedTuple):
    """It holds some of the points, with their neighbourhoods."""

    rows: I32_1D  # in the cloud
    points: F64_2D
    graph: I32_2D  # each point's neighbours, itself first
    normals: F64_2D
    spreads: F64_2D  # see `local_planes`
    radii: F64_1D  # the distance to the last neighbour
    tree: CloudTree


def flat_levels(rows: np.ndarray, own: np.ndarray, tree: CloudTree) -> Iterator[Level]:
    """Yield levels of shuffled rows with these points and this tree, from the finest that is flat.

    There is none if the points fill a volume.
    """
    cell, found, last, flattest = 0.0, 0, np.inf, (ROUGH, rows[:0], tree)
    # A level's own points would mislead: a cell that the cloud's outside just reaches into keeps a flat sliver.
    probes = own[:PROBES]
    while len(rows) >= FEWEST_POINTS and found < MOST_LEVELS:
        if len(rows) < LEAST_THINNING * last:
            tree, last = build_tree(own, map_in_order) if cell else tree, len(rows)
            squares, near = nearest_in(tree, probes, NEIGHBOURS)
            cell = cell or float(np.sqrt(np.median(squares[:, -1])))
            few, half = np.quantile(thickness(local_planes(own, near)[1]), [0.05, 0.5])
            if found or half < FLAT or few < VERY_FLAT:
                found += 1
                yield level_of(rows, tree)
            flattest = (half, rows, tree) if half < flattest[0] else flattest
        cell *= 2 if found else 2**0.5
        cells = voxel_labels(own, 2 * cell)
        _rank_within(cells, np.zeros(len(rows), np.int32))
        rows, own = (each.compress(cells < POINTS_IN_CELL, axis=0) for each in (rows, own))
    if not found and len(flattest[1]):
        yield level_of(*flattest[1:])


def thickness(spreads: np.ndarray, allows_ribbons: bool = False) -> np.ndarray:
    """Return each neighbourhood's thickness over its width. One that is nearly a line counts as thick by default."""
    ratios = spreads[:, 0] / (spreads[:, 1] + 1e-150)
    return ratios if allows_ribbons else np.maximum(ratios, 1 - 4 * spreads[:, 1] / (spreads[:, 2] + 1e-150))


def level_of(rows: np.ndarray, tree: CloudTree) -> Level:
    """Return the level of these rows, in the order of their tree, in which neighbours are near in memory too."""
    rows, points = rows[tree.rows].astype(np.int32), tree.points
    tree = tree._replace(rows=np.arange(len(rows), dtype=np.int32))
    graph = neighbour_graph(tree, NEIGHBOURS, map_in_order)
    gaps = points.take(graph[:, -1], axis=0) - points
    radii = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    return Level(rows, points, graph, *local_planes(points, graph, map_in_order), radii, tree)


@kernel
def _rank_within(cells: I32_1D, counts: I32_1D) -> None:
    """Replace each point's cell by the number of earlier points in it."""
    for row in range(len(cells)):
        cell = cells[row]
        cells[row] = counts[cell]
        counts[cell] += 1
