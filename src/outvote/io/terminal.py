"""Text for a person who is watching: aligned numbers, and a progress bar."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from operator import length_hint
from typing import Any, TypeVar

T = TypeVar("T")


def aligned(rows: Sequence[Sequence[Any]], digits: int) -> list[str]:
    """Set columns of text flush left, and others flush right."""
    columns = []
    for column in zip(*rows, strict=True):
        cells = [f"{cell:.{digits}g}" if isinstance(cell, float) else str(cell) for cell in column]
        width, pad = max(map(len, cells)), str.ljust if isinstance(column[-1], str) else str.rjust
        columns.append([pad(cell, width) for cell in cells])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]


def spell(value: Any) -> list[str]:
    """Give a line for a number, a vector, or each row of a matrix. Survey coordinates keep their millimetres."""
    return aligned(value.reshape(-1, value.shape[-1]).tolist() if getattr(value, "ndim", 0) else [[value]], digits=12)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items. If standard error is a terminal, a bar there counts them."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Rich would send what is printed meanwhile to the bar's stream, which is right only if both are the terminal.
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        yield from bar.track(items, total or length_hint(items) or None, description=escape(description))
