"""`fit`: one model from data with outliers."""

import math
import time
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from outvote.consensus import streaming
from outvote.consensus.contract import Family, Frame
from outvote.consensus.degeneracy import find_simpler, stands_off_simpler
from outvote.consensus.formulas import compiled
from outvote.consensus.noise import INLIER_SHARE, gaussian_quantile
from outvote.consensus.search import Limits, Search
from outvote.consensus.uncertainty import Curvature
from outvote.consensus.workspace import CAPACITY, Workspaces
from outvote.fitting.arguments import Options, as_arrays, as_family, as_quality
from outvote.fitting.result import Fit, Status
from outvote.fitting.verdict import explain, explain_shortage, too_few_to_verify

M = TypeVar("M")

EXPLAINED_SHARE = 0.75  # of a failed model's support beyond chance, that a simpler model must have to replace it


def fit(
    model: type[M] | Family[M],
    /,
    *data: Any,
    quality: Any = None,
    threshold: float | None = None,
    sigma: float | None = None,
    confidence: float = 0.99,
    max_iterations: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
) -> Fit[M]:
    """Find the model that the data vote for, and say whether it can be trusted.

    Args:
        model: A kind of model, such as `Homography`, or the result of its `given(...)`.
        *data: The arrays that this kind takes, with one row for each point or match.
        quality: A number for each row; higher means more likely right. Only the order matters.
        threshold: The largest residual of an inlier, in the data's units. Estimated by default.
        sigma: The noise of one coordinate, from which the threshold follows. Estimated by default.
        confidence: Sampling ends once a better model would have been found with this probability.
        max_iterations: The most samples to draw; by default the family's `budget`.
        time_limit: Seconds after which sampling ends, and the best model so far is refined.
        seed: The same data and seed give the same result.
    """
    family, arrays = as_arrays(as_family(model), data)
    options = Options(threshold, sigma, confidence, max_iterations, time_limit, seed)
    with Workspaces() as pool:
        return Estimation(family, arrays, as_quality(quality, len(arrays[0])), options, pool).run()


class Estimation:
    """One family on checked data: loading, the search, the verdict, and the way back to the data's units."""

    def __init__(
        self,
        family: Family[Any],
        arrays: Sequence[np.ndarray],
        quality: np.ndarray | None,
        options: Options,
        pool: Workspaces,
        deadline: float | None = None,
    ) -> None:
        self.family, self.arrays, self.quality, self.options, self.pool = family, arrays, quality, options, pool
        code, space, self.columns = compiled(family), pool.borrow(), family.columns(arrays)
        if deadline is None:
            deadline = time.perf_counter() + options.time_limit if options.time_limit else math.inf
        space.adopt(code.settings)
        count = streaming.load(space, self.columns, quality, options.seed)
        self.frame = Frame(space.center[: code.width].copy(), space.scale[: code.width].copy())
        if len(code.known):
            space.adopt(code.settings, family.known(self.frame))
        self.unit = self.frame.scale.item(code.residual_column)
        self.threshold = options.threshold
        if options.sigma:
            self.threshold = options.sigma * gaussian_quantile(family.codimension, INLIER_SHARE)
        samples = options.max_iterations or family.budget
        limits = Limits(options.confidence, samples, deadline, self.threshold and self.threshold / self.unit)
        self.search = Search(family, space, count, pool.borrow(), pool.borrow(), limits)

    def run(self, start: Any = None) -> Fit[Any]:
        """Search, beginning with the model `start` if there is one, and judge what was found."""
        search = self.search
        if search.count < self.family.sample_size:
            return self._without_model(explain_shortage(self.family, search.count, self._count_unusable()))
        if start is not None:
            search.offer(self.family.from_model(start, self.frame))
        search.run()
        if not search.found.support:
            return self._without_model(explain("no_model", self.family, 0, len(self.arrays[0]), self._count_unusable()))
        search.finish()
        if not search.significant and too_few_to_verify(search):
            return self.result("unverified")
        simpler = self._simpler_within() if search.significant else self._simpler_instead()
        if simpler is not None and simpler.model is not None:
            return self.result("degenerate", simpler)
        return self.result("ok" if search.significant and simpler is None else "no_model")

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
        if simpler is None or bool(simpler.paired_from) != bool(self.family.paired_from):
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
        limits = self.search.limits
        estimation = Estimation(simpler, self.arrays, self.quality, self.options, self.pool, limits.deadline)
        estimation.search.limits.samples = min(simpler.budget, limits.samples)
        return estimation.run(start)

    def result(self, status: Status, simpler: Fit[Any] | None = None) -> Fit[Any]:
        """The search's best model, measured on all the caller's rows."""
        family, search, space, rows = self.family, self.search, self.search.space, len(self.arrays[0])
        if rows > CAPACITY and status == "ok":
            streaming.refine_on_all(space, self.columns, search.final_reach, family.freedoms)
        threshold = self.threshold or search.threshold * self.unit
        residuals, inliers, unusable = streaming.distances(space, self.columns, self.unit, threshold)
        reason = explain(status, family, inliers, rows, unusable)
        if status == "no_model":
            return self._without_model(reason)
        vector, sigma = space.best[: family.size].copy(), self.options.sigma or search.found.sigma * self.unit
        normal = search.normal_equations if rows <= CAPACITY else space.normal_equations(family.freedoms)
        curvature = Curvature(family, self.frame, vector, normal, sigma / self.unit, search.final_reach)
        model = family.to_model(vector, self.frame)
        return Fit(
            status, reason, model, residuals, threshold, sigma, search.samples, search.confidence, simpler, curvature
        )

    def _without_model(self, reason: str) -> Fit[Any]:
        residuals, search = np.full(len(self.arrays[0]), np.inf), self.search
        return Fit("no_model", reason, None, residuals, 0.0, math.nan, search.samples, 0.0)

    def _count_unusable(self) -> int:
        return int(np.count_nonzero(~streaming.finite_rows(self.columns)))
