"""Least trimmed squares (Rousseeuw 1984) serves a regression, whose noise may be as wide as its trend.

Geometry stands out as a sharp band among outliers. A table's trend often does not, and then the majority of the rows
defines it. A sharp band of fewer rows still wins.
"""

import math

import numpy as np

from outvote.consensus.search import loransac, refinement
from outvote.consensus.search.stopping import update_stopping_rule
from outvote.consensus.strategies.base import Strategy
from outvote.consensus.verify.histogram import EXACT
from outvote.consensus.verify.nfa import is_real
from outvote.consensus.verify.noise import STEPS_IN_BAND
from outvote.numerics.probability import INLIER_SHARE, gaussian_quantile, log_false_alarms

# The first truncation is this many frame units, so that it holds most rows.
BROADEST = 2.0
# A blunt trend gets this many samples, since its band also holds rows that would spoil a sample.
LEAST_SAMPLES = 512
# The noise is measured within this many sigmas,
TRIM = 2.5
# where a Gaussian has this variance.
TRIMMED_VARIANCE = 0.911
# Trimming settles within this many rounds.
TRIM_ROUNDS = 20
# The search's loss reaches this many times the distance that holds the best half.
SEARCH_REACH = 1.25
# The last refinement has this scale and this truncation, in sigmas.
FINAL_SCALE = 4.0
FINAL_TRUNCATION = 3.5
# Among fewer inliers than this, the sharpest band is often only their lucky middle.
FEW_ROWS = 50
# A table without a trend gets one this often.
FALSE_ALARMS = 0.01
# An eigenvalue of the terms' scatter below this share of the largest is rounding error.
UNDETERMINED = 1e-12


class TrimmedSquares(Strategy):
    """It serves a family whose last column is linear in the model."""

    trusts_majority = True
    is_sharp = False

    def search(self) -> None:
        if self.request.threshold or self.sampler is not None:
            self.trusts_majority = False
            super().search()
        else:
            self._search_broadly_then_closely()
        if self.data.noise.band:
            self._finish()

    def _search_broadly_then_closely(self) -> None:
        """The broad search settles most tables. Unless it finds a sharp band, look for one closely."""
        data, progress, request = self.data, self.progress, self.request
        widen_at, narrow = progress.widen_at, progress.widest_truncation
        self._search_broadly()
        if self.is_sharp or not data.noise.support:
            return
        trend, clean_probability = data.model.copy(), progress.clean_probability
        request.budget = min(request.budget, progress.samples + self.family.budget // 4)
        data.noise.significant = False
        self._refocus(narrow, widen_at + progress.samples)
        super().search()
        self.trusts_majority = not data.noise.significant
        if self.trusts_majority:
            data.model[:], progress.widest_truncation = trend, BROADEST
            loransac.assess_best(self.space)
            self._follow_majority()
            progress.clean_probability = clean_probability

    def _finish(self) -> None:
        self._refine()
        if self._take_in_missed_rows():
            self._refine()
        if self.trusts_majority:
            self.data.noise.significant = self.is_sharp

    def verify(self) -> bool:
        errors, noise = self.errors(), self.data.noise
        inliers = errors <= noise.threshold**2
        if not (noise.significant or self.request.threshold or self.sampler):
            noise.significant = self._is_concentrated(inliers) or self._has_trend(errors, inliers)
        return not (noise.significant and len(self._open_directions(inliers)))

    def _refine(self) -> None:
        if not self.trusts_majority:
            refinement.refine_best(self.space)
            return
        noise = self.data.noise
        for _ in range(refinement.FINAL_TURNS):
            sigma, support = noise.sigma, noise.support
            refinement.refine_once(self.space)
            self._estimate_majority_noise()
            if refinement.has_settled(sigma, support, noise.sigma, noise.support):
                break

    def _refocus(self, truncation: float, widen_at: float) -> None:
        loransac.set_widest_truncation(self.space, truncation, widen_at)
        if self.data.noise.support:
            update_stopping_rule(self.space)

    def _search_broadly(self) -> None:
        self._refocus(BROADEST, math.inf)
        progress, least = self.progress, min(LEAST_SAMPLES, self.request.budget)
        if self.data.noise.band:
            self._follow_majority()
        while not progress.samples or self.has_time():
            blunt = 0 if self.is_sharp else min(least - progress.samples, loransac.GROWTH * progress.samples)
            if (samples := max(loransac.next_round(self.space), blunt)) <= 0:
                break
            if loransac.run_round(self.space, samples):
                self._follow_majority()

    def _estimate_majority_noise(self) -> None:
        """Unless the best model has a sharp band, take its noise from the best half of the rows."""
        errors, noise = self.errors(), self.data.noise
        self.is_sharp = is_real(self.data, self.space.spare)
        if not self.is_sharp or _half(len(errors), self.family.freedoms) <= noise.support < FEW_ROWS:
            noise.sigma = sigma = _majority_sigma(errors, self.family.freedoms, noise.resolution)
            noise.band = noise.threshold = max(gaussian_quantile(1, INLIER_SHARE) * sigma, EXACT)
            noise.support, noise.chance = int(np.count_nonzero(errors <= noise.band**2)), 1.0
            noise.redundancy, noise.is_exact = max(noise.support - self.family.freedoms, 1), False
            noise.median = gaussian_quantile(1, 0.5) * sigma
            noise.loss_scale, noise.truncation = FINAL_SCALE * max(sigma, EXACT), FINAL_TRUNCATION * max(sigma, EXACT)

    def _follow_majority(self) -> None:
        self._estimate_majority_noise()
        if not self.is_sharp:
            self.data.noise.significant = True  # for the stopping rule; `_finish` gives the verdict
            half = _half(self.data.count, self.family.freedoms)
            reach = SEARCH_REACH * math.sqrt(np.partition(self._errors(), half - 1)[half - 1])
            self.progress.loss_scale = self.progress.truncation = max(reach, loransac.LEAST_TRUNCATION)
            update_stopping_rule(self.space)

    def _errors(self) -> np.ndarray:
        return self.data.errors[: self.data.count]

    def _terms(self) -> np.ndarray:
        """Return a row for each term, and a column for each point."""
        points = self.data.coordinates[:, : self.data.count]
        return self.problem.code.linearization(points, self.data.model[: self.family.size])[1:]

    def _responses(self) -> np.ndarray:
        return self.data.coordinates[-1, : self.data.count]

    def _open_directions(self, inliers: np.ndarray) -> np.ndarray:
        """Return the changes of the model, as rows, that change nothing for these points."""
        terms = self._terms()[:, inliers]
        scatter = terms @ terms.T
        sizes = np.sqrt(np.diag(scatter)) + EXACT
        values, axes = np.linalg.eigh(scatter / np.outer(sizes, sizes))
        return np.linalg.qr(axes[:, values <= UNDETERMINED * values[-1]] / sizes[:, None])[0].T

    def _take_in_missed_rows(self) -> bool:
        """Samples seldom cover every rare category. The rows of one that was missed set its coefficient at no cost."""
        model, gained = self.data.model[: self.family.size], False
        inliers = self._errors() <= self.data.noise.threshold**2
        while len(directions := self._open_directions(inliers)):
            terms = self._terms()
            leverage = directions @ terms
            lever = leverage[:, np.argmax(np.abs(leverage).max(axis=0))]
            if lever @ lever < EXACT:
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
        """Say whether the inliers fill a small part of the responses' range, even if they are level."""
        noise = self.data.noise
        chance = max(2 * noise.threshold, noise.resolution) / max(np.ptp(self._responses()), EXACT**0.5)
        alarms = log_false_alarms(float(inliers.sum()), float(self.data.count), chance, self.family.size, 1)
        return chance < 0.5 and alarms < math.log(FALSE_ALARMS)

    def _has_trend(self, errors: np.ndarray, inliers: np.ndarray) -> bool:
        """Apply Fisher's test to the inliers, allowing for all the ways in which they could have been chosen."""
        slopes, left = self.family.size - 1, int(inliers.sum()) - self.family.size
        if not slopes or left < 1:
            return False
        unexplained, total = errors[inliers].sum() + EXACT**2, np.var(self._responses()[inliers]) * inliers.sum()
        from scipy.special import fdtrc  # here, since every fit imports this module

        probability = fdtrc(slopes, left, max(total - unexplained, 0) / slopes / (unexplained / left))
        choices = math.comb(self.data.count, min(self.data.count - int(inliers.sum()), self.family.size))
        return bool(probability * choices < FALSE_ALARMS)


def _half(count: int, freedoms: int) -> int:
    """Return the size of the majority that withstands the most outliers."""
    return min((count + freedoms + 1) // 2, count)


def _majority_sigma(errors: np.ndarray, freedoms: int, resolution: float) -> float:
    """Return the noise of the best half of the rows and of all that go with them (Rousseeuw and Leroy 1987)."""
    ordered, spare = np.sort(errors), max(len(errors) - freedoms, 1)
    half = _half(len(errors), freedoms)
    sums, kept = np.cumsum(ordered), 0
    variance = ordered[half - 1] * (1.4826 * (1 + 5 / spare)) ** 2
    for _ in range(TRIM_ROUNDS):
        before, kept = (
            kept,
            max(int(np.searchsorted(ordered, TRIM**2 * variance + (STEPS_IN_BAND * resolution) ** 2, "right")), half),
        )
        if kept == before:
            break
        variance = sums[kept - 1] / max(kept - freedoms, 1) / TRIMMED_VARIANCE
    return math.sqrt(variance)
