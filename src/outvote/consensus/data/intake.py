"""The caller's arrays are put in the form that kernels take, and cut to a subset if they are long."""

from collections.abc import Sequence

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F64_2D, I64_1D, Given
from outvote.consensus.randomness import random_below, scramble
from outvote.consensus.state import CAPACITY, PointSet

Arrays = Sequence[np.ndarray]
Rows = Given[F64_2D]

NO_QUALITY = np.empty(0)
NO_COLUMNS = np.empty((0, 0))


def finite_rows(arrays: Arrays) -> np.ndarray:
    """Return a mask of the rows without NaN or infinity."""
    return np.logical_and.reduce([np.isfinite(column) for array in arrays for column in array.T])


def as_three(arrays: Arrays) -> Arrays:
    """Return the same columns in exactly three float64 arrays."""
    if len(arrays) > 3:
        arrays = [*arrays[:2], np.hstack(arrays[2:])]
    return [np.asarray(array, float) for array in arrays] + [NO_COLUMNS] * (3 - len(arrays))


def pick(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return some rows of an array. `take` is quicker, but would copy all of one that is not contiguous."""
    return array.take(rows, axis=0) if array.flags.c_contiguous else array[rows]


def choose_rows(arrays: Arrays, seed: int) -> np.ndarray:
    """Return the rows of a long input that the search sees. A depth image can be mostly holes, so they are usable."""
    _stratified_sample(len(arrays[0]), seed, chosen := np.empty(CAPACITY, np.int64))
    if 2 * np.count_nonzero(finite_rows([pick(array, chosen[::16]) for array in arrays])) >= len(chosen[::16]):
        return chosen
    usable = np.flatnonzero(finite_rows(arrays))
    _stratified_sample(len(usable), seed, chosen)
    return usable if len(usable) <= CAPACITY else usable[chosen]


@kernel
def _stratified_sample(count: int, seed: int, chosen: I64_1D) -> None:
    """Choose one row from each of many equal stretches, which is quicker to draw and to read than any subset."""
    first = scramble(~np.uint64(seed))
    for index in range(CAPACITY):
        start, stop = index * count // CAPACITY, (index + 1) * count // CAPACITY
        chosen[index] = np.uint64(start) + random_below(first, index, stop - start)


@subkernel
def transpose(source: PointSet, first: Rows, second: Rows, third: Rows, start: int, count: int) -> None:
    """Make so many rows of the arrays, side by side, the points of `source`."""
    row, source.count = 0, count
    for array in (first, second, third):
        for column in range(array.shape[1]):
            target = source.coordinates[row]
            for index in range(count):
                target[index] = array[np.uint64(start + index), column]
            row += 1
