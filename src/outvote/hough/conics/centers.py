"""Votes for the centres of circles, one shell of radii at a time, so that memory does not grow with their range."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from outvote._jit import kernel
from outvote._jit.signatures import F32_2D, F64_1D, I32_1D, I32_2D, I64_1D
from outvote.hough.conics.arcs import LEAST_POINTS
from outvote.hough.edgels.grid import Grid
from outvote.hough.edgels.points import SPREAD
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.peaks import local_maxima, mean_around

# The share of a circumference that a peak holds when sharp gradients build it.
CLEAR_SHARE = 0.25
# Noisy gradients scatter their votes, so a few of the highest peaks are followed even with only this share.
FAINT_SHARE = 0.08
# The share of a clear peak's votes that lies above its background, to which its own rays add.
CLEAR_PROMINENCE = 0.7
# Faint peaks followed in a shell, for each quarter of a megapixel or square of two diameters.
# Each costs a pass over its disc.
FAINT_PEAKS = 4
# Pixels of radius for each step from one voter to the next: a large circle has points to spare.
SAMPLED_RADIUS = 16
# Pixels. The votes for a smaller circle stay in their cells.
SCATTERED_RADIUS = 12
# Cells from a peak to where its background is measured: just beyond its own votes.
BACKGROUND_CELLS = 3
# A cell is this times the root of the radius, in pixels, as a longer arc is smoother.
CELL_FACTOR = 0.45
# It is at least this share of the radius: the error of a gradient, three degrees.
LEAST_CELL_SHARE = 0.05
# A further share for each degree by which gradients are rougher.
CELL_PER_DEGREE = 0.009


class Shell(NamedTuple):
    """A range of radii, and how points vote for it."""

    low: float
    high: float
    cell: float  # pixels
    margin: float  # of the plane, which has room for every vote, so that a centre may lie outside the image
    gradients: bool
    stride: int  # from one voter to the next


def shells(smallest: float, largest: float, gradients: bool, spread: float) -> Iterator[Shell]:
    """Cells grow with the radius, as an error in a gradient's direction does."""
    low, share = smallest, LEAST_CELL_SHARE + gradients * CELL_PER_DEGREE * (spread - SPREAD)
    while low <= largest:
        cell = max(CELL_FACTOR * math.sqrt(low), share * low, 1.0)
        high = min(2 * low if gradients else low + cell, largest)
        stride = max(int(low / SAMPLED_RADIUS), 1) if gradients else 1
        yield Shell(low, high, cell, high + 2 * cell, gradients, stride)
        low = high if high < largest else math.inf


def likely_centers(grid: Grid, shape: tuple[float, float], shell: Shell) -> np.ndarray:
    """The peaks of the votes, best first. Each lies at the far corner of its cell."""
    low, high, cell, margin, gradients, stride = shell
    rows, columns = int((shape[0] + 2 * margin) / cell) + 1, int((shape[1] + 2 * margin) / cell) + 1
    votes, faint_peaks = np.zeros((rows, columns), np.int32), 0.0
    if gradients:
        _vote_along_gradients(grid.points, stride, low / cell, high / cell, 1 / cell, margin, votes)
        least = 2 * CLEAR_SHARE * 2 * math.pi * low / stride  # a ray crosses the four cells of a peak in two steps
        faint_peaks = FAINT_PEAKS * max(math.prod(shape) / max(250_000, (4 * low) ** 2), 1) * (low > SCATTERED_RADIUS)
    else:
        offsets, least = _ring_offsets((low + high) / 2 / cell, columns), 2 * LEAST_POINTS
        _vote_fully(grid.points, offsets, 1 / cell, margin, votes.ravel(), columns)
    _sum_squares(votes)
    return _prominent_peaks(votes, least, faint_peaks)


def _ring_offsets(radius: float, columns: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, math.ceil(2 * np.pi * radius), endpoint=False)
    return (np.rint(radius * np.sin(angles)) * columns + np.rint(radius * np.cos(angles))).astype(np.int64)


@kernel
def _vote_along_gradients(
    points: F32_2D, stride: int, low: float, high: float, scale: float, margin: float, votes: I32_2D
) -> None:
    """Positions advance in fixed point, with 16 bits of fraction."""
    steps = int(high - low) + 2
    for index in range(0, len(points), stride):
        x, y = int((points[index, X] + margin) * scale * 65536), int((points[index, Y] + margin) * scale * 65536)
        step_x, step_y = int(points[index, NORMAL_X] * 65536), int(points[index, NORMAL_Y] * 65536)
        dx, dy = int(step_x * (low - 0.5)), int(step_y * (low - 0.5))
        for _ in range(steps):
            votes[np.uint64((y + dy) >> 16), np.uint64((x + dx) >> 16)] += 1
            votes[np.uint64((y - dy) >> 16), np.uint64((x - dx) >> 16)] += 1
            dx, dy = dx + step_x, dy + step_y


@kernel
def _vote_fully(points: F32_2D, offsets: I64_1D, scale: float, margin: float, votes: I32_1D, columns: int) -> None:
    for index in range(len(points)):
        cell = int((points[index, Y] + margin) * scale) * columns + int((points[index, X] + margin) * scale)
        for offset in offsets:
            votes[np.uint64(cell + offset)] += 1


@kernel
def _sum_squares(votes: I32_2D) -> None:
    """Give each cell the votes of the four that meet at its far corner, since a centre may fall between cells."""
    for row in range(len(votes)):
        here = votes[row]
        for column in range(len(here) - 1):
            here[column] += here[column + 1]
    for row in range(len(votes) - 1):
        here, below = votes[row], votes[row + 1]
        for column in range(len(here)):
            here[column] += below[column]


def _prominent_peaks(votes: np.ndarray, clear: float, faint_peaks: float) -> np.ndarray:
    """The peaks that stand out from their surroundings, as those of straight edges do not."""
    peaks = local_maxima(votes, clear * FAINT_SHARE / CLEAR_SHARE if faint_peaks else clear)
    keys = np.empty(len(peaks))
    count = _measure_prominence(votes, peaks, CLEAR_PROMINENCE * clear, int(faint_peaks), keys)
    return peaks.take(keys.argsort(kind="stable")[:count], axis=0)


@kernel
def _measure_prominence(votes: I32_2D, peaks: I32_2D, clear: float, faint_peaks: int, keys: F64_1D) -> int:
    """Fill in minus each peak's prominence over its background. Returns how many to follow."""
    prominent_peaks = clear_peaks = 0
    for index, (row, column, height) in enumerate(peaks):
        background = mean_around(votes, row, column, BACKGROUND_CELLS)
        prominence = height - background
        prominent = prominence > math.sqrt(18 * background)  # three deviations, where votes come in twos
        keys[index] = -prominence * prominent
        prominent_peaks += prominent
        clear_peaks += prominence * prominent >= clear
    return min(clear_peaks + faint_peaks, prominent_peaks)
