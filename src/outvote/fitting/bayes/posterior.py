"""A model's posterior and evidence, by importance sampling around RANSAC's hypotheses (Torr and Davidson 2003).

The likelihood is that of a `Likelihood`, with an even prior on its share of inliers. The prior on the model is
Jeffreys': even over the changes that move its manifold, at the inliers, by up to the data's extent.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from outvote.consensus.contract import Family, Frame
from outvote.consensus.formulas import compiled
from outvote.consensus.judging.uncertainty import UNDETERMINED
from outvote.consensus.searching.hypotheses import sample_round
from outvote.consensus.searching.refinement import refine
from outvote.consensus.searching.scoring import set_reach
from outvote.consensus.searching.strategy import FINAL_STEPS
from outvote.consensus.workspace import BATCH, ERROR, SHORTLIST
from outvote.fitting.bayes.likelihood import Likelihood
from outvote.fitting.bayes.steps import stepped
from outvote.fitting.estimation import Estimation

DRAWS = 256  # around each peak; they give the log evidence to within about 0.05
HYPOTHESES = 8 * BATCH  # samples that look for further peaks
PROPOSAL_FREEDOM = 12.0  # of Student's t, whose heavy tails keep the weights bounded
SAME_PEAK = 0.5  # of the inliers in common
NEGLIGIBLE = 10.0  # nats below the highest peak
ROUGHLY = 0.1  # bits: a refinement that gains less has come close enough for centering
CENTERING_STEPS = 2
ERRORS_AT_ONCE = 1 << 15  # that the processor's cache holds


@dataclass(frozen=True)
class Posterior:
    """Weighted draws of a model, as `vectors` in `frame`. The evidence is against outliers alone."""

    family: Family[Any]
    frame: Frame
    vectors: np.ndarray
    weights: np.ndarray  # they sum to one
    log_evidence: float

    def resample(self, count: int) -> "Posterior":
        """So many draws of equal weight, by systematic resampling."""
        chosen = np.searchsorted(np.cumsum(self.weights), (np.arange(count) + 0.5) / count)
        return Posterior(self.family, self.frame, self.vectors[chosen], np.full(count, 1 / count), self.log_evidence)

    def models(self) -> list[Any]:
        """The draws as users see them."""
        return [self.family.to_model(vector, self.frame) for vector in self.vectors]

    def errors(self, *arrays: np.ndarray) -> np.ndarray:
        """Squared distances in the data's units, with a row for each draw and a column for each point."""
        table = (np.hstack(list(self.family.columns(arrays))) - self.frame.center) / self.frame.scale
        unit = self.frame.scale[compiled(self.family).residual_column]
        return _errors(self.family, table.T, self.vectors, self.family.known(self.frame)) * unit**2


def sample_posterior(estimation: Estimation, model: Any, sigma: float, extent: float) -> Posterior:
    """Draw around `model` and its rivals. `sigma` and `extent` are those of the `Likelihood`, in the data's units."""
    family, unit = estimation.family, estimation.unit
    sampler = _Sampler(estimation, Likelihood(family.codimension, sigma / unit, extent / unit))
    draws = [sampler.draw_around(peak) for peak in sampler.peaks(family.from_model(model, estimation.frame))]
    vectors, log_weights = (np.concatenate(parts) for parts in zip(*draws, strict=True))
    weights = np.exp(log_weights - log_weights.max())
    # The peaks are far apart, so each one's mean weight is its own part of the integral.
    log_evidence = log_weights.max() + math.log(weights.sum() / DRAWS)
    return Posterior(family, estimation.frame, vectors, weights / weights.sum(), float(log_evidence))


class _Sampler:
    def __init__(self, estimation: Estimation, likelihood: Likelihood) -> None:
        self.family, self.search, self.likelihood = estimation.family, estimation.search, likelihood
        self.table = self.search.space.table[: self.family.width, : self.search.count].copy()
        self.known = self.family.known(estimation.frame)
        self.generator = np.random.default_rng(estimation.options.seed)

    def peaks(self, best: np.ndarray) -> list[np.ndarray]:
        """`best`, and the refined hypotheses that explain other points about as well."""
        space, size, sigma = self.search.space, self.family.size, self.likelihood.sigma
        vectors = [best]
        sample_round(space.handle, HYPOTHESES, SHORTLIST)
        set_reach(space, 3 * sigma, 6 * sigma)
        for hypothesis in space.shortlist[space.shortlist_scores > 0, :size]:
            space.best[:size] = hypothesis
            refine(space.handle, FINAL_STEPS, ROUGHLY, 1.0)
            vectors.append(space.best[:size].copy())
        errors = _errors(self.family, self.table, vectors, self.known)
        members = self.likelihood.odds(errors) > 1
        shares = (members.sum(axis=1, keepdims=True) + 1) / (members.shape[1] + 2)
        heights, kept = self.likelihood.log_likelihood(errors, shares), [0]
        for index in np.argsort(-heights):
            common = (members[kept] & members[index]).sum(axis=1).max()
            if heights[index] > heights.max() - NEGLIGIBLE and common < SAME_PEAK * members[index].sum():
                kept.append(int(index))
        return [vectors[index] for index in kept]

    def draw_around(self, peak: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Models near `peak`, and the log of likelihood times prior over the density that they were drawn with."""
        freedoms, count, (_, sigma, extent) = self.family.freedoms, self.table.shape[1], self.likelihood
        peak, share, curvatures, axes = self._center(peak)
        standard, log_density = _student(self.generator, freedoms + 1)
        spreads, logit_spread = sigma / np.sqrt(curvatures), 1 / math.sqrt((count + 2) * share * (1 - share))
        vectors = stepped(self.family, peak, (standard[1:].T * spreads) @ axes.T, self.known)
        shares = scipy.special.expit(scipy.special.logit(share) + logit_spread * standard[0]).clip(1e-12, 1 - 1e-12)
        log_density -= np.log(spreads).sum() + np.log(logit_spread * shares * (1 - shares))
        log_prior = 0.5 * np.log(curvatures / (share * count)).sum() - freedoms * math.log(2 * extent)
        log_weights, at_once = log_prior - log_density, max(ERRORS_AT_ONCE // count, 1)
        for part in (slice(start, start + at_once) for start in range(0, DRAWS, at_once)):
            errors = _errors(self.family, self.table, vectors[part], self.known)
            log_weights[part] += self.likelihood.log_likelihood(errors, shares[part, None])
        return vectors, log_weights

    def _center(self, peak: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
        """The top of the likelihood, the share of inliers there, and steps that make JᵀJ diagonal."""
        family = self.family
        for _ in range(CENTERING_STEPS):
            errors = _errors(family, self.table, [peak], self.known)[0]
            probabilities, share = self.likelihood.memberships(errors)
            # The nearest points hold a model that fits next to nothing, which would otherwise be flung anywhere.
            weights, nearest = probabilities.copy(), np.argsort(errors)[: 2 * family.sample_size]
            weights[nearest] = 1.0
            near = weights > 1e-6
            rows = compiled(family).linearization(self.table[:, near], peak, self.known)
            rows = np.nan_to_num(rows * np.sqrt(weights[near])).reshape(family.codimension, family.freedoms + 1, -1)
            rows[:, 0] *= probabilities[near] / weights[near]
            products = (rows @ rows.transpose(0, 2, 1)).sum(axis=0)
            sizes = np.sqrt(np.diag(products)[1:, None]) + 1e-100  # a user's parameters may have any units
            curvatures, axes = np.linalg.eigh(products[1:, 1:] / sizes / sizes.T)
            axes /= sizes
            curvatures = np.maximum(curvatures, UNDETERMINED * max(curvatures[-1], 1.0))
            peak = stepped(family, peak, -(products[:1, 1:] @ axes / curvatures) @ axes.T, self.known)[0]
        return peak, share, curvatures, axes


def _student(generator: np.random.Generator, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Columns from the standard multivariate t, and their log density."""
    freedom, half = PROPOSAL_FREEDOM, (PROPOSAL_FREEDOM + dimension) / 2
    draws = generator.normal(size=(dimension, DRAWS)) * np.sqrt(freedom / generator.chisquare(freedom, DRAWS))
    constant = math.lgamma(half) - math.lgamma(freedom / 2) - dimension / 2 * math.log(freedom * math.pi)
    return draws, constant - half * np.log1p((draws**2).sum(axis=0) / freedom)


def _errors(family: Family[Any], table: np.ndarray, vectors: Any, known: Sequence[float]) -> np.ndarray:
    return compiled(family).errors(table, vectors, known)[ERROR:]
