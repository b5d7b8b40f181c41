"""`fit`: one model from data with outliers."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from outvote.consensus.contract import Family
from outvote.consensus.estimator import Estimator, check_method, estimate_directly
from outvote.fitting.arguments import Options, as_arrays, as_family, as_quality, ready_family
from outvote.fitting.bayes.prior import Prior
from outvote.fitting.bayes.updating import fit_with_prior
from outvote.fitting.compatibility import needs_second_search, search_again
from outvote.fitting.result import Fit
from outvote.fitting.verdict import as_fit

M = TypeVar("M")

DEFAULTS = Options()


def fit(
    model: type[M] | Family[M],
    /,
    *data: Any,
    quality: Any = None,
    threshold: float | None = None,
    sigma: float | None = None,
    method: str | Callable[[M, np.ndarray], float] = "auto",
    sampler: str = "auto",
    polish: bool = False,
    prior: Prior | Fit[M] | None = None,
    confidence: float = 0.99,
    max_iterations: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
) -> Fit[M]:
    """Find the model that the data vote for, and say whether it can be trusted.

    Args:
        model: A kind of model, such as `Homography`, or the result of its `given(...)`.
        *data: The arrays that this kind takes, with one row for each point or match.
        quality: A number for each row; higher means more likely right. Only the order matters.
        threshold: The largest residual of an inlier, in the data's units. Estimated by default.
        sigma: The noise of one coordinate, from which the threshold follows. Estimated by default.
        method: A classical method by name, or `cost(model, residuals)` to minimize over the samples' solutions.
        sampler: `"uniform"`, `"prosac"`, `"guided"` or `"napsac"`. Named methods default to the first.
        polish: Refine the result of a named method, as `"auto"` refines its own.
        prior: An earlier fit, or a `Prior`. It is tried first, and enters the posterior.
        confidence: Sampling ends once a better model would have been found with this probability.
        max_iterations: The most samples to draw; by default the family's `budget`.
        time_limit: Seconds after which sampling ends, and the best model so far is refined.
        seed: The same data and seed give the same result.
    """
    unset = threshold is sigma is max_iterations is time_limit is None and method == "auto" == sampler
    is_default = unset and confidence == 0.99
    options = DEFAULTS if seed is DEFAULTS.seed or not is_default else Options(seed=seed)
    arrays: Sequence[np.ndarray] = data
    if (family := ready_family(model, data, quality)) is None:
        family, arrays = as_arrays(as_family(model), data)
        quality, is_direct = as_quality(quality, len(arrays[0])), False
    else:
        is_direct = is_default and prior is None and family.code.is_direct
    if is_direct:
        estimate = estimate_directly(family, arrays, quality, options)
    else:
        if not is_default:
            options = Options(threshold, sigma, confidence, max_iterations, time_limit, seed, method, sampler, polish)
            check_method(method, sampler, quality is not None)
        with Estimator(family, arrays, quality, options) as estimator:
            if prior is not None:
                return fit_with_prior(estimator, prior if isinstance(prior, Prior) else Prior(prior))
            estimate = estimator.run()
    if family.keeps_distances and unset and needs_second_search(estimate):
        return search_again(estimate, arrays, options)
    return as_fit(estimate)
