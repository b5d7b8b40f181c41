"""`outvote select`"""

import sys
from contextlib import nullcontext, redirect_stdout
from typing import Annotated, Any

import typer

import outvote as ov
from outvote.cli import fitting, output
from outvote.cli.model_lists import MODELS_HELP, families_named, narrowest
from outvote.io.files import STANDARD_STREAM, check_output, protect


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
    families = families_named([name.strip() for name in models.split(",") if name.strip()], given or [])
    if json and str(rows) == STANDARD_STREAM:
        raise ValueError("--json and -o - would both write to standard output.")
    protect(file)
    for path in filter(None, (rows, plot)):
        check_output(path)
    content = fitting.read_rows(file, narrowest(families), columns, quality)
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
