"""A fit with a prior tries that first, and ends with the posterior."""

import math
from typing import Any

from outvote.consensus.estimator import BATCH, CAPACITY, M_ESTIMATORS, Estimate, Estimator, Evaluator
from outvote.fitting.bayes.prior import Belief, Prior
from outvote.fitting.result import Fit
from outvote.fitting.verdict import as_fit

# If the prior expected this share of the inliers that it leads to, one round of samples is enough.
CONFIRMING_SHARE = 0.9
SET_ASIDE = "the data contradict the prior, which was set aside"
NOT_USED = "the prior has no part in the result of this method"


def fit_with_prior(estimator: Estimator, prior: Prior) -> Fit[Any]:
    """Return the most probable model, unless the data contradict the prior."""
    belief = Belief(prior, Evaluator(estimator.family, estimator.frame))
    if estimator.offer(prior.model, belief.cost):
        points, _, sigma = estimator.best_inliers()
        if belief.agreeing(points, sigma).mean() >= CONFIRMING_SHARE:
            estimator.limit_samples(BATCH)
    estimate = estimator.run()
    if estimator.frame is not belief.evaluator.frame:
        belief = Belief(prior, Evaluator(estimator.family, estimator.frame))
    if estimate.status in ("unverified", "no_model"):
        return _from_prior_alone(estimator, belief, estimate)
    if estimator.settings.method != "auto" and not estimator.settings.polish:
        return as_fit(estimate, "" if estimator.settings.method == "mapsac" else NOT_USED)
    points, errors, sigma = estimator.best_inliers()
    if estimator.rows > CAPACITY:
        # The loaded inliers stand for all: they weigh as much, and have the optimum of all.
        optimum = estimator.family.from_model(estimate.model, estimator.frame)
        posterior = belief.update(points, sigma * math.sqrt(len(errors) / max(estimate.inliers, 1)), 0.0, optimum)
    else:
        posterior = belief.update(points, sigma, errors.sum())
    if not posterior.agrees:
        return as_fit(estimate, SET_ASIDE)
    return as_fit(estimator.replace_best(posterior.model), covariance=posterior.covariance)


def _from_prior_alone(estimator: Estimator, belief: Belief, estimate: Estimate) -> Fit[Any]:
    """Update the prior by the points that agree with it, since they are too few to stand on their own."""
    if not estimate.distinct:
        return as_fit(estimate)
    if estimator.settings.method in M_ESTIMATORS:
        return as_fit(estimate, NOT_USED)
    shows_noise = estimator.family.has_response and estimate.distinct > estimator.family.sample_size
    if not (sigma := estimator.settings.sigma or belief.prior.sigma or (shows_noise and estimate.sigma)):
        raise ValueError("With so few points, a prior that is no Fit needs sigma too.")
    points, sigma = estimator.points, sigma / estimator.unit
    agreeing = belief.agreeing(points, sigma)
    if 2 * agreeing.sum() < len(agreeing):
        return as_fit(estimate, SET_ASIDE)
    vector, covariance, _ = belief.update(points[:, agreeing], sigma)
    return as_fit(estimator.replace_best(vector, sigma), "it rests on the prior", covariance)
