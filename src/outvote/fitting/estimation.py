"""The course of one fit: loading, the search, the verdict, and the way back to the data's units."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from outvote.consensus.contract import Family, Frame
from outvote.consensus.data import intake, streaming
from outvote.consensus.data.framing import second_frame
from outvote.consensus.formulas import compiled
from outvote.consensus.judging.ambiguity import find_twin
from outvote.consensus.judging.degeneracy import is_left_open, stands_off_simpler
from outvote.consensus.judging.gaussian import INLIER_SHARE, gaussian_quantile
from outvote.consensus.judging.uncertainty import Curvature
from outvote.consensus.pool import Bench, Workspaces
from outvote.consensus.routine import LEFT_OPEN, UNSETTLED
from outvote.consensus.searching.search import Limits, Search
from outvote.consensus.summary import summarize
from outvote.consensus.workspace import CAPACITY
from outvote.fitting.arguments import Options
from outvote.fitting.classical.methods import named_search
from outvote.fitting.result import Fit, Status
from outvote.fitting.verdict import explain, explain_shortage, too_few_to_verify

GUIDED_ECONOMY = 4  # matches that come with a quality give a model early or not at all
SHARPER = 3.0  # times less noise, with which a search in a second frame overrules the first
EXPLAINED_SHARE = 0.75  # of a failed model's support beyond chance, that a simpler model must have to replace it


def budget_for(family: Family[Any], quality: np.ndarray | None, options: Options) -> int:
    """The most samples to draw."""
    guided = quality is not None and family.paired_from and options.method == "auto"
    return options.max_iterations or (family.budget // GUIDED_ECONOMY if guided else family.budget)


class Estimation:
    """One family on checked data. With `begun`, it takes up a routine fit on that bench."""

    covariance: np.ndarray | None = None  # in place of the one that the data alone give
    remark = ""  # for the end of the reason

    def __init__(
        self,
        family: Family[Any],
        arrays: Sequence[np.ndarray],
        quality: np.ndarray | None,
        options: Options,
        pool: Workspaces,
        deadline: float | None = None,
        frame: Frame | None = None,
        begun: Bench | None = None,
    ) -> None:
        self.family, self.arrays, self.quality, self.options, self.pool = family, arrays, quality, options, pool
        self.code, self.columns, is_default = compiled(family), family.columns(arrays), options.method == "auto"
        bench = begun or pool.borrow_bench()
        space, self.part = bench.space, bench.part
        if deadline is None:
            deadline = time.perf_counter() + options.time_limit if options.time_limit else math.inf
        self.threshold = threshold = options.threshold
        if options.sigma:
            self.threshold = threshold = options.sigma * gaussian_quantile(family.codimension, INLIER_SHARE)
        if not begun:
            intake.load(space, self.code.record, self.columns, quality, options.seed, threshold, is_default, frame)
        self.frame = intake.inform(space, family)
        self.unit, count = self.frame.scale.item(self.code.residual_column), int(space.job["count"])
        budget = budget_for(family, quality, options)
        limits = Limits(options.confidence, budget, deadline, threshold and threshold / self.unit)
        self.search: Search = (family.search or Search)(
            family, space, count, bench.near, bench.spare, limits, begun=True
        )
        if (not is_default or options.sampler != "auto") and count >= family.sample_size:
            self.search = named_search(self, self.search)

    def prior_cost(self, vector: np.ndarray) -> float:
        """Minus the log of a hypothesis's probability before the data."""
        return 0.0

    def run(self, start: Any = None, outcome: int = UNSETTLED) -> Fit[Any]:
        """Search, beginning with the model `start` if there is one, and judge what was found."""
        search, family = self.search, self.family
        if outcome == UNSETTLED:
            result = self._search_and_judge(start)
        else:
            result = self._judge(self._fit_base() if outcome == LEFT_OPEN else None)
        if (result and not search.lopsided) or not search.improves or search.count <= family.sample_size:
            return result
        if frame := second_frame(search.space, search.count, self.frame, family.units):
            again = type(self)(
                family, self.arrays, self.quality, self.options, self.pool, search.limits.deadline, frame
            )
            second = again._search_and_judge(None)
            if second.sigma < result.sigma / SHARPER if result else second:
                return second
        return result

    def _search_and_judge(self, start: Any) -> Fit[Any]:
        search, family = self.search, self.family
        if search.count < family.sample_size:
            return self._without_model(explain_shortage(family, search.count, self._count_unusable()))
        if start is not None:
            search.offer(family.from_model(start, self.frame))
        search.run()
        if not search.band:
            return self._without_model(explain("no_model", family, 0, len(self.arrays[0]), self._count_unusable()))
        search.finish()
        if search.significant:
            return self._judge(self.simpler_within()) if search.determined else self.result("degenerate")
        if too_few_to_verify(search) or self._answers_anyway():
            return self.result("unverified")
        return self._judge(self._simpler_instead())

    def _judge(self, simpler: Fit[Any] | None) -> Fit[Any]:
        """The verdict on a finished search, given the fit of a simpler model that has displaced its best."""
        search, family = self.search, self.family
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
        residuals = streaming.distances(space, self.columns, self.unit, 0.0)[0]
        space.best[: len(best)] = best
        return residuals

    def _best(self) -> np.ndarray:
        return self.search.space.best[: self.family.size].copy()

    def _other(self, family: Family[Any], **changes: Any) -> "Estimation":
        options = replace(self.options, method="auto", sampler="auto", prior=None, **changes)
        return Estimation(family, self.arrays, self.quality, options, self.pool, self.search.limits.deadline)

    def simpler_within(self) -> Fit[Any] | None:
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
        part.adopt(compiled(simpler).record, simpler.known(self.frame))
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
        if simpler is not None and inliers < EXPLAINED_SHARE * np.count_nonzero(simpler.inliers):
            inliers = 0  # exactly degenerate data leave a solver with rounding errors
        reason = explain(status, family, inliers, rows, unusable, self.remark, twin is not None)
        if status == "no_model":
            return self._without_model(reason)
        summary, sigma = np.empty(self.code.layout.length), self.options.sigma or search.sigma * self.unit
        summarize(space.handle, summary, sigma / self.unit if self.options.sigma else search.sigma)
        model, samples = self.code.layout.model(family, summary), search.samples
        uncertainty = Curvature(family, summary, search.improves) if self.covariance is None else self.covariance
        return Fit(
            status, reason, model, residuals, threshold, sigma, samples, search.confidence, simpler, uncertainty, twin
        )

    def _without_model(self, reason: str) -> Fit[Any]:
        residuals, search = np.full(len(self.arrays[0]), np.inf), self.search
        return Fit("no_model", reason, None, residuals, 0.0, math.nan, search.samples, 0.0)

    def _count_unusable(self) -> int:
        return int(np.count_nonzero(~intake.finite_rows(self.columns)))
