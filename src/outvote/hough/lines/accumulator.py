"""The polar Hough space of lines, ρ = x cos θ + y sin θ, and its peaks."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from outvote._jit import kernel, subkernel
from outvote._jit.signatures import F32_2D, F64_2D, I32_1D, I32_2D, I64_1D, U32_1D, ReadOnly
from outvote.hough.edgels.extraction import as_edges
from outvote.hough.edgels.points import Edges
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.options import Voting, as_arc, uses_gradients
from outvote.hough.peaks import checked_votes, find_peaks
from outvote.imaging.gradients import half_turn_angle

# Points whose votes for one angle are worked out together, in the first-level cache.
CHUNK = 1024
# 2³² over the golden ratio, whose multiples spread evenly and follow no pattern of an image.
GOLDEN = 2654435769
# Cells of an accumulator: one gigabyte.
MOST_CELLS = 2**28


class Peak(NamedTuple):
    """The line x cos(`angle`) + y sin(`angle`) = `distance`, with the angle in degrees."""

    angle: float
    distance: float
    votes: int


class HoughSpace(NamedTuple):
    """An accumulator as kernels see it. A point votes at `width` turns in a row, which run on past the wrap."""

    votes: I32_2D
    cells: I32_1D  # the same, flat, with a spare row for the angles out of range
    normals: F64_2D  # for each turn, cos θ and sin θ over the step of ρ,
    middles: I64_1D  # and its cell for ρ = 0
    firsts: I32_1D  # for each point, its first turn, or -1 if it does not vote
    width: int
    period: int  # rows in half a turn, of which `votes` may have only the first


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
        cast = checked_votes(self.votes, (len(self.angles), len(self.distances)))
        if min_votes is None:
            min_votes = 1 if count else (int(cast.max()) + 1) // 2
        cells = find_peaks(cast, min_votes, int(min(radius, max(cast.shape))), bool(self.wraps))[:count].tolist()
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
    found = as_edges(image)
    step = found.unit if distance_step is None else distance_step
    if not (0 < angle_step <= 180 and 0 < step < math.inf):
        raise ValueError(f"angle_step must be in (0, 180] and distance_step positive, not {angle_step} and {step}.")
    start, span = as_arc(angles, 180)
    space = cast_votes(found, found.table, uses_gradients(found, voting), start, span, angle_step, step / found.unit)
    rows, columns = space.votes.shape
    distances = (np.arange(columns) - columns // 2) * float(step)
    return Accumulator(space.votes, start + np.arange(rows) * (180 / space.period), distances, rows == space.period)


def cast_votes(
    found: Edges,
    table: np.ndarray,
    oriented: bool,
    start: float,
    span: float,
    angle_step: float,
    distance_step: float,
    sample_share: float = 1.0,
) -> HoughSpace:
    """Let the points of `table` vote: with gradients, only an even sample that is `sample_share` of them."""
    period = round(180 / angle_step)
    rows = min(math.ceil(span * period / 180 - 1e-9) + 1, period)
    columns = 2 * math.ceil(math.hypot(*found.shape) / distance_step) + 1
    if rows * columns > MOST_CELLS:
        raise ValueError(f"These steps give {rows * columns:,} cells, and the limit is {MOST_CELLS:,}.")
    spread = min(round(found.spread / angle_step), (period - 1) // 2)
    cells, firsts = np.zeros((rows + 1) * columns, np.int32), np.zeros(len(table), np.int32)
    votes, turns = cells.reshape(-1, columns)[:rows], _turns(start, rows, columns, period, spread, distance_step)
    space = HoughSpace(votes, cells, *turns, firsts, 2 * spread + 1 if oriented else rows, period)
    if oriented:
        voters = np.empty(len(table), np.uint32)
        count = _sample_voters(
            table, math.radians(start % 180), period, spread, int(sample_share * 2**32), firsts, voters
        )
        vote(space, table, voters[:count], 1)
    else:
        _vote_fully(votes, space.normals, np.array(table[:, :2].T, float, order="C"), np.empty(CHUNK, np.uint32))
    return space


@functools.lru_cache(maxsize=8)
def _turns(
    start: float, rows: int, columns: int, period: int, spread: int, distance_step: float
) -> tuple[np.ndarray, np.ndarray]:
    row = np.arange(period + 2 * spread) % period
    radians = np.radians(start + row * (180 / period))
    normals = np.column_stack([np.cos(radians), np.sin(radians)]) / distance_step
    return normals, np.minimum(row, rows) * columns + columns // 2


@kernel
def _vote_fully(votes: I32_2D, normals: F64_2D, points: F64_2D, columns: U32_1D) -> None:
    middle = np.int32(votes.shape[1] // 2)
    for first in range(0, points.shape[1], CHUNK):
        xs, ys = points[0][first : first + CHUNK], points[1][first : first + CHUNK]
        quarter = len(xs) // 4
        for row in range(len(votes)):
            cosine, sine, counts = normals[row, 0], normals[row, 1], votes[row]
            for index in range(len(xs)):
                columns[index] = np.int32(np.rint(xs[index] * cosine + ys[index] * sine)) + middle
            # Neighbours often vote for the same cell, and would wait for each other.
            for index in range(quarter):
                for part in range(4):
                    counts[columns[np.uint64(index + part * quarter)]] += 1
            for index in range(4 * quarter, len(xs)):
                counts[columns[index]] += 1


@kernel
def _sample_voters(
    table: ReadOnly[F32_2D], start: float, period: int, spread: int, quota: int, firsts: I32_1D, voters: U32_1D
) -> int:
    """List the voters, and find the first turn of each. Returns their number."""
    count = 0
    for index in range(len(table)):
        voters[np.uint64(count)], firsts[index] = index, -1
        count += index * GOLDEN % 2**32 < quota
    for index in voters[:count]:
        angle = half_turn_angle(table[index, NORMAL_X], table[index, NORMAL_Y]) - start
        turn = np.int32(angle * (period / math.pi) + (period + 0.5)) - spread
        firsts[index] = turn + period * (turn < 0) - period * (turn >= period)
    return count


@subkernel
def cell_of(normals: Any, middles: Any, turn: Any, x: float, y: float) -> Any:
    return np.uint64(middles[turn] + np.int64(np.rint(x * normals[turn, 0] + y * normals[turn, 1])))


@kernel
def vote(space: HoughSpace, table: ReadOnly[F32_2D], indices: U32_1D, amount: int) -> None:
    """Cast some points' votes, or with a negative `amount` take them back."""
    cells, normals, middles = space.cells, space.normals, space.middles
    for index in indices:
        x, y, first = table[index, X], table[index, Y], np.uint64(space.firsts[index])
        for step in range(space.width if space.firsts[index] >= 0 else 0):
            cells[cell_of(normals, middles, first + np.uint64(step), x, y)] += amount
