"""`outvote segment`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import fitting, options, output
from outvote.cli.depth import depth_table
from outvote.cli.model_lists import families_named, narrowest


@click.command(epilog=fitting.EPILOG)
@click.argument("models", metavar="MODEL[,MODEL...]")
@options.source("file")
@click.option("--connected", is_flag=True, help="Split structures into connected patches.")
@click.option("--camera", help="FILE is a depth image from this camera, spelled as for --given.")
@options.bundle(fitting.given, fitting.columns, fitting.search, options.json, fitting.rows, options.plot)
def command(
    models: str,
    file: Path,
    given: list[str],
    camera: str | None,
    columns: str | None,
    json: bool,
    rows: Path | None,
    plot: Path | None,
    **settings: Any,
) -> None:
    """Find all the structures in the rows of a file, and label each row.

    Example: outvote segment plane,cylinder scan.ply -o labelled.ply --plot structures.png
    """
    families = families_named(models, given)
    output.check_rows(rows, json)
    table = depth_table(file, camera) if camera else ov.io.read_table(file)
    content = fitting.take_rows(table, narrowest(families), columns)
    result = ov.segment(families, *content.data, **settings)
    if plot:
        pixels = content.table.numbers("column,row") if camera else None
        with ov.plot.figure(plot) as figure:
            ov.plot.segmentation(result, *content.data, names=content.names, pixels=pixels, ax=figure)
    if rows:
        ov.io.write_table(rows, content.table, residual=result.residuals, label=result.labels)
    report(result, json, rows)


def report(result: "ov.Segmentation", json: bool, rows: Path | None) -> None:
    """Print a segmentation, and end with its exit code."""
    with fitting.beside(rows):
        if json:
            output.print_json(result)
        else:
            print(result.reason)
            if result:
                output.print_table(*result.table())
    output.finish(result)
