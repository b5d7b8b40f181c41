"""Fitting several kinds of model to the same data, each with the help of the others."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outvote.consensus.contract import Family, Frame
from outvote.consensus.formulas import compiled
from outvote.consensus.judging.degeneracy import is_supported_off
from outvote.consensus.judging.uncertainty import Curvature
from outvote.consensus.pool import Workspaces
from outvote.consensus.searching.sampling import samples_for
from outvote.consensus.searching.strategy import CONVERGING_SHARE
from outvote.consensus.workspace import BATCH
from outvote.fitting.arguments import Options
from outvote.fitting.bayes.posterior import sample_posterior
from outvote.fitting.estimation import Estimation
from outvote.fitting.result import Fit
from outvote.fitting.verdict import explain

SCOUTING_SAMPLES = 4 * BATCH  # find a simple model that fits most of the data, and cost little if there is none
LOOSE = 2.0  # times a richer model's threshold: a fit that needs as much may have missed a sharper one
GUIDING_POINTS = 128  # of one model's inliers, on which another kind is sampled


@dataclass(slots=True, eq=False)
class Entry:
    """One kind of model with its fit, and the estimation that made it, if that is still at hand."""

    family: Family[Any]
    fit: Fit[Any]
    estimation: Estimation | None = None
    support: int = 0  # its inliers, if they are beyond chance

    def __post_init__(self) -> None:
        if self.fit.status in ("ok", "degenerate"):
            self.support = int(np.count_nonzero(self.fit.inliers))

    @property
    def frame(self) -> Frame:
        """The one in which its model was found."""
        assert isinstance(self.fit._uncertainty, Curvature)
        return self.fit._uncertainty.frame

    @property
    def strength(self) -> float:
        """Roughly its log-likelihood. Support alone would favour a wrong model with a wide threshold."""
        if not self.support:
            return 0.0
        unit = self.frame.scale.item(compiled(self.family).residual_column)
        return self.support * self.family.codimension * math.log1p(unit / self.fit.threshold)

    def degenerates_to(self, other: "Entry") -> bool:
        """Whether the verdict on this fit is that only the other kind is determined."""
        return self.fit.simpler is not None and falls_back_on(self.family, other.family)


def complexity(family: Family[Any]) -> tuple[int, int]:
    """The order from simple to general."""
    return family.dimension, family.freedoms


def falls_back_on(richer: Family[Any], simpler: Family[Any]) -> bool:
    """Whether the verdict of `fit` on `richer` is already the choice between the two."""
    if (own := richer.simpler) is None or own is simpler or own.key != simpler.key:
        return own is simpler
    frame = Frame(np.zeros(own.width), np.ones(own.width))
    return list(own.known(frame)) == list(simpler.known(frame))


@dataclass
class Candidates:
    """The data, and after `fit_all` an entry for each kind, from simple to general."""

    arrays: Sequence[np.ndarray]
    quality: np.ndarray | None
    options: Options
    pool: Workspaces

    def fit_all(self, families: Sequence[Family[Any]], verdicts_decide: bool) -> None:
        """Scout upwards, then settle downwards. If `verdicts_decide`, a kind that one rules out is only sketched."""
        self.deadline = time.perf_counter() + (self.options.time_limit or math.inf)
        *simpler, richest = sorted(families, key=complexity)
        # The richest samples on and off the kind that it falls back on. Left alone, it ends exactly as `fit` does.
        within = [family for family in simpler if falls_back_on(richest, family)]
        self.scouts: dict[int, Entry] = {}
        for index, family in enumerate(simpler):
            if family not in within:
                self.scouts[index] = self._fit(family, SCOUTING_SAMPLES, self._start_for(family))
        self.entries = [top := self._fit(richest, start=None if within else self._start_for(richest))]
        for index, family in reversed(list(enumerate(simpler))):
            sketch = self._sketch(family, top) if verdicts_decide and top.fit and family in within else None
            self.entries.insert(0, sketch or self._settle(family, self.scouts.get(index), self.entries))

    def stands_off(self, richer: Entry, simpler: Entry) -> bool:
        """Whether the support of `richer` clearly off `simpler` is beyond chance."""
        estimation, frame, family = richer.estimation, richer.frame, simpler.family
        with Workspaces() as pool:
            if estimation is None or not np.array_equal(estimation.frame, frame):
                estimation = self._load(richer.family, frame, pool)
                estimation.search.limits.samples = 0
                estimation.run(richer.fit.model)
            search, part = estimation.search, pool.borrow()
            part.adopt(compiled(family).record, family.known(frame))
            part.best[: family.size] = family.from_model(simpler.fit.model, frame)
            return is_supported_off(search, part, search.threshold, search.family.completion_size)

    def log_evidence(self, entry: Entry, sigma: float, rows: np.ndarray) -> float:
        """Of the kind of `entry` on these rows, against outliers alone. All kinds share the outliers' extent."""
        column = compiled(entry.family).residual_column
        extent = max(other.frame.scale[column] for other in self.entries if other.fit.model is not None)
        with Workspaces() as pool:
            arrays = [array[rows] for array in self.arrays]
            estimation = Estimation(entry.family, arrays, None, self.options, pool, frame=entry.frame)
            if estimation.search.count < entry.family.sample_size:
                return -math.inf
            return sample_posterior(estimation, entry.fit.model, sigma, extent).log_evidence

    def _settle(self, family: Family[Any], scout: Entry | None, richer: Sequence[Entry]) -> Entry:
        """The final entry of a kind, with no more search than the `richer` kinds leave a need for."""
        for entry in richer:
            if entry.fit.simpler is not None and falls_back_on(entry.family, family):
                return Entry(family, entry.fit.simpler)
        confidence, guide = self.options.confidence, _leader(richer)
        sharp = scout and scout.support and (guide is None or scout.fit.threshold < LOOSE * guide.fit.threshold)
        if scout and sharp and scout.fit.confidence >= confidence:
            return scout
        if guide is None:
            # Where there is nothing to find, a kind with quick samples must not spend many times the richest one's.
            samples = richer[-1].estimation.search.limits.samples if richer[-1].estimation else math.inf
            return self._fit(family, samples, scout.fit.model if scout and scout.support else self._start_for(family))
        odds = CONVERGING_SHARE * (guide.support / len(self.arrays[0])) ** family.sample_size
        if scout and scout.fit.iterations >= samples_for(odds, confidence):
            return scout
        # To rival a richer model it must fit most inliers of that one, and then few samples of them find it.
        preferred = np.where(guide.fit.inliers, 0.0 if self.quality is None else self.quality, -np.inf)
        guided = self._fit(family, BATCH, quality=preferred)
        return scout if scout and scout.strength > guided.strength else guided

    def _sketch(self, family: Family[Any], guide: Entry) -> Entry | None:
        """A fit to some inliers of `guide`, measured on all rows. None if it needs a closer look."""
        rows = len(self.arrays[0])
        with Workspaces() as pool:
            rough = Entry(family, self._on_inliers(family, guide, pool).run())
            if rough.fit.model is None:
                reason = f"No {family.name} stands out among the inliers of the {guide.family.name}."
                return Entry(family, replace(rough.fit, reason=reason, residuals=np.full(rows, np.inf)))
            if not rough.fit:
                return None
            vector = family.from_model(rough.fit.model, rough.frame)
            residuals = self._load(family, rough.frame, pool).residuals_of(vector)
        reason = explain("ok", family, int(np.count_nonzero(residuals <= rough.fit.threshold)), rows, 0)
        return Entry(family, replace(rough.fit, reason=reason, residuals=residuals))

    def _start_for(self, family: Family[Any]) -> Any:
        """The model that sampling on the inliers of the best scout so far leads to, or None."""
        if (guide := _leader(self.scouts.values())) is None:
            return None
        with Workspaces() as pool:
            estimation = self._on_inliers(family, guide, pool)
            search = estimation.search
            if search.count >= family.sample_size:
                search.run()
            vector = search.space.best[: family.size].copy()
            return family.to_model(vector, estimation.frame) if search.found.support else None

    def _on_inliers(self, family: Family[Any], guide: Entry, pool: Workspaces) -> Estimation:
        rows = np.flatnonzero(guide.fit.inliers)[:: math.ceil(guide.support / GUIDING_POINTS)]
        estimation = Estimation(family, [array[rows] for array in self.arrays], None, self.options, pool, self.deadline)
        estimation.search.limits.samples = BATCH
        return estimation

    def _load(self, family: Family[Any], frame: Frame, pool: Workspaces) -> Estimation:
        return Estimation(family, self.arrays, None, self.options, pool, self.deadline, frame)

    def _fit(self, family: Family[Any], samples: float = math.inf, start: Any = None, quality: Any = None) -> Entry:
        quality = self.quality if quality is None else quality
        estimation = Estimation(family, self.arrays, quality, self.options, self.pool, self.deadline)
        limits = estimation.search.limits
        limits.samples = int(min(limits.samples, samples))
        return Entry(family, estimation.run(start), estimation)


def _leader(entries: Iterable[Entry]) -> Entry | None:
    """The strongest entry beyond chance."""
    return max((entry for entry in entries if entry.support), key=lambda entry: entry.strength, default=None)
