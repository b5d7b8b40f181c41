"""One structure: a model with noise of its own, and how much better than chance it explains each point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import digamma

from outvote._jit import kernel, subkernel
from outvote.consensus.hypotheses import sample_round
from outvote.consensus.loading import mismatch
from outvote.consensus.noise import INLIER_SHARE, RESOLUTION, gaussian_quantile, survey
from outvote.consensus.randomness import reserve_random, scramble
from outvote.consensus.refinement import POLISH_STRETCH, climb
from outvote.consensus.scoring import measure
from outvote.consensus.significance import is_significant, log_false_alarms
from outvote.consensus.strategy import LEAST_CORE
from outvote.consensus.workspace import BATCH, ERROR, VOTE, Handle, Job, copy, gather_columns
from outvote.fitting.estimation import Estimation
from outvote.fitting.selection.gric import parameter_cost, structure_cost

# Residuals follow Student's t with two degrees of freedom, whose tail is as heavy as real ones are. Its log
# density is the engine's score, with `core` for the squared distance at which the score bends.
TAIL = 2.0
HIGHEST_ODDS = 1e25  # float32 must hold sums of them
FAR = 1e4  # a squared distance, in frame units, beyond which nothing counts
THICK = 1 / 25  # a width, in frame units, at which dense clutter can pass for a structure
MOST_CHANCE = 0.2  # that a band holds an outlier; a structure any thicker is only a region

WORKING_POINTS = 2048  # a structure that holds 1% of the data still has twenty
LEAST_SHARE = 0.1  # of a point, for it to take part in a structure's refinement
REFIT_POINTS = 256
REFIT_TOLERANCE = 0.01  # bits for each point
RESTART_WIDENING = 25.0  # of the core, so that a rough model feels the points that it misses


class Kind:
    """A family, with the points in a workspace of its own. Each kind in `kinds_of` has them in the same order."""

    def __init__(self, estimation: Estimation, count: int, first: Estimation, least: Any) -> None:
        self.estimation, self.family, self.count = estimation, estimation.family, count
        search, codimension = estimation.search, estimation.family.codimension
        self.space, self.near, self.spare = search.space, search.near, search.spare
        self.handles = self.space.handle, self.near.handle
        _gather(self.space.handle, self.space.handle, first.search.space.job["order"], count)
        self.samples = max(2 * BATCH, 2 << min(self.family.sample_size, 8))
        self.cost = parameter_cost(self.family, count) / 2  # of one more structure, in nats
        self.given_core = None
        if estimation.threshold:
            sigma = estimation.threshold / estimation.unit / gaussian_quantile(codimension, INLIER_SHARE)
            self.given_core = TAIL * sigma**2
        # Against points that fill the frame, a further constraint would pay so well that any curved surface broke
        # into flat pieces. It earns what GRIC grants it, beyond the `least` constrained family in the list.
        self.exponent, self.unit = least.codimension, estimation.unit / first.unit
        self.height = (
            math.gamma((TAIL + self.exponent) / 2) / math.gamma(TAIL / 2) * (4 / math.pi) ** (self.exponent / 2)
        )
        saving = (structure_cost(least) - structure_cost(self.family)) / 2
        self.height *= math.exp(saving + _mean_falloff(codimension) - _mean_falloff(self.exponent))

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
        width = max(math.sqrt(core) * self.unit, LEAST_CORE)
        return min(self.height / width**self.exponent, HIGHEST_ODDS)


def kinds_of(estimations: Sequence[Estimation]) -> list[Kind]:
    """Prepare freshly loaded estimations, all of the same rows, to compete."""
    first, least = estimations[0], min((each.family for each in estimations), key=lambda family: family.codimension)
    return [Kind(each, min(first.search.count, WORKING_POINTS), first, least) for each in estimations]


def _mean_falloff(codimension: int) -> float:
    """How far below its peak the log density of a typical member is."""
    return (TAIL + codimension) / 2 * float(digamma((TAIL + codimension) / 2) - digamma(TAIL / 2))


@dataclass(eq=False, slots=True)
class Structure:
    """`core` is a squared distance in frame units. Shares, votes and odds have one float32 for each point."""

    kind: Kind
    model: np.ndarray
    core: float
    refusals: dict["Structure", list[int]] = field(default_factory=dict)  # see `revision.merge`

    def weigh(self, odds: np.ndarray) -> None:
        """Write each point's likelihood, over that of an outlier."""
        _weigh(self.kind.space.handle, self.model, self.core, self.kind.peak(self.core), odds)

    def refit(self, shares: np.ndarray) -> None:
        """Move the model and its noise towards the points, each as far as it belongs here."""
        core = _refit(*self.kind.handles, self.model, self.core, shares)
        self.core = self.kind.given_core or core

    def rival(self, kind: Kind, votes: np.ndarray, core: float) -> "Structure":
        """The best model of `kind` for points with these votes, from fresh samples and from this model."""
        model = self.model.copy() if kind is self.kind else np.full(kind.family.size, np.nan)
        core *= (self.kind.unit / kind.unit) ** 2
        _restart(*kind.handles, model, core, votes, kind.samples)
        return Structure(kind, model, core)

    def is_significant(self, among: np.ndarray, around: bool = False) -> bool:
        """Whether its support is beyond chance, among the points with a share above one half.

        With `around`, no band counts that is much wider than its own: it would be another structure's.
        """
        kind, size = self.kind, self.kind.family.sample_size
        if _take_for_survey(*kind.handles, self.model, among) <= size:
            return False
        found = survey(kind.near, size, 3 * math.sqrt(self.core) if around else math.inf)
        sharp = found.chance < MOST_CHANCE and (kind.given_core is not None or self.core < (2 * found.band) ** 2)
        return sharp and self._stands_out() and is_significant(kind.near, kind.spare, found, size)

    def _stands_out(self) -> bool:
        """Whether the points just surveyed crowd a thick band more than the next one; further flanks leave the data."""
        if self.core < THICK**2 or self.kind.given_core:
            return True
        family, errors = self.kind.family, self.kind.near.table[ERROR, : self.kind.near.job["count"]]
        inner, outer = (float(np.count_nonzero(errors < self.core * widths**2)) for widths in (2, 4))
        thin = (4 * self.core) ** (family.codimension / 2) < 1.5 * MOST_CHANCE
        return thin and log_false_alarms(inner, outer, 0.5**family.codimension, family.sample_size, 1) < 0


@kernel
def _gather(handle: Handle, origin: Handle, order: np.ndarray, count: int) -> None:
    job = handle[0]
    copy(job.order, order, count)
    gather_columns(job, origin[0].source, count)


@kernel
def odds_of(errors: np.ndarray, codimension: int, core: float, peak: float, odds: np.ndarray) -> None:
    """From squared distances to the likelihood of a member, over that of an outlier."""
    for index in range(len(errors)):
        falloff = np.float32(core) / np.float32(core + errors[index]) if errors[index] < FAR else np.float32(0)
        value = np.float32(peak) * falloff * (math.sqrt(falloff) if codimension % 2 else np.float32(1))
        odds[index] = value * falloff if codimension > 1 else value
    for _ in range(codimension // 2 - 1):
        for index in range(len(errors)):
            odds[index] *= core / (core + errors[index]) if errors[index] < FAR else 0.0


@kernel
def _weigh(handle: Handle, model: np.ndarray, core: float, peak: float, odds: np.ndarray) -> None:
    job = handle[0]
    measure(job, model, job.table, job.count)
    odds_of(job.table[ERROR][: job.count], job.family.codimension, core, peak, odds)


@subkernel
def take_members(near: Job, job: Job, shares: np.ndarray, least: float, limit: int) -> int:
    """Give `near` the job's family, and its first `limit` points with a share above `least`, as their votes."""
    count = 0
    for column in range(job.count):
        near.order[count] = column
        count += shares[column] > least
        if count == limit:
            break
    near.family, near.random_state = job.family, scramble(reserve_random(job, 1))
    copy(near.known, job.known, job.family.known_count)
    gather_columns(near, job.table, count)
    for index in range(count):
        near.table32[VOTE, index] = near.table[VOTE, index] = shares[near.order[index]]
    return count


@kernel
def take_for_search(handle: Handle, spare: Handle, among: np.ndarray) -> int:
    """Give `spare` the points with a share above one half, as if they had been loaded by themselves."""
    near = spare[0]
    count = take_members(near, handle[0], among, 0.5, handle[0].count)
    for index in range(count):
        near.table32[VOTE, index] = near.table[VOTE, index] = 1.0
    mismatch(near)
    return count


@kernel
def _take_for_survey(handle: Handle, spare: Handle, model: np.ndarray, among: np.ndarray) -> int:
    copy(spare[0].best, model, len(model))
    return take_for_search(handle, spare, among)


@subkernel
def _aim(job: Job, core: float, cutoff: float) -> None:
    job.reach[0], job.reach[1], job.reach[2] = core, cutoff, 1.0


@kernel
def _refit(handle: Handle, spare: Handle, model: np.ndarray, core: float, shares: np.ndarray) -> float:
    near = spare[0]
    count = take_members(near, handle[0], shares, LEAST_SHARE, REFIT_POINTS)
    copy(near.best, model, len(model))
    _aim(near, core, FAR)
    climb(near, 2, REFIT_TOLERANCE * count, POLISH_STRETCH)
    copy(model, near.best, len(model))
    measure(near, model, near.table, count)
    return _fit_core(near, _fit_core(near, core))


@subkernel
def _fit_core(job: Job, core: float) -> float:
    """A step towards the most likely noise (Kent, Tyler and Vardi 1994), with what the model has absorbed."""
    members = weights = total = 0.0
    for column in range(job.count):
        error = job.table[ERROR, column] if job.table[ERROR, column] < FAR else FAR
        weight = job.table[VOTE, column] / (core + error)
        members, weights, total = members + job.table[VOTE, column], weights + weight, total + weight * error
    observations = members * job.family.codimension
    inflation = observations / max(observations - job.family.freedoms, 1.0)
    fitted = TAIL * total / (job.family.codimension * weights) * inflation
    return min(fitted, FAR) if fitted > RESOLUTION**2 else RESOLUTION**2


@kernel
def _restart(handle: Handle, spare: Handle, model: np.ndarray, core: float, votes: np.ndarray, samples: int) -> None:
    near, best = spare[0], 0.0
    count = take_members(near, handle[0], votes, 0.0, REFIT_POINTS)
    if count < near.family.sample_size:
        return
    _aim(near, 4 * core, 1000 * core)
    sample_round(spare, samples // 2, 2)
    copy(near.shortlist[2], model, len(model))
    for start in range(3):
        if start == 2 or near.shortlist_scores[start] > 0:
            copy(near.best, near.shortlist[start], len(model))
            for stage in range(2):
                _aim(near, core if stage else RESTART_WIDENING * core, FAR)
                climb(near, 4, REFIT_TOLERANCE * count, POLISH_STRETCH)
            if near.best_score > best:
                best = near.best_score
                copy(model, near.best, len(model))


@kernel
def sample_patch(
    handle: Handle, spare: Handle, model: np.ndarray, core: float, cutoff: float, votes: np.ndarray, samples: int
) -> bool:
    """Write the best of so many samples from the points that have votes, and leave their errors in `spare`."""
    near = spare[0]
    count = take_members(near, handle[0], votes, 0.0, handle[0].count)
    _aim(near, core, cutoff)
    sample_round(spare, samples, 1)
    copy(model, near.shortlist[0], len(model))
    measure(near, model, near.table, count)
    return near.shortlist_scores[0] > 0
