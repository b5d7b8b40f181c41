"""`outvote select`"""

import inspect
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from typing import Annotated, Any

import typer

import outvote as ov
from outvote.cli import fitting, output
from outvote.cli.given import model_named, model_names
from outvote.io.files import STANDARD_STREAM, check_output, protect

MODELS_HELP = f"Several, with commas, of {', '.join(model_names())}."
MOST_IN_RANGE = 32


def command(
    models: Annotated[str, typer.Argument(metavar="MODELS", help=MODELS_HELP)],
    file: fitting.FileArgument,
    criterion: Annotated[str, typer.Option(help="auto, gric or evidence.")] = "auto",
    given: fitting.GivenOption = None,
    columns: fitting.ColumnsOption = None,
    quality: fitting.QualityOption = None,
    threshold: fitting.ThresholdOption = None,
    sigma: fitting.SigmaOption = None,
    confidence: fitting.ConfidenceOption = 0.99,
    max_iterations: fitting.IterationsOption = None,
    time_limit: fitting.TimeLimitOption = None,
    seed: fitting.SeedOption = 0,
    json: output.JsonOption = False,
    rows: fitting.OutputOption = None,
    plot: output.PlotOption = None,
) -> None:
    """Choose the kind of model that the rows of a file call for, and say why.

    Each --given goes to the models that take it. A range, as in --given degree=1..5, makes a candidate of each value.

    Example: outvote select fundamental,homography matches.csv
    """
    families = _families([name.strip() for name in models.split(",") if name.strip()], given or [])
    if json and str(rows) == STANDARD_STREAM:
        raise ValueError("--json and -o - would both write to standard output.")
    protect(file)
    for path in filter(None, (rows, plot)):
        check_output(path)
    content = fitting.read_rows(file, _narrowest(families), columns, quality)
    options: dict[str, Any] = {"criterion": criterion, "threshold": threshold, "sigma": sigma, "seed": seed}
    options |= {"confidence": confidence, "max_iterations": max_iterations, "time_limit": time_limit}
    selection = ov.select(families, *content.data, quality=content.quality, **options)
    best = selection.best
    if plot:
        with ov.plot.figure(plot, size=(11, 5)) as figure:
            ov.plot.selection(selection, figure=figure)
    if rows:
        ov.io.write_table(rows, content.table, residual=best.residuals, label=best.inliers.astype(int) - 1)
    with redirect_stdout(sys.stderr) if str(rows) == STANDARD_STREAM else nullcontext():
        (output.print_json if json else _report)(selection)
    output.finish(selection)


def _families(names: Sequence[str], given: Sequence[str]) -> list[Any]:
    if not names:
        raise ValueError("Name the models to choose from, with commas: line,circle.")
    families, unused = [], set(given)
    for name in names:
        taken = [item for item in given if _takes(model_named(name), item.partition("=")[0].replace("-", "_"))]
        families += [fitting.family_named(name, items) for items in _expand(taken)]
        unused -= set(taken)
    if unused:
        raise ValueError(f"None of these models takes --given {min(unused)}.")
    return families


def _takes(model: Any, key: str) -> bool:
    return hasattr(model, "given") and not {key, f"{key}1"}.isdisjoint(inspect.signature(model.given).parameters)


def _expand(given: list[str]) -> list[list[str]]:
    """One list for each value of a range such as "degree=1..5"."""
    for index, item in enumerate(given):
        if found := re.fullmatch(r"(.+=)(\d+)\.\.(\d+)", item):
            values = range(int(found[2]), int(found[3]) + 1)
            if not 0 < len(values) <= MOST_IN_RANGE:
                raise ValueError(f"A range must rise, and hold at most {MOST_IN_RANGE} values; got {item}.")
            return [[*given[:index], f"{found[1]}{value}", *given[index + 1 :]] for value in values]
    return [given]


def _narrowest(families: Sequence[Any]) -> Any:
    """The family that says most about the columns: a line takes any number of them, and a plane only three."""

    def flexibility(family: Any) -> int:
        shapes = [(width,) * len(family.inputs) for width in range(1, 5)]
        return sum(tuple(family.for_widths(shape).inputs.values()) == shape for shape in shapes)

    return min(families, key=flexibility)


def _report(selection: "ov.Selection") -> None:
    print(selection.reason)
    if selection.best.model is None:
        return
    print(f"\nScored on the {selection.count:,} rows that fit any candidate, with a noise of {selection.sigma:.3g}:")
    output.print_table(*selection.table())
    print()
    output.print_fit(selection.best)


def warm_up() -> None:
    """The evidence, for the relations between two views."""
    kinds = [ov.Fundamental, ov.AffineFundamental, ov.Homography, ov.Affine, ov.QuadraticTransform]
    ov.select(kinds, *ov.synthetic.affine().data, criterion="evidence")
