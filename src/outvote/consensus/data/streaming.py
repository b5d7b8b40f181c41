"""All the caller's rows pass through the source a chunk at a time, so that memory does not grow with the input."""

import math
from collections.abc import Iterator

import numpy as np

from outvote._jit import evaluate, kernel, stage
from outvote._jit.signatures import F64_1D
from outvote.consensus.data.framing import normalize
from outvote.consensus.data.intake import Arrays, Rows, as_three, transpose
from outvote.consensus.data.loading import write_magnitudes
from outvote.consensus.data.pileups import is_piled
from outvote.consensus.data.subsets import copy, share_model
from outvote.consensus.search.irls import LEAST_DAMPING, linearize, propose_step, solve_normal_equations
from outvote.consensus.state import CAPACITY, Workspace

# A step of refinement removes four fifths of an error, as this many times the rows would.
ROWS_GAINED_PER_PASS = 25
# This many rows are converted to float64 at a time, between two chances for Ctrl-C.
BLOCK = 2**16
# This many rows stay in the fastest cache. Callbacks into Python get `CAPACITY`.
CHUNK = 1024


def refine_on_all(space: Workspace, arrays: Arrays, extra_passes: int = 0) -> None:
    """Carry the best model from the loaded subset's optimum to that of all rows, under the loss that it has."""
    total = space.final_normal_equations
    for _ in range(extra_passes + math.ceil(math.log(len(arrays[0]) / CAPACITY, ROWS_GAINED_PER_PASS))):
        total[:] = 0.0
        for _, block in _blocks(arrays):
            _linearize_block(space, total, *block)
        _take_step(space, total)


def measure_all(space: Workspace, arrays: Arrays, residuals: np.ndarray, threshold: float) -> tuple[int, int]:
    """Write each row's distance to the best model. Return how many are within `threshold`, and how many not finite."""
    if len(residuals) <= CAPACITY:
        return measure_source(space, residuals, threshold)
    counts = [_measure_block(space, residuals[rows], threshold, *block) for rows, block in _blocks(arrays)]
    return sum(inliers for inliers, _ in counts), sum(unusable for _, unusable in counts)


def _blocks(arrays: Arrays) -> Iterator[tuple[slice, Arrays]]:
    for start in range(0, len(arrays[0]), BLOCK):
        rows = slice(start, start + BLOCK)
        yield rows, as_three([array[rows] for array in arrays])


@stage
def _fetch(space: Workspace, first: Rows, second: Rows, third: Rows, start: int) -> int:
    """Put the chunk that begins at row `start` in the source, normalized, and return its length."""
    count = min(CAPACITY if space.family.in_python else CHUNK, len(first) - start)
    transpose(space.source, first, second, third, start, count)
    normalize(space)
    return count


@kernel
def _linearize_block(space: Workspace, total: F64_1D, first: Rows, second: Rows, third: Rows) -> None:
    share_model(space.source, space.data)
    start = 0
    while start < len(first):
        start += _fetch(space, first, second, third, start)
        if space.progress.piled:
            for column in range(space.source.count):
                if is_piled(space.source, column):
                    space.source.coordinates[0, column] = np.nan
        linearize(space.source)
        for index in range(len(total)):
            total[index] += space.source.normal_equations[index]


@kernel
def _take_step(space: Workspace, normal_equations: F64_1D) -> None:
    data = space.data
    copy(data.normal_equations, normal_equations, len(normal_equations))
    solve_normal_equations(data, LEAST_DAMPING)
    propose_step(data, 1.0)
    if math.isfinite(data.scratch.trial_model[0]):
        copy(data.model, data.scratch.trial_model, data.family.size)


@kernel
def _measure_block(
    space: Workspace, residuals: F64_1D, threshold: float, first: Rows, second: Rows, third: Rows
) -> tuple[int, int]:
    start = inliers = unusable = 0
    while start < len(first):
        count = _fetch(space, first, second, third, start)
        counts = measure_source(space, residuals[start : start + count], threshold)
        start, inliers, unusable = start + count, inliers + counts[0], unusable + counts[1]
    return inliers, unusable


@stage
def measure_source(space: Workspace, residuals: F64_1D, threshold: float) -> tuple[int, int]:
    """Do what `measure_all` does, for the rows in the source."""
    source, data, distances, unit = space.source, space.data, space.source.scratch.values, space.unit
    evaluate(data.family.distances, data.known, data.model, 1, source.coordinates, source.count, distances, distances)
    inliers = missing = unusable = 0
    for column in range(source.count):
        distance = distances[column]
        residuals[column] = distance * unit if distance < np.inf else np.inf
        inliers += distance * unit <= threshold
        missing += not distance < np.inf
    if missing:
        write_magnitudes(source, source.scratch.values)
        for size in source.scratch.values[: source.count]:
            unusable += not size < np.inf
    return inliers, unusable
