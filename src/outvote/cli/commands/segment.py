"""`outvote segment`"""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import outvote as ov
from outvote.cli import fitting, output
from outvote.cli.model_lists import MODELS_HELP, families_named, narrowest
from outvote.io.files import STANDARD_STREAM, check_output, protect


def command(
    models: Annotated[str, typer.Argument(metavar="MODEL", help=MODELS_HELP.replace("Several,", "One, or several"))],
    file: fitting.FileArgument,
    connected: Annotated[bool, typer.Option("--connected", help="Split structures into connected patches.")] = False,
    given: fitting.GivenOption = None,
    columns: fitting.ColumnsOption = None,
    threshold: fitting.ThresholdOption = None,
    sigma: fitting.SigmaOption = None,
    time_limit: fitting.TimeLimitOption = None,
    seed: fitting.SeedOption = 0,
    json: output.JsonOption = False,
    rows: fitting.OutputOption = None,
    plot: output.PlotOption = None,
) -> None:
    """Find all the structures in the rows of a file, and label each row.

    Example: outvote segment plane,cylinder scan.ply -o labelled.ply --plot structures.png
    """
    families = families_named([name.strip() for name in models.split(",") if name.strip()], given or [])
    protect(file)
    check_outputs(json, rows, plot)
    content = fitting.read_rows(file, narrowest(families), columns)
    options: dict[str, Any] = {"threshold": threshold, "sigma": sigma, "time_limit": time_limit, "seed": seed}
    result = ov.segment(families, *content.data, connected=connected, **options)
    if plot:
        with ov.plot.figure(plot) as figure:
            ov.plot.segmentation(
                result, *content.data, names=content.columns if content.table.named else None, ax=figure
            )
    if rows:
        ov.io.write_table(rows, content.table, residual=result.residuals, label=result.labels)
    report(result, json, rows)


def check_outputs(json: bool, rows: Path | None, plot: Path | None) -> None:
    """Refuse bad names before the work."""
    from outvote.io.tables import output_format

    if rows and output_format(rows) and json and str(rows) == STANDARD_STREAM:
        raise ValueError("--json and -o - would both write to standard output.")
    for path in filter(None, (rows, plot)):
        check_output(path)


def report(result: "ov.Segmentation", json: bool, rows: Path | None) -> None:
    """Print a segmentation, and end with its exit code."""
    with redirect_stdout(sys.stderr) if str(rows) == STANDARD_STREAM else nullcontext():
        if json:
            output.print_json(result)
        else:
            print(result.reason)
            if result:
                output.print_table(*result.table())
    output.finish(result)


def warm_up() -> None:
    """Few rows and many, with merging and patches."""
    for count in 100, 3000:
        scene = ov.synthetic.combine([ov.synthetic.line(count, seed=seed) for seed in range(2)])
        ov.segment(ov.Line, *scene.data, connected=True)
