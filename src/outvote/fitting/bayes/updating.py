"""The course of a fit that has a prior."""

from functools import cached_property
from typing import Any

import numpy as np

from outvote.consensus.formulas import compiled
from outvote.consensus.judging.gaussian import INLIER_SHARE, gaussian_quantile
from outvote.consensus.judging.ladder import RESOLUTION
from outvote.consensus.searching.strategy import FIRST_ROUND
from outvote.consensus.workspace import CAPACITY, ERROR
from outvote.fitting.bayes.prior import Belief
from outvote.fitting.estimation import Estimation
from outvote.fitting.result import Fit, Status

CONFIRMING_SHARE = 0.9  # of the inliers, that a prior must have expected


class Update(Estimation):
    """Tries the prior first, and ends with the posterior."""

    @cached_property
    def belief(self) -> Belief:
        return Belief(self.options.prior, self.family, self.frame)

    def prior_cost(self, vector: np.ndarray) -> float:
        return self.belief.cost(vector)

    def result(self, status: Status, simpler: Fit[Any] | None = None, twin: Any = None) -> Fit[Any]:
        if status == "unverified" and (fallback := self._from_prior_alone()) is not None:
            return fallback
        if status in ("ok", "degenerate") and self.search.improves and len(self.arrays[0]) <= CAPACITY:
            self._update_prior()
        return super().result(status, simpler, twin)

    def _search_and_judge(self, start: Any) -> Fit[Any]:
        search, expected = self.search, self.belief.model
        enough = search.count >= self.family.sample_size
        if enough and search.offer(expected) and search.significant and self._inliers_expected():
            search.limits.samples = min(search.limits.samples, FIRST_ROUND)
        return super()._search_and_judge(start)

    def _without_model(self, reason: str) -> Fit[Any]:
        fallback = self._from_prior_alone()
        return super()._without_model(reason) if fallback is None else fallback

    def _inliers(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The columns of the best model's inliers, their squared errors, and their noise."""
        search, family = self.search, self.family
        points = search.space.table[: family.width, : search.count]
        errors = compiled(family).errors(points, self._best(), search.space.known)[ERROR]
        inliers = errors <= search.threshold**2
        return (
            points[:, inliers],
            errors[inliers],
            max((self.options.sigma or 0) / self.unit or search.found.sigma, RESOLUTION),
        )

    def _inliers_expected(self) -> bool:
        points, _, sigma = self._inliers()
        return self.belief.agreeing(points, sigma).mean() >= CONFIRMING_SHARE

    def _update_prior(self) -> None:
        """Replace the best model by the most probable one, unless the data contradict the prior."""
        points, errors, sigma = self._inliers()
        posterior = self.belief.update(points, sigma, errors.sum())
        if posterior.agrees:
            self.search.space.best[: self.family.size], self.covariance = posterior.model, posterior.covariance
        else:
            self.remark = "the data contradict the prior, which was set aside"

    def _from_prior_alone(self) -> Fit[Any] | None:
        """With too few points to stand on their own, the prior updated by those that agree with it."""
        search, family, belief = self.search, self.family, self.belief
        if not search.count or search.always_answers:
            return None
        if not (sigma := self.options.sigma or belief.prior.sigma):
            raise ValueError("With so few points, a prior that is no Fit needs sigma too.")
        points, sigma = search.space.table[: family.width, : search.count], sigma / self.unit
        agreeing = belief.agreeing(points, sigma)
        if 2 * agreeing.sum() < search.count:
            return None
        search.space.best[: family.size], self.covariance, _ = belief.update(points[:, agreeing], sigma)
        search.found, search.threshold = (
            search.found._replace(sigma=sigma),
            sigma * gaussian_quantile(family.codimension, INLIER_SHARE),
        )
        self.remark = "it rests on the prior"
        return super().result("unverified")
