"""The engine's estimate becomes a `Fit`, with one sentence that explains its verdict."""

import math
from functools import partial
from typing import Any

import numpy as np

from outvote.consensus.contract import Family
from outvote.consensus.estimator import CAPACITY, CONVERGING_SHARE, Estimate, Status
from outvote.fitting.result import Fit

# A structure is told from chance once it has about this many of the loaded points.
LEAST_LOADED = 40


def as_fit(estimate: Estimate, remark: str = "", covariance: np.ndarray | None = None) -> Fit[Any]:
    """Return the result that users see. A `covariance` replaces the one that the data alone give."""
    family, status, model, residuals, inliers, unusable, distinct = estimate[:7]
    threshold, sigma, samples, confidence, curvature, simpler, twin, second_share = estimate[7:]
    if second_share:
        second = f"a second {family.name} fits nearly as many, so try segment"
        remark = f"{remark}; {second}" if remark else second
    if model is None and samples and len(residuals) - unusable > CAPACITY:
        remark = f"one with under {_least_share(family, samples):.2g}% of them can escape the search"
    reason: Any = partial(explain, status, family, inliers, len(residuals), unusable, remark, twin is not None)
    if model is None and distinct < family.sample_size:
        reason = explain_shortage(family, distinct, unusable)
    elif status != "ok":  # a user's family may not pickle, and then need not be kept
        reason = reason()
    uncertainty, simpler = curvature if covariance is None else covariance, simpler and as_fit(simpler)
    return Fit(status, reason, model, residuals, threshold, sigma, samples, confidence, simpler, uncertainty, twin)


def explain(
    status: Status, family: Family[Any], inliers: int, rows: int, unusable: int, remark: str = "", twinned: bool = False
) -> str:
    """Return the `reason` of a fit that had enough points to try."""
    name, support = family.name, f"{inliers:,} of {rows:,} {family.noun}"
    if status == "ok":
        sentence = f"The {name} fits {support}, which chance does not explain"
    elif status == "degenerate" and twinned:
        sentence = f"Two {name}s fit {support} equally well: {family.ambiguity}"
    elif status == "degenerate":
        sentence = f"The {name} is not determined: {f'it fits {support}, but ' if inliers else ''}{family.degeneracy}"
    elif status == "unverified":
        sentence = f"The {name} fits {support}, which does not rule out chance"
    elif 2 * inliers > rows and family.pairings:
        sentence = f"No {name}: the best fits the {rows:,} {family.noun} so loosely that chance explains it"
    elif 2 * inliers > rows:
        sentence = f"No {name}: the {rows:,} {family.noun} fill a region or form clumps, and follow none closely"
    elif inliers:
        sentence = f"No {name}: the best has {support}, which chance explains"
    else:
        sentence = f"No {name}: no sample of the {rows:,} {family.noun} gives one"
    return _end(f"{sentence}; {remark}" if remark else sentence, unusable)


def explain_shortage(family: Family[Any], distinct: int, unusable: int) -> str:
    """Return the `reason` of a fit that had too few points to try."""
    needs = f"it takes {family.sample_size} distinct {family.noun}"
    return _end(f"No {family.name}: {needs}, and there {'is' if distinct == 1 else 'are'} {distinct}", unusable)


def _least_share(family: Family[Any], samples: int) -> float:
    """Return the percentage of a long input that a structure needs, for the search to sample it and to prove it."""
    sampled = (-math.log(0.01) / (CONVERGING_SHARE * samples)) ** (1 / family.sample_size)
    return min(100 * max(sampled, LEAST_LOADED / CAPACITY), 99.0)


def _end(sentence: str, unusable: int) -> str:
    if not unusable:
        return sentence + "."
    return f"{sentence} ({unusable:,} {'row has' if unusable == 1 else 'rows have'} NaN or infinity)."
