"""How edge points count as evidence, for the test against chance that `fit` uses."""

import math

from outvote._jit import subkernel
from outvote.consensus.significance import log_false_alarms
from outvote.hough.grid import ACROSS, WEIGHT, Grid

# An edge point agrees with a curve if their normals are this close. Jagged lines and faint edges need that much.
TOLERANCE = math.radians(20)
AGREEMENT, CHANCE_OF_AGREEMENT = math.cos(TOLERANCE), 2 * TOLERANCE / math.pi
CORRELATION = 2.5  # neighbouring edge points come from the same pixels: so many are worth one independent point


@subkernel
def significance(grid: Grid, count: int, band: float, reach: float, sample_size: int, places: int) -> float:
    """Minus the log of the false alarms, if the near points that have weight support a curve within `band`.

    Chance would scatter all `count` near points evenly over `reach` on both sides, and turn them any way. So the
    background is local, and texture needs more support than a plain wall. `places` such surroundings could be tried.
    """
    across, weights = grid.measures[ACROSS], grid.measures[WEIGHT]
    support = left = right = 0
    for place in range(count):
        support += weights[place] > 0
        left += across[place] < -band
        right += across[place] > band
    if grid.oriented:
        return oriented_significance(support, count, band / reach, sample_size, places)
    # One side may lie beyond the border of the points, so the fuller one stands for both.
    return -log_false_alarms(float(support), float(count + abs(left - right)), band / reach, sample_size, places)


@subkernel
def oriented_significance(support: int, count: int, share: float, sample_size: int, places: int) -> float:
    """The same for points with normals, each of which fixes two numbers. The band has this `share` of the area."""
    chance = share * CHANCE_OF_AGREEMENT
    return -log_false_alarms(support / CORRELATION, count / CORRELATION, chance, (sample_size + 1) // 2, places)
