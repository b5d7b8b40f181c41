"""`outvote compare`"""

from pathlib import Path
from typing import Any

import click

import outvote as ov
from outvote.cli import fitting, options, output
from outvote.cli.given import family_named


@click.command(epilog=fitting.EPILOG)
@click.argument("model")
@options.source("file")
@click.option("--methods", help="With commas, such as ransac,lmeds; all by default.")
@options.bundle(fitting.given, fitting.columns, fitting.quality, fitting.search, fitting.stopping, fitting.textbook)
@options.json
@options.plot
def command(
    model: str,
    file: Path,
    methods: str | None,
    given: list[str],
    columns: str | None,
    quality: str | None,
    json: bool,
    plot: Path | None,
    **settings: Any,
) -> None:
    """Run the classical methods beside the default on the rows of a file.

    Example: outvote compare line points.csv --plot methods.png
    """
    family = family_named(model, given)
    content = fitting.take_rows(ov.io.read_table(file), family, columns, quality)
    names = [name.strip().lower() for name in methods.split(",")] if methods else None
    comparison = ov.compare(family, *content.data, methods=names, quality=content.quality, **settings)
    if plot:
        with ov.plot.figure(plot, size=(12, 2 + 0.3 * len(comparison.trials))) as figure:
            ov.plot.comparison(comparison, figure=figure)
    if json:
        output.print_json(comparison)
    else:
        output.print_table(*comparison.table())
        print(f"\n{comparison.legend}")
    output.finish(any(trial.fit for trial in comparison.trials))
