"""How much of a circle or an ellipse its points cover."""

import math
from typing import Any

import numpy as np

from outvote._jit import subkernel
from outvote.hough.edgels.grid import WEIGHT, Grid
from outvote.hough.edgels.suppression import NORMAL_X, NORMAL_Y, X, Y
from outvote.hough.least_squares import clear
from outvote.imaging.gradients import half_turn_angle
from outvote.imaging.sampling import clamp

# Parts of a turn in which coverage is counted, so that a polygon's normals miss most. Sparse points get half.
SECTORS = 32
# A point counts this times its weight, up to 1. So a crisp ring beats a loose one.
FULL_CREDIT = 1.5
# The share of their mean number that sparse points must reach to cover a sector.
EVENNESS = 0.7
# The share of the whole outline that must show. A shorter arc does not fix the radius.
LEAST_ARC = 0.2
COSINES, SINES = (function(np.arange(2 * SECTORS) * math.pi / SECTORS) for function in (np.cos, np.sin))


@subkernel
def sector_of(x: float, y: float, sectors: int) -> int:
    """Which of some equal sectors a direction lies in."""
    half_turns = half_turn_angle(x, y) * (1 / math.pi) + (y < 0)
    return int(clamp(half_turns * (sectors // 2), sectors - 1.0))


@subkernel
def coverage(grid: Grid, count: int, support: int, conic: Any, width: float, height: float, scratch: Any) -> float:
    """The share of the visible outline that the weighted points cover, both by their places and by their normals.

    A polygon's sides may follow a circle for much of the way, but their normals take only a few directions.
    """
    x, y, xx, xy, yy = conic
    by_place, by_normal, lengths = scratch[0], scratch[1], scratch[2]
    on_curves = 0
    for place in range(0 if grid.oriented else count):
        point = grid.points[grid.near[place]]
        on_curves += grid.measures[WEIGHT, place] > 0 and (point[NORMAL_X] != 0 or point[NORMAL_Y] != 0)
    sparse = not grid.oriented and 2 * on_curves < support
    sectors = SECTORS // 2 if sparse else SECTORS
    # The map [[a, b], [0, c]] takes the conic to the unit circle, where sectors are even.
    a = math.sqrt(xx)
    b, c = xy / a, math.sqrt(yy - xy * xy / xx)
    clear(scratch)
    for place in range(count):
        if grid.measures[WEIGHT, place] > 0:
            point = grid.points[grid.near[place]]
            u, v = a * (point[X] - x) + b * (point[Y] - y), c * (point[Y] - y)
            normal_u, normal_v = point[NORMAL_X] * c, point[NORMAL_Y] * a - point[NORMAL_X] * b
            outward, sector = normal_u * u + normal_v * v, sector_of(u, v, sectors)
            credit = min(FULL_CREDIT * grid.measures[WEIGHT, place], 1.0)
            by_place[sector] += credit
            by_normal[sector_of(normal_u * outward, normal_v * outward, sectors) if outward else sector] += credit
    whole, occupied = 0.0, 0
    for sector in range(sectors):
        half_sectors = (2 * sector + 1) * (SECTORS // sectors)
        u, v = COSINES[half_sectors], SINES[half_sectors]
        # Thinning leaves a point for each step along the nearer axis.
        length = max(abs(v + b * u / c) / a, abs(u) / c) * 2 * math.pi / sectors
        inside = 0 < x + (u - b * v / c) / a < width - 1 and 0 < y + v / c < height - 1
        lengths[sector], whole, occupied = length * inside, whole + length, occupied + (by_place[sector] > 0)
    density = min(EVENNESS * support / occupied / (whole / sectors), 1.0) if sparse else 1.0
    visible = placed = turned = 0.0
    for sector in range(sectors):
        expected = density * lengths[sector]
        visible, placed = visible + expected, placed + min(by_place[sector], expected)
        turned += min(by_normal[sector], expected)
    covered = min(placed, turned)
    return covered / visible if covered > LEAST_ARC * density * whole else 0.0
