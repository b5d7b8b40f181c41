"""Links that contradict each other. Repeated things, such as windows, link photos that do not overlap."""

from typing import NamedTuple

import numpy as np

from outvote.panorama.alignment import MOTIONS, Alignment, adjust
from outvote.panorama.links import TOLERANCE, only_shift
from outvote.viewgraph.graph import Link, Pair, ViewGraph

MISPLACED = 0.1  # units; parallax and lenses leave a link less far off, so one that is further is false
MAJORITY = 1.5  # times a link's matches, which the links that contradict it must have to outvote it


class Verified(NamedTuple):
    """The links that agree, their alignment, and the photos of a link that contradicts them and is as credible."""

    graph: ViewGraph
    alignment: Alignment
    contradiction: Pair | None


def verify_loops(graph: ViewGraph) -> Verified:
    """Drop the link that fits worst until all loops close."""
    shifts, dropped = only_shift(graph), dict[Pair, Link]()
    while True:
        alignment = _align_rigidly(graph) if shifts else adjust(MOTIONS["flat"], graph)
        errors = dict(zip(graph.links, alignment.errors, strict=True))
        off = sorted((pair for pair in errors if errors[pair] > TOLERANCE), key=errors.__getitem__, reverse=True)
        if (worst := next((pair for pair in off if not graph.without(pair).groups().any()), None)) is None:
            break
        dropped[worst], graph = graph.links[worst], graph.without(worst)
    false = (pair for pair, link in dropped.items() if _error(alignment, pair, link) > MISPLACED)
    credible = (pair for pair in false if _least_cut(graph, pair) < MAJORITY * dropped[pair].strength)
    return Verified(graph, alignment, next(credible, None))


def _align_rigidly(graph: ViewGraph) -> Alignment:
    """Align shifts as tiles, or as a turn with a long lens. Homographies could bend to close a false loop."""
    tiles = adjust(MOTIONS["translation"], graph)
    if tiles.errors.max() <= TOLERANCE:
        return tiles
    turn = adjust(MOTIONS["rotation"], graph)
    return turn if turn.errors.max() <= TOLERANCE or turn.error < tiles.error / 2 else tiles


def _error(alignment: Alignment, pair: Pair, link: Link) -> float:
    """Return how far a typical match of a link is from where the alignment expects it, in units."""
    (first, second), (x1, x2) = alignment.placements[list(pair)], link.points()
    carried = np.column_stack([x1, np.ones(len(x1))]) @ np.linalg.solve(second, first).T
    return float(np.median(np.linalg.norm(carried[:, :2] / carried[:, 2:] - x2, axis=1)))


def _least_cut(graph: ViewGraph, pair: Pair) -> int:
    """Return the fewest matches that would have to be false for nothing to tie two photos together."""
    from scipy.sparse import csgraph, csr_array  # slow to import, and seldom needed

    return int(csgraph.maximum_flow(csr_array(graph.strengths().astype(np.int32)), *pair).flow_value)
