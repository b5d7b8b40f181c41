"""From the caller's arrays to a workspace in which a search has begun."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote._jit import Given, kernel, stage, subkernel
from outvote.consensus.contract import Family, Frame
from outvote.consensus.data.loading import arrange
from outvote.consensus.randomness import random_below, scramble
from outvote.consensus.searching.strategy import begin
from outvote.consensus.workspace import CAPACITY, Handle, Job, Workspace

Arrays = Sequence[np.ndarray]

NO_QUALITY, NO_COLUMNS = np.empty(0), np.empty((0, 0))


def load(
    space: Workspace,
    family: np.ndarray,
    arrays: Arrays,
    quality: np.ndarray | None,
    seed: int,
    threshold: float | None,
    distinct: bool,
    frame: Frame | None,
) -> None:
    """Begin a search on the usable rows, or on a random subset if they are too many."""

    def take(rows: np.ndarray | None) -> None:
        ranks = NO_QUALITY if quality is None else np.asarray(_pick(quality, rows), float)
        tables = as_three([_pick(array, rows) for array in arrays])
        take_in(space.handle, family, seed, threshold or 0.0, distinct, frame is not None, ranks, *tables)

    if frame is not None:
        space.center[: len(frame.center)], space.scale[: len(frame.scale)] = frame
    if len(arrays[0]) <= CAPACITY:
        return take(None)
    _spread_over(len(arrays[0]), seed, chosen := np.empty(CAPACITY, np.intp))
    take(chosen)
    # A depth image can be mostly holes. Where repeats alone have thinned the subset, a second would be the same.
    if 2 * space.job["count"] < CAPACITY and len(usable := np.flatnonzero(finite_rows(arrays))) < len(arrays[0]):
        _spread_over(len(usable), seed, chosen)
        take(usable if len(usable) <= CAPACITY else usable[chosen])
    return None


def inform(space: Workspace, family: Family[Any]) -> Frame:
    """Read the frame of a loaded workspace, and give it the numbers that the family and its simpler one know."""
    frame = Frame(space.center[: (width := family.code.width)].copy(), space.scale[:width].copy())
    if len(known := family.known(frame)):
        space.known[: len(known)] = known
    if family.simpler is not None and len(known := family.simpler.known(frame)):
        space.simpler_known[: len(known)] = known
    return frame


def finite_rows(arrays: Arrays) -> np.ndarray:
    """A mask of the rows without NaN or infinity."""
    return np.logical_and.reduce([np.isfinite(column) for array in arrays for column in array.T])


def as_three(arrays: Arrays) -> Arrays:
    """The same columns in exactly three float64 arrays, as kernels take them."""
    if len(arrays) > 3:
        arrays = [*arrays[:2], np.hstack(arrays[2:])]
    return [np.asarray(array, float) for array in arrays] + [NO_COLUMNS] * (3 - len(arrays))


def _pick(array: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    if rows is None:
        return array
    return array.take(rows, axis=0) if array.flags.c_contiguous else array[rows]  # `take` would copy all of it


@kernel
def _spread_over(count: int, seed: int, chosen: np.ndarray) -> None:
    """One row from each of many equal stretches, which is quicker to draw and to read than any subset."""
    first = scramble(~np.uint64(seed))
    for index in range(CAPACITY):
        start, stop = index * count // CAPACITY, (index + 1) * count // CAPACITY
        chosen[index] = np.uint64(start) + random_below(first, index, stop - start)


@stage
def take_in(
    space: Handle,
    family: np.ndarray,
    seed: int,
    threshold: float,
    distinct: bool,
    framed: bool,
    quality: Given,
    first: Given,
    second: Given,
    third: Given,
) -> None:
    """`load`, for three arrays that fit in a table. What the caller did not give is empty."""
    job = space[0]
    job.family = family[0]
    transpose(job, first, second, third, 0, len(first))
    for row in range(len(quality)):
        job.quality[row] = quality[row]
    arrange(job, len(first), seed, len(quality) > 0, distinct, framed)
    job.progress.unit = job.scale[job.family.residual_column]
    begin(space, threshold / job.progress.unit)


@subkernel
def transpose(job: Job, first: Given, second: Given, third: Given, start: int, rows: int) -> None:
    """Make so many rows of the arrays, side by side, the columns of `source`."""
    target = 0
    for array in (first, second, third):
        for column in range(array.shape[1]):
            for row in range(rows):
                job.source[target, row] = array[np.uint64(start + row), column]
            target += 1
