"""The course of one fit: loading, the search, the verdict, and the way back to the data's units."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from outvote.consensus import streaming
from outvote.consensus.ambiguity import find_twin
from outvote.consensus.contract import Family, Frame
from outvote.consensus.degeneracy import is_left_open, stands_off_simpler
from outvote.consensus.formulas import compiled
from outvote.consensus.noise import INLIER_SHARE, gaussian_quantile
from outvote.consensus.routine import LEFT_OPEN, SETTLED, UNSETTLED, settle
from outvote.consensus.search import Limits, Search
from outvote.consensus.strategy import confidence_reached
from outvote.consensus.streaming import distances, load
from outvote.consensus.uncertainty import Curvature
from outvote.consensus.workspace import CAPACITY, PROGRESS_INDEX, Workspaces
from outvote.fitting.arguments import Options
from outvote.fitting.classical.methods import named_search
from outvote.fitting.result import Fit, Status
from outvote.fitting.verdict import explain, explain_shortage, too_few_to_verify

GUIDED_ECONOMY = 4  # matches that come with a quality give a model early or not at all
SHARPER = 3.0  # times less noise, with which a search in a second frame overrules the first
EXPLAINED_SHARE = 0.75  # of a failed model's support beyond chance, that a simpler model must have to replace it

LOPSIDED = PROGRESS_INDEX["lopsided"]
REPORTED = itemgetter(*map(PROGRESS_INDEX.get, ("threshold", "sigma", "samples", "odds", "final_core", "final_cutoff")))


class Estimation:
    """One family on checked data."""

    covariance: np.ndarray | None = None  # in place of the one that the data alone give
    remark = ""  # for the end of the reason
    is_routine = True  # until someone asks for `search`

    def __init__(
        self,
        family: Family[Any],
        arrays: Sequence[np.ndarray],
        quality: np.ndarray | None,
        options: Options,
        pool: Workspaces,
        deadline: float | None = None,
        frame: Frame | None = None,
    ) -> None:
        self.family, self.arrays, self.quality, self.options, self.pool = family, arrays, quality, options, pool
        if deadline is None:
            deadline = time.perf_counter() + options.time_limit if options.time_limit else math.inf
        self.deadline, self.threshold, is_default = deadline, options.threshold, options.method == "auto"
        if options.sigma:
            self.threshold = options.sigma * gaussian_quantile(family.codimension, INLIER_SHARE)
        guided = quality is not None and family.paired_from and is_default
        self.budget = options.max_iterations or (family.budget // GUIDED_ECONOMY if guided else family.budget)

        self.code = code = family.code or compiled(family)
        self.columns = columns = family.columns(arrays)
        self.space, self.part, self.near, self.spare = space, _, _, _ = pool.borrow_several(4)
        self.count = load(space, code.record, columns, quality, options.seed, self.threshold or 0.0, is_default, frame)
        self.frame = frame = Frame(space.center[: code.width].copy(), space.scale[: code.width].copy())
        self.unit = frame.scale.item(code.residual_column)
        if code.known_count:
            space.known[: code.known_count] = family.known(frame)
        if family.simpler is not None and (known := family.simpler.known(frame)):
            space.simpler_known[: len(known)] = known

        if (not is_default or options.sampler != "auto") and self.count >= family.sample_size:
            self.search = named_search(self, self.search)

    @cached_property
    def search(self) -> Search:
        """The search, step by step."""
        self.is_routine, kind = False, self.family.search or Search
        limits = Limits(
            self.options.confidence, self.budget, self.deadline, self.threshold and self.threshold / self.unit
        )
        return kind(self.family, self.space, self.count, self.near, self.spare, limits, begun=True)

    def prior_cost(self, vector: np.ndarray) -> float:
        """Minus the log of a hypothesis's probability before the data."""
        return 0.0

    def run(self, start: Any = None) -> Fit[Any]:
        """Search, beginning with the model `start` if there is one, and judge what was found."""
        result = self._search_and_judge(start)
        if result.status == "ok" and not self.space.progress[LOPSIDED]:
            return result
        if not self.search.improves or self.count <= self.family.sample_size:
            return result
        if frame := streaming.second_frame(self.space, self.count, self.frame, self.family.units):
            again = type(self)(self.family, self.arrays, self.quality, self.options, self.pool, self.deadline, frame)
            second = again._search_and_judge(None)
            if second.sigma < result.sigma / SHARPER if result else second:
                return second
        return result

    def _search_and_judge(self, start: Any) -> Fit[Any]:
        family, outcome = self.family, UNSETTLED
        if self.count < family.sample_size:
            return self._without_model(explain_shortage(family, self.count, self._count_unusable()))
        if self.is_routine and start is None and family.search is None and self.deadline == math.inf:
            handles = self.space.handle, self.part.handle, self.near.handle, self.spare.handle
            outcome = settle(*handles, self.code.records, self.budget, self.options.confidence)
            if outcome == SETTLED:
                return self.result("ok")
        search = self.search
        if outcome == UNSETTLED:
            if start is not None:
                search.offer(family.from_model(start, self.frame))
            search.run()
            if not search.band:
                return self._without_model(explain("no_model", family, 0, len(self.arrays[0]), self._count_unusable()))
            search.finish()
            if not search.significant and (too_few_to_verify(search) or self._answers_anyway()):
                return self.result("unverified")
            if search.significant and not search.determined:
                return self.result("degenerate")
            simpler = self._simpler_within() if search.significant else self._simpler_instead()
        else:
            simpler = self._fit_base() if outcome == LEFT_OPEN else None
        if simpler is not None and simpler.model is not None:
            return self.result("degenerate", simpler)
        if simpler is not None or not search.significant:
            return self.result("no_model")
        twin = find_twin(search, self.part) if family.twin_size and search.improves else None
        return self.result("ok") if twin is None else self.result("degenerate", twin=family.to_model(twin, self.frame))

    def _answers_anyway(self) -> bool:
        """A named method's failure is shown, as long as there was something to find."""
        return self.search.always_answers or (
            self.options.method != "auto" and bool(self.with_defaults(threshold=None, sigma=None))
        )

    def with_defaults(self, **changes: Any) -> Fit[Any]:
        """The same data, fitted by the default method."""
        return self._other(self.family, **changes).run()

    def residuals_of(self, vector: np.ndarray) -> np.ndarray:
        """Of all the caller's rows, for any model's vector."""
        space, best = self.search.space, self._best()
        space.best[: len(best)] = vector
        residuals = distances(space, self.columns, self.unit, 0.0)[0]
        space.best[: len(best)] = best
        return residuals

    def _best(self) -> np.ndarray:
        return self.search.space.best[: self.family.size].copy()

    def _other(self, family: Family[Any], **changes: Any) -> "Estimation":
        options = replace(self.options, method="auto", sampler="auto", prior=None, **changes)
        return Estimation(family, self.arrays, self.quality, options, self.pool, self.deadline)

    def _simpler_within(self) -> Fit[Any] | None:
        """The fit of a simpler model, if that is all that the inliers determine."""
        return self._fit_base() if is_left_open(self.search, self.part) else None

    def _fit_base(self) -> Fit[Any]:
        simpler: Any = self.family.simpler
        return self._fit_simpler(simpler, simpler.to_model(self.part.base[: simpler.size], self.frame))

    def _simpler_instead(self) -> Fit[Any] | None:
        """A simpler model is easier to find and to prove. It may lead to the richer one, or be all there is."""
        simpler, search, part = self.family.simpler, self.search, self.part
        if simpler is None or not search.improves:
            return None
        result = self._fit_simpler(simpler, None)
        if bool(simpler.paired_from) != bool(self.family.paired_from):
            # It fits however the rows are paired, so it counts only if it leaves the richer one nothing to go on.
            return result if result and result.inliers.mean() >= EXPLAINED_SHARE else None
        excess = search.found.support / search.count - search.found.chance
        if not result or result.inliers.mean() < EXPLAINED_SHARE * excess:
            return None
        part.adopt(compiled(simpler).settings, simpler.known(self.frame))
        part.best[: simpler.size] = simpler.from_model(result.model, self.frame)
        stands = stands_off_simpler(search, part, result.threshold / self.unit)
        return None if stands and search.significant else result

    def _fit_simpler(self, simpler: Family[Any], start: Any) -> Fit[Any]:
        limits, estimation = self.search.limits, self._other(simpler)
        estimation.search.limits.samples = min(simpler.budget, limits.samples)
        return estimation.run(start)

    def result(self, status: Status, simpler: Fit[Any] | None = None, twin: Any = None) -> Fit[Any]:
        """The search's best model, measured on all the caller's rows."""
        family, space, rows, unit = self.family, self.space, len(self.arrays[0]), self.unit
        improves = self.is_routine or self.search.improves
        if rows > CAPACITY and status == "ok" and improves:
            reach = self.search.final_reach
            self.search.record_refinement(reach, streaming.refine_on_all(space, self.columns, reach, family.freedoms))
        threshold, sigma, samples, odds, core, cutoff = REPORTED(space.progress)
        threshold, sigma = self.threshold or threshold * unit, self.options.sigma or sigma * unit
        residuals, inliers, unusable = distances(space, self.columns, unit, threshold)
        if simpler is not None and inliers < EXPLAINED_SHARE * np.count_nonzero(simpler.inliers):
            inliers = 0  # exactly degenerate data leave a solver with rounding errors
        reason = explain(status, family, inliers, rows, unusable, self.remark, twin is not None)
        if status == "no_model":
            return self._without_model(reason)
        vector = space.best[: family.size].copy()
        uncertainty: Any = self.covariance
        if uncertainty is None:
            normal = space.final_normal[: self.code.normal_equations.sum_count].copy()
            uncertainty = Curvature(family, self.frame, vector, normal, sigma / unit, (core, cutoff), improves)
        model = family.to_model(vector, self.frame)
        confidence = confidence_reached(odds, samples) if self.is_routine else self.search.confidence
        return Fit(
            status, reason, model, residuals, threshold, sigma, int(samples), confidence, simpler, uncertainty, twin
        )

    def _without_model(self, reason: str) -> Fit[Any]:
        residuals, search = np.full(len(self.arrays[0]), np.inf), self.search
        return Fit("no_model", reason, None, residuals, 0.0, math.nan, search.samples, 0.0)

    def _count_unusable(self) -> int:
        return int(np.count_nonzero(~streaming.finite_rows(self.columns)))
