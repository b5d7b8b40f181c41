"""Cliques of compatible matches propose poses. Rooms and streets repeat themselves, so several are kept."""

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import BOOL_1D, I32_2D, U64_1D, U64_2D
from outvote.geometry.procrustes import procrustes
from outvote.spatial.cliques import WORD, greedy_clique, link_compatible

# Distances between right matches agree within this many voxels.
TOLERANCE = 1.5
# A right match ends within this many voxels of its partner.
REACH = 2.5
# A clique of this many matches fixes a pose well enough.
CLIQUE = 12
# This many of the largest cliques are solved.
SOLVED = 200
# A pose that shares more than this share of its matches with a better one is that one again.
SHARED = 0.5
# One with less than this share of the best one's matches neither wins nor casts doubt on the winner.
LEAST_SUPPORT = 1 / 3


def propose(table: np.ndarray, voxel: float, most: int) -> list[np.ndarray]:
    """Return distinct poses for a table of matches, as 3×4 matrices, those with the most matches first."""
    count, rows, words = table.shape[1], table.T.astype(float), -(-table.shape[1] // WORD)
    graph, cliques = np.empty((count, words), np.uint64), np.full((count, CLIQUE), -1, np.int32)
    link_compatible(table, count, TOLERANCE * voxel, np.empty(words * WORD, np.uint8), graph)
    _find_cliques(graph, np.empty(words, np.uint64), np.zeros(count, bool), cliques)
    sizes = (cliques >= 0).sum(axis=1)
    cliques = cliques[np.argsort(-sizes, kind="stable")[: min(SOLVED, np.count_nonzero(sizes >= 3))]]
    poses = procrustes(rows[cliques, :3], rows[cliques, 3:6], cliques >= 0)
    moved = poses.reshape(-1, 4).astype(np.float32) @ np.vstack([table[:3], np.ones_like(table[:1])])
    gaps = moved.reshape(len(poses), 3, count) - table[3:6]
    support = np.einsum("hij,hij->hj", gaps, gaps) < (REACH * voxel) ** 2
    counts, distinct = support.sum(axis=1), list[np.ndarray]()
    left = np.where(counts >= LEAST_SUPPORT * counts.max(initial=0), counts, 0)
    while len(distinct) < most and left.any():
        distinct.append(poses[best := left.argmax()])
        left[support[:, support[best]].sum(axis=1) > SHARED * counts] = 0
    return distinct


@kernel
def _find_cliques(graph: U64_2D, candidates: U64_1D, is_used: BOOL_1D, cliques: I32_2D) -> None:
    """A match that is in a clique starts no other, which would be the same again."""
    for seed in range(len(graph)):
        if not is_used[seed]:
            for member in cliques[seed, : greedy_clique(graph, len(graph), seed, candidates, cliques[seed])]:
                is_used[member] = True
