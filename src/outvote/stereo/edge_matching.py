"""Matching the edges that cross the rows of a rectified pair."""

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.hough.edgels.points import edges
from outvote.stereo.cost import described, mismatch, run_of

X, Y, ANGLE = range(3)
LEAST_CROSSING = 0.5  # the sine of an edge's angle to the rows; a flatter one has no clear place along them
MOST_TURN = 30.0  # degrees between the two views of an edge
REACH = 2  # pixels on each side over which costs are summed
MOST_MEAN_COST = 8  # of a pixel there
RATIO = 0.8  # of the best candidate's cost to the second best's


def matched_edges(left: np.ndarray, right: np.ndarray, least: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Edge points that are each other's clear best match, and whose edge goes on alike in the next row."""
    ours, theirs = _crossings(left), _crossings(right)
    row_starts = np.searchsorted(theirs[:, Y], np.arange(len(left) + 1))
    partners, suitors = np.full(len(ours), -1), np.full((2, len(theirs)), np.iinfo(np.int64).max)
    _propose(ours, theirs, row_starts, described(left), described(right), least, most, partners, suitors)
    chosen = np.flatnonzero(partners >= 0)
    chosen = chosen[suitors[1, partners[chosen]] == chosen]
    x1, x2 = ours[chosen, :ANGLE], theirs[partners[chosen], :ANGLE]
    continued = _continues(x1, x1[:, X] - x2[:, X], left.shape)
    return x1[continued], x2[continued]


def _crossings(image: np.ndarray) -> np.ndarray:
    """Where edges cross the middles of rows, in reading order."""
    found = edges(image[..., None])
    (x, y), angles = found.points.T, found.orientations
    across, rows = np.cos(np.radians(angles)), np.rint(y)
    table = np.column_stack([x - (rows - y) * np.tan(np.radians(angles)), rows, angles])
    inside = (table[:, :ANGLE] >= REACH) & (table[:, :ANGLE] <= np.subtract(image.shape[::-1], REACH + 1))
    table = table[(np.abs(across) >= LEAST_CROSSING) & inside.all(axis=1)]
    table = table[np.lexsort((table[:, X], table[:, Y]))]
    return table[np.abs(np.diff(table[:, :ANGLE], axis=0, prepend=-np.inf)).max(axis=1) > 1]


@kernel
def _propose(
    ours: np.ndarray,
    theirs: np.ndarray,
    row_starts: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    least: int,
    most: int,
    partners: np.ndarray,
    suitors: np.ndarray,
) -> None:
    """Note each left point's clear best match, and each right point's lowest cost and who offers it."""
    for index in range(len(ours)):
        x, y, best, second, partner = ours[index, X], int(ours[index, Y]), np.inf, np.inf, -1
        for other in range(row_starts[y], row_starts[y + 1]):
            turn = abs(ours[index, ANGLE] - theirs[other, ANGLE])
            if least - 1 < x - theirs[other, X] < most + 1 and min(turn, 360 - turn) <= MOST_TURN:
                cost = _window_cost(left, right, y, int(x + 0.5), int(theirs[other, X] + 0.5))
                if cost < suitors[0, other]:
                    suitors[0, other], suitors[1, other] = cost, index
                second = min(second, max(best, cost))
                if cost < best:
                    best, partner = cost, other
        if best < RATIO * second and best <= MOST_MEAN_COST * (2 * REACH + 1) ** 2:
            partners[index] = partner


@subkernel
def _window_cost(left: np.ndarray, right: np.ndarray, y: int, ours: int, theirs: int) -> int:
    cost = 0
    for row in range(y - REACH, y + REACH + 1):
        for shift in range(-REACH, REACH + 1):
            cost += int(mismatch(run_of(left, row), run_of(right, row), ours + shift, theirs + shift))
    return cost


def _continues(points: np.ndarray, shifts: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    columns, rows = np.rint(points).astype(int).T
    placed = np.full(shape, np.nan, np.float32)
    placed[rows, columns] = shifts
    beside = [placed[rows + down, columns + right] for down in (-1, 1) for right in range(-REACH, REACH + 1)]
    return (np.abs(beside - shifts) <= 1).any(axis=0)
