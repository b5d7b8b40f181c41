"""`fit`: one model from data with outliers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from outvote.consensus.contract import Family
from outvote.consensus.data.intake import NO_QUALITY, as_three, inform, take_in
from outvote.consensus.formulas import compiled
from outvote.consensus.judging.uncertainty import Curvature
from outvote.consensus.routine import SETTLED, settle
from outvote.consensus.workspace import CAPACITY, Workspaces
from outvote.fitting.arguments import Options, as_arrays, as_family, as_quality
from outvote.fitting.bayes.prior import Prior
from outvote.fitting.bayes.updating import Update
from outvote.fitting.classical import methods
from outvote.fitting.estimation import Estimation, budget_for
from outvote.fitting.result import Fit
from outvote.fitting.verdict import explain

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
    family, arrays = as_arrays(as_family(model), data)
    quality, options = as_quality(quality, len(arrays[0])), DEFAULTS
    unset = threshold is sigma is max_iterations is time_limit is prior is None
    if not (unset and method == "auto" == sampler and confidence == 0.99 and seed is options.seed):
        options = Options(threshold, sigma, confidence, max_iterations, time_limit, seed, method, sampler, polish)
        methods.check(method, sampler, quality is not None)
        if prior is not None:
            options.prior = prior if isinstance(prior, Prior) else Prior(prior)
    with Workspaces() as pool:
        if options.are_routine and prior is None:
            return _fit_routinely(family, arrays, quality, options, pool)
        return (Estimation if prior is None else Update)(family, arrays, quality, options, pool).run()


def _fit_routinely(
    family: Family[M], arrays: Sequence[np.ndarray], quality: np.ndarray | None, options: Options, pool: Workspaces
) -> Fit[M]:
    """What `Estimation` would do, with far less Python for as long as nothing unusual turns up."""
    code, rows, given = family.code or compiled(family), len(arrays[0]), options.threshold or 0.0
    if rows > CAPACITY or family.search:
        return Estimation(family, arrays, quality, options, pool).run()
    space, part, near, spare = begun = pool.borrow_several(4)
    ranks = NO_QUALITY if quality is None else quality
    tables = as_three(family.columns(arrays)) if code.absent is None else (*arrays, *code.absent)
    take_in(space.handle, code.record, options.seed, given, True, False, ranks, *tables)
    if code.knows:
        inform(space, family)
    residuals, summary, budget = np.empty(rows), np.empty(code.layout.length), budget_for(family, quality, options)
    outcome, inliers, unusable, threshold, sigma, samples, confidence = settle(
        space.handle,
        part.handle,
        near.handle,
        spare.handle,
        code.records,
        budget,
        options.confidence,
        given,
        residuals,
        summary,
    )
    if outcome != SETTLED:
        return Estimation(family, arrays, quality, options, pool, begun=begun).run(outcome=outcome)
    reason, model = partial(explain, "ok", family, inliers, rows, unusable), code.layout.model(family, summary)
    return Fit("ok", reason, model, residuals, threshold, sigma, samples, confidence, None, Curvature(family, summary))
