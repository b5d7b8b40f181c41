"""The strategy: rounds of sampling, each followed by polishing, until a better model is unlikely."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.consensus.coherence import rank_by_coherence
from outvote.consensus.contract import Family
from outvote.consensus.hypotheses import sample_round
from outvote.consensus.noise import NOTHING, inlier_threshold, survey
from outvote.consensus.refinement import POLISH_POINTS, polish_shortlist, refine
from outvote.consensus.samplers import Sampler
from outvote.consensus.sampling import clean_sample_odds, samples_for
from outvote.consensus.scoring import rescore, set_reach
from outvote.consensus.significance import is_significant
from outvote.consensus.workspace import BATCH, ERROR, Workspace, take

# Rounds grow, so that easy problems end at once and hard ones spend their time in kernels. Between rounds
# Python answers Ctrl-C and reads the clock.
FIRST_ROUND, GROWTH, LARGEST_ROUND = BATCH, 3, 8192
LARGE_ROUND, KEPT_OF_LARGE_ROUND = 256, 3
PATIENCE, WORTH_RANKING = 128, 1500  # samples drawn and still to draw, at which matches are ranked by their neighbours
CONVERGING_SHARE = 0.4  # of clean samples; the others are too close together or too noisy to lead to the model
SUBSET_VISITS = 20  # of each possible sample, after which a tiny input is exhausted

# The score's reach, in frame units. Until the noise is known, its cutoff holds this share of random points.
CHANCE_WITHIN_CUTOFF = 1 / 200
FIRST_WIDENING, WIDEST_CUTOFF = 2048.0, 1 / 16  # samples; frame units
CORES_IN_CUTOFF = 8.0
MEDIANS_IN_CUTOFF = 4.0  # tighter than the mask: near misses mislead a search more than they inform it
LEAST_CUTOFF, LEAST_CORE = 1 / 2000, 1 / 5000  # so that a few exact points cannot outvote many noisy ones

PROGRESS = 0.01  # of the score; a smaller gain is the same model again
LOCAL_ROUNDS = 4
SMALL_SAMPLE, EASY_ODDS = 4, 0.12  # with such samples, a round already holds many clean ones
NEARLY_ALL = 0.88  # of the points; with so many inliers there is no other optimum to find
LOCAL_REACH = 4.0  # cutoffs
REVERSED_QUALITY = 0.8  # a mean vote among the inliers that shows quality to point the wrong way

COSTLY_SUPPORT = 1000  # inliers; with fewer, further steps cost next to nothing
FINAL_ROUNDS, FINAL_STEPS = 8, 12
FINAL_TOLERANCE = 1.5  # a smaller gain is within the estimate's own uncertainty


@dataclass(slots=True)
class Limits:
    """When a search ends, and what it is told. Distances are in frame units."""

    confidence: float
    samples: int
    deadline: float = math.inf  # on the clock of `time.perf_counter`
    threshold: float | None = None


class Search:
    """The search for one family's best model on the `count` points of `space`, where it is left as `best`."""

    sampler: Sampler | None = None  # in place of the kernels' own way to draw samples
    vote = 1.0  # the mean among the inliers
    improves = True  # whether the best model may be refined and completed
    determined = True  # false if the inliers leave the model open in a way that no simpler family describes
    always_answers = False  # with a model, even where chance explains its support

    def __init__(
        self, family: Family[Any], space: Workspace, count: int, near: Workspace, spare: Workspace, limits: Limits
    ) -> None:
        self.family, self.space, self.count, self.limits = family, space, count, limits
        self.near, self.spare = near, spare
        self.found, self.threshold, self.significant = NOTHING, 0.0, False
        self.samples, self.odds, self.trust = 0, 0.0, 1.0
        self.patience, self.widest = FIRST_WIDENING, CHANCE_WITHIN_CUTOFF ** (1 / family.codimension)
        if limits.threshold is not None:
            self.patience, self.widest = math.inf, max(limits.threshold, LEAST_CUTOFF)
        self.core, self.cutoff = self.widest / CORES_IN_CUTOFF, self.widest
        self.finished = False
        set_reach(space, self.core, self.cutoff, self.trust)

    @property
    def confidence(self) -> float:
        """The probability that the samples so far would have led to a model with as many inliers."""
        return -math.expm1(self.samples * math.log1p(-CONVERGING_SHARE * self.odds))

    def run(self) -> None:
        """Sample until the confidence is reached, or the budget or the time is spent."""
        space, limits = self.space, self.limits
        budget = min(limits.samples, SUBSET_VISITS * math.comb(self.count, self.family.sample_size))
        wanted, unranked = min(FIRST_ROUND, budget), self.family.paired_from and self.sampler is None
        while wanted > 0:
            if self.sampler is not None:
                self.sampler.plan(space, wanted)
            sample_round(space.handle, wanted, KEPT_OF_LARGE_ROUND if wanted >= LARGE_ROUND else 1)
            self.samples += wanted
            self.challenge(space)
            if (left := self._samples_left(budget)) <= 0 or time.perf_counter() > limits.deadline:
                break
            if unranked and self.samples >= PATIENCE and left > WORTH_RANKING:
                unranked = False
                rank_by_coherence(space.handle)
                self._rescore()
            if self.samples >= self.patience:
                self._widen()
            wanted = min(GROWTH * self.samples, LARGEST_ROUND, self._samples_left(budget))

    def _samples_left(self, budget: int) -> int:
        needed = samples_for(CONVERGING_SHARE * self.odds, self.limits.confidence) if self.significant else budget
        return int(min(needed, budget)) - self.samples

    def offer(self, model: np.ndarray) -> bool:
        """Let a model from elsewhere challenge the best one."""
        self.near.shortlist[0, : len(model)], self.near.shortlist_scores[:2] = model, (1.0, 0.0)
        return self.challenge(self.near)

    def challenge(self, origin: Workspace) -> bool:
        """Polish the shortlist of `origin`. If that beats the best model, sample around the new one too."""
        space, near, size = self.space, self.near, self.family.sample_size
        if self.finished:
            self._rescore()
        if polish_shortlist(space.handle, origin.handle, self.spare.handle) < PROGRESS:
            return False
        self._assess()
        for _ in range(LOCAL_ROUNDS):
            easy = self.odds > EASY_ODDS if size <= SMALL_SAMPLE else self.found.support > NEARLY_ALL * self.count
            if easy and self.significant:
                break
            count = take(near.handle, space.handle, 0.0, (LOCAL_REACH * self.cutoff) ** 2, POLISH_POINTS)
            if count <= size:
                break
            # The larger its samples, the more local optima a family has.
            sample_round(near.handle, min(2 << size, 2 * count), min(max(size - 4, 1), 4))
            if polish_shortlist(space.handle, near.handle, self.spare.handle) < PROGRESS:
                break
            self._assess()
        return True

    def polish_aside(self, origin: Workspace) -> np.ndarray:
        """The best of a shortlist, polished at the refinement's reach, with the search's own model left as it is."""
        space, size = self.space, self.family.size
        kept, space.job["best_score"] = space.best[:size].copy(), 0.0
        set_reach(space, *self.final_reach)
        polish_shortlist(space.handle, origin.handle, self.spare.handle)
        polished, space.best[:size] = space.best[:size].copy(), kept
        return polished

    def adopt(self, model: np.ndarray) -> None:
        """Finish with another model, whatever its score."""
        self.space.best[: len(model)], self.significant = model, False
        self._survey()
        self.finish()

    def finish(self) -> None:
        """Refine the best model on all points, in turns with the estimate of their noise."""
        proven = self.found.support if self.significant else math.inf
        for _ in range(FINAL_ROUNDS):
            before = self.found
            self.final_reach = before.core, before.cutoff
            set_reach(self.space, *self.final_reach)
            # A narrow core turns more of the error into bits, and makes reweighting fall short of the optimum.
            narrowness = before.sigma**2 / (before.sigma**2 + before.core**2) + 1e-4
            thrift = min(max(before.support / COSTLY_SUPPORT, 0.2), 1.0) ** 2
            refine(self.space.handle, FINAL_STEPS, FINAL_TOLERANCE * narrowness * thrift, 1 + narrowness / 2)
            self._survey()
            if self.found.sigma >= 0.8 * before.sigma and self.found.support < 1.1 * before.support:
                break
        if self.found.support < proven:
            self.significant = is_significant(self.space, self.spare, self.found, self.family.sample_size)
        self.normal_equations, self.finished = self.space.normal_equations(self.family.freedoms), True

    def _widen(self) -> None:
        """A search that drags on may be looking too closely at noisy data."""
        self.patience = self.samples * 4 if self.widest < WIDEST_CUTOFF else math.inf
        self.widest = min(3 * self.widest, max(WIDEST_CUTOFF, self.widest))
        if not self.significant:
            self.core, self.cutoff = self.widest / CORES_IN_CUTOFF, self.widest
        if self.found.support:
            self._assess()

    def _survey(self) -> None:
        given, family = self.limits.threshold, self.family
        self.found = survey(self.space, family.sample_size, given or math.inf)
        self.threshold = given or inlier_threshold(self.found, family.codimension)

    def _assess(self) -> None:
        """Test a new best model, and fit the score's reach to its noise if it is real."""
        self._survey()
        found = self.found
        self.significant = is_significant(self.space, self.spare, found, self.family.sample_size)
        if self.significant:
            self.cutoff = min(max(MEDIANS_IN_CUTOFF * found.median, LEAST_CUTOFF), self.widest)
            self.core = min(max(found.median, LEAST_CORE), self.cutoff / 2)
        self._rescore()

    def _rescore(self) -> None:
        set_reach(self.space, self.core, self.cutoff, self.trust)
        rescore(self.space.handle)
        self.odds, self.vote = clean_sample_odds(self.space.handle, min(self.found.band, self.cutoff))
        if self.sampler is not None:
            inliers = self.space.table[ERROR, : self.count] < min(self.found.band, self.cutoff) ** 2
            self.odds = self.sampler.odds(inliers, self.found.chance)
        self.finished = False
        if self.trust and self.significant and self.vote < REVERSED_QUALITY:
            self.trust = 0.0
            self._rescore()
