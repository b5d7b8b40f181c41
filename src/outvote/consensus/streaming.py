"""Passes over all the caller's rows, a table at a time, so that memory does not grow with the input."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from outvote._jit import evaluate, kernel, stage
from outvote.consensus.contract import Family, Frame
from outvote.consensus.loading import arrange, normalize
from outvote.consensus.refinement import LEAST_DAMPING, propose_step, solve_normal_equations
from outvote.consensus.scoring import measure, set_reach
from outvote.consensus.strategy import begin
from outvote.consensus.workspace import CAPACITY, ERROR, Handle, Workspace, copy

Arrays = Sequence[np.ndarray]

CROWD_SAMPLE = 64
DOT = 1 / 300  # frame units: the radius around a fifth of the points, below which a search cannot see among them
FAR_OUTSIDE = 6.0  # frame units
ROWS_GAINED_PER_PASS = 25  # a step of refinement removes four fifths of an error, as 25 times the rows would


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
    rows = len(arrays[0])
    if rows > CAPACITY:
        chosen = _subset(arrays, seed)
        arrays, rows = [_rows(array, chosen) for array in arrays], len(chosen)
        quality = None if quality is None else quality[chosen]
    _transpose(space, arrays, rows)
    if quality is not None:
        space.quality[:rows] = quality
    if frame is not None:
        space.center[: len(frame.center)], space.scale[: len(frame.scale)] = frame
    prepare(space.handle, family, rows, seed, threshold or 0.0, quality is not None, distinct, frame is not None)


def inform(space: Workspace, family: Family[Any]) -> Frame:
    """Read the frame of a loaded workspace, and give it the numbers that the family and its simpler one know."""
    frame = Frame(space.center[: (width := family.code.width)].copy(), space.scale[:width].copy())
    if len(known := family.known(frame)):
        space.known[: len(known)] = known
    if family.simpler is not None and len(known := family.simpler.known(frame)):
        space.simpler_known[: len(known)] = known
    return frame


def refine_on_all(
    space: Workspace, arrays: Arrays, reach: tuple[float, float], freedoms: int, extra_passes: int = 0
) -> np.ndarray:
    """Carry the best model from the loaded subset's optimum to that of all rows. Returns their normal equations."""
    set_reach(space, *reach)
    for _ in range(extra_passes + math.ceil(math.log(len(arrays[0]) / CAPACITY, ROWS_GAINED_PER_PASS))):
        total = np.zeros_like(space.normal_equations(freedoms))
        for start, stop in _chunks(space, arrays):
            _linearize_chunk(space.handle, stop - start)
            total += space.normal_equations(freedoms)
        space.normal[: len(total)] = total
        _take_step(space.handle)
    return total


def distances(space: Workspace, arrays: Arrays, unit: float, threshold: float) -> tuple[np.ndarray, int, int]:
    """Every row's distance to the best model, how many are within `threshold`, and how many rows are not finite."""
    result = np.empty(len(arrays[0]))
    if len(result) <= CAPACITY:
        return result, *measure_chunk(space.handle, result, unit, threshold, False)
    counts = [measure_chunk(space.handle, result[a:b], unit, threshold, True) for a, b in _chunks(space, arrays)]
    return result, sum(inliers for inliers, _ in counts), sum(unusable for _, unusable in counts)


def second_frame(space: Workspace, count: int, frame: Frame, units: Sequence[int]) -> Frame | None:
    """Another frame worth a search, where the points live on two very different scales.

    Absurdly far outliers shrink the inliers to a dot. And a dense blob fills the frame, leaving the rest outside.
    """
    if count < 10:
        return None
    scaled = np.asarray(units) >= 0
    points = space.table[: len(scaled), : min(count, CROWD_SAMPLE)].T * scaled
    distances = np.sort(np.linalg.norm(points[:, None] - points, axis=2))
    crowded = distances[:, len(points) // 5].argmin()
    inner, outer = distances[crowded, len(points) // 5], distances[crowded, -1 - len(points) // 16]
    zoom = 4 * inner if 0 < inner < DOT else outer if outer > FAR_OUTSIDE else None
    return zoom and Frame(frame.center + frame.scale * points[crowded], np.where(scaled, frame.scale * zoom, 1.0))


def finite_rows(arrays: Arrays) -> np.ndarray:
    """A mask of the rows without NaN or infinity."""
    return np.logical_and.reduce([np.isfinite(array).all(axis=1) for array in arrays])


def _subset(arrays: Arrays, seed: int) -> np.ndarray:
    """One row from each of many equal stretches, which is quicker to draw and to read than any subset."""
    generator = np.random.default_rng(seed)

    def spread_over(count: int) -> np.ndarray:
        return ((np.arange(CAPACITY) + generator.random(CAPACITY)) * (count / CAPACITY)).astype(np.intp)

    chosen = spread_over(len(arrays[0]))
    if finite_rows([array[chosen[::128]] for array in arrays]).mean() > 0.5:
        return chosen
    usable = np.flatnonzero(finite_rows(arrays))  # a depth image can be mostly holes
    return usable if len(usable) <= CAPACITY else usable[spread_over(len(usable))]


def _rows(array: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return array.take(chosen, axis=0) if array.flags.c_contiguous else array[chosen]  # `take` would copy all of it


def _transpose(space: Workspace, arrays: Arrays, rows: int) -> None:
    first = 0
    for array in arrays:
        space.source[first : (first := first + array.shape[1]), :rows] = array.T


def _chunks(space: Workspace, arrays: Arrays) -> Iterator[tuple[int, int]]:
    for start in range(0, len(arrays[0]), CAPACITY):
        stop = min(start + CAPACITY, len(arrays[0]))
        _transpose(space, [array[start:stop] for array in arrays], stop - start)
        yield start, stop


@stage
def prepare(
    handle: Handle,
    family: np.ndarray,
    rows: int,
    seed: int,
    threshold: float,
    guided: bool,
    distinct: bool,
    framed: bool,
) -> None:
    job = handle[0]
    job.family = family[0]
    arrange(job, rows, seed, guided, distinct, framed)
    job.progress.unit = job.scale[job.family.residual_column]
    begin(handle, threshold / job.progress.unit)


@kernel
def _linearize_chunk(handle: Handle, rows: int) -> None:
    job = handle[0]
    normalize(job, rows)
    measure(job, job.best, job.source, rows)
    evaluate(job.family.weigh, job.reach, job.best, 1, job.source, rows, job.source, job.sums)
    evaluate(job.family.normal_equations, job.known, job.best, 1, job.source, rows, job.source, job.normal)


@kernel
def _take_step(handle: Handle) -> None:
    job = handle[0]
    solve_normal_equations(job, LEAST_DAMPING)
    propose_step(job, 1.0)
    if math.isfinite(job.trial[0]):
        copy(job.best, job.trial, job.family.size)


@stage
def measure_chunk(handle: Handle, result: np.ndarray, unit: float, threshold: float, fresh: bool) -> tuple[int, int]:
    job, rows, inliers, missing, unusable = handle[0], len(result), 0, 0, 0
    if fresh:
        normalize(job, rows)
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
