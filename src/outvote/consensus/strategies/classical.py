"""These strategies do what one paper says and no more. The verdict on their result is the usual one."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from outvote._jit import evaluate, kernel, stage
from outvote._jit.signatures import F32_2D, F64_2D
from outvote.consensus.data.subsets import copy, take_by_error
from outvote.consensus.formulas.traced import Compiled
from outvote.consensus.search import scoring
from outvote.consensus.search.irls import irls
from outvote.consensus.search.preemption import solve_batch
from outvote.consensus.search.refinement import record_as_refined
from outvote.consensus.state import BATCH, CAPACITY, PADDING, FamilyCode, PointSet, Workspace
from outvote.consensus.strategies.base import Problem, Strategy
from outvote.consensus.strategies.criteria import WORST, Acransac, Criterion
from outvote.consensus.strategies.samplers import Sampler
from outvote.consensus.verify.histogram import EXACT
from outvote.consensus.verify.nfa import test_best
from outvote.consensus.verify.noise import estimate_best_noise
from outvote.numerics.probability import samples_for

# The first round has this many samples, so that an easy problem draws about as few as its paper says.
FIRST_ROUND = 8
# A round has at most this many samples,
LARGEST_ROUND = 8 * BATCH
# and this many errors, which the processor's cache holds.
ERRORS_IN_ROUND = 1 << 18
# A descent on one loss takes at most this many steps.
DESCENT_STEPS = 100


class NamedStrategy(Strategy):
    """Its result is left as it is, unless the caller asks to polish it."""

    def errors(self) -> np.ndarray:
        return np.fmin(super().errors(), WORST)

    def accept(self, band: float = 0.0, sigma: float = 0.0) -> None:
        """End with the best model as it is, and with the method's own band and noise if it has them."""
        _accept(self.space, band, sigma)

    @contextmanager
    def scoring_by(self, gain: scoring.Gain) -> Iterator[None]:
        """Refine under another gain than the engine's own, in which all points take part."""
        self.data.family = _with_gain(self.problem.code, gain)
        try:
            yield
        finally:
            self.data.family = self.space.family

    def hypotheses_from(self, origin: PointSet, samples: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the solutions of fresh samples from `origin`, and their squared errors on all points."""
        rows, columns = samples * self.space.family.roots, -(-self.data.count // PADDING) * PADDING
        models, errors = np.empty((rows, self.family.size)), np.empty((rows, columns), np.float32)
        solutions = _solve_and_measure(origin, self.data, samples, models, errors)
        return models[:solutions], errors[:solutions]


class Ransac(NamedStrategy):
    """It samples, and keeps the hypothesis of least cost. `extra_cost` sees one model's vector."""

    sampler: Sampler

    def __init__(
        self, problem: Problem, sampler: Sampler, criterion: Criterion, extra_cost: Callable[[np.ndarray], float] | None
    ) -> None:
        super().__init__(problem)
        self.sampler, self.criterion, self.extra_cost = sampler, criterion, extra_cost
        self.cost, self.band = math.inf, 0.0

    @property
    def confidence(self) -> float:
        return 1 - (1 - self.progress.clean_probability) ** self.progress.samples

    def offer(self, vector: np.ndarray) -> bool:
        errors = self.problem.code.errors32(self.data.coordinates[:, : self.data.count], vector, self.data.known)
        return self._compete(vector[None], np.fmin(errors, WORST))

    def search(self) -> None:
        progress, criterion, budget, needed = self.progress, self.criterion, self.request.budget, math.inf
        largest = min(max(ERRORS_IN_ROUND // self.data.count // BATCH, 1) * BATCH, LARGEST_ROUND)
        while (left := min(needed, budget) - progress.samples) > 0:
            wanted = int(
                min(left, min(max(progress.samples // 2, BATCH), largest) if progress.samples else FIRST_ROUND)
            )
            self.sampler.plan(wanted)
            progress.samples += wanted
            self._compete(*self.hypotheses_from(self.data, wanted))
            needed = samples_for(progress.clean_probability, self.request.confidence)
            if not self.has_time():
                break
        if self.cost == math.inf:
            return
        if isinstance(criterion, Acransac) and self.cost < 0:
            self._sample_inliers(min(max(progress.samples // 10, BATCH), budget - progress.samples))
        if loss := criterion.final_loss:
            with self.scoring_by(loss.gain):
                descend(self.data, self.band, self.band, loss.tolerance)
        self.accept(self.band, 0.0 if criterion.needs_scale else criterion.sigma)

    def _sample_inliers(self, samples: int) -> None:
        """Take ORSA's last step: once a set is meaningful, a tenth as many samples come from it alone."""
        for done in range(0, samples, BATCH):
            self.errors()
            if take_by_error(self.space.local, self.data, 0.0, self.band**2, CAPACITY) > self.family.sample_size:
                self.progress.samples += min(BATCH, samples - done)
                self._compete(*self.hypotheses_from(self.space.local, min(BATCH, samples - done)))

    def _compete(self, hypotheses: np.ndarray, errors: np.ndarray) -> bool:
        if not len(hypotheses):
            return False
        costs, improved = self.criterion.costs(errors, self.cost), False
        hopeful = np.flatnonzero(costs + self.criterion.least_cost < self.cost) if self.extra_cost else [costs.argmin()]
        for index in hopeful:
            cost = costs[index] + (self.extra_cost(hypotheses[index]) if self.extra_cost else 0)
            if cost < self.cost:
                self.cost, self.data.model[: self.family.size], improved = float(cost), hypotheses[index], True
        if improved:
            self._update_stopping_rule()
        return improved

    def _update_stopping_rule(self) -> None:
        criterion, errors = self.criterion, self.errors()
        self.band = criterion.band(errors)
        inliers, chance = errors <= self.band**2, min(self.band, 1.0) ** self.family.codimension
        found = int(np.count_nonzero(inliers)) / self.data.count
        share, size = criterion.assumed_share(found, chance), self.family.sample_size
        if 0 < share <= found:
            probability = self.sampler.clean_probability(inliers, chance) * (share / found) ** size
        else:
            probability = share**size
        self.progress.clean_probability = min(probability, 1 - 1e-12)


@stage
def descend(points: PointSet, scale: float, truncation: float, tolerance: float) -> None:
    """Refine the model under a loss of this size."""
    scoring.set_loss(points, max(scale, EXACT), max(truncation, EXACT), False)
    irls(points, DESCENT_STEPS, tolerance, 1.0)


@kernel
def _accept(space: Workspace, band: float, sigma: float) -> None:
    noise = space.data.noise
    estimate_best_noise(space)
    if space.request.is_unrefined:
        noise.threshold = noise.threshold if space.request.threshold else max(band or noise.threshold, EXACT)
        noise.sigma = sigma or noise.sigma
        test_best(space)
        record_as_refined(space, noise.loss_scale, noise.truncation)


@functools.lru_cache
def _with_gain(code: Compiled, gain: scoring.Gain) -> FamilyCode:
    family = code.with_solver(code.solve, code.family.sample_size)
    family.weigh, family.errors = scoring.formulas(gain)[1].address, code.plain_errors.address
    return family


@kernel
def _solve_and_measure(origin: PointSet, data: PointSet, samples: int, models: F64_2D, errors: F32_2D) -> int:
    hypotheses, sums, total = origin.scratch.hypotheses, origin.scratch.sums, 0
    for done in range(0, samples, BATCH):
        count, rows = solve_batch(origin, min(BATCH, samples - done)), errors[total:]
        evaluate(data.family.errors32, data.known, hypotheses, count, data.coordinates32, data.count, rows, sums)
        for index in range(count):
            copy(models[total + index], hypotheses[index], data.family.size)
            row, points = rows[index], data.count
            for column in range(len(row)):
                row[column] = max(row[column], np.float32(0)) if (row[column] < WORST) & (column < points) else WORST
        total += count
    return total
