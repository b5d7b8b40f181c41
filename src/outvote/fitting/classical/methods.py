"""From the options `method` and `sampler` to the search that they name."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from outvote.consensus.judging.gaussian import gaussian_quantile
from outvote.consensus.named.classical import Baseline, ClassicalSearch, PlainSearch
from outvote.consensus.named.criteria import CRITERIA, Criterion
from outvote.consensus.named.losses import LOSSES
from outvote.consensus.named.samplers import SAMPLERS, Guided
from outvote.consensus.searching.search import Search

if TYPE_CHECKING:
    from outvote.fitting.estimation import Estimation

METHODS = ["auto", *CRITERIA, *LOSSES]
TEXTBOOK_SHARE = 0.95  # of inliers within a threshold, by which the papers tie it to sigma
COST_BUDGET = 1_000  # samples, for a cost that gives no sign of when to stop
LEAST_THRESHOLD = 1e-6  # frame units; hypotheses are ranked in float32


def check(method: Any, sampler: Any, has_quality: bool) -> None:
    """Raise if these options name nothing, or make no sense together."""
    if not callable(method) and method not in METHODS:
        raise ValueError(f"method must be a cost function or one of {', '.join(METHODS)}; not {method!r}.")
    if sampler == "auto":
        return
    if sampler not in list(SAMPLERS):
        raise ValueError(f"sampler must be one of auto, {', '.join(SAMPLERS)}; not {sampler!r}.")
    if method in list(LOSSES):
        raise ValueError(f"method={method!r} draws no samples, so it takes no sampler.")
    if SAMPLERS[sampler].needs_quality and not has_quality:
        raise ValueError(f"sampler={sampler!r} needs quality.")


def named_search(estimation: "Estimation", usual: Search) -> Search:
    """The search that the estimation's options ask for, in place of the usual one."""
    options, family, search = estimation.options, usual.family, usual
    if options.method != "auto":
        kind = Baseline if options.method in list(LOSSES) else ClassicalSearch
        search = kind(family, usual.space, usual.count, usual.near, usual.spare, usual.limits)
        assert isinstance(search, PlainSearch)
        search.improves = options.polish
    if isinstance(search, Baseline):
        search.name, search.columns, search.frame = str(options.method), estimation.columns, estimation.frame
        search.given_sigma = options.sigma and options.sigma / estimation.unit
        return search
    sampler = SAMPLERS["uniform" if options.sampler == "auto" else options.sampler]
    search.sampler = sampler(usual.space, usual.count, family.sample_size)
    if isinstance(search, ClassicalSearch):
        search.criterion = _criterion(estimation, search)
        if callable(options.method):
            search.limits.samples = options.max_iterations or COST_BUDGET
            search.extra_cost = _users_cost(estimation, search, options.method)
        elif options.method == "mapsac" and options.prior is not None:
            search.extra_cost = estimation.prior_cost
    return search


def _criterion(estimation: "Estimation", search: ClassicalSearch) -> Criterion:
    options, family = estimation.options, search.family
    kind = Unranked if callable(options.method) else CRITERIA[options.method]
    threshold = sigma = 0.0
    if kind.needs_scale:
        if estimation.threshold is None:
            usual = estimation.with_defaults()
            threshold, sigma = (
                (usual.threshold, usual.sigma) if usual.model is not None else (estimation.unit / 100, 0.0)
            )
        else:
            threshold, sigma = estimation.threshold, options.sigma or 0.0
        threshold = max(threshold / estimation.unit, LEAST_THRESHOLD)
        sigma = max(
            sigma / estimation.unit or threshold / gaussian_quantile(family.codimension, TEXTBOOK_SHARE),
            LEAST_THRESHOLD / 4,
        )
    priors = search.sampler.priors.astype(np.float32) if isinstance(search.sampler, Guided) else None
    return kind(search.count, family.sample_size, family.codimension, threshold, sigma, search.roots, priors)


class Unranked(Criterion):
    """Leaves the ranking to a user's cost, about which nothing is known, so the whole budget is drawn."""

    needs_scale, least_cost = False, -np.inf

    def costs(self, errors: np.ndarray, best: float) -> np.ndarray:
        return np.zeros(len(errors))

    def assumed_share(self, found: float, chance: float) -> float:
        return 0.0


def _users_cost(estimation: "Estimation", search: Search, cost: Callable[..., float]) -> Callable[[np.ndarray], float]:
    def evaluate(vector: np.ndarray) -> float:
        return float(cost(search.family.to_model(vector.copy(), estimation.frame), estimation.residuals_of(vector)))

    return evaluate
