"""A strategy searches in place of the compiled loop. The plainest runs LO-RANSAC round by round, with any sampler."""

import time
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from outvote.consensus.contract import Family, Frame
from outvote.consensus.formulas.traced import Compiled
from outvote.consensus.search import loransac
from outvote.consensus.search.scoring import rescore
from outvote.consensus.search.stopping import confidence_of
from outvote.consensus.settings import Settings
from outvote.consensus.state import Workspace
from outvote.consensus.strategies.samplers import Sampler


class Problem(Protocol):
    """This is what a strategy may know of the fit that it serves."""

    family: Family[Any]
    code: Compiled
    workspace: Workspace
    columns: Sequence[np.ndarray]
    settings: Settings
    deadline: float

    @property
    def frame(self) -> Frame: ...

    def residuals(self, vector: np.ndarray) -> np.ndarray:
        """Return the distance of each of the caller's rows to a model."""

    def default_noise(self) -> tuple[float, float] | None:
        """Return the threshold and the sigma that the default method finds, if it finds a model."""


class Strategy:
    """It leaves the best model, with its noise, in the data. The driver refines that unless the strategy has."""

    sampler: Sampler | None = None  # in place of the kernels' own way to draw samples

    def __init__(self, problem: Problem) -> None:
        self.problem, self.family, self.space = problem, problem.family, problem.workspace
        self.data, self.progress, self.request = self.space.data, self.space.progress, self.space.request

    @property
    def confidence(self) -> float:
        """This is the probability that the samples so far would have led to a model with as many inliers."""
        return confidence_of(self.progress.clean_probability, self.progress.samples)

    def offer(self, vector: np.ndarray) -> bool:
        """Let a model from elsewhere compete with the best one, and say whether it won."""
        local = self.space.local
        local.shortlist[0, : len(vector)], local.shortlist_scores[:2] = vector, (1.0, 0.0)
        return loransac.optimize_locally(self.space, local)

    def search(self) -> None:
        """Sample until the confidence is reached, or the budget or the time is spent."""
        if self.sampler is None:
            while loransac.run_rounds(self.space) and self.has_time():
                pass
            return
        data, progress, progress.may_rerank = self.data, self.progress, False
        while (samples := loransac.next_round(self.space)) > 0:
            self.sampler.plan(samples)
            loransac.run_round(self.space, samples)
            inliers = self.errors() < min(data.noise.band, progress.truncation) ** 2 if data.noise.band else None
            progress.clean_probability = (
                0.0 if inliers is None else self.sampler.clean_probability(inliers, data.noise.chance)
            )
            if not self.has_time():
                break

    def verify(self) -> bool:
        """Optionally add to the test against chance. Return False if a real model is not determined."""
        return True

    def has_time(self) -> bool:
        return time.perf_counter() < self.problem.deadline

    def errors(self) -> np.ndarray:
        """Return the squared distances to the best model."""
        rescore(self.data)
        return self.data.errors[: self.data.count]
