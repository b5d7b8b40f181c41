"""Exact neighbours in a point cloud, by a balanced k-d tree with backtracking (Friedman, Bentley and Finkel 1977)."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from outvote._jit import float_bits, float_from_bits, kernel, stage, subkernel
from outvote._jit.signatures import F64_1D, F64_2D, I32_1D, I32_2D, I64_1D, U8_1D, ReadOnly

# A leaf has at most this many points. Measuring them takes about as long as reaching the leaf.
LEAF = 16
# This many of a node's points show along which axis it is longest.
PROBES = 16
# No tree has more levels than this.
DEEPEST = 64
# A thread links this many leaves at a time.
LEAVES_AT_ONCE = 1024
# Threads build at most this many subtrees side by side.
SUBTREES = 8
# These low bits of a key hold a row, and the others the leading bits of its squared distance.
ROW_BITS = 2**31 - 1

# This is `map`, or a function like it that runs on threads.
Mapper = Callable[..., Iterable[None]]


class CloudTree(NamedTuple):
    """Node n has the children 2n and 2n + 1, and the leaves come last."""

    points: F64_2D  # leaf after leaf
    rows: I32_1D  # where the caller had them
    axes: U8_1D
    cuts: F64_1D


def build_tree(points: np.ndarray, mapping: Mapper = map) -> CloudTree:
    """Index finite points of shape (N, 3)."""
    leaves = 1 << (max(len(points) - 1, 0) // LEAF).bit_length()
    rows = np.arange(len(points), dtype=np.int32)
    tree = CloudTree(np.array(points, float, order="C"), rows, np.zeros(leaves, np.uint8), np.zeros(leaves))
    width = 1
    while width * LEAVES_AT_ONCE < leaves and width < SUBTREES:
        list(mapping(partial(_split_below, tree, width, 2 * width), range(width, 2 * width)))
        width *= 2
    list(mapping(partial(_split_below, tree, width, leaves), range(width, 2 * width)))
    return tree


def nearest_in(
    tree: CloudTree, queries: np.ndarray, count: int, reach: float = math.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared distances and rows of each query's nearest points, padded with `reach` squared and -1."""
    squares, found = np.empty((len(queries), count)), np.empty((len(queries), count), np.int32)
    _search_all(tree, np.ascontiguousarray(queries, float), reach, new_stack(), squares, found)
    return squares, found


def neighbour_graph(tree: CloudTree, count: int, mapping: Mapper = map) -> np.ndarray:
    """Return the rows of each point's nearest points, itself among them. The tree must have `count` points."""
    graph = np.empty((len(tree.rows), count), np.int32)

    def link(start: int) -> None:
        _link_leaves(tree, start, new_stack(), np.empty(3 * LEAF), np.empty((count + 1) * LEAF, np.int64), graph)

    list(mapping(link, range(0, len(tree.cuts), LEAVES_AT_ONCE)))
    return graph


def new_stack() -> np.ndarray:
    """Return the memory that `search` needs."""
    return np.empty((DEEPEST, 2))


@stage
def search(
    tree: CloudTree, x: float, y: float, z: float, reach: float, stack: F64_2D, squares: F64_1D, found: I32_1D
) -> None:
    """Fill `squares` and `found` for one query, as `nearest_in` does."""
    points, leaves, last = tree.points, len(tree.cuts), len(found) - 1
    for rank in range(len(found)):
        squares[rank], found[rank] = reach * reach, -1
    stack[0, 0], stack[0, 1], waiting, worst = 1, 0.0, 1, reach * reach
    while waiting:
        waiting -= 1
        node, least = int(stack[waiting, 0]), stack[waiting, 1]
        if not least < worst:
            continue
        while node < leaves:
            axis = tree.axes[np.uint64(node)]
            gap = (x if axis == 0 else y if axis == 1 else z) - tree.cuts[np.uint64(node)]
            node = 2 * node + (gap >= 0)
            stack[np.uint64(waiting), 0], stack[np.uint64(waiting), 1] = node ^ 1, max(gap * gap, least)
            waiting += gap * gap < worst
        start, stop = (node - leaves) * len(points) // leaves, (node - leaves + 1) * len(points) // leaves
        for index in range(np.uint64(start), np.uint64(stop)):
            square = (points[index, 0] - x) ** 2 + (points[index, 1] - y) ** 2 + (points[index, 2] - z) ** 2
            if square < worst:
                rank = last
                while rank and square < squares[np.uint64(rank - 1)]:
                    here, before = np.uint64(rank), np.uint64(rank - 1)
                    squares[here], found[here], rank = squares[before], found[before], rank - 1
                squares[rank], found[rank] = square, tree.rows[index]
                worst = squares[last]


@kernel
def _search_all(
    tree: CloudTree, queries: ReadOnly[F64_2D], reach: float, stack: F64_2D, squares: F64_2D, found: I32_2D
) -> None:
    for row in range(len(queries)):
        search(tree, queries[row, 0], queries[row, 1], queries[row, 2], reach, stack, squares[row], found[row])


@kernel
def _link_leaves(tree: CloudTree, first_leaf: int, stack: F64_2D, own: F64_1D, keys: I64_1D, graph: I32_2D) -> None:
    """Search for all points of a leaf at once, one in each SIMD lane. A candidate sinks through their ranks."""
    points, leaves, ranks = tree.points, len(tree.cuts), graph.shape[1]
    for leaf in range(first_leaf, min(first_leaf + LEAVES_AT_ONCE, leaves)):
        first, last = leaf * len(points) // leaves, (leaf + 1) * len(points) // leaves - 1
        for axis in range(3):
            for lane in range(LEAF):
                own[axis * LEAF + lane] = points[min(first + lane, last), axis]
        keys[:] = float_bits(math.inf)
        stack[0, 0], stack[0, 1], waiting, worst = 1, 0.0, 1, math.inf
        while waiting:
            waiting -= 1
            node, least = int(stack[waiting, 0]), stack[waiting, 1]
            if not least < worst:
                continue
            while node < leaves:
                start, cut, low, high = int(tree.axes[node]) * LEAF, tree.cuts[node], math.inf, -math.inf
                for lane in range(LEAF):
                    low, high = min(low, own[np.uint64(start + lane)]), max(high, own[np.uint64(start + lane)])
                node = 2 * node + (low + high > 2 * cut)
                stack[waiting, 0], stack[waiting, 1] = node ^ 1, max(max(low - cut, cut - high, 0.0) ** 2, least)
                waiting += stack[waiting, 1] < worst
            for index in range((node - leaves) * len(points) // leaves, (node - leaves + 1) * len(points) // leaves):
                _offer(points[index], tree.rows[index], own, keys[: ranks * LEAF], keys[ranks * LEAF :])
            worst = 0.0
            for key in keys[(ranks - 1) * LEAF : ranks * LEAF]:
                worst = max(worst, float_from_bits(key & ~ROW_BITS))
        for lane in range(last + 1 - first):
            for rank in range(ranks):
                graph[tree.rows[first + lane], rank] = keys[rank * LEAF + lane] & ROW_BITS


@subkernel
def _offer(point: np.ndarray, row: int, own: np.ndarray, keys: np.ndarray, carried: np.ndarray) -> None:
    x, y, z, last, gains, lanes = point[0], point[1], point[2], len(keys) - LEAF, 0, len(carried)
    for lane in range(lanes):
        square = (own[lane] - x) ** 2 + (own[LEAF + lane] - y) ** 2 + (own[2 * LEAF + lane] - z) ** 2
        carried[lane] = key = float_bits(square) & ~ROW_BITS | row
        gains += key < keys[np.uint64(last + lane)]
    for start in range(0, len(keys) if gains else 0, LEAF):
        for lane in range(lanes):
            held, key = keys[np.uint64(start + lane)], carried[lane]
            keys[np.uint64(start + lane)], carried[lane] = min(held, key), max(held, key)


@kernel
def _split_below(tree: CloudTree, width: int, last_width: int, root: int) -> None:
    """Split `root`, whose level has `width` nodes, and its descendants above the level that has `last_width`."""
    count = 1
    while width * count < last_width:
        for node in range(root * count, (root + 1) * count):
            _split(tree, node, width * count)
        count *= 2


@subkernel
def _split(tree: CloudTree, node: int, width: int) -> None:
    """Cut a node at its median, by Hoare's selection."""
    points, rows = tree.points, tree.rows
    low, high = (node - width) * len(points) // width, (node - width + 1) * len(points) // width - 1
    middle, axis, longest = (2 * (node - width) + 1) * len(points) // (2 * width), 0, -1.0
    for candidate in range(3):
        least, most = math.inf, -math.inf
        for index in range(low, high + 1, (high - low) // PROBES + 1):
            least, most = min(least, points[index, candidate]), max(most, points[index, candidate])
        axis, longest = (candidate, most - least) if most - least > longest else (axis, longest)
    while low < high:
        pivot, left, right = points[middle, axis], low, high
        while left <= right:
            while points[left, axis] < pivot:
                left += 1
            while points[right, axis] > pivot:
                right -= 1
            if left <= right:
                for column in range(3):
                    points[left, column], points[right, column] = points[right, column], points[left, column]
                rows[left], rows[right] = rows[right], rows[left]
                left, right = left + 1, right - 1
        low, high = left if right < middle else low, right if middle < left else high
    tree.axes[node], tree.cuts[node] = axis, points[middle, axis]
