"""The options `method` and `sampler`, and the kind of family, choose the strategy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from outvote.consensus.strategies.base import Problem, Strategy
from outvote.consensus.strategies.classical import Ransac
from outvote.consensus.strategies.criteria import CRITERIA, Criterion, Unranked
from outvote.consensus.strategies.losses import LOSSES
from outvote.consensus.strategies.m_estimators import MEstimator
from outvote.consensus.strategies.samplers import SAMPLERS, Guided, Sampler
from outvote.consensus.strategies.trimmed_squares import TrimmedSquares
from outvote.numerics.probability import gaussian_quantile

M_ESTIMATORS = list(LOSSES)
METHODS = ["auto", *CRITERIA, *M_ESTIMATORS]
# The papers tie a threshold to sigma by this share of inliers within it.
TEXTBOOK_SHARE = 0.95
# Hypotheses are ranked in float32, which cannot tell fewer frame units than this.
LEAST_THRESHOLD = 1e-6


def check_method(method: Any, sampler: Any, has_quality: bool) -> None:
    """Raise if these options name nothing, or make no sense together."""
    if not callable(method) and method not in METHODS:
        raise ValueError(f"method must be a cost function or one of {', '.join(METHODS)}; not {method!r}.")
    if sampler == "auto":
        return
    if sampler not in list(SAMPLERS):
        raise ValueError(f"sampler must be one of auto, {', '.join(SAMPLERS)}; not {sampler!r}.")
    if method in M_ESTIMATORS:
        raise ValueError(f"method={method!r} draws no samples, so it takes no sampler.")
    if SAMPLERS[sampler].needs_quality and not has_quality:
        raise ValueError(f"sampler={sampler!r} needs quality.")


def choose_strategy(problem: Problem, prior_cost: Callable[[Any], float] | None) -> Strategy:
    """Return the strategy for loaded data. `prior_cost` is minus the log prior of a model as users see it."""
    method, name = problem.settings.method, problem.settings.sampler
    if method in M_ESTIMATORS:
        return MEstimator(problem)
    if method == "auto":
        strategy = TrimmedSquares(problem) if problem.family.has_response else Strategy(problem)
        strategy.sampler = None if name == "auto" else SAMPLERS[name](problem.workspace)
        return strategy
    sampler, to_model = SAMPLERS["uniform" if name == "auto" else name](problem.workspace), problem.family.to_model

    def users_cost(vector: np.ndarray) -> float:
        return float(method(to_model(vector.copy(), problem.frame), problem.residuals(vector)))

    def cost_of_prior(cost: Callable[[Any], float], vector: np.ndarray) -> float:
        return cost(to_model(vector, problem.frame))

    if callable(method):
        return Ransac(problem, sampler, _criterion(problem, Unranked, sampler), users_cost)
    extra_cost = functools.partial(cost_of_prior, prior_cost) if prior_cost and method == "mapsac" else None
    return Ransac(problem, sampler, _criterion(problem, CRITERIA[method], sampler), extra_cost)


def _criterion(problem: Problem, kind: type[Criterion], sampler: Sampler) -> Criterion:
    space, threshold, sigma = problem.workspace, 0.0, 0.0
    family, request = space.family, space.request
    if kind.needs_scale:
        given = (request.threshold, request.sigma) if request.threshold else problem.default_noise()
        threshold, sigma = given or (space.unit / 100, 0.0)
        threshold = max(threshold / space.unit, LEAST_THRESHOLD)
        sigma = sigma / space.unit or threshold / gaussian_quantile(family.codimension, TEXTBOOK_SHARE)
        sigma = max(sigma, LEAST_THRESHOLD / 4)
    priors = sampler.priors.astype(np.float32) if isinstance(sampler, Guided) else None
    return kind(space.data.count, family.sample_size, family.codimension, threshold, sigma, family.roots, priors)
