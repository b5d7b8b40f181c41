"""A family's prior says which of its models are usual. It decides among models that the data hardly tell apart.

Real errors are correlated and real textures repeat, so a score is uncertain by about the root of the inliers' number.
The prior's weight follows that root. It therefore fades as the data grow.
"""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote.consensus.data.framing import FAR_OUTSIDE
from outvote.consensus.search.scoring import prior_cost
from outvote.consensus.state import PointSet, Workspace

# The most unusual model loses this many bits, times the root of the inliers' number. An inlier gains about four.
MOST_COST = 10.0
# A model with this share of that cost is two standard deviations from the usual ones.
UNUSUAL = 0.35


@subkernel
def add_prior(space: Workspace, share: float) -> None:
    """Let a share of the family's prior, if it has one, count in the data's score until the loss is set again."""
    if space.family.prior_cost:
        space.data.loss[3] = share * MOST_COST * math.sqrt(space.data.noise.support)


@subkernel
def is_ruled_out(points: PointSet, model: np.ndarray) -> bool:
    """Say whether the family has a prior, and `model` lies beyond its truncation."""
    return points.family.prior_cost != 0 and prior_cost(points, model) >= 1.0


@stage
def is_unusual(space: Workspace) -> bool:
    """Tell the family's prior where the data lie, and say whether it doubts the best model."""
    if not space.family.prior_cost:
        return False
    data, width = space.data, space.family.width
    box = data.known[space.family.known_count - 3 * width :]
    for row in range(width):
        values, low, high = data.coordinates[row], 0.0, 0.0
        for column in range(data.count):
            value = values[column] if abs(values[column]) < FAR_OUTSIDE else 0.0
            low, high = min(low, value), max(high, value)
        box[row], box[width + row], box[2 * width + row] = low, high, -space.center[row] / space.scale[row]
    return prior_cost(data, data.model) > UNUSUAL
