"""`outvote select`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import fitting, options, output
from outvote.cli.model_lists import families_named, narrowest


@click.command(epilog=fitting.EPILOG)
@click.argument("models", metavar="MODEL,MODEL...")
@options.source("file")
@click.option("--criterion", default="auto", help="auto, gric or evidence.")
@options.bundle(fitting.given, fitting.columns, fitting.quality, fitting.search, fitting.stopping)
@options.bundle(options.json, fitting.rows, options.plot)
def command(
    models: str,
    file: Path,
    given: list[str],
    columns: str | None,
    quality: str | None,
    json: bool,
    rows: Path | None,
    plot: Path | None,
    **settings: Any,
) -> None:
    """Choose the kind of model that the rows of a file call for, and say why.

    Each --given goes to the models that take it. A range, as in --given degree=1..5, makes a candidate of each value.

    Example: outvote select fundamental,homography matches.csv
    """
    families = families_named(models, given)
    output.check_rows(rows, json)
    content = fitting.take_rows(ov.io.read_table(file), narrowest(families), columns, quality)
    selection = ov.select(families, *content.data, quality=content.quality, **settings)
    if plot:
        with ov.plot.figure(plot, size=(11, 5)) as figure:
            ov.plot.selection(selection, figure=figure)
    if rows:
        content.write(rows, selection.best)
    with fitting.beside(rows):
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
