"""A search as Python sees it: its limits, its progress, and the steps of `strategy` as methods."""

import math
import time
from array import array
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.consensus.contract import Family
from outvote.consensus.judging.noise import NOTHING, Survey
from outvote.consensus.named.samplers import Sampler
from outvote.consensus.searching import strategy
from outvote.consensus.searching.scoring import rescore
from outvote.consensus.workspace import ERROR, PROGRESS_INDEX, Workspace


@dataclass(slots=True)
class Limits:
    """When a search ends, and what it is told. Distances are in frame units."""

    confidence: float
    samples: int
    deadline: float = math.inf  # on the clock of `time.perf_counter`
    threshold: float | None = None


def _shared(name: str, kind: type = float) -> Any:
    """An attribute that lives in the workspace's `progress`, where kernels change it."""
    index = PROGRESS_INDEX[name]

    def write(search: "Search", value: float) -> None:
        search.space.progress[index] = float(value)

    return property(lambda search: kind(search.space.progress[index]), write)


class Search:
    """The search for one family's best model on the `count` points of `space`, where it is left as `best`."""

    sampler: Sampler | None = None  # in place of the kernels' own way to draw samples
    improves = True  # whether the best model may be refined and completed
    determined = True  # false if the inliers leave the model open in a way that no simpler family describes
    always_answers = False  # with a model, even where chance explains its support

    threshold, significant = _shared("threshold"), _shared("significant", bool)  # of the best model
    samples, odds = _shared("samples", int), _shared("odds")  # drawn so far; that one of them is clean
    sigma, band = _shared("sigma"), _shared("band")  # as in `found`; the band is zero until there is a model
    core, cutoff, trust = _shared("core"), _shared("cutoff"), _shared("trust")  # see `scoring.set_reach`
    widest, patience = _shared("widest"), _shared("patience")  # the cutoff's limit, and the samples before it grows
    lopsided = _shared("lopsided", bool)
    unranked, least_chance = _shared("unranked", bool), _shared("least_chance")
    final_core, final_cutoff, finished = _shared("final_core"), _shared("final_cutoff"), _shared("finished", bool)

    def __init__(
        self,
        family: Family[Any],
        space: Workspace,
        count: int,
        near: Workspace,
        spare: Workspace,
        limits: Limits,
        begun: bool = False,
    ) -> None:
        self.family, self.space, self.count, self.limits = family, space, count, limits
        self.near, self.spare = near, spare
        if not begun:
            strategy.begin(space.handle, limits.threshold or 0.0)

    @property
    def found(self) -> Survey:
        """What the best model's errors show."""
        band, support, *rest = self.space.progress[: len(NOTHING)]
        return Survey(band, int(support), *rest) if band else NOTHING

    @found.setter
    def found(self, survey: Survey) -> None:
        self.space.progress[: len(survey)] = array("d", survey)

    @property
    def final_reach(self) -> tuple[float, float]:
        """The core and the cutoff of the last refinement."""
        return self.final_core, self.final_cutoff

    def record_refinement(self, reach: tuple[float, float], normal_equations: np.ndarray) -> None:
        """Count a refinement that was made outside `finish` as the last one."""
        self.final_core, self.final_cutoff = reach
        self.space.final_normal[: len(normal_equations)], self.finished = normal_equations, True

    @property
    def confidence(self) -> float:
        """The probability that the samples so far would have led to a model with as many inliers."""
        return strategy.confidence_of(self.odds, float(self.samples))

    def run(self) -> None:
        """Sample until the confidence is reached, or the budget or the time is spent."""
        if self.sampler is not None:
            return self._run_with(self.sampler)
        limits, handles = self.limits, (self.space.handle, self.near.handle, self.spare.handle)
        while strategy.advance(*handles, limits.samples, limits.confidence) and time.perf_counter() < limits.deadline:
            pass
        return None

    def offer(self, model: np.ndarray) -> bool:
        """Let a model from elsewhere challenge the best one."""
        self.near.shortlist[0, : len(model)], self.near.shortlist_scores[:2] = model, (1.0, 0.0)
        return strategy.challenge(self.space.handle, self.near.handle, self.near.handle, self.spare.handle)

    def finish(self) -> None:
        """Refine the best model on all points, in turns with the estimate of their noise."""
        strategy.finish(self.space.handle, self.spare.handle)

    def _run_with(self, sampler: Sampler) -> None:
        space, spare, limits, self.unranked = self.space, self.spare.handle, self.limits, False
        while (samples := strategy.next_round(space.handle, spare, limits.samples, limits.confidence)) > 0:
            sampler.plan(space, samples)
            strategy.run_round(space.handle, self.near.handle, spare, samples)
            if self.band:
                rescore(space.handle)
            inliers = space.table[ERROR, : self.count] < min(self.band, self.cutoff) ** 2
            self.odds = sampler.odds(inliers, self.found.chance)
            if time.perf_counter() > limits.deadline:
                break
