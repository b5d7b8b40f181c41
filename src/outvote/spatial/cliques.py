"""Matches that one rigid motion explains keep their distances, so they form a clique in the graph of those that do.

Wrong matches agree by chance too, but seldom share many neighbours (second-order compatibility, Chen et al. 2022).
A graph has a row of bits for each match.
"""

import math

import numpy as np

from outvote._jit import count_bits, stage, subkernel
from outvote._jit.signatures import F32_2D, I32_1D, U8_1D, U64_1D, U64_2D
from outvote.numerics.triples import Vector, column_of, dot, minus

# A word of a graph has this many bits.
WORD = 64
# Cosines of one angle, measured on two scans, differ by less than this.
COSINE_TOLERANCE = np.float32(0.25)
# A clique grows by the best of at most this many candidates. Where there are more, most are good.
TRIED = 48


@stage
def link_compatible(table: F32_2D, count: int, tolerance: float, flags: U8_1D, graph: U64_2D) -> None:
    """Link the first `count` matches wherever their distances agree, and are long enough for that to mean something.

    The table has a column for each match: three rows for each side and, if it has twelve, each side's unit normals.
    """
    limit, words = np.float32(tolerance), -(-count // WORD)
    flags[count : words * WORD] = 0
    for match in range(count):
        first, second = column_of(table, 0, match), column_of(table, 3, match)
        if len(table) < 12:
            for other in range(count):
                here, there = _chord(table, 0, other, first), _chord(table, 3, other, second)
                flags[other] = _have_equal_lengths(here, there, limit)
        else:
            normal, partner = column_of(table, 6, match), column_of(table, 9, match)
            for other in range(count):
                here, there = _chord(table, 0, other, first), _chord(table, 3, other, second)
                others = column_of(table, 6, other), column_of(table, 9, other)
                between = abs(dot(normal, others[0]) - dot(partner, others[1]))
                at_match = abs(dot(normal, here) - dot(partner, there))
                at_other = abs(dot(others[0], here) - dot(others[1], there))
                bound = COSINE_TOLERANCE * math.sqrt(dot(here, here))
                equal_angles = (between < COSINE_TOLERANCE) & (at_match < bound) & (at_other < bound)
                flags[other] = _have_equal_lengths(here, there, limit) & equal_angles
        for word in range(words):
            bits = np.uint64(0)
            for bit in range(WORD):
                bits |= np.uint64(flags[np.uint64(word * WORD + bit)]) << np.uint64(bit)
            graph[match, word] = bits


@subkernel
def _chord(table: np.ndarray, row: int, column: int, start: Vector) -> Vector:
    return minus(column_of(table, row, column), start)


@subkernel
def _have_equal_lengths(here: Vector, there: Vector, limit: np.float32) -> bool:
    first, second = math.sqrt(dot(here, here)), math.sqrt(dot(there, there))
    return bool((abs(first - second) < limit) & (first > limit + limit) & (second > limit + limit))


@stage
def greedy_clique(graph: U64_2D, count: int, seed: int, candidates: U64_1D, members: I32_1D) -> int:
    """Fill `members` with a clique around `seed`, and return its size. Each step keeps the most candidates."""
    words, size, best = -(-count // WORD), 0, seed
    for word in range(words):
        candidates[word] = graph[seed, word]
    while best >= 0 and size < len(members):
        members[size], size = best, size + 1
        for word in range(words):
            candidates[word] &= graph[best, word]
        best, most, left = -1, -1, 0
        for word in range(words):
            left += int(count_bits(candidates[word]))
        stride, seen = left // TRIED + 1, 0
        for word in range(words):
            bits = candidates[word]
            while bits:
                rest, seen = bits & (bits - np.uint64(1)), seen + 1
                if seen == stride:
                    match, shared, seen = word * WORD + int(count_bits((bits ^ rest) - np.uint64(1))), 0, 0
                    for other in range(words):
                        shared += int(count_bits(candidates[other] & graph[np.uint64(match), other]))
                    best, most = match if shared > most else best, max(shared, most)
                bits = rest
    return size
