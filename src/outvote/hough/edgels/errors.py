"""How far noise moves a fit to edge points, whose errors are not independent."""

import math

from outvote._jit import subkernel
from outvote.hough.edgels.grid import Grid
from outvote.hough.edgels.suppression import STEP_VARIANCE

# Pixels along an edge that share one error of position: the width of the Sobel operator's autocorrelation, 2√π.
ERROR_CORRELATION = 3.5
# Pixels. The deviation of a point that came without a gradient is taken to be that of rounding, until more is seen.
ROUNDING = 0.29
# The noise of the second derivative across an edge, over that of the gradient.
CURVATURE_NOISE = 1.1


@subkernel
def error_variance(
    grid: Grid, strength: float, blur: float, support: int, squares: float, batches: float, freedoms: int
) -> float:
    """The variance that independent errors would need to move a fit as much as those of an edge's points do.

    `squares` is the sum of their squared residuals, and `batches` that of the residuals' squared sums over long
    stretches, which shows a wavy outline. Few points say little, so what the image's noise predicts counts as one more.
    """
    alike, expected = 1.0, ROUNDING
    if grid.oriented:
        alike = max(ERROR_CORRELATION / grid.spacing, 1.0)
        expected = CURVATURE_NOISE * grid.noise * (blur + STEP_VARIANCE) / strength
    spare = max(support - freedoms * alike, 0.0)
    return (max(alike * squares, batches) + (alike * expected) ** 2) / (spare + alike)


@subkernel
def largest_deviation(xx: float, xy: float, yy: float) -> float:
    """The standard deviation of a position in its least certain direction, from its covariance."""
    return math.sqrt((xx + yy) / 2 + math.hypot((xx - yy) / 2, xy))
