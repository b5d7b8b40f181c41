"""How commands answer: results on standard output, remarks on standard error, and the exit code."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import outvote as ov
from outvote.io.files import STANDARD_STREAM
from outvote.io.terminal import aligned, spell
from outvote.io.terminal import progress as progress

NOTHING_FOUND = 1
BAD_INPUT = 2
FAULT = 3
# As in a shell, 128 plus the number of the signal.
INTERRUPTED = 130
PIPE_CLOSED = 141
BAD_INPUT_ERRORS = ValueError, TypeError, OSError, ImportError


def note(message: str) -> None:
    """Print a remark for the person, outside the data."""
    print(f"{message}\n", end="", file=sys.stderr)  # in one piece, since threads share the stream


def check_rows(rows: Path | None, json: bool) -> None:
    """Refuse a name for `-o` that would fail after the work."""
    if rows:
        from outvote.io.tables import output_format

        if output_format(rows) and json and str(rows) == STANDARD_STREAM:
            raise ValueError("--json and -o - would both write to standard output.")


def print_json(result: Any, **more: Any) -> None:
    """Print one line for a result, or for a dictionary or list of them, with `more` keys."""
    print(ov.export.to_json(result, **more), flush=True)


def print_fit(fit: "ov.Fit[Any]") -> None:
    """Print the verdict, the model and the noise."""
    from outvote.fitting.display import summary

    print(fit.reason)
    if fit.model is not None:
        print_fields(summary(fit))
    if fit.simpler is not None:
        print("\nWhat the data do determine:")
        print_fit(fit.simpler)


def print_fields(fields: dict[str, Any]) -> None:
    """Print names and values in two columns. A matrix takes a line for each row."""
    width = max(map(len, fields))
    for name, value in fields.items():
        for index, line in enumerate(spell(value)):
            print(f"  {'' if index else name:<{width}}  {line}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print rows in aligned columns."""
    print(*aligned([header, *rows], digits=6), sep="\n")


def finish(found: object) -> None:
    """End with the exit code for "nothing found" unless `found` is true."""
    if not found:
        sys.exit(NOTHING_FOUND)
