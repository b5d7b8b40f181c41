"""Passes over all the caller's rows, a table at a time, so that memory does not grow with the input."""

import math
from collections.abc import Iterator

import numpy as np

from outvote._jit import Given, evaluate, kernel, stage
from outvote.consensus.data.framing import normalize
from outvote.consensus.data.intake import Arrays, as_three, transpose
from outvote.consensus.searching.refinement import LEAST_DAMPING, propose_step, solve_normal_equations
from outvote.consensus.searching.scoring import measure, set_reach
from outvote.consensus.workspace import CAPACITY, ERROR, Handle, Workspace, copy

ROWS_GAINED_PER_PASS = 25  # a step of refinement removes four fifths of an error, as 25 times the rows would
BLOCK = 2**16  # rows converted to float64 at a time, and between two chances for Ctrl-C
CHUNK = 1024  # rows that stay in the fastest cache; callbacks into Python get a whole table


def refine_on_all(
    space: Workspace, arrays: Arrays, reach: tuple[float, float], freedoms: int, extra_passes: int = 0
) -> np.ndarray:
    """Carry the best model from the loaded subset's optimum to that of all rows. Returns their normal equations."""
    set_reach(space, *reach)
    for _ in range(extra_passes + math.ceil(math.log(len(arrays[0]) / CAPACITY, ROWS_GAINED_PER_PASS))):
        total = np.zeros(freedoms * (freedoms + 3) // 2)
        for _, block in _blocks(arrays):
            _linearize_block(space.handle, total, *block)
        _take_step(space.handle, total)
    return total


def distances(space: Workspace, arrays: Arrays, unit: float, threshold: float) -> tuple[np.ndarray, int, int]:
    """Every row's distance to the best model, how many are within `threshold`, and how many rows are not finite."""
    result = np.empty(len(arrays[0]))
    if len(result) <= CAPACITY:
        return result, *measure_source(space.handle, result, unit, threshold)
    counts = [_measure_block(space.handle, result[rows], unit, threshold, *block) for rows, block in _blocks(arrays)]
    return result, sum(inliers for inliers, _ in counts), sum(unusable for _, unusable in counts)


def _blocks(arrays: Arrays) -> Iterator[tuple[slice, Arrays]]:
    for start in range(0, len(arrays[0]), BLOCK):
        rows = slice(start, start + BLOCK)
        yield rows, as_three([array[rows] for array in arrays])


@stage
def _fetch(handle: Handle, first: np.ndarray, second: np.ndarray, third: np.ndarray, start: int) -> int:
    """Put the chunk that begins at row `start` in `source`, normalized, and return its length."""
    job = handle[0]
    rows = min(CAPACITY if job.family.in_python else CHUNK, len(first) - start)
    transpose(job, first, second, third, start, rows)
    normalize(job, rows)
    return rows


@kernel
def _linearize_block(handle: Handle, total: np.ndarray, first: Given, second: Given, third: Given) -> None:
    job, start = handle[0], 0
    while start < len(first):
        rows = _fetch(handle, first, second, third, start)
        measure(job, job.best, job.source, rows)
        evaluate(job.family.weigh, job.reach, job.best, 1, job.source, rows, job.source, job.sums)
        evaluate(job.family.normal_equations, job.known, job.best, 1, job.source, rows, job.source, job.normal)
        for index in range(len(total)):
            total[index] += job.normal[index]
        start += rows


@kernel
def _take_step(handle: Handle, normal_equations: np.ndarray) -> None:
    job = handle[0]
    copy(job.normal, normal_equations, len(normal_equations))
    solve_normal_equations(job, LEAST_DAMPING)
    propose_step(job, 1.0)
    if math.isfinite(job.trial[0]):
        copy(job.best, job.trial, job.family.size)


@kernel
def _measure_block(
    handle: Handle, result: np.ndarray, unit: float, threshold: float, first: Given, second: Given, third: Given
) -> tuple[int, int]:
    start = inliers = unusable = 0
    while start < len(first):
        rows = _fetch(handle, first, second, third, start)
        counts = measure_source(handle, result[start : start + rows], unit, threshold)
        start, inliers, unusable = start + rows, inliers + counts[0], unusable + counts[1]
    return inliers, unusable


@stage
def measure_source(handle: Handle, result: np.ndarray, unit: float, threshold: float) -> tuple[int, int]:
    """`distances`, for the rows in `source`."""
    job, rows, inliers, missing, unusable = handle[0], len(result), 0, 0, 0
    evaluate(job.family.distances, job.known, job.best, 1, job.source, rows, job.source, job.sums)
    for column in range(rows):
        distance = job.source[ERROR, column]
        result[column] = distance * unit if distance < np.inf else np.inf
        inliers += distance * unit <= threshold
        missing += not distance < np.inf
    for column in range(rows if missing else 0):
        size = 0.0
        for row in range(job.family.width):
            size += abs(job.source[row, column])
        unusable += not size < np.inf
    return inliers, unusable
