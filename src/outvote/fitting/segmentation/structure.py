"""One structure: a model with noise of its own, and how much better than chance it explains each point."""

import math
from dataclasses import dataclass, field

import numpy as np

from outvote._jit import kernel, stage, subkernel
from outvote.consensus.data.loading import mismatch
from outvote.consensus.judging.ladder import RESOLUTION
from outvote.consensus.randomness import reserve_random, scramble
from outvote.consensus.searching.hypotheses import sample_round
from outvote.consensus.searching.refinement import POLISH_STRETCH, climb
from outvote.consensus.searching.scoring import measure
from outvote.consensus.workspace import ERROR, VOTE, Handle, Job, copy, gather_columns
from outvote.fitting.segmentation.kinds import TAIL, Kind

FAR = 1e4  # a squared distance, in frame units, beyond which nothing counts
LEAST_VOTE = 0.1  # of a point, for it to take part in a structure's refinement
REFIT_POINTS = 256
REFIT_TOLERANCE = 0.01  # bits for each point
RESTART_WIDENING = 25.0  # of the core, so that a rough model feels the points that it misses


@dataclass(eq=False, slots=True)
class Structure:
    """`core` is a squared distance in frame units. Shares, votes and odds have one float32 for each point."""

    kind: Kind
    model: np.ndarray
    core: float
    refusals: dict["Structure", list[int]] = field(default_factory=dict)  # see `revision.merge`

    def weigh(self, odds: np.ndarray) -> None:
        """Write each point's likelihood, over that of an outlier."""
        weigh(self.kind.space.handle, self.model, self.core, self.kind.peak(self.core), odds)

    def errors(self) -> np.ndarray:
        """Each point's squared distance, valid until the next call on any structure of this kind."""
        _measure(self.kind.space.handle, self.model)
        return self.kind.space.table[ERROR, : self.kind.count]

    def refit(self, shares: np.ndarray) -> None:
        """Move the model and its noise towards the points, each as far as it belongs here."""
        core = refit(*self.kind.handles, self.model, self.core, shares)
        self.core = self.kind.given_core or core

    def rival(self, kind: Kind, votes: np.ndarray, core: float) -> "Structure":
        """The best model of `kind` for points with these votes, from fresh samples and from this model."""
        model = self.model.copy() if kind is self.kind else np.full(kind.family.size, np.nan)
        core *= (self.kind.unit / kind.unit) ** 2
        _restart(*kind.handles, model, core, votes, kind.samples)
        return Structure(kind, model, core)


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
def _measure(handle: Handle, model: np.ndarray) -> None:
    measure(handle[0], model, handle[0].table, handle[0].count)


@stage
def weigh(handle: Handle, model: np.ndarray, core: float, peak: float, odds: np.ndarray) -> None:
    """`Structure.weigh`, for kernels."""
    job = handle[0]
    measure(job, model, job.table, job.count)
    odds_of(job.table[ERROR][: job.count], job.family.codimension, core, peak, odds)


@subkernel
def take_members(near: Job, job: Job, shares: np.ndarray, least: float, limit: int) -> int:
    """Give `near` the job's family, and its first `limit` points with a share above `least`, as their votes."""
    count = 0
    for column in range(job.count):
        near.order[np.uint64(count)] = column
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


@subkernel
def aim(job: Job, core: float, cutoff: float) -> None:
    """Score at these squared distances, with each point counting for its vote."""
    job.reach[0], job.reach[1], job.reach[2] = core, cutoff, 1.0


@stage
def refit(handle: Handle, spare: Handle, model: np.ndarray, core: float, shares: np.ndarray) -> float:
    """`Structure.refit`, for kernels. Returns the new core."""
    near = spare[0]
    count = take_members(near, handle[0], shares, LEAST_VOTE, REFIT_POINTS)
    copy(near.best, model, len(model))
    aim(near, core, FAR)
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
    aim(near, 4 * core, 1000 * core)
    sample_round(spare, samples // 2, 2)
    copy(near.shortlist[2], model, len(model))
    for start in range(3):
        if start == 2 or near.shortlist_scores[start] > 0:
            copy(near.best, near.shortlist[start], len(model))
            for narrow in range(2):
                aim(near, core if narrow else RESTART_WIDENING * core, FAR)
                climb(near, 4, REFIT_TOLERANCE * count, POLISH_STRETCH)
            if near.best_score > best:
                best = near.best_score
                copy(model, near.best, len(model))
