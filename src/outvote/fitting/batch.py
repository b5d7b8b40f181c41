"""This module implements `fit_batch`, which solves many problems, each with the result that `fit` would give."""

import inspect
import math
import sys
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import fields
from functools import partial
from operator import length_hint
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from outvote.consensus.contract import Family
from outvote.consensus.estimator import check_method
from outvote.fitting.arguments import Options, as_family, as_numbers
from outvote.fitting.fit import fit
from outvote.fitting.parallel import map_in_order
from outvote.fitting.result import Fit
from outvote.io import terminal

if TYPE_CHECKING:
    from concurrent.futures import Executor

M = TypeVar("M")


class Problem:
    """A problem is an item of a batch that brings its own `family`, or its own options of `fit`.

    The family may be `RelativePose.given(K1, K2)`, for example.
    """

    def __init__(self, *data: Any, family: Any = None, **options: Any) -> None:
        self.data, self.family, self.options = data, family, options

    def __repr__(self) -> str:
        return f"<Problem of {len(self.data)} array(s), with {', '.join(self.options) or 'no options'}>"


def fit_batch(
    model: type[M] | Family[M],
    problems: Iterable[Any],
    /,
    *,
    workers: int | None = None,
    executor: "Executor | None" = None,
    chunk_size: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Iterator[Fit[M]]:
    """Yield a `Fit` for each problem, in order. One for which `fit` would raise gets the status `"invalid"`.

    Args:
        model: The kind of model, as for `fit`. A `Problem` may bring another.
        problems: Each is a tuple of the arrays that `fit` takes, a single array, or a `Problem`. They are drawn as
            they are needed, so a generator may supply more than would fit in memory.
        workers: The number of threads, by default one for each core; or how many workers `executor` has.
        executor: Any `concurrent.futures.Executor`, to run on in place of threads.
        chunk_size: The number of problems sent to a worker at once. By default it follows how long they take.
        progress: Show a progress bar, if standard error is a terminal.
        **options: The options of `fit`, for every problem that does not have its own.
    """
    # A mistake that would spoil every problem raises at once.
    as_family(model)
    inspect.signature(fit).bind(model, **options)
    shared = Options(**{field.name: options[field.name] for field in fields(Options) if field.name in options})
    check_method(shared.method, shared.sampler, has_quality=True)
    total = len(problems) if isinstance(problems, Sized) else None
    if executor is not None or not isinstance(problems, Sequence):
        problems = _Detached(iter(problems))
    fits = map_in_order(partial(_solve, model, options), problems, workers, executor, chunk_size)
    return terminal.progress(fits, "Fitting", total) if progress else fits


def invalid(error: Exception) -> Fit[Any]:
    """Return the fit that stands for a problem that raised `error`."""
    return Fit("invalid", str(error) or type(error).__name__, None, np.empty(0), 0.0, math.nan, 0, 0.0)


class _Detached(Iterator[Any]):
    """This iterator copies each problem, since a generator may refill its buffers and an executor pickles them."""

    def __init__(self, items: Iterator[Any]) -> None:
        self.items = items

    def __length_hint__(self) -> int:
        return length_hint(self.items, sys.maxsize)

    def __next__(self) -> Problem:
        problem = _as_problem(next(self.items))
        options = {name: _copy(value) if name == "quality" else value for name, value in problem.options.items()}
        return Problem(*map(_copy, problem.data), family=problem.family, **options)


def _copy(values: Any) -> Any:
    try:
        return as_numbers("", values).copy()
    except (TypeError, ValueError):  # `fit` will say why, but must get something that can be pickled
        return str(type(values)) if callable(values) or isinstance(values, Iterator) else values


def _as_problem(item: Any) -> Problem:
    if isinstance(item, Problem):
        return item
    several = isinstance(item, tuple) or (isinstance(item, list) and item and getattr(item[0], "ndim", 0) > 1)
    return Problem(*item) if several else Problem(item)


def _solve(model: Any, options: dict[str, Any], item: Any) -> Fit[Any]:
    if not isinstance(item, tuple):  # the usual kind needs no more Python, which threads must run in turns
        problem = _as_problem(item)
        if "threshold" in problem.options or "sigma" in problem.options:  # either stands for both
            options = options | {"threshold": None, "sigma": None}
        model, item, options = problem.family or model, problem.data, options | problem.options
    try:
        return fit(model, *item, **options)
    except Exception as error:
        return invalid(error)
