"""This module implements `compare`, which runs several methods on the same data and measures them alike."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from outvote.consensus.estimator import M_ESTIMATORS, METHODS, check_method
from outvote.fitting.arguments import as_arrays, as_family, as_quality
from outvote.fitting.display import html_table
from outvote.fitting.fit import fit
from outvote.fitting.result import Fit

# Each method first runs on this many rows, so that its timing leaves out compiling.
WARM_UP_ROWS = 128


@dataclass(frozen=True)
class Trial:
    """A trial is one method's result.

    Methods choose their own thresholds, so `support` and `error` use a common one.

    Attributes:
        method: The method's name.
        fit: The result of `fit` with this method.
        seconds: The time of that call, without compiling.
        support: The number of rows within the common threshold.
        error: The root mean square residual, cut off at the common threshold, over the rows that support any method.
    """

    method: str
    fit: Fit[Any]
    seconds: float
    support: int
    error: float


@dataclass(frozen=True)
class Comparison:
    """A comparison has a `Trial` for each method. `threshold` is the default method's, or NaN without a model."""

    trials: tuple[Trial, ...]
    threshold: float

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(trial.method for trial in self.trials)}>"

    def _repr_html_(self) -> str:
        header, rows = self.table()
        return html_table(self.legend, rows, header)

    @property
    def legend(self) -> str:
        """Return a sentence that says what `support` and `error` mean, or why there are none."""
        if math.isnan(self.threshold):
            return self.trials[0].fit.reason
        return (
            f"Support: rows within {self.threshold:.3g}. Error: RMS residual, cut off there, of rows that support any."
        )

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """Return a header, and a row for each method."""
        rows = []
        for trial in self.trials:
            result = trial.fit
            error, threshold, milliseconds = (
                float(f"{x:.3g}") for x in (trial.error, result.threshold, 1e3 * trial.seconds)
            )
            own = threshold, int(result.inliers.sum()), result.iterations
            rows.append([trial.method, result.status, trial.support, error, *own, milliseconds])
        return ["method", "status", "support", "error", "own threshold", "own inliers", "samples", "ms"], rows


def compare(model: Any, /, *data: Any, methods: Sequence[str] | None = None, **options: Any) -> Comparison:
    """Fit with the default method, and then with each of `methods`: by default, all.

    The `options` are those of `fit`. A `sampler` goes only to the named methods that draw samples.
    """
    if isinstance(methods, str) or "method" in options:
        raise TypeError('Give the methods as a list, such as methods=["ransac", "lmeds"].')
    family, arrays = as_arrays(as_family(model), data)
    quality, sampler = as_quality(options.pop("quality", None), len(arrays[0])), options.pop("sampler", "auto")
    samplers = {
        name: "auto" if name in ("auto", *M_ESTIMATORS) else sampler for name in ["auto", *(methods or METHODS)]
    }
    for name in samplers:
        check_method(name, samplers[name], quality is not None)

    def timed(method: str, rows: slice, **changes: Any) -> tuple[Fit[Any], float]:
        changes |= {
            "method": method,
            "sampler": samplers[method],
            "quality": None if quality is None else quality[rows],
        }
        start = time.perf_counter()
        result = fit(family, *(array[rows] for array in arrays), **(options | changes))
        return result, time.perf_counter() - start

    results = {}
    for method in samplers:
        timed(method, slice(WARM_UP_ROWS), max_iterations=256)
        results[method] = timed(method, slice(None))
    default = results["auto"][0]
    threshold = math.nan if default.model is None else default.threshold
    rows = np.logical_or.reduce([result.residuals <= threshold for result, _ in results.values()])
    return Comparison(tuple(_trial(method, *result, threshold, rows) for method, result in results.items()), threshold)


def _trial(method: str, result: Fit[Any], seconds: float, threshold: float, rows: np.ndarray) -> Trial:
    cut = np.minimum(result.residuals[rows], threshold)
    error = math.sqrt(cut @ cut / len(cut)) if len(cut) else math.nan
    return Trial(method, result, seconds, int(np.count_nonzero(result.residuals <= threshold)), error)
