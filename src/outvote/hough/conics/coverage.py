"""How much of a circle or an ellipse its points cover."""

import math
from typing import Any

import numpy as np

from outvote._jit import subkernel
from outvote.hough.edgels.grid import NEAR_NORMAL_X, NEAR_NORMAL_Y, NEAR_X, NEAR_Y, NORMAL_SECTOR, SECTOR, WEIGHT, Grid
from outvote.hough.least_squares import clear
from outvote.imaging.gradients import full_turn_share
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
def sector_of(x: Any, y: Any, sectors: int) -> np.float32:
    """Which of some equal sectors a direction lies in."""
    return np.floor(clamp(full_turn_share(np.float32(x), np.float32(y)) * np.float32(sectors), np.float32(sectors - 1)))


@subkernel
def _sectors_of(x: Any, y: Any, normal_x: Any, normal_y: Any, frame: Any, sectors: int) -> tuple[Any, Any]:
    """The sector of a point on the unit circle, and that of its outward normal if it has one."""
    center_x, center_y, a, b, c = frame
    u, v = a * (x - center_x) + b * (y - center_y), c * (y - center_y)
    normal_u, normal_v = normal_x * c, normal_y * a - normal_x * b
    outward, sector = normal_u * u + normal_v * v, sector_of(u, v, sectors)
    turned = sector_of(normal_u * outward, normal_v * outward, sectors)
    return sector, turned if outward else sector


@subkernel
def coverage(grid: Grid, count: int, support: int, conic: Any, width: float, height: float, scratch: Any) -> float:
    """The share of the visible outline that the weighted points cover, both by their places and by their normals.

    A polygon's sides may follow a circle for much of the way, but their normals take only a few directions.
    """
    x, y, xx, xy, yy = conic
    by_place, by_normal, lengths = scratch[0], scratch[1], scratch[2]
    measures, weights, on_curves = grid.measures, grid.measures[WEIGHT], 0
    xs, ys, normals_x, normals_y = measures[NEAR_X], measures[NEAR_Y], measures[NEAR_NORMAL_X], measures[NEAR_NORMAL_Y]
    for place in range(0 if grid.oriented else count):
        on_curves += weights[place] > 0 and (normals_x[place] != 0 or normals_y[place] != 0)
    sparse = not grid.oriented and 2 * on_curves < support
    sectors = SECTORS // 2 if sparse else SECTORS
    # The map [[a, b], [0, c]] takes the conic to the unit circle, where sectors are even.
    a = math.sqrt(xx)
    b, c = xy / a, math.sqrt(yy - xy * xy / xx)
    narrow = np.float32(x), np.float32(y), np.float32(a), np.float32(b), np.float32(c)
    places, turns = measures[SECTOR], measures[NORMAL_SECTOR]
    for place in range(count):
        places[place], turns[place] = _sectors_of(
            xs[place], ys[place], normals_x[place], normals_y[place], narrow, sectors
        )
    clear(scratch)
    for place in range(count):
        credit = clamp(FULL_CREDIT * weights[place], 1.0)
        by_place[np.uint32(places[place])] += credit
        by_normal[np.uint32(turns[place])] += credit
    whole, occupied, over_a, over_c = 0.0, 0, 1 / a, 1 / c
    for sector in range(sectors):
        half_sectors = (2 * sector + 1) * (SECTORS // sectors)
        u, v = COSINES[half_sectors], SINES[half_sectors]
        # Thinning leaves a point for each step along the nearer axis.
        length = max(abs(v + b * u * over_c) * over_a, abs(u) * over_c) * (2 * math.pi / sectors)
        column, row = x + (u - b * v * over_c) * over_a, y + v * over_c
        inside = (column > 0) & (column < width - 1) & (row > 0) & (row < height - 1)
        lengths[sector], whole, occupied = length * inside, whole + length, occupied + (by_place[sector] > 0)
    density = min(EVENNESS * support / occupied / (whole / sectors), 1.0) if sparse else 1.0
    visible = placed = turned = 0.0
    for sector in range(sectors):
        expected = density * lengths[sector]
        visible, placed = visible + expected, placed + min(by_place[sector], expected)
        turned += min(by_normal[sector], expected)
    covered = min(placed, turned)
    return covered / visible if covered > LEAST_ARC * density * whole else 0.0
