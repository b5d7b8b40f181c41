"""The kinds of model that compete for the points, and the terms on which they do."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from outvote._jit import kernel, subkernel
from outvote.consensus.judging.gaussian import INLIER_SHARE, gaussian_quantile
from outvote.consensus.searching.strategy import LEAST_CORE
from outvote.consensus.workspace import BATCH, VOTE, Handle, copy, gather_columns
from outvote.fitting.estimation import Estimation
from outvote.fitting.selection.gric import parameter_cost, structure_cost

# Residuals follow Student's t with two degrees of freedom, whose tail is as heavy as real ones are. Its log
# density is the engine's score, with `core` for the squared distance at which the score bends.
TAIL = 2.0
HIGHEST_ODDS = 1e25  # float32 must hold sums of them
WORKING_POINTS = 2048  # a structure that holds 1% of the data still has twenty


class Kind:
    """A family, with the points in a workspace of its own. Each kind in `kinds_of` has them in the same order."""

    def __init__(self, estimation: Estimation, count: int, first: Estimation, least: Any) -> None:
        self.estimation, self.family, self.count = estimation, estimation.family, count
        search, codimension = estimation.search, estimation.family.codimension
        self.space, self.near, self.spare = search.space, search.near, search.spare
        self.limits = search.limits
        self.handles = self.space.handle, self.near.handle
        _gather(self.space.handle, self.space.handle, first.search.space.job["order"], count)
        self.samples = max(2 * BATCH, 2 << min(self.family.sample_size, 8))
        self.cost = parameter_cost(self.family, count) / 2  # of one more structure, in nats
        self.given_core = 0.0  # unless the caller has fixed the noise
        if estimation.threshold:
            sigma = estimation.threshold / estimation.unit / gaussian_quantile(codimension, INLIER_SHARE)
            self.given_core = TAIL * sigma**2
        # Against points that fill the frame, a further constraint would pay so well that any curved surface broke
        # into flat pieces. It earns what GRIC grants it, beyond the `least` constrained family in the list.
        exponent, self.unit = least.codimension, estimation.unit / first.unit
        saving = (structure_cost(least) - structure_cost(self.family)) / 2
        self.density = _height(codimension, exponent) * math.exp(saving), self.unit, float(exponent)

    def move_to(self, rows: np.ndarray) -> None:
        """Work on these rows of the input from now on."""
        self.count, source = len(rows), self.near.source
        source[: self.family.width, : self.count], source[VOTE] = self.in_frame(rows).T, 1.0
        _gather(*self.handles, np.arange(self.count), self.count)

    def in_frame(self, rows: np.ndarray | slice) -> np.ndarray:
        """Rows of the input, as formulas see them."""
        center, scale = self.estimation.frame
        return (np.hstack([array[rows] for array in self.estimation.columns]) - center) / scale

    def peak(self, core: float) -> float:
        """The odds, against an outlier, of a point that lies exactly on a structure."""
        return _peak(core, self.density)


def _peak(core: float, density: tuple[float, float, float]) -> float:
    height, unit, exponent = density
    return min(height / max(math.sqrt(core) * unit, LEAST_CORE) ** exponent, HIGHEST_ODDS)


peak_odds = subkernel(_peak)


def kinds_of(estimations: Sequence[Estimation]) -> list[Kind]:
    """Prepare freshly loaded estimations, all of the same rows, to compete."""
    first, least = estimations[0], min((each.family for each in estimations), key=lambda family: family.codimension)
    return [Kind(each, min(first.search.count, WORKING_POINTS), first, least) for each in estimations]


@functools.cache
def _height(codimension: int, exponent: int) -> float:
    """At unit width, the peak that gives members the mean log density of Student's t in `exponent` dimensions."""
    student = math.gamma((TAIL + exponent) / 2) / math.gamma(TAIL / 2) * (4 / math.pi) ** (exponent / 2)
    return student * math.exp(_mean_falloff(codimension) - _mean_falloff(exponent))


def _mean_falloff(codimension: int) -> float:
    """How far below its peak the log density of a typical member is."""
    # ψ(1 + c/2) - ψ(1), which is the harmonic number of c/2, since the tail has two degrees of freedom.
    harmonic = sum(2 / twice for twice in range(codimension, 0, -2)) - codimension % 2 * math.log(4)
    return (TAIL + codimension) / 2 * harmonic


@kernel
def _gather(handle: Handle, origin: Handle, order: np.ndarray, count: int) -> None:
    job = handle[0]
    copy(job.order, order, count)
    gather_columns(job, origin[0].source, count)
