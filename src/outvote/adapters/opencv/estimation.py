"""A fit, answered as OpenCV would answer it: with a model wherever the caller's own threshold admits one."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from outvote.adapters.opencv import flags
from outvote.adapters.opencv.arguments import LEAST_SQUARES, Options
from outvote.fitting.fit import fit

# In minimal samples. Among fewer points, a true model with some outliers cannot be told from chance.
FEW_POINTS = 4
# Samples, as OpenCV draws by default for two views.
MOST_SAMPLES = 1000
# In medians of the error: 2.5 standard deviations (Rousseeuw and Leroy 1987).
LMEDS_BAND = 2.5 * 1.4826
# In the data's units. Exact points have only rounding errors, whose median says nothing.
LEAST_BAND = 1e-3

Errors = Callable[[Any], np.ndarray]
Estimate = tuple[np.ndarray | None, np.ndarray | None]


class Answer(NamedTuple):
    model: Any
    inliers: np.ndarray
    twin: Any = None


def estimate(
    kind: Any,
    data: Sequence[np.ndarray],
    errors: Errors,
    options: Options,
    default: float,
    others: Iterable[Any] = (),
    as_residuals: bool = False,
) -> Answer:
    """Fit a model. `errors` measures it as OpenCV's threshold does, which is `default` unless the caller gives one.

    `others` are further models to try if the fit finds none. `as_residuals` says that the fit measures just so.
    """
    method, threshold, samples, confidence = options
    count, size = len(data[0]), getattr(kind, "family", kind).for_widths([x.shape[1] for x in data]).sample_size

    def measured(model: Any) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.fmin(errors(model), np.inf)  # which replaces NaN

    def band(distances: np.ndarray) -> float:
        if method != flags.LMEDS:
            return threshold or default
        return max(LMEDS_BAND * (1 + 5 / max(count - size, 1)) * float(np.median(distances)), LEAST_BAND)

    if method == LEAST_SQUARES:
        result = fit(kind, *data, method="least_squares")
    else:
        quality = -np.arange(count) if method in (flags.RHO, flags.USAC_PROSAC) else None  # the best come first
        finite = threshold if threshold != math.inf else None
        result = fit(kind, *data, quality=quality, threshold=finite, max_iterations=samples, confidence=confidence)
    if result.model is not None:
        distances = result.residuals if as_residuals else measured(result.model)
        inliers = result.inliers if method == flags.LMEDS else distances <= (threshold or default)
        if method == LEAST_SQUARES or np.count_nonzero(inliers) >= size:
            if result.status == "degenerate" or (not result and count > size):  # OpenCV has no way to say either
                warnings.warn(result.reason, stacklevel=4)
            return Answer(result.model, inliers, result.twin)
    nothing = Answer(None, np.zeros(count, bool))
    if len(np.unique(np.hstack(data), axis=0)) < size:
        return nothing
    if (model := _best_regardless(kind, data, size, measured, band, others)) is None:
        return nothing
    distances = measured(model)
    # LMedS's own band holds half of any points, so it cannot show that they agree.
    most_agree = 2 * np.count_nonzero(distances <= (threshold or default)) > count
    if result.model is None and threshold is None and count >= FEW_POINTS * size and not most_agree:
        return nothing
    if threshold is not None and most_agree:  # a threshold as wide as the data hides how well they fit
        result = fit(kind, *data)
    if not result and count > size:
        warnings.warn(result.reason, stacklevel=4)
    return Answer(model, distances <= band(distances))


def _best_regardless(
    kind: Any, data: Sequence[np.ndarray], size: int, errors: Errors, band: Callable[..., float], others: Iterable[Any]
) -> Any:
    """Run MSAC without a test against chance, and refit on the inliers."""
    best, least = None, math.inf

    def cost(model: Any, _: Any = None) -> float:
        nonlocal best, least
        limit = min(band(distances := errors(model)), 1e100)
        total = float(np.square(np.minimum(distances, limit)).sum())
        best, least = (model, total) if total < least else (best, least)
        return total

    def refit(rows: Any) -> None:
        if (model := fit(kind, *(array[rows] for array in data), method="least_squares").model) is not None:
            cost(model)

    refit(slice(None))
    if best is not None and errors(best).max() <= band(errors(best)) and len(data[0]) > 2 * size:
        return best
    for model in others:
        cost(model)
    # Among few points, five draws for each possible sample miss a given one less than once in a hundred.
    fit(kind, *data, method=cost, max_iterations=min(MOST_SAMPLES, 5 * math.comb(len(data[0]), size)))
    if best is not None:
        refit(errors(best) <= band(errors(best)))
    return best
