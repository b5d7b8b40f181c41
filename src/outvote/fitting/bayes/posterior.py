"""This module finds a model's posterior and evidence by importance sampling (IMPSAC; Torr and Davidson 2003).

Models are drawn around RANSAC's hypotheses. The likelihood is that of a `Likelihood`, with a uniform prior on its
share of inliers. The prior on the model is Jeffreys': uniform over the changes that move its manifold, at the
inliers, by up to the data's extent.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.consensus.contract import Family, Frame
from outvote.consensus.estimator import BATCH, UNDETERMINED, Estimator, Evaluator
from outvote.fitting.bayes.likelihood import Likelihood

# This many draws around each peak give the log evidence to within about 0.05.
DRAWS = 256
# This many samples look for further peaks.
HYPOTHESES = 8 * BATCH
# The proposal is Student's t with this many degrees of freedom, whose heavy tails keep the weights bounded.
PROPOSAL_FREEDOM = 12.0
# Two peaks with this share of their inliers in common are the same.
SAME_PEAK = 0.5
# A peak this many nats below the highest adds nothing to the evidence.
NEGLIGIBLE = 10.0
# A refinement that gains fewer bits than this has come close enough, since centering follows.
LEAST_GAIN = 0.1
# Centering on a peak takes this many steps of expectation-maximization.
CENTERING_STEPS = 2
# The processor's cache holds this many errors.
ERRORS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Posterior:
    """A posterior is a weighted set of models, as `vectors` in `frame`. The evidence is against outliers alone."""

    family: Family[Any]
    frame: Frame
    vectors: np.ndarray
    weights: np.ndarray  # they sum to one
    log_evidence: float

    def resample(self, count: int) -> "Posterior":
        """Return `count` draws of equal weight, by systematic resampling."""
        chosen = np.searchsorted(np.cumsum(self.weights), (np.arange(count) + 0.5) / count)
        return Posterior(self.family, self.frame, self.vectors[chosen], np.full(count, 1 / count), self.log_evidence)

    def models(self) -> list[Any]:
        """Return the draws as models in the data's units."""
        return [self.family.to_model(vector, self.frame) for vector in self.vectors]

    def errors(self, *arrays: np.ndarray) -> np.ndarray:
        """Return squared distances in the data's units, with a row for each draw and a column for each point."""
        evaluator = Evaluator(self.family, self.frame)
        return evaluator.errors(evaluator.points(arrays), self.vectors) * evaluator.unit**2


def sample_posterior(estimator: Estimator, model: Any, sigma: float, extent: float) -> Posterior:
    """Draw around `model` and its rivals. `sigma` and `extent` are those of the `Likelihood`, in the data's units."""
    family, unit = estimator.family, estimator.unit
    sampler = _Sampler(estimator, Likelihood(family.codimension, sigma / unit, extent / unit))
    draws = [sampler.draw_around(peak) for peak in sampler.peaks(family.from_model(model, estimator.frame))]
    vectors, log_weights = (np.concatenate(parts) for parts in zip(*draws, strict=True))
    weights = np.exp(log_weights - log_weights.max())
    # The peaks are far apart, so each one's mean weight is its own part of the integral.
    log_evidence = log_weights.max() + math.log(weights.sum() / DRAWS)
    return Posterior(family, estimator.frame, vectors, weights / weights.sum(), float(log_evidence))


class _Sampler:
    def __init__(self, estimator: Estimator, likelihood: Likelihood) -> None:
        self.family, self.estimator, self.likelihood = estimator.family, estimator, likelihood
        self.table, self.evaluator = estimator.points.copy(), Evaluator(estimator.family, estimator.frame)
        self.generator = np.random.default_rng(estimator.settings.seed)

    def peaks(self, best: np.ndarray) -> list[np.ndarray]:
        """Return `best`, and the refined hypotheses that explain other points about as well."""
        sigma = self.likelihood.sigma
        vectors = [best, *self.estimator.local_optima(HYPOTHESES, 3 * sigma, 6 * sigma, LEAST_GAIN)]
        errors = self.evaluator.errors(self.table, vectors)
        members = self.likelihood.odds(errors) > 1
        shares = (members.sum(axis=1, keepdims=True) + 1) / (members.shape[1] + 2)
        heights, kept = self.likelihood.log_likelihood(errors, shares), [0]
        for index in np.argsort(-heights):
            common = (members[kept] & members[index]).sum(axis=1).max()
            if heights[index] > heights.max() - NEGLIGIBLE and common < SAME_PEAK * members[index].sum():
                kept.append(int(index))
        return [vectors[index] for index in kept]

    def draw_around(self, peak: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return models drawn near `peak`, and their log importance weights."""
        freedoms, count, (_, sigma, extent) = self.family.freedoms, self.table.shape[1], self.likelihood
        peak, share, curvatures, axes = self._center(peak)
        standard, log_density = _student(self.generator, freedoms + 1)
        spreads, logit_spread = sigma / np.sqrt(curvatures), 1 / math.sqrt((count + 2) * share * (1 - share))
        vectors = self.evaluator.stepped(peak, (standard[1:].T * spreads) @ axes.T)
        shares = (0.5 + np.tanh(np.arctanh(2 * share - 1) + logit_spread * standard[0] / 2) / 2).clip(1e-12, 1 - 1e-12)
        log_density -= np.log(spreads).sum() + np.log(logit_spread * shares * (1 - shares))
        log_prior = 0.5 * np.log(curvatures / (share * count)).sum() - freedoms * math.log(2 * extent)
        log_weights, at_once = log_prior - log_density, max(ERRORS_AT_ONCE // count, 1)
        for part in (slice(start, start + at_once) for start in range(0, DRAWS, at_once)):
            errors = self.evaluator.errors(self.table, vectors[part])
            log_weights[part] += self.likelihood.log_likelihood(errors, shares[part, None])
        return vectors, log_weights

    def _center(self, peak: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
        """Return the top of the likelihood, the share of inliers there, and steps that make JᵀJ diagonal."""
        family = self.family
        for _ in range(CENTERING_STEPS):
            errors = self.evaluator.errors(self.table, [peak])[0]
            probabilities, share = self.likelihood.memberships(errors)
            # The nearest points hold a model that fits next to nothing, which would otherwise be flung anywhere.
            weights, nearest = probabilities.copy(), np.argsort(errors)[: 2 * family.sample_size]
            weights[nearest] = 1.0
            near = weights > 1e-6
            rows = np.nan_to_num(self.evaluator.linearize(self.table[:, near], peak) * np.sqrt(weights[near]))
            rows[:, 0] *= probabilities[near] / weights[near]
            products = (rows @ rows.transpose(0, 2, 1)).sum(axis=0)
            sizes = np.sqrt(np.diag(products)[1:, None]) + 1e-100  # a user's parameters may have any units
            curvatures, axes = np.linalg.eigh(products[1:, 1:] / sizes / sizes.T)
            axes /= sizes
            curvatures = np.maximum(curvatures, UNDETERMINED * max(curvatures[-1], 1.0))
            peak = self.evaluator.stepped(peak, -(products[:1, 1:] @ axes / curvatures) @ axes.T)[0]
        return peak, share, curvatures, axes


def _student(generator: np.random.Generator, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Return columns from the standard multivariate t, and their log density."""
    freedom, half = PROPOSAL_FREEDOM, (PROPOSAL_FREEDOM + dimension) / 2
    draws = generator.normal(size=(dimension, DRAWS)) * np.sqrt(freedom / generator.chisquare(freedom, DRAWS))
    constant = math.lgamma(half) - math.lgamma(freedom / 2) - dimension / 2 * math.log(freedom * math.pi)
    return draws, constant - half * np.log1p((draws**2).sum(axis=0) / freedom)
