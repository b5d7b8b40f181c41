"""How commands answer: results on standard output, remarks on standard error, and the exit code."""

import dataclasses
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import outvote as ov
from outvote.io.terminal import progress as progress

NOTHING_FOUND, BAD_INPUT, FAULT = 1, 2, 3
BAD_INPUT_ERRORS = ValueError, TypeError, OSError, ImportError

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON in place of the summary.")]
PlotOption = Annotated[Path | None, typer.Option("--plot", help="Draw the result into this .png, .svg or .pdf.")]


def note(message: str) -> None:
    """A remark for the person, kept out of the data."""
    print(message, file=sys.stderr)


def print_json(result: Any, **more: Any) -> None:
    """One line for a result, or for a dictionary or list of them, with `more` keys."""
    print(ov.export.to_json(result, **more), flush=True)


def print_fit(fit: "ov.Fit[Any]") -> None:
    """The verdict, the model and the noise."""
    print(fit.reason)
    if fit.model is not None:
        numbers = {"inliers": f"{fit.inliers.sum():,} of {len(fit.inliers):,}"}
        numbers |= {"noise": f"{fit.sigma:.3g}", "threshold": f"{fit.threshold:.3g}"}
        numbers |= {"samples": f"{fit.iterations:,}, for a confidence of {fit.confidence:.1%}"}
        print_fields({"status": fit.status, **_model_fields(fit.model), **numbers})
    if fit.simpler is not None:
        print("\nWhat the data do determine:")
        print_fit(fit.simpler)


def _model_fields(model: Any, prefix: str = "") -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in vars(model).items():
        if dataclasses.is_dataclass(value):
            fields |= _model_fields(value, f"{prefix}{name} ")
        elif value is not None:
            fields[prefix + name] = value
    return fields


def print_fields(fields: dict[str, Any]) -> None:
    """Names and values in two columns. A matrix takes a line for each row."""
    width = max(map(len, fields))
    for name, value in fields.items():
        rows = value.reshape(-1, value.shape[-1]).tolist() if getattr(value, "ndim", 0) else [[value]]
        for index, line in enumerate(_aligned(rows, digits=12)):
            print(f"  {'' if index else name:<{width}}  {line}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Rows in aligned columns."""
    print(*_aligned([header, *rows], digits=6), sep="\n")


def _aligned(rows: Sequence[Sequence[Any]], digits: int) -> list[str]:
    """Columns of text are flush left, and others flush right."""
    columns = []
    for column in zip(*rows, strict=True):
        cells = [f"{cell:.{digits}g}" if isinstance(cell, float) else str(cell) for cell in column]
        width, pad = max(map(len, cells)), str.ljust if isinstance(column[-1], str) else str.rjust
        columns.append([pad(cell, width) for cell in cells])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]


def finish(found: object) -> None:
    """End with the exit code for "nothing found" unless `found` is true."""
    if not found:
        raise typer.Exit(NOTHING_FOUND)
