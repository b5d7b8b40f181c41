"""Fitting several kinds of model to the same data, each with the help of the others."""

import dataclasses
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.consensus.contract import Family, Frame
from outvote.consensus.degeneracy import stands_off_simpler
from outvote.consensus.formulas import compiled
from outvote.consensus.sampling import samples_for
from outvote.consensus.search import CONVERGING_SHARE
from outvote.consensus.workspace import BATCH, Workspaces
from outvote.fitting.arguments import Options
from outvote.fitting.estimation import Estimation
from outvote.fitting.posterior import sample_posterior
from outvote.fitting.result import Fit

SCOUTING_SAMPLES = 4 * BATCH  # find a simple model that fits most of the data, and cost little if there is none
GUIDING_POINTS = 512


@dataclass(slots=True, eq=False)
class Entry:
    """One kind of model with its fit, and the search that ended on that fit, if it is still at hand."""

    family: Family[Any]
    fit: Fit[Any]
    estimation: Estimation | None
    support: int = 0  # its inliers, if they are beyond chance

    def __post_init__(self) -> None:
        if self.fit.status in ("ok", "degenerate"):
            self.support = int(np.count_nonzero(self.fit.inliers))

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


class Candidates:
    """The `entries` of some families, from simple to general."""

    def __init__(
        self,
        families: Sequence[Family[Any]],
        arrays: Sequence[np.ndarray],
        quality: np.ndarray | None,
        options: Options,
        pool: Workspaces,
    ) -> None:
        self.arrays, self.quality, self.options, self.pool = arrays, quality, options, pool
        self.deadline = time.perf_counter() + options.time_limit if options.time_limit else math.inf
        self.entries: list[Entry] = []
        *simpler, richest = sorted(families, key=complexity)
        for family in simpler:
            self.entries.append(self._fit(family, self._start_from(self._leader(), family), SCOUTING_SAMPLES))
        # A family that has a simpler one samples on and off it anyway. Left alone, it ends exactly as `fit` does.
        alone = any(falls_back_on(richest, family) for family in simpler)
        self.entries.append(self._fit(richest, None if alone else self._start_from(self._leader(), richest)))
        for index in reversed(range(len(simpler))):
            self.entries[index] = self._catch_up(self.entries[index])

    def stands_off(self, richer: Entry, simpler: Entry) -> bool:
        """Whether the support of `richer` clearly off `simpler` is beyond chance."""
        estimation = richer.estimation or self._fit(richer.family, richer.fit.model, 1).estimation
        assert estimation is not None
        search, frame, family = estimation.search, estimation.frame, simpler.family
        with Workspaces() as pool:
            part = pool.borrow()
            part.adopt(compiled(family).settings, family.known(frame))
            part.best[: family.size] = family.from_model(simpler.fit.model, frame)
            search.limits.deadline = 0.0  # the test alone, with no further search
            return stands_off_simpler(search, part, search.threshold)

    def log_evidence(self, entry: Entry, sigma: float) -> float:
        """Of the kind of `entry`, against outliers alone. All kinds share the noise and the outliers' extent."""
        extent = max(other.estimation.unit for other in self.entries if other.estimation)
        with Workspaces() as pool:
            estimation = Estimation(entry.family, self.arrays, self.quality, self.options, pool)
            return sample_posterior(estimation, entry.fit.model, sigma, extent).log_evidence

    def _leader(self) -> Entry | None:
        """The entry with the most support; of equals, the simplest."""
        return max((entry for entry in self.entries if entry.support), key=lambda entry: entry.support, default=None)

    def _catch_up(self, entry: Entry) -> Entry:
        """Search on, unless scouting would have found a model of this kind that rivals the leader."""
        family, leader = entry.family, self._leader()
        for other in self.entries:
            if other.fit.simpler is not None and other.degenerates_to(entry):
                return Entry(family, other.fit.simpler, None)
        if leader is None:
            return self._fit(family, None)
        odds = CONVERGING_SHARE * (leader.support / len(self.arrays[0])) ** family.sample_size
        confidence = self.options.confidence
        if entry.fit.iterations >= samples_for(odds, confidence) or entry.fit.confidence >= confidence:
            return entry
        again = self._fit(family, self._start_from(leader, family), SCOUTING_SAMPLES)
        return again if again.support > entry.support or not entry.support else entry

    def _start_from(self, guide: Entry | None, family: Family[Any]) -> Any:
        """The model that sampling on the inliers of `guide` leads to, or None."""
        if guide is None:
            return None
        rows = np.flatnonzero(guide.fit.inliers)
        rows = rows[:: math.ceil(len(rows) / GUIDING_POINTS)]
        options = dataclasses.replace(self.options, max_iterations=BATCH)
        with Workspaces() as pool:
            estimation = Estimation(family, [array[rows] for array in self.arrays], None, options, pool)
            search = estimation.search
            if search.count < family.sample_size:
                return None
            search.run()
            vector = search.space.best[: family.size].copy()
            return family.to_model(vector, estimation.frame) if search.found.support else None

    def _fit(self, family: Family[Any], start: Any, samples: float = math.inf) -> Entry:
        estimation = Estimation(family, self.arrays, self.quality, self.options, self.pool, self.deadline)
        limits = estimation.search.limits
        limits.samples = int(min(limits.samples, samples))
        return Entry(family, estimation.run(start), estimation)
