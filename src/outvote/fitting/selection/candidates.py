"""This module fits several kinds of model to the same data, each with the help of the others."""

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outvote.consensus.contract import Family, Frame
from outvote.consensus.estimator import BATCH, CONVERGING_SHARE, Curvature, Estimator, Evaluator
from outvote.fitting.arguments import Options
from outvote.fitting.bayes.posterior import sample_posterior
from outvote.fitting.result import Fit
from outvote.fitting.verdict import as_fit, explain
from outvote.numerics.probability import samples_for

# This many samples find a simple model that fits most of the data, and cost little if there is none.
QUICK_SAMPLES = 4 * BATCH
# A fit that needs this many times a richer model's threshold may have missed a sharper one.
LOOSE = 2.0
# Another kind is sampled on this many of one model's inliers.
GUIDING_POINTS = 128


@dataclass(slots=True, eq=False)
class Entry:
    """An entry holds one kind of model with its fit, and the estimator that made it if that is still open."""

    family: Family[Any]
    fit: Fit[Any]
    estimator: Estimator | None = None
    support: int = 0  # its inliers, if they are beyond chance

    def __post_init__(self) -> None:
        if self.fit.status in ("ok", "degenerate"):
            self.support = int(np.count_nonzero(self.fit.inliers))

    @property
    def frame(self) -> Frame:
        """Return the frame in which the model was found."""
        assert isinstance(self.fit._uncertainty, Curvature)
        return self.fit._uncertainty.frame

    @property
    def unit(self) -> float:
        """Return the length of that frame's unit, in the data's units."""
        return Evaluator(self.family, self.frame).unit

    @property
    def strength(self) -> float:
        """Return roughly the log-likelihood. Support alone would favour a wrong model with a wide threshold."""
        if not self.support:
            return 0.0
        return self.support * self.family.codimension * math.log1p(self.unit / self.fit.threshold)

    def degenerates_to(self, other: "Entry") -> bool:
        """Return whether the verdict on this fit is that only the other kind is determined."""
        return self.fit.simpler is not None and falls_back_on(self.family, other.family)


def complexity(family: Family[Any]) -> tuple[int, int]:
    """Return a key that sorts families from simple to general."""
    return family.dimension, family.freedoms


def falls_back_on(richer: Family[Any], simpler: Family[Any]) -> bool:
    """Return whether the verdict of `fit` on `richer` is already the choice between the two."""
    if (own := richer.simpler) is None or own is simpler or own.key != simpler.key:
        return own is simpler
    frame = Frame(np.zeros(own.width), np.ones(own.width))
    return list(own.known(frame)) == list(simpler.known(frame))


@dataclass
class Candidates:
    """This holds the data and, after `fit_all`, an entry for each kind, from simple to general."""

    arrays: Sequence[np.ndarray]
    quality: np.ndarray | None
    options: Options
    estimators: ExitStack  # those that entries keep

    def fit_all(self, families: Sequence[Family[Any]], verdicts_decide: bool) -> None:
        """Fit the simpler kinds quickly, then the richest fully, then each simpler one as far as is still needed.

        If `verdicts_decide`, a kind that the richest one's verdict rules out is fitted to a few inliers only.
        """
        self.deadline = time.perf_counter() + (self.options.time_limit or math.inf)
        *simpler, richest = sorted(families, key=complexity)
        # The richest samples on and off the kind that it falls back on. Left alone, it ends exactly as `fit` does.
        within = [family for family in simpler if falls_back_on(richest, family)]
        self.quick_fits: dict[int, Entry] = {}
        for index, family in enumerate(simpler):
            if family not in within:
                self.quick_fits[index] = self._fit(family, QUICK_SAMPLES, self._start_for(family))
        self.entries = [top := self._fit(richest, start=None if within else self._start_for(richest))]
        for index, family in reversed(list(enumerate(simpler))):
            rough = self._fit_to_inliers(family, top) if verdicts_decide and top.fit and family in within else None
            self.entries.insert(0, rough or self._complete(family, self.quick_fits.get(index), self.entries))

    def stands_off(self, richer: Entry, simpler: Entry) -> bool:
        """Return whether the support of `richer` clearly off `simpler` is beyond chance."""
        if richer.estimator is not None:
            return richer.estimator.stands_off(simpler.family, simpler.fit.model)
        with self._load(richer.family, richer.frame) as estimator:
            estimator.limit_samples(0)
            estimator.run(richer.fit.model)
            return estimator.stands_off(simpler.family, simpler.fit.model)

    def log_evidence(self, entry: Entry, sigma: float, rows: np.ndarray) -> float:
        """Return the log evidence for the kind of `entry` on these rows, against outliers alone.

        All kinds share the outliers' extent.
        """
        extent = max(other.unit for other in self.entries if other.fit.model is not None)
        arrays = [array[rows] for array in self.arrays]
        with Estimator(entry.family, arrays, None, self.options, frame=entry.frame) as estimator:
            if estimator.points.shape[1] < entry.family.sample_size:
                return -math.inf
            return sample_posterior(estimator, entry.fit.model, sigma, extent).log_evidence

    def _complete(self, family: Family[Any], quick: Entry | None, richer: Sequence[Entry]) -> Entry:
        """Return the final entry of a kind, with no more search than the `richer` kinds leave a need for."""
        for entry in richer:
            if entry.fit.simpler is not None and falls_back_on(entry.family, family):
                return Entry(family, entry.fit.simpler)
        confidence, guide = self.options.confidence, _leader(richer)
        sharp = quick and quick.support and (guide is None or quick.fit.threshold < LOOSE * guide.fit.threshold)
        if quick and sharp and quick.fit.confidence >= confidence:
            return quick
        if guide is None:
            return self._fit(family, start=quick.fit.model if quick and quick.support else self._start_for(family))
        probability = CONVERGING_SHARE * (guide.support / len(self.arrays[0])) ** family.sample_size
        if quick and quick.fit.iterations >= samples_for(probability, confidence):
            return quick
        # To rival a richer model it must fit most inliers of that one, and then few samples of them find it.
        preferred = np.where(guide.fit.inliers, 0.0 if self.quality is None else self.quality, -np.inf)
        guided = self._fit(family, BATCH, quality=preferred)
        return quick if quick and quick.strength > guided.strength else guided

    def _fit_to_inliers(self, family: Family[Any], guide: Entry) -> Entry | None:
        """Fit to some inliers of `guide`, and measure on all rows. Return None if a full fit is needed."""
        rows = len(self.arrays[0])
        with self._on_inliers(family, guide) as estimator:
            rough = Entry(family, as_fit(estimator.run()))
        if rough.fit.model is None:
            reason = f"No {family.name} stands out among the inliers of the {guide.family.name}."
            return Entry(family, replace(rough.fit, reason=reason, residuals=np.full(rows, np.inf)))
        if not rough.fit:
            return None
        with self._load(family, rough.frame) as estimator:
            residuals = estimator.residuals(family.from_model(rough.fit.model, rough.frame))
        reason = explain("ok", family, int(np.count_nonzero(residuals <= rough.fit.threshold)), rows, 0)
        return Entry(family, replace(rough.fit, reason=reason, residuals=residuals))

    def _start_for(self, family: Family[Any]) -> Any:
        """Return the model that sampling on the inliers of the best quick fit so far leads to, or None."""
        if (guide := _leader(self.quick_fits.values())) is None:
            return None
        with self._on_inliers(family, guide) as estimator:
            return estimator.search()

    def _on_inliers(self, family: Family[Any], guide: Entry) -> Estimator:
        rows = np.flatnonzero(guide.fit.inliers)[:: math.ceil(guide.support / GUIDING_POINTS)]
        estimator = Estimator(family, [array[rows] for array in self.arrays], None, self.options, self.deadline)
        estimator.limit_samples(BATCH)
        return estimator

    def _load(self, family: Family[Any], frame: Frame) -> Estimator:
        return Estimator(family, self.arrays, None, self.options, self.deadline, frame)

    def _fit(self, family: Family[Any], samples: float = math.inf, start: Any = None, quality: Any = None) -> Entry:
        quality = self.quality if quality is None else quality
        estimator = self.estimators.enter_context(Estimator(family, self.arrays, quality, self.options, self.deadline))
        estimator.limit_samples(samples)
        return Entry(family, as_fit(estimator.run(start)), estimator)


def _leader(entries: Iterable[Entry]) -> Entry | None:
    """Return the strongest entry beyond chance."""
    return max((entry for entry in entries if entry.support), key=lambda entry: entry.strength, default=None)
