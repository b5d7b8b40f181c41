"""The search for a regression, where the noise may be as wide as the trend and the rows may be twenty.

Geometry stands out as a sharp band among outliers. A table's trend often does not, and then the majority of
the rows defines it, as in least trimmed squares (Rousseeuw 1984). A sharp band still wins, however few rows it has.
"""

import math
import time
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import fdtrc

from outvote.consensus.judging.gaussian import INLIER_SHARE, gaussian_quantile
from outvote.consensus.judging.ladder import RESOLUTION
from outvote.consensus.judging.noise import Survey
from outvote.consensus.judging.significance import is_significant, log_false_alarms
from outvote.consensus.searching import strategy
from outvote.consensus.searching.scoring import rescore, set_reach
from outvote.consensus.searching.search import Search
from outvote.consensus.searching.strategy import LEAST_CUTOFF
from outvote.consensus.workspace import ERROR

BROADEST = 2.0  # frame units: the first cutoff holds most rows
LEAST_SAMPLES = 512  # for a blunt trend, whose band also holds rows that would spoil a sample
TRIM, TRIMMED_VARIANCE = 2.5, 0.911  # sigmas within which the noise is measured, and a Gaussian's variance there
TRIM_ROUNDS = 20
SEARCH_REACH = 1.25  # times the distance that holds the best half
FINAL_REACH = 4.0, 3.5  # the core and the cutoff, in sigmas
FEW_ROWS = 50  # among so few, the sharpest band is often only the lucky middle of the inliers
PROBE_ROWS = 256
FALSE_ALARMS = 0.01
UNDETERMINED = 1e-12  # of the largest eigenvalue of the terms' scatter


class TableSearch(Search):
    """For a family with `terms`, in which the last column is linear."""

    family: Any
    always_answers = True
    trusts_majority = True
    is_sharp = False

    def run(self) -> None:
        """Look broadly, which settles most tables. Unless that finds a sharp band, look for one closely."""
        patience, narrow, self.least_chance = self.patience, self.widest, self._rounding
        if self.limits.threshold is not None or self.sampler is not None:
            self.trusts_majority = False
            return super().run()
        self._look_broadly()
        if self.is_sharp or not self.found.support:
            return None
        trend, odds = self.space.best[: self.family.size].copy(), self.odds
        self.limits.samples = min(self.limits.samples, self.samples + self.family.budget // 4)
        self.significant = False
        self._refocus(patience + self.samples, narrow)
        super().run()
        self.trusts_majority = not self.significant
        if self.trusts_majority:
            self.space.best[: self.family.size], self.widest = trend, BROADEST
            strategy.assess(self.space.handle, self.spare.handle)
            self._follow_majority()
            self.odds = odds
        return None

    def finish(self) -> None:
        self._refine()
        if self._take_in_missed_rows():
            self._refine()
        errors = self._errors()
        inliers = errors <= self.threshold**2
        self.determined = not len(self._open_directions(inliers))
        if self.trusts_majority:
            self.significant = self.is_sharp or self._is_concentrated(inliers) or self._has_trend(errors, inliers)

    def _refine(self) -> None:
        if not self.trusts_majority:
            return super().finish()
        for _ in range(strategy.FINAL_ROUNDS):
            before = self.found
            strategy.refine_best(self.space.handle)
            self._survey_majority()
            if strategy.has_settled(before.sigma, float(before.support), self.sigma, float(self.found.support)):
                break
        return None

    def _refocus(self, patience: float, widest: float) -> None:
        self.patience, self.widest, self.core, self.cutoff = patience, widest, widest / 8, widest
        set_reach(self.space, self.core, self.cutoff, self.trust)
        if self.found.support:
            strategy.take_stock(self.space.handle)

    def _look_broadly(self) -> None:
        self._refocus(math.inf, BROADEST)
        space, spare, limits = self.space.handle, self.spare.handle, self.limits
        if self.band:
            self._follow_majority()
        while not self.samples or time.perf_counter() < limits.deadline:
            blunt = 0 if self.is_sharp else min(min(LEAST_SAMPLES, limits.samples) - self.samples, 3 * self.samples)
            if (samples := max(strategy.next_round(space, spare, limits.samples, limits.confidence), blunt)) <= 0:
                break
            if strategy.run_round(space, self.near.handle, spare, samples):
                self._follow_majority()

    def _survey_majority(self) -> None:
        """Unless the best model has a sharp band, take its noise from the best half of the rows."""
        rescore(self.space.handle)
        self.is_sharp = is_significant(self.space, self.spare, self.found, self.family.sample_size)
        few_and_most = _half(self.count, self.family.freedoms) <= self.found.support < FEW_ROWS
        if few_and_most or not self.is_sharp:
            sigma = _majority_sigma(self._errors(), self.family.freedoms)
            self.threshold = max(gaussian_quantile(1, INLIER_SHARE) * sigma, RESOLUTION)
            support, (core, cutoff) = int(np.sum(self._errors() <= self.threshold**2)), FINAL_REACH
            scale = max(sigma, RESOLUTION)
            self.found = Survey(self.threshold, support, 1.0, sigma, 0.6745 * sigma, core * scale, cutoff * scale)

    def _follow_majority(self) -> None:
        self._survey_majority()
        if not self.is_sharp:
            self.significant = True  # for the stopping rule; `finish` gives the verdict
            half = _half(self.count, self.family.freedoms)
            reach = SEARCH_REACH * math.sqrt(np.partition(self._errors(), half - 1)[half - 1])
            self.core = self.cutoff = max(reach, LEAST_CUTOFF)
            strategy.take_stock(self.space.handle)

    @cached_property
    def _rounding(self) -> float:
        """The step in which responses were written down. About this share of rows fits a neat model exactly."""
        return float(np.diff(np.unique(self._responses()[:PROBE_ROWS])).min(initial=1.0))

    def _errors(self) -> np.ndarray:
        return self.space.table[ERROR, : self.count]

    def _terms(self) -> np.ndarray:
        """A row for each term, and a column for each point."""
        points = self.space.table[: self.family.width, : self.count]
        return np.array([np.ones(self.count), *self.family.terms(points[:-1])[1:]])

    def _responses(self) -> np.ndarray:
        return self.space.table[self.family.width - 1, : self.count]

    def _open_directions(self, inliers: np.ndarray) -> np.ndarray:
        """The changes of the model, as rows, that change nothing for these points."""
        terms = self._terms()[:, inliers]
        scatter = terms @ terms.T
        sizes = np.sqrt(np.diag(scatter)) + RESOLUTION
        values, axes = np.linalg.eigh(scatter / np.outer(sizes, sizes))
        return np.linalg.qr(axes[:, values <= UNDETERMINED * values[-1]] / sizes[:, None])[0].T

    def _take_in_missed_rows(self) -> bool:
        """Samples seldom cover every rare category. The rows of one that was missed set its coefficient at no cost."""
        model, gained = self.space.best[: self.family.size], False
        inliers = self._errors() <= self.threshold**2
        while len(directions := self._open_directions(inliers)):
            terms = self._terms()
            leverage = directions @ terms
            lever = leverage[:, np.argmax(np.abs(leverage).max(axis=0))]
            if lever @ lever < RESOLUTION:
                break
            moved = (lever @ leverage) / (lever @ lever)
            rows = np.flatnonzero(np.abs(moved) > 1e-3)
            shifts = (self._responses()[rows] - model @ terms[:, rows]) / moved[rows]
            middle = np.argsort(shifts)[len(rows) // 2]
            if inliers[rows[middle]]:
                break
            model += shifts[middle] * (lever @ directions) / (lever @ lever)
            inliers[rows[middle]] = gained = True
        return gained

    def _is_concentrated(self, inliers: np.ndarray) -> bool:
        """Whether the inliers fill a small part of the responses' range, even if they are level."""
        chance = 2 * self.threshold / max(np.ptp(self._responses()), RESOLUTION**0.5)
        alarms = log_false_alarms(float(inliers.sum()), float(self.count), chance, self.family.size, 1)
        return chance < 0.5 and alarms < math.log(FALSE_ALARMS)

    def _has_trend(self, errors: np.ndarray, inliers: np.ndarray) -> bool:
        """Fisher's test on the inliers, allowing for all the ways in which they could have been chosen."""
        slopes, left = self.family.size - 1, int(inliers.sum()) - self.family.size
        if not slopes or left < 1:
            return False
        unexplained, total = errors[inliers].sum() + RESOLUTION**2, np.var(self._responses()[inliers]) * inliers.sum()
        probability = fdtrc(slopes, left, max(total - unexplained, 0) / slopes / (unexplained / left))
        choices = math.comb(self.count, min(self.count - int(inliers.sum()), self.family.size))
        return bool(probability * choices < FALSE_ALARMS)


def _half(count: int, freedoms: int) -> int:
    """The majority that withstands the most outliers."""
    return min((count + freedoms + 1) // 2, count)


def _majority_sigma(errors: np.ndarray, freedoms: int) -> float:
    """The noise of the best half of the rows and of all that go with them (Rousseeuw and Leroy 1987)."""
    ordered, spare = np.sort(errors), max(len(errors) - freedoms, 1)
    half = _half(len(errors), freedoms)
    sums, kept = np.cumsum(ordered), 0
    variance = ordered[half - 1] * (1.4826 * (1 + 5 / spare)) ** 2
    for _ in range(TRIM_ROUNDS):
        before, kept = kept, max(int(np.searchsorted(ordered, TRIM**2 * variance, "right")), half)
        if kept == before:
            break
        variance = sums[kept - 1] / max(kept - freedoms, 1) / TRIMMED_VARIANCE
    return math.sqrt(variance)
