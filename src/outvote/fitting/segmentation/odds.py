"""A point's odds are the likelihood of its residual under Student's t, over that of an outlier."""

import math

import numpy as np

from outvote._jit import stage, subkernel
from outvote._jit.signatures import F32_1D, F64_1D
from outvote.consensus.estimator import FAR, LEAST_LOSS_SCALE, Workspace, squared_errors

# Odds are capped at this value, since float32 must hold sums of them.
HIGHEST_ODDS = 1e25

# The peak at unit width, the length of the family's frame unit, and the power by which the peak falls with the width.
Density = tuple[float, float, float]


def peak(squared_scale: float, density: Density) -> float:
    """Return the odds, against an outlier, of a point that lies exactly on a structure."""
    height, unit, exponent = density
    return min(height / max(math.sqrt(squared_scale) * unit, LEAST_LOSS_SCALE) ** exponent, HIGHEST_ODDS)


_peak = subkernel(peak)


@stage
def weigh(
    workspace: Workspace,
    model: F64_1D,
    squared_scale: float,
    codimension: int,
    density: Density,
    errors: F64_1D,
    odds: F32_1D,
) -> None:
    """Write each point's squared distance to a model, and its odds."""
    squared_errors(workspace, model, errors)
    odds_of(errors, codimension, squared_scale, _peak(squared_scale, density), odds)


@stage
def odds_of(errors: F64_1D, codimension: int, squared_scale: float, peak: float, odds: F32_1D) -> None:
    """Convert squared distances to the likelihood of a member, over that of an outlier."""
    for index in range(len(errors)):
        falloff = (
            np.float32(squared_scale) / np.float32(squared_scale + errors[index])
            if errors[index] < FAR
            else np.float32(0)
        )
        value = np.float32(peak) * falloff * (math.sqrt(falloff) if codimension % 2 else np.float32(1))
        odds[index] = value * falloff if codimension > 1 else value
    for _ in range(codimension // 2 - 1):
        for index in range(len(errors)):
            odds[index] *= squared_scale / (squared_scale + errors[index]) if errors[index] < FAR else 0.0
