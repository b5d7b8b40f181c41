"""A few likely neighbours for each descriptor, found from its leading principal components."""

import numpy as np

from outvote._jit import kernel

COMPONENTS = 31  # with one more number for the length, a quarter of a SIFT descriptor
SAMPLE = 1000  # descriptors from which the components are estimated
GROUP = 256  # candidates that compete for one place; a power of two, since the winner's index rides in the low bits
COLUMNS = 512  # at a time, so that the scores stay in the second-level cache


def shortlist(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rows of `second`, of shape (groups, len(first)): the one in each group that seems nearest.

    Groups interleave. Look-alikes are about equally strong, so they are close in order, and must not hide each other.
    """
    sample = second[:: max(len(second) // SAMPLE, 1)]
    centered = sample - sample.mean(axis=0)
    basis = np.pad(np.linalg.eigh(centered.T @ centered)[1][:, -COMPONENTS:], ((0, 0), (0, 1)))
    queries, candidates = first @ basis, second @ basis
    # The nearest has the largest q·c - c·c / 2. Adding 2 makes that positive, and positive floats sort like their bits.
    queries[:, -1], candidates[:, -1] = 1, 2 - np.einsum("ij,ij->i", candidates, candidates) / 2
    groups = -(-len(second) // GROUP)
    winners, buffer = np.zeros((groups, len(first)), np.int32), np.empty(GROUP * COLUMNS, np.float32)
    for group in range(groups):
        rows = np.ascontiguousarray(candidates[group::groups])
        for left in range(0, len(first), COLUMNS):
            columns = queries[left : left + COLUMNS].T
            scores = np.dot(rows, columns, out=buffer[: len(rows) * columns.shape[1]].reshape(len(rows), -1))
            _keep_best(scores.view(np.int32), winners[group, left:])
    return (winners & (GROUP - 1)) * groups + np.arange(groups)[:, None]


@kernel
def _keep_best(scores: np.ndarray, best: np.ndarray) -> None:
    for row in range(len(scores)):
        for column in range(scores.shape[1]):
            best[column] = max(best[column], np.int32((scores[row, column] & -GROUP) | row))
