"""This module hands items to workers in chunks, whose size follows how long they take."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from operator import length_hint
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# A chunk on a thread should last this many seconds, some hundred times as long as it takes to hand over.
THREAD_SECONDS = 0.03
# A chunk on an executor should last this many seconds, since handing it over takes longer.
EXECUTOR_SECONDS = 0.5
# A chunk is at most this many times the last one, since a few quick items say little about the rest.
GROWTH = 4
# A chunk has at most this many items, which bounds the memory if large items follow small ones.
LARGEST_CHUNK = 256
# This many chunks a worker are under way at once, so that one slow chunk idles no other worker.
CHUNKS_PER_WORKER = 4
# An executor is taken to have this many workers, since it does not say how many it has.
ASSUMED_WORKERS = 16


class Outcome(NamedTuple, Generic[Result]):
    """An outcome holds a chunk's results, up to the item that raised `error` if one did."""

    results: list[Result]
    seconds: float
    error: Exception | None = None


def on_executor(
    function: Callable[[Item], Result],
    items: Iterator[Item],
    executor: Executor,
    workers: int | None,
    chunk_size: int | None,
) -> Iterator[Result]:
    if not isinstance(executor, Executor):
        hint = "; for a Dask client, pass client.get_executor()" if hasattr(executor, "get_executor") else ""
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}{hint}.")
    return _in_chunks(function, items, executor, workers or ASSUMED_WORKERS, chunk_size, EXECUTOR_SECONDS)


def on_threads(
    function: Callable[[Item], Result], items: Iterator[Item], workers: int, chunk_size: int | None
) -> Iterator[Result]:
    with ThreadPoolExecutor(workers, "outvote") as threads:
        yield from _in_chunks(function, items, threads, workers, chunk_size, THREAD_SECONDS)


def _in_chunks(
    function: Callable[[Item], Result],
    items: Iterator[Item],
    executor: Executor,
    workers: int,
    chunk_size: int | None,
    seconds: float,
) -> Iterator[Result]:
    pending: deque[tuple[list[Item], Future[Outcome[Result]]]] = deque()
    size, more, failure = 1, True, None
    try:
        while True:
            while more and len(pending) < CHUNKS_PER_WORKER * workers:
                # Where the end is in sight, chunks shrink, so that all workers finish together.
                share = length_hint(items, sys.maxsize) // (2 * workers) + 1
                chunk, _, failure = _run(lambda _: next(items), range(chunk_size or min(size, share)))
                more = failure is None
                if isinstance(failure, StopIteration):
                    failure = None  # its traceback holds this frame, and so would hold `function` until a collection
                if chunk:
                    pending.append((chunk, executor.submit(_run, function, chunk)))
            if not pending:
                break
            results, took, error = _outcome(executor, function, *pending.popleft())
            yield from results
            if error is not None:
                raise error
            size = min(int(len(results) * seconds / (took + 1e-9)), GROWTH * size, LARGEST_CHUNK) or 1
    finally:
        for _, future in pending:
            future.cancel()
    if failure is not None:
        raise failure


def _outcome(
    executor: Executor, function: Callable[[Item], Result], chunk: list[Item], future: Future[Outcome[Result]]
) -> Outcome[Result]:
    """Return a chunk's outcome, which holds any error of an item. If its worker was lost, try once more."""
    try:
        return future.result()
    except Exception:
        return executor.submit(_run, function, chunk).result()


def _run(function: Callable[[Item], Result], chunk: Iterable[Item]) -> Outcome[Result]:
    results, start = [], time.perf_counter()
    try:
        for item in chunk:
            results.append(function(item))  # one by one, to keep those before an error
    except Exception as error:
        return Outcome(results, 0.0, error)
    return Outcome(results, time.perf_counter() - start)
