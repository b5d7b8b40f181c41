"""Searches that do what one paper says and no more. The verdict on their result is the usual one."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from outvote._jit import evaluate, kernel
from outvote.consensus.contract import Frame
from outvote.consensus.data import streaming
from outvote.consensus.formulas import compiled
from outvote.consensus.judging.ladder import RESOLUTION
from outvote.consensus.judging.significance import is_significant
from outvote.consensus.named import losses
from outvote.consensus.named.criteria import WORST, Acransac, Criterion, median_sigma
from outvote.consensus.searching import scoring
from outvote.consensus.searching.hypotheses import solve_batch
from outvote.consensus.searching.refinement import linearize, refine
from outvote.consensus.searching.sampling import samples_for
from outvote.consensus.searching.scoring import rescore, set_reach
from outvote.consensus.searching.search import Search
from outvote.consensus.searching.strategy import survey_best
from outvote.consensus.workspace import BATCH, CAPACITY, ERROR, PADDING, Handle, Workspace, copy, take

# Rounds are short at first, so that an easy problem draws about as few samples as its paper says.
FIRST_ROUND, LARGEST_ROUND = 8, 8 * BATCH
ERRORS_IN_ROUND = 1 << 18  # that the processor's cache holds
REWEIGHTING_ROUNDS, REWEIGHTING_STEPS = 50, 100
SETTLED_SCALE = 2e-3  # its change between rounds, which is far below its own uncertainty


class PlainSearch(Search):
    """A search whose result is left as it is, unless `improves` is set."""

    improves = False
    own_band: float | None = None
    own_sigma: float | None = None

    def finish(self) -> None:
        if self.improves:
            super().finish()
            return
        space = self.space
        self.threshold = self.limits.threshold or max(self.own_band or self.threshold, RESOLUTION)
        self.sigma = self.own_sigma or self.sigma
        found = self.found
        self.significant = is_significant(space, self.spare, found, self.family.sample_size)
        set_reach(space, found.core, found.cutoff)
        linearize(space.handle)
        self.record_refinement((found.core, found.cutoff), space.normal_equations(self.family.freedoms))

    def errors(self) -> np.ndarray:
        """Of the best model."""
        rescore(self.space.handle)
        return np.fmin(self.space.table[ERROR, : self.count], WORST)

    @contextmanager
    def scoring_by(self, gain: losses.Gain) -> Iterator[None]:
        """Refine under another gain than the engine's own, which all points take part in."""
        record, settings = self.space.job["family"], self.space.family.copy()
        record["weigh"] = scoring.formulas(gain)[1].address
        record["errors"] = compiled(self.family).plain_errors.address
        try:
            yield
        finally:
            self.space.family[:] = settings

    def minimize(self, core: float, cutoff: float, tolerance: float) -> None:
        """Refine the best model at this reach."""
        set_reach(self.space, max(core, RESOLUTION), max(cutoff, RESOLUTION))
        refine(self.space.handle, REWEIGHTING_STEPS, tolerance, 1.0)

    def trial_batch(self, origin: Workspace, samples: int) -> tuple[np.ndarray, np.ndarray]:
        """The solutions of fresh samples from `origin`, and their squared errors on all points."""
        rows, columns = samples * self.roots, -(-self.count // PADDING) * PADDING
        models, errors = np.empty((rows, self.family.size)), np.empty((rows, columns), np.float32)
        solutions = _solve_and_measure(origin.handle, self.space.handle, samples, models, errors)
        return models[:solutions], errors[:solutions]

    @cached_property
    def roots(self) -> int:
        """The solutions of a sample."""
        return int(self.space.job["family"]["roots"])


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
        largest = min(max(ERRORS_IN_ROUND // self.count // BATCH, 1) * BATCH, LARGEST_ROUND)
        while (left := min(needed, budget) - self.samples) > 0:
            wanted = int(min(left, max(self.samples // 2, BATCH), largest) if self.samples else min(left, FIRST_ROUND))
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
        if loss := self.criterion.final_loss:
            with self.scoring_by(loss.gain):
                self.minimize(self.own_band, self.own_band, loss.tolerance)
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
        found = int(np.count_nonzero(inliers)) / self.count
        share, size = criterion.assumed_share(found, chance), self.family.sample_size
        if 0 < share <= found and self.sampler is not None:
            self.odds = self.sampler.odds(inliers, chance) * (share / found) ** size
        else:
            self.odds = share**size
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
        table = space.table[: family.width, : self.count]
        if len(self.columns[0]) > CAPACITY and self.name == "least_squares":
            table = np.vstack([array.T for array in self.columns], dtype=float)
            table = table.compress(np.isfinite(table).all(axis=0), axis=1)
            table = (table - self.frame.center[:, None]) / self.frame.scale[:, None]
        linear = family.linear_solution(table.T, space.known)
        if linear is None:  # then the start is the sample whose solution leaves the least sum of squares
            self.samples = BATCH
            hypotheses, errors = self.trial_batch(space, BATCH)
            if not len(hypotheses):
                return
            space.best[: family.size] = hypotheses[np.minimum(errors[:, : self.count], 1e6).sum(axis=1).argmin()]
        else:
            space.best[: family.size] = np.ravel(linear)
        if linear is None or self.name != "least_squares":
            if loss.gain is not losses.squares:
                self._reweight(losses.LOSSES["total_least_squares"])
            if loss.truncated:  # it has many minima, and is customarily started from a loss that has one
                self._reweight(losses.LOSSES["huber"])
            self._reweight(loss, on_all_rows=len(self.columns[0]) > CAPACITY)
        survey_best(self.space.handle)

    def _reweight(self, loss: losses.Loss, on_all_rows: bool = False) -> None:
        """Take the scale from the median error, in turns with the model, unless it is given."""
        before = -1.0
        with self.scoring_by(loss.gain):
            for _ in range(REWEIGHTING_ROUNDS if loss.core != 1 else 1):
                sigma = self.given_sigma or median_sigma(self.errors(), self.family.codimension)
                if abs(sigma - before) <= SETTLED_SCALE * sigma:
                    break
                core, before = max(loss.core * min(sigma, 1e3), RESOLUTION), sigma
                reach = core, core if loss.truncated else math.inf
                self.minimize(*reach, loss.tolerance)
            if on_all_rows:
                streaming.refine_on_all(self.space, self.columns, reach, self.family.freedoms, loss.passes)


@kernel
def _solve_and_measure(origin: Handle, handle: Handle, samples: int, models: np.ndarray, errors: np.ndarray) -> int:
    source, job, total = origin[0], handle[0], 0
    for done in range(0, samples, BATCH):
        count, rows = solve_batch(source, min(BATCH, samples - done)), errors[total:]
        evaluate(job.family.trial_errors, job.known, source.hypotheses, count, job.table32, job.count, rows, job.sums)
        for index in range(count):
            copy(models[total + index], source.hypotheses[index], job.family.size)
            row = rows[index]
            for column in range(len(row)):
                row[column] = max(row[column], np.float32(0)) if (row[column] < WORST) & (column < job.count) else WORST
        total += count
    return total
