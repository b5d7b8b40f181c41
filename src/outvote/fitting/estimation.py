"""The course of one fit: loading, the search, the verdict, and the way back to the data's units."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from outvote.consensus import streaming
from outvote.consensus.ambiguity import find_twin
from outvote.consensus.contract import Family, Frame
from outvote.consensus.degeneracy import find_simpler, stands_off_simpler
from outvote.consensus.formulas import compiled
from outvote.consensus.noise import INLIER_SHARE, gaussian_quantile
from outvote.consensus.search import Limits, Search
from outvote.consensus.uncertainty import Curvature
from outvote.consensus.workspace import CAPACITY, Workspaces
from outvote.fitting.arguments import Options
from outvote.fitting.classical.methods import named_search
from outvote.fitting.result import Fit, Status
from outvote.fitting.verdict import explain, explain_shortage, too_few_to_verify

GUIDED_ECONOMY = 4  # matches that come with a quality give a model early or not at all
SHARPER = 3.0  # times less noise, with which a search in a second frame overrules the first
EXPLAINED_SHARE = 0.75  # of a failed model's support beyond chance, that a simpler model must have to replace it


class Estimation:
    """One family on checked data."""

    covariance: np.ndarray | None = None  # in place of the one that the data alone give
    remark = ""  # for the end of the reason

    def prior_cost(self, vector: np.ndarray) -> float:
        """Minus the log of a hypothesis's probability before the data."""
        return 0.0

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
        code, space, self.columns = compiled(family), pool.borrow(), family.columns(arrays)
        if deadline is None:
            deadline = time.perf_counter() + options.time_limit if options.time_limit else math.inf
        space.adopt(code.settings)
        count = streaming.load(space, self.columns, quality, options.seed, options.method == "auto", frame)
        self.frame = Frame(space.center[: code.width].copy(), space.scale[: code.width].copy())
        if len(code.known):
            space.adopt(code.settings, family.known(self.frame))
        self.unit = self.frame.scale.item(code.residual_column)
        self.threshold = options.threshold
        if options.sigma:
            self.threshold = options.sigma * gaussian_quantile(family.codimension, INLIER_SHARE)
        guided = quality is not None and family.paired_from and options.method == "auto"
        samples = options.max_iterations or (family.budget // GUIDED_ECONOMY if guided else family.budget)
        limits = Limits(options.confidence, samples, deadline, self.threshold and self.threshold / self.unit)
        self.search: Search = (family.search or Search)(family, space, count, pool.borrow(), pool.borrow(), limits)
        if (options.method != "auto" or options.sampler != "auto") and count >= family.sample_size:
            self.search = named_search(self, self.search)

    def run(self, start: Any = None) -> Fit[Any]:
        """Search, beginning with the model `start` if there is one, and judge what was found."""
        result, search = self._search_and_judge(start), self.search
        if (
            (result and not search.space.job["lopsided"])
            or not search.improves
            or search.count <= self.family.sample_size
        ):
            return result
        if frame := streaming.second_frame(search.space, search.count, self.frame, self.family.units):
            again = type(self)(
                self.family, self.arrays, self.quality, self.options, self.pool, search.limits.deadline, frame
            )
            second = again._search_and_judge(None)
            if second.sigma < result.sigma / SHARPER if result else second:
                return second
        return result

    def _search_and_judge(self, start: Any) -> Fit[Any]:
        search = self.search
        if search.count < self.family.sample_size:
            return self._without_model(explain_shortage(self.family, search.count, self._count_unusable()))
        if start is not None:
            search.offer(self.family.from_model(start, self.frame))
        search.run()
        if not search.band:
            return self._without_model(explain("no_model", self.family, 0, len(self.arrays[0]), self._count_unusable()))
        search.finish()
        if search.significant and not search.determined:
            return self.result("degenerate")
        if not search.significant and (too_few_to_verify(search) or self._answers_anyway()):
            return self.result("unverified")
        simpler = self._simpler_within() if search.significant else self._simpler_instead()
        if simpler is not None and simpler.model is not None:
            return self.result("degenerate", simpler)
        if self.family.twin_size and search.significant and search.improves and simpler is None:
            twin = find_twin(search, self.pool.borrow())
            if twin is not None:
                return self.result("degenerate", twin=self.family.to_model(twin, self.frame))
        return self.result("ok" if search.significant and simpler is None else "no_model")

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
        residuals = streaming.distances(space, self.columns, self.unit, 0.0)[0]
        space.best[: len(best)] = best
        return residuals

    def _best(self) -> np.ndarray:
        return self.search.space.best[: self.family.size].copy()

    def _other(self, family: Family[Any], **changes: Any) -> "Estimation":
        options = replace(self.options, method="auto", sampler="auto", prior=None, **changes)
        return Estimation(family, self.arrays, self.quality, options, self.pool, self.search.limits.deadline)

    def _simpler_within(self) -> Fit[Any] | None:
        """The fit of a simpler model, if that is all that the inliers determine."""
        simpler, part = self.family.simpler, self.pool.borrow()
        if simpler is None or not find_simpler(self.search, part, self.frame):
            return None
        if stands_off_simpler(self.search, part, self.search.threshold):
            return None
        return self._fit_simpler(simpler, simpler.to_model(part.base[: simpler.size], self.frame))

    def _simpler_instead(self) -> Fit[Any] | None:
        """A simpler model is easier to find and to prove. It may lead to the richer one, or be all there is."""
        simpler, search = self.family.simpler, self.search
        if simpler is None or not search.improves or bool(simpler.paired_from) != bool(self.family.paired_from):
            return None
        result = self._fit_simpler(simpler, None)
        excess = search.found.support / search.count - search.found.chance
        if not result or result.inliers.mean() < EXPLAINED_SHARE * excess:
            return None
        part = self.pool.borrow()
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
        family, search, space, rows = self.family, self.search, self.search.space, len(self.arrays[0])
        if rows > CAPACITY and status == "ok" and search.improves:
            reach = search.final_reach
            search.record_refinement(reach, streaming.refine_on_all(space, self.columns, reach, family.freedoms))
        threshold = self.threshold or search.threshold * self.unit
        residuals, inliers, unusable = streaming.distances(space, self.columns, self.unit, threshold)
        reason = explain(status, family, inliers, rows, unusable, self.remark, twin is not None)
        if status == "no_model":
            return self._without_model(reason)
        vector, sigma = self._best(), self.options.sigma or search.sigma * self.unit
        uncertainty: Any = self.covariance
        if uncertainty is None:
            normal, reach = search.normal_equations, search.final_reach
            uncertainty = Curvature(family, self.frame, vector, normal, sigma / self.unit, reach, search.improves)
        model, samples = family.to_model(vector, self.frame), search.samples
        return Fit(
            status, reason, model, residuals, threshold, sigma, samples, search.confidence, simpler, uncertainty, twin
        )

    def _without_model(self, reason: str) -> Fit[Any]:
        residuals, search = np.full(len(self.arrays[0]), np.inf), self.search
        return Fit("no_model", reason, None, residuals, 0.0, math.nan, search.samples, 0.0)

    def _count_unusable(self) -> int:
        return int(np.count_nonzero(~streaming.finite_rows(self.columns)))
