"""Rows pile up where a sensor sticks, clips or fails: on one value of a column, or in one tight clump.

Such a minority is so sharp that it would outscore the real structure, or bend it. So a fit first leaves it out.
"""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.data.framing import quantile
from outvote.consensus.data.grid import GRID_POINTS, count_at_level
from outvote.consensus.data.loading import gather_data
from outvote.consensus.state import PointSet, Workspace
from outvote.spatial.distances import squared_distances

# A pile has this many times the rows that there are beside it, or around a typical point.
PILE_CONTRAST = 5
# A stuck value holds at least this share of the rows. Fewer hardly move a model.
STUCK_SHARE = 0.03
# The points of a clump are within this many frame units of each other,
CLUMP_RADIUS = 1 / 24
# and it has at least this many of those that are compared. An even line has three.
LEAST_CLUMP = 7


@stage
def set_piles_aside(space: Workspace) -> None:
    """Take the piled rows out of the data. Their origins follow those of the points that stay."""
    data, progress = space.data, space.progress
    progress.largest_pile = max(_find_stuck_values(data), _find_clump(data))
    if not progress.largest_pile:
        return
    origins, piled, kept, count = data.origins, data.scratch.columns, 0, data.count
    for column in range(count):
        origins[kept] = piled[column - kept] = origins[column]
        kept += not is_piled(data, column)
    for index in range(count - kept):
        origins[kept + index] = piled[index]
    progress.piled = count - kept
    gather_data(space, kept)


@subkernel
def is_piled(points: PointSet, column: int) -> bool:
    """Say whether a point holds a stuck value, or is in the clump."""
    is_stuck, squared_distance = False, 0.0
    for row in range(points.family.width):
        is_stuck |= points.coordinates[row, column] == points.grid.commonest[row]
    for row in range(points.family.places[0, 1]):
        squared_distance += (points.coordinates[row, column] - points.grid.clump[row]) ** 2
    return is_stuck or squared_distance < (2 * CLUMP_RADIUS) ** 2


@subkernel
def _find_stuck_values(points: PointSet) -> int:
    """Forget the commonest values that are not stuck. Return the most rows that one of the others has."""
    commonest, most = points.grid.commonest, 0
    for row in range(points.family.width):
        equal = beside = 0
        if points.family.units[row] == 0 and not math.isnan(commonest[row]):
            equal, beside, _ = count_at_level(points.coordinates[row][: points.count], commonest[row])
        if max(PILE_CONTRAST * max(beside, 1), STUCK_SHARE * points.count) <= equal < points.count / 2:
            most = max(most, equal)
        else:
            commonest[row] = np.nan
    return most


@subkernel
def _find_clump(points: PointSet) -> int:
    """Record the centre of a clump, or NaN. Return about how many rows it has."""
    family, count, centre = points.family, min(points.count, GRID_POINTS), 0
    points.grid.clump[:] = np.nan
    if len(family.places) > 1 or family.is_cluster:  # matches to one place are limited anyway
        return 0
    place, distances, crowds = (
        points.coordinates32[: family.places[0, 1]],
        points.scratch.values32[0][:count],
        points.scratch.values,
    )
    for index in range(count):
        squared_distances(place, index, place, 0, distances)
        crowd = 0
        for other in range(count):
            crowd += distances[other] < np.float32(CLUMP_RADIUS**2)
        crowds[index] = crowd
        centre = index if crowd > crowds[centre] else centre
    largest = crowds[centre]
    if not LEAST_CLUMP <= largest < count / 2 or largest < PILE_CONTRAST * quantile(crowds, count, 0.3):
        return 0
    for row in range(family.width):
        points.grid.clump[row] = points.coordinates[row, centre]
    return int(largest * points.count / count)
