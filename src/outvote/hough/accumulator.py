"""The polar Hough space of lines, ρ = x cos θ + y sin θ, and its peaks."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.hough.edge_points import NORMAL_X, NORMAL_Y, Edges, X, Y, edges
from outvote.hough.options import Voting, as_arc, uses_gradients

SPREAD = 3.0  # degrees on each side of its gradient for which a point votes
CHUNK = 1024  # points whose votes for one angle are worked out together
MOST_CELLS = 2**28


class Peak(NamedTuple):
    """The line x cos(`angle`) + y sin(`angle`) = `distance`, with the angle in degrees."""

    angle: float
    distance: float
    votes: int


class Ballot(NamedTuple):
    """An accumulator as kernels see it."""

    votes: np.ndarray
    normals: np.ndarray  # for each row, cos θ and sin θ over the step of ρ
    start: float  # the first θ, in radians
    period: int  # rows in half a turn, of which `votes` may have only the first
    spread: int  # rows on each side of a gradient


@dataclass(frozen=True, eq=False)
class Accumulator:
    """`votes[i, j]` points lie on the line with θ = `angles[i]` degrees and ρ = `distances[j]`."""

    votes: np.ndarray
    angles: np.ndarray
    distances: np.ndarray
    wraps: bool  # whether the angles go all the way round, so that the last row borders on the first, mirrored

    def peaks(self, count: int | None = None, *, min_votes: int | None = None, radius: int = 2) -> list[Peak]:
        """The `count` highest cells that top all within `radius` cells. `min_votes` is half the most by default."""
        if radius < 1 or (count is not None and count < 0):
            raise ValueError(f"radius must be at least 1 and count at least 0, not {radius} and {count}.")
        if min_votes is None:
            min_votes = 1 if count else (int(self.votes.max()) + 1) // 2
        cells = find_peaks(self.votes, min_votes, radius, self.wraps)[:count].tolist()
        return [Peak(self.angles.item(row), self.distances.item(column), votes) for row, column, votes in cells]


def accumulate(
    image: Any,
    *,
    angles: tuple[float, float] = (0, 180),
    angle_step: float = 1.0,
    distance_step: float | None = None,
    voting: Voting | None = None,
) -> Accumulator:
    """Let every edge point vote for the lines through it.

    Args:
        image: Anything that `edges` takes. Points far from (0, 0) vote about the `origin` of their `Edges`.
        angles: The range of θ, in degrees. It may cross the wrap, as (170, 10) or (-10, 10).
        angle_step: Degrees between rows, rounded so that it divides 180.
        distance_step: The width of a column; one pixel by default.
        voting: "full" for every angle, or "gradient" for those near the gradient's: the default if there is one.
    """
    found = edges(image)
    step = found.unit if distance_step is None else distance_step
    if not (0 < angle_step <= 180 and 0 < step < math.inf):
        raise ValueError(f"angle_step must be in (0, 180] and distance_step positive, not {angle_step} and {step}.")
    start, span = as_arc(angles, 180)
    ballot = cast_votes(found, found.table, uses_gradients(found, voting), start, span, angle_step, step / found.unit)
    rows, columns = ballot.votes.shape
    distances = (np.arange(columns) - columns // 2) * float(step)
    return Accumulator(ballot.votes, start + np.arange(rows) * (180 / ballot.period), distances, rows == ballot.period)


def cast_votes(
    found: Edges, table: np.ndarray, oriented: bool, start: float, span: float, angle_step: float, distance_step: float
) -> Ballot:
    period = round(180 / angle_step)
    rows = min(math.ceil(span * period / 180 - 1e-9) + 1, period)
    columns = 2 * math.ceil(math.hypot(*found.shape) / distance_step) + 1
    if rows * columns > MOST_CELLS:
        raise ValueError(f"These steps give {rows * columns:,} cells, and the limit is {MOST_CELLS:,}.")
    normals, spread = _normals(start, rows, period, distance_step), min(round(SPREAD / angle_step), (period - 1) // 2)
    ballot = Ballot(np.zeros((rows, columns), np.int32), normals, math.radians(start % 180), period, spread)
    if oriented:
        _vote_along_gradients(ballot, table)
    else:
        _vote_fully(ballot.votes, normals, np.array(table[:, :2].T, float, order="C"), np.empty(CHUNK, np.uint32))
    return ballot


@functools.lru_cache(maxsize=8)
def _normals(start: float, rows: int, period: int, distance_step: float) -> np.ndarray:
    radians = np.radians(start + np.arange(rows) * (180 / period))
    return np.column_stack([np.cos(radians), np.sin(radians)]) / distance_step


@kernel
def _vote_fully(votes: Any, normals: Any, points: Any, columns: Any) -> None:
    middle = np.int32(votes.shape[1] // 2)
    for first in range(0, points.shape[1], CHUNK):
        xs, ys = points[0][first : first + CHUNK], points[1][first : first + CHUNK]
        for row in range(len(votes)):
            cosine, sine, counts = normals[row, 0], normals[row, 1], votes[row]
            for index in range(len(xs)):
                columns[index] = np.int32(np.rint(xs[index] * cosine + ys[index] * sine)) + middle
            for index in range(len(xs)):
                counts[columns[index]] += 1


@subkernel
def half_turn_angle(x: float, y: float) -> float:
    """The direction of a line along (x, y), from 0 to π, within 0.04°. `atan2` takes ten times as long."""
    ratio = (abs(y) - abs(x)) / (abs(y) + abs(x) + 1e-30)
    angle = max(math.pi / 4 + ratio * (0.995354 + ratio * ratio * (0.079331 * ratio * ratio - 0.288679)), 0.0)
    return angle if x * y >= 0 else math.pi - angle


@subkernel
def first_row(ballot: Ballot, normal_x: float, normal_y: float) -> int:
    """The first of the rows that a gradient votes in, up to a period too far."""
    turn = half_turn_angle(normal_x, normal_y) - ballot.start
    row = int((turn / math.pi + 1) * ballot.period + 0.5) - ballot.spread
    return row - ballot.period if row >= ballot.period else row + ballot.period if row < 0 else row


@subkernel
def column_of(votes: Any, normals: Any, row: Any, x: float, y: float) -> Any:
    return np.uint64(np.int64(np.rint(x * normals[row, 0] + y * normals[row, 1])) + votes.shape[1] // 2)


@subkernel
def vote(ballot: Ballot, table: Any, index: int, oriented: bool, amount: int) -> None:
    """Cast one point's votes, or with a negative `amount` take them back."""
    votes, normals, period, x, y = ballot.votes, ballot.normals, ballot.period, table[index, X], table[index, Y]
    first = first_row(ballot, table[index, NORMAL_X], table[index, NORMAL_Y]) if oriented else 0
    for turn in range(first, first + (2 * ballot.spread + 1 if oriented else len(votes))):
        row = np.uint64(turn - period if turn >= period else turn)
        if row < np.uint64(len(votes)):
            votes[row, column_of(votes, normals, row, x, y)] += amount


@kernel
def _vote_along_gradients(ballot: Ballot, table: Any) -> None:
    for index in range(len(table)):
        vote(ballot, table, index, True, 1)


def find_peaks(votes: np.ndarray, least: float, radius: int = 1, wraps: bool = False) -> np.ndarray:
    """The row, column and votes of each local maximum with at least `least` votes, highest first."""
    cells = np.flatnonzero(votes >= max(math.ceil(least), 1))
    peaks = np.empty((len(cells), 3), np.int64)
    peaks = peaks[: _keep_maxima(votes, cells, radius, wraps, peaks)]
    return peaks[np.argsort(-peaks[:, 2], kind="stable")]


@kernel
def _keep_maxima(votes: Any, cells: Any, radius: int, wraps: bool, peaks: Any) -> int:
    count = 0
    for cell in cells:
        row, column = divmod(cell, votes.shape[1])
        if _tops_neighbours(votes, row, column, radius, wraps):
            peaks[count, 0], peaks[count, 1], peaks[count, 2] = row, column, votes[row, column]
            count += 1
    return count


@subkernel
def _tops_neighbours(votes: Any, row: int, column: int, radius: int, wraps: bool) -> bool:
    """Of equal cells, the first one wins."""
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
