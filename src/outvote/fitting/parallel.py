"""This module maps one function over a stream of items, on threads or on any executor."""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TYPE_CHECKING, TypeVar

from outvote.numerics.checks import whole

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_order(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    executor: "Executor | None" = None,
    chunk_size: int | None = None,
) -> Iterator[Result]:
    """Map `function` over `items`, with a bounded number under way. An exception follows all results before it.

    Args:
        function: It and the items must be picklable if the executor has processes.
        items: They are drawn in the calling thread, as they are needed.
        workers: The number of threads, by default one for each core; or how many workers `executor` has.
        executor: It runs the chunks in place of threads, and is left open.
        chunk_size: The number of items sent at once. By default it follows how long they take.
    """
    workers = None if workers is None else whole("workers", workers, least=1)
    chunk_size = None if chunk_size is None else whole("chunk_size", chunk_size, least=1)
    threads = workers or cores()
    if executor is None and (threads == 1 or (isinstance(items, Sized) and len(items) < 2)):
        return map(function, items)
    from outvote.fitting import chunks  # here, since a single fit need not wait for `concurrent.futures`

    if executor is None:
        return chunks.on_threads(function, iter(items), threads, chunk_size)
    return chunks.on_executor(function, iter(items), executor, workers, chunk_size)
