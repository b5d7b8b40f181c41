"""How commands answer: results on standard output, remarks on standard error, and the exit code."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import outvote as ov
from outvote.io.terminal import aligned, spell
from outvote.io.terminal import progress as progress

NOTHING_FOUND, BAD_INPUT, FAULT, INTERRUPTED = 1, 2, 3, 130
BAD_INPUT_ERRORS = ValueError, TypeError, OSError, ImportError


def note(message: str) -> None:
    """A remark for the person, kept out of the data."""
    print(message, file=sys.stderr)


def print_json(result: Any, **more: Any) -> None:
    """One line for a result, or for a dictionary or list of them, with `more` keys."""
    print(ov.export.to_json(result, **more), flush=True)


def print_fit(fit: "ov.Fit[Any]") -> None:
    """The verdict, the model and the noise."""
    from outvote.fitting.display import summary

    print(fit.reason)
    if fit.model is not None:
        print_fields(summary(fit))
    if fit.simpler is not None:
        print("\nWhat the data do determine:")
        print_fit(fit.simpler)


def print_fields(fields: dict[str, Any]) -> None:
    """Names and values in two columns. A matrix takes a line for each row."""
    width = max(map(len, fields))
    for name, value in fields.items():
        for index, line in enumerate(spell(value)):
            print(f"  {'' if index else name:<{width}}  {line}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Rows in aligned columns."""
    print(*aligned([header, *rows], digits=6), sep="\n")


def finish(found: object) -> None:
    """End with the exit code for "nothing found" unless `found` is true."""
    if not found:
        sys.exit(NOTHING_FOUND)
