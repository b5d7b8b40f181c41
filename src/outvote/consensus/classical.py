"""Searches that do what one paper says and no more. The verdict on their result is the usual one."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from outvote._jit import evaluate, kernel
from outvote.consensus import losses, scoring, streaming
from outvote.consensus.contract import Frame
from outvote.consensus.criteria import WORST, Acransac, Criterion
from outvote.consensus.formulas import compiled
from outvote.consensus.hypotheses import solve_batch
from outvote.consensus.noise import RESOLUTION, gaussian_quantile
from outvote.consensus.refinement import linearize, refine
from outvote.consensus.sampling import samples_for
from outvote.consensus.scoring import rescore, set_reach
from outvote.consensus.search import Search
from outvote.consensus.significance import is_significant
from outvote.consensus.strategy import survey_best
from outvote.consensus.workspace import BATCH, CAPACITY, ERROR, PADDING, Handle, Workspace, take

FIRST_BATCH = 8  # so that an easy problem draws about as few samples as its paper says
REWEIGHTING_ROUNDS, REWEIGHTING_STEPS = 50, 100
SETTLED = 1e-9  # of the gain, and of the scale between rounds


class PlainSearch(Search):
    """A search whose result is left as it is, unless `improves` is set."""

    improves = False
    own_band: float | None = None
    own_sigma: float | None = None

    def finish(self) -> None:
        survey_best(self.space.handle)
        if self.improves:
            super().finish()
            return
        space = self.space
        self.threshold = self.limits.threshold or max(self.own_band or self.threshold, RESOLUTION)
        self.found = self.found._replace(sigma=self.own_sigma or self.found.sigma)
        self.significant = is_significant(space, self.spare, self.found, self.family.sample_size)
        set_reach(space, self.found.core, self.found.cutoff)
        linearize(space.handle)
        self.record_refinement((self.found.core, self.found.cutoff), space.normal_equations(self.family.freedoms))

    def errors(self) -> np.ndarray:
        """Of the best model."""
        rescore(self.space.handle)
        return np.fmin(self.space.table[ERROR, : self.count], WORST)

    def minimize(self, gain: losses.Gain, core: float, cutoff: float) -> None:
        """Refine the best model under another gain than the engine's own, on all the caller's rows if known."""
        space, settings = self.space, self.space.family.copy()
        space.job["family"]["weigh"] = scoring.formulas(gain)[1].address
        space.job["family"]["errors"] = compiled(self.family).plain_errors.address
        set_reach(space, max(core, RESOLUTION), max(cutoff, RESOLUTION))
        refine(space.handle, REWEIGHTING_STEPS, SETTLED, 1.0)
        self.on_all_rows(max(core, RESOLUTION), max(cutoff, RESOLUTION))
        space.family[:] = settings

    def on_all_rows(self, core: float, cutoff: float) -> None:
        """Optional: carry a refinement beyond the loaded subset."""

    def trial_batch(self, origin: Workspace, samples: int) -> tuple[np.ndarray, np.ndarray]:
        """The solutions of fresh samples from `origin`, and their squared errors on all points."""
        errors = np.empty((samples * self.space.job["family"]["roots"], self.count + PADDING), np.float32)
        solutions = _solve_and_measure(origin.handle, self.space.handle, samples, errors)
        return origin.job["hypotheses"][:solutions, : self.family.size], errors[:solutions, : self.count]


class ClassicalSearch(PlainSearch):
    """Sample, and keep the hypothesis of least cost. `extra_cost` sees one model's vector."""

    criterion: Criterion
    extra_cost: Callable[[np.ndarray], float] | None = None
    cost = math.inf

    @property
    def confidence(self) -> float:
        return 1 - (1 - self.odds) ** self.samples

    def offer(self, model: np.ndarray) -> bool:
        errors = compiled(self.family).trial_errors(
            self.space.table[: self.family.width, : self.count], model, self.space.known
        )
        return self._compete(model[None], np.fmin(errors, WORST))

    def run(self) -> None:
        budget, needed = self.limits.samples, math.inf
        while (left := min(needed, budget) - self.samples) > 0:
            wanted = int(min(left, BATCH if self.samples else FIRST_BATCH))
            if self.sampler is not None:
                self.sampler.plan(self.space, wanted)
            self.samples += wanted
            self._compete(*self.trial_batch(self.space, wanted))
            needed = samples_for(self.odds, self.limits.confidence)
            if time.perf_counter() > self.limits.deadline:
                break
        if self.own_band is None:
            return
        if isinstance(self.criterion, Acransac) and self.cost < 0:
            self._sample_inliers(min(max(self.samples // 10, BATCH), budget - self.samples))
        if loss := self.criterion.final_loss(self.own_band):
            self.minimize(*loss)
        survey_best(self.space.handle)

    def _sample_inliers(self, samples: int) -> None:
        """ORSA's last step: once a set is meaningful, a tenth as many samples come from it alone."""
        for done in range(0, samples, BATCH):
            self.errors()
            inliers = take(self.near.handle, self.space.handle, 0.0, (self.own_band or 0.0) ** 2, CAPACITY)
            if inliers > self.family.sample_size:
                self.samples += min(BATCH, samples - done)
                self._compete(*self.trial_batch(self.near, min(BATCH, samples - done)))

    def _compete(self, hypotheses: np.ndarray, errors: np.ndarray) -> bool:
        if not len(hypotheses):
            return False
        costs, improved = self.criterion.costs(errors, self.cost), False
        for index in (
            np.flatnonzero(costs + self.criterion.least_cost < self.cost) if self.extra_cost else [costs.argmin()]
        ):
            cost = costs[index] + (self.extra_cost(hypotheses[index]) if self.extra_cost else 0)
            if cost < self.cost:
                self.cost, self.space.best[: self.family.size], improved = float(cost), hypotheses[index], True
        if improved:
            self._take_stock()
        return improved

    def _take_stock(self) -> None:
        criterion, errors = self.criterion, self.errors()
        self.own_band = criterion.band(errors)
        self.own_sigma = None if criterion.needs_scale else criterion.sigma
        inliers, chance = errors <= self.own_band**2, min(self.own_band, 1.0) ** self.family.codimension
        share = criterion.assumed_share(found := float(inliers.mean()))
        if share == found and share and self.sampler is not None:
            self.odds = self.sampler.odds(inliers, chance)
        else:
            self.odds = share**self.family.sample_size
        self.odds = min(self.odds, 1 - 1e-12)


class Baseline(PlainSearch):
    """No sampling: from the linear solution, descend on one loss over all points."""

    always_answers = True
    name: str
    given_sigma: float | None
    columns: Sequence[np.ndarray]
    frame: Frame

    def offer(self, model: np.ndarray) -> bool:
        return False

    def run(self) -> None:
        family, space, loss = self.family, self.space, losses.LOSSES[self.name]
        points = space.table[: family.width, : self.count].T
        if len(self.columns[0]) > CAPACITY and self.name == "least_squares":
            points = (
                np.hstack(self.columns)[streaming.finite_rows(self.columns)] - self.frame.center
            ) / self.frame.scale
        linear = family.linear_solution(points, space.known)
        if linear is None:  # then the start is the sample whose solution leaves the least sum of squares
            self.samples = BATCH
            hypotheses, errors = self.trial_batch(space, BATCH)
            if not len(hypotheses):
                return
            space.best[: family.size] = hypotheses[np.minimum(errors, 1e6).sum(axis=1).argmin()]
        else:
            space.best[: family.size] = np.ravel(linear)
        if linear is None or self.name != "least_squares":
            # A loss that levels off has many minima, and is customarily started from one that does not.
            for stage in dict.fromkeys(
                [losses.LOSSES["total_least_squares"], *([losses.LOSSES["huber"]] * loss.truncated), loss]
            ):
                self._reweight(stage)
        survey_best(self.space.handle)

    def _reweight(self, loss: losses.Loss) -> None:
        """Take the scale from the median error, in turns with the model, unless it is given."""
        before = 0.0
        for _ in range(REWEIGHTING_ROUNDS if loss.core != 1 else 1):
            sigma = self.given_sigma or math.sqrt(np.median(self.errors())) / gaussian_quantile(
                self.family.codimension, 0.5
            )
            if abs(sigma - before) <= 1e-4 * sigma and before:
                break
            core, before = loss.core * min(sigma, 1e3), sigma
            self.minimize(loss.gain, core, core if loss.truncated else math.inf)

    def on_all_rows(self, core: float, cutoff: float) -> None:
        if len(self.columns[0]) > CAPACITY:
            streaming.refine_on_all(self.space, self.columns, (core, cutoff), self.family.freedoms, extra_passes=12)


@kernel
def _solve_and_measure(origin: Handle, handle: Handle, samples: int, errors: np.ndarray) -> int:
    source, job = origin[0], handle[0]
    count = solve_batch(source, samples)
    evaluate(job.family.trial_errors, job.known, source.hypotheses, count, job.table32, job.count, errors, job.sums)
    for index in range(count):
        row = errors[index]
        for column in range(job.count):
            row[column] = max(row[column], np.float32(0)) if row[column] < WORST else WORST
    return count
