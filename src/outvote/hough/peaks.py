"""Non-maximum suppression in a plane of votes."""

import math
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import I32_2D, U8_1D


def find_peaks(votes: np.ndarray, least: float, radius: int = 1, wraps: bool = False) -> np.ndarray:
    """The row, column and votes of each local maximum with at least `least` votes, highest first."""
    peaks = local_maxima(votes, least, radius, wraps)
    # With the place in the key, ties keep their order in a sort that need not be stable, which is much faster.
    return peaks.take(np.sort(np.arange(len(peaks)) - (peaks[:, 2].astype(np.int64) << 32)) & 0xFFFFFFFF, axis=0)


def checked_votes(votes: Any, shape: tuple[int, int]) -> np.ndarray:
    """A public object's votes as `find_peaks` takes them. They must have the `shape` that its axes give."""
    votes = np.asarray(votes)
    if votes.shape != shape or not votes.size or votes.dtype.kind not in "iu":
        raise ValueError(f"votes must be whole numbers of shape {shape}, not {votes.dtype} of shape {votes.shape}.")
    return np.require(votes, np.int32, ["C", "W"])


def local_maxima(votes: np.ndarray, least: float, radius: int = 1, wraps: bool = False) -> np.ndarray:
    """The peaks of `find_peaks`, in reading order."""
    # No two peaks touch. Memory that is never written costs nothing.
    peaks = np.empty(((len(votes) + 1) // 2 * ((votes.shape[1] + 1) // 2), 3), np.int32)
    marks, least = np.zeros(-(-votes.shape[1] // 8) * 8, np.uint8), min(max(math.ceil(least), 1), 2**31 - 1)
    return peaks[: _suppress_non_maxima(votes, least, radius, wraps, marks, peaks)]


@subkernel
def mean_around(votes: Any, row: int, column: int, step: int) -> float:
    """The mean of the eight cells that lie `step` rows and columns away."""
    (rows, columns), total = votes.shape, -votes[row, column]
    for down in (-step, 0, step):
        for right in (-step, 0, step):
            total += votes[min(max(row + down, 0), rows - 1), min(max(column + right, 0), columns - 1)]
    return total / 8


@kernel
def _suppress_non_maxima(votes: I32_2D, least: int, radius: int, wraps: bool, marks: U8_1D, peaks: I32_2D) -> int:
    count, words = 0, marks.view(np.uint64)
    for row in range(len(votes)):
        above, here, below = votes[max(row - 1, 0)], votes[row], votes[min(row + 1, len(votes) - 1)]
        # A first sieve, on whole registers.
        for column in range(len(here) - 2):
            sides = max(here[column], here[column + 2], above[column + 1], below[column + 1], np.int32(least))
            marks[column + 1] = here[column + 1] >= sides
        marks[0], marks[len(here) - 1] = here[0] >= least, here[-1] >= least
        for word in range(len(words)):
            for column in range(8 * word, 8 * word + 8 if words[word] else 0):
                if marks[column] and _tops_neighbours(votes, row, column, radius, wraps):
                    peaks[count, 0], peaks[count, 1], peaks[count, 2] = row, column, here[column]
                    count += 1
    return count


@subkernel
def _tops_neighbours(votes: Any, row: int, column: int, radius: int, wraps: bool) -> bool:
    """Whether no cell within `radius` is higher. Among equal cells, the first one wins."""
    rows, columns = votes.shape
    for near_row in range(row - radius, row + radius + 1):
        inside = 0 <= near_row < rows
        if inside or wraps:
            # Half a turn on, the same line has the opposite distance.
            other_row, middle = (near_row, column) if inside else (near_row % rows, columns - 1 - column)
            for other in range(max(middle - radius, 0), min(middle + radius + 1, columns)):
                earlier = other_row * columns + other < row * columns + column
                if votes[other_row, other] + earlier > votes[row, column]:
                    return False
    return True
